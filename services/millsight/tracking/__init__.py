"""Turns the ends of many frames into physical logs, each counted once.

An *end* is one sighting in one frame. Its *spot* is its centre and size, its *descriptor* is how it
is known again, and its *reading* is its measured size. `frames` works these out for each frame
alone, and `cameras` then hands the frames, in order, to one of two trackers:

- On a conveyor (`belt`), a *track* follows an end until it crosses the decision line.
- At a gate (`stack`), overlapping frames make a *view*, whose logs go out when the load closes.

Either way the logs are reported as one *face* of a load. `scales`, `camera_faults` and `gaps` add
the doubts that come from the camera itself. Only `stage` knows messages and volumes.
"""
