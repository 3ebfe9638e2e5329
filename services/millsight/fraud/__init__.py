"""Checks each load against its manifest."""
