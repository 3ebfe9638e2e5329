"""Counts the logs on the face of a stack, from overlapping frames."""
