"""A pretrained network that corrects the ends of a stack, and says when a count is in doubt."""
