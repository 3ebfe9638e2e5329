"""Names the species of a log end by tiled fusion."""
