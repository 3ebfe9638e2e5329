"""Counts the logs that a conveyor carries past a camera."""
