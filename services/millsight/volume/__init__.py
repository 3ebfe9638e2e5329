"""Keeps one record for each delivery, and publishes its loads whenever it changes."""
