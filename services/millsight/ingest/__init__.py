"""Folders, videos and live cameras as frames."""
