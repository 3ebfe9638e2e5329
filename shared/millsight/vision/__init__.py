"""Pictures and the geometry of log ends."""
