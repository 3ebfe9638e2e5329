"""Turns the ends of many frames into physical logs, each counted once.

An *end* is one sighting in one frame. Its *spot* is its centre and size, its *look* a signature by
which it is known again, and its *reading* its measured size. `frames` works these out for each
frame alone, and `cameras` then hands the frames, in order, to one of two trackers:

- On a conveyor (`conveyor`, `belt`), a *track* follows an end until it crosses the decision line.
- At a gate (`gate`, `open_views`), overlapping frames make a *view*. `registration` finds a frame's
  ends among the view's logs, and `reporting` gives those logs out when the load closes.

Either way the logs are reported as one *face* of a load.
"""
