"""Score a species model on labelled pictures."""
