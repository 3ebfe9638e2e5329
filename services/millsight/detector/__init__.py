"""Finds, outlines and tracks log ends."""
