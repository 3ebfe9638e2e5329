"""Turns the ends of many frames into physical logs, each counted once."""
