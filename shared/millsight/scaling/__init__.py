"""Log-volume rules and the totals of a load."""
