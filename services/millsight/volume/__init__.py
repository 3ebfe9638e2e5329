"""Sums logs into loads."""
