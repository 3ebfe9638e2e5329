"""Counts the logs of stacks, on trucks and in yards, from overlapping frames.

`gate` divides a camera's frames into loads. `open_views` gives each frame to a `view`, at the place
that `localisation` finds. A view keeps a table of `logs`, and `visibility` says which of them a
frame should have shown. When a load closes, `memory` numbers its stacks by their wood, and
`reporting` gives them out with a `mosaic` of each.
"""
