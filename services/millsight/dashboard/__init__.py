"""Stored history, pages and the JSON API."""
