"""A simulated mill with exact truth."""
