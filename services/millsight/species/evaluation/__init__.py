"""Score a species model, or repeat the paper's experiments on a folder of pictures."""
