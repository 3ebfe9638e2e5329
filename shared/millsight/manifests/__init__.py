"""Reads the papers that come with loads."""
