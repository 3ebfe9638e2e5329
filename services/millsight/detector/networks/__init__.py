"""Two small networks that verify the proposed ends, and correct their boxes."""
