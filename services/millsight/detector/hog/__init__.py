"""HOG channels and the boosted forests that propose ends from them."""
