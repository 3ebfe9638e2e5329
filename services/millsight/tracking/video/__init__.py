"""A video's frames repeat each other, so most need not be searched, or even turned into pictures.

`decoding` makes frames of a camera's packets. `changes` compares one with the last that was
searched, `planning` says from that and the tracker's state what to search, and `search` does it.
Nothing here depends on the clock or the machine's speed, so a replay searches the same frames.
"""
