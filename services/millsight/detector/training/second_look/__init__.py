"""Trains the networks of the second look. It alone needs PyTorch: the `training` extra."""
