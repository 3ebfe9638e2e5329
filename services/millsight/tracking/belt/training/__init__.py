"""Trains the network that tells log ends from the clutter on a belt."""
