"""The table of the logs on a view, and which of them count."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millsight.tracking.frames import Frame, Reading, Window
from millsight.vision.reidentification.assignment import Indices
from millsight.vision.reidentification.descriptors import PATTERN, Float32Array
from millsight.vision.reidentification.geometry import (
    CUT,
    DIAMETER,
    Placement,
    Points,
    X,
    Y,
    centres_of,
)
from millsight.vision.reidentification.signature import Signature

Footprints: TypeAlias = NDArray[Any]

FOOTPRINT = np.dtype([("scale", "f8"), ("offset", "c16"), ("window", "f4", 4), ("frames", "i4")])


def depths_within(window: ArrayLike, points: Points) -> NDArray[np.float64]:
    """How far inside a window each point is; negative outside."""
    left, top, right, bottom = np.asarray(window).T
    across = np.minimum(points.real - left, right - points.real)
    return np.asarray(np.minimum(across, np.minimum(points.imag - top, bottom - points.imag)))


def with_frame(
    footprints: Footprints, placement: Placement, window: Window, tolerance_px: float
) -> Footprints:
    """Frames that hardly moved share a footprint, so a parked truck takes no memory."""
    apart_px = np.abs(footprints["offset"] - placement.offset)
    apart_px += np.abs(footprints["scale"] - placement.scale) * max(window)
    if len(apart_px) and apart_px.min() < tolerance_px:
        footprints["frames"][apart_px.argmin()] += 1
        return footprints
    return np.concatenate([footprints, np.array([(*placement, window, 1)], FOOTPRINT)])


def frames_showing(
    footprints: Footprints, spots: Float32Array, margins: Float32Array
) -> NDArray[np.int64]:
    """How many frames have had each spot of the face in sight, by a margin in its diameters."""
    points = (centres_of(spots)[:, None] - footprints["offset"]) / footprints["scale"]
    margins_px = (margins * spots[:, DIAMETER])[:, None] / footprints["scale"]
    shown = depths_within(footprints["window"], points) > margins_px
    return np.asarray(shown @ footprints["frames"])


StackLogs: TypeAlias = NDArray[Any]

KEPT_READINGS = 5
DESCRIPTOR_SCALE = 127
WHOLE_MARGIN = 0.6
LEAST_HIT_SHARE = 0.4
SURE_SCORE = 0.8

STACK_LOG = np.dtype(
    [
        ("key", "U32"),  # names its crops in the state
        ("spot", "f4", 4),  # on the face, as last seen
        ("look", "i1", PATTERN),
        ("hits", "i4"),
        ("misses", "i4"),  # frames that showed its place, and no end there
        ("margin", "f4"),  # in diameters: this far inside a frame, it should be found
        ("first_seen", "i4"),  # an index into the view's moments
        ("readings", "f4", (KEPT_READINGS, len(Reading._fields))),
        ("ranks", "f4", KEPT_READINGS),  # of the readings; 0 is an empty place
        ("outline", "f4", 5),  # its ellipse in the face's picture
        ("outline_rank", "f4"),
        ("crop_rank", "f4"),
    ]
)
WHOLE = 1.0
"""A rank is above this for a whole end, and rises towards the middle of the picture."""
CALIBRATED = 2.0
"""Added to the rank of a reading in millimetres."""
_DIAMETER_MM, _SCORE = map(Reading._fields.index, ("diameter_mm", "score"))


def ranks_in(frame: Frame) -> Float32Array:
    """Ends are seen most squarely, and least hidden by their neighbours, in mid-picture."""
    off_centre = np.abs(centres_of(frame.spots) - complex(*frame.size) / 2) / max(frame.size)
    return np.asarray(np.maximum(1 - off_centre, 0.01) + 1 - frame.spots[:, CUT], np.float32)


def margins_in(frame: Frame) -> Float32Array:
    """A whole end should be found, and a cut one wherever as much of it shows as here."""
    depths = depths_within(frame.window, centres_of(frame.spots)) / frame.spots[:, DIAMETER]
    return np.asarray(np.minimum(depths - 0.05, WHOLE_MARGIN), np.float32)


def record(
    logs: StackLogs, rows: Indices, frame: Frame, ranks: Float32Array, placement: Placement
) -> None:
    """End i of the frame is the log in `rows[i]`."""
    logs["hits"][rows] += 1
    logs["margin"][rows] = np.minimum(logs["margin"][rows], margins_in(frame))
    # A cut end is a poor guide to the size and look of a log that has been seen whole.
    spots = place_spots(frame.spots, placement)
    fresh = (spots[:, CUT] == 0) | (logs["outline_rank"][rows] < WHOLE)
    spots[~fresh, DIAMETER:] = logs["spot"][rows[~fresh], DIAMETER:]
    logs["spot"][rows] = spots
    logs["look"][rows[fresh]] = np.rint(frame.descriptors[fresh, :PATTERN] * DESCRIPTOR_SCALE)

    # Markers may show in only a few frames, whose readings must then outlast all the others.
    ranks = ranks + CALIBRATED * (frame.readings[:, _DIAMETER_MM] > 0)
    worst = logs["ranks"][rows].argmin(axis=1)
    better = ranks > logs["ranks"][rows, worst]
    logs["ranks"][rows[better], worst[better]] = ranks[better]
    logs["readings"][rows[better], worst[better]] = frame.readings[better]


def descriptors_in(logs: StackLogs, rows: Indices | slice = slice(None)) -> Float32Array:
    return np.asarray(logs["look"][rows] / np.float32(DESCRIPTOR_SCALE))


def signature_of(logs: StackLogs, outlines: Float32Array) -> Signature:
    diameters = np.maximum(np.sqrt(outlines[:, 2] * outlines[:, 3]), 1)
    spots = np.column_stack([outlines[:, :2], diameters, logs["spot"][:, CUT]])
    return Signature(spots, descriptors_in(logs))


def place_spots(spots: Float32Array, placement: Placement) -> Float32Array:
    placed, centres = spots.copy(), placement.to_face(centres_of(spots))
    placed[:, X], placed[:, Y] = centres.real, centres.imag
    placed[:, DIAMETER] *= placement.scale
    return placed


def place_outlines(ellipses: Float32Array, placement: Placement) -> Float32Array:
    placed = place_spots(ellipses, placement)
    placed[:, 3] *= placement.scale
    return placed


def readings_in(logs: StackLogs) -> Iterator[list[Reading]]:
    """For each log. Its empty places come last."""
    counts = np.count_nonzero(logs["ranks"], axis=1).tolist()
    for table, count in zip(logs["readings"], counts, strict=True):
        yield [Reading(*row) for row in table[:count].tolist()]


def is_refuted(logs: StackLogs) -> NDArray[np.bool_]:
    """So seldom seen that it is not worth remembering."""
    return np.asarray(logs["misses"] > 5 + 4 * logs["hits"])


def is_counted(logs: StackLogs) -> NDArray[np.bool_]:
    """An end counts unless the other frames that show its place mostly show none."""
    hits, misses = logs["hits"], logs["misses"]
    counted = hits >= LEAST_HIT_SHARE * (hits + misses)
    # One frame against another: the detector's own confidence decides.
    scores = logs["readings"][:, :, _SCORE].max(axis=1)
    counted &= (hits > 1) | (misses == 0) | (scores >= SURE_SCORE)
    centres, diameters = centres_of(logs["spot"]), logs["spot"][:, DIAMETER]
    for row in np.flatnonzero(counted & (2 * misses >= hits)):
        # One log that some frames outlined in one way, and the rest in another.
        overlaps = np.abs(centres - centres[row]) < 0.45 * np.maximum(diameters, diameters[row])
        counted[row] = np.count_nonzero(overlaps & counted & (hits >= hits[row])) == 1
    return np.asarray(counted)
