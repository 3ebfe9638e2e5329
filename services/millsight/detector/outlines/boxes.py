"""From the detector's box to a first oval, and from an outline back to a box."""

import math
from statistics import median

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Float32Array
from millsight.detector.outlines.ovals import RAYS, Oval
from millsight.vision.kernels import kernel, subroutine

# The cut face spans about this much of its box.
FACE_SHARE = 0.92
# A box touches the picture's edge within a pixel, and within more the narrower it is.
TOUCHING_SHARE = 0.2
# A sliver of an end is taken to be of a circle at most this much wider than it is long.
MOST_CHORDS = 1.4
# An outline that is narrower than this share of a box at the edge is not of the whole end.
LEAST_WHOLE_SHARE = 0.85
DETECTOR_WEIGHT = 0.75


@subroutine
def oval_in(box: Float32Array, width: int, height: int) -> Oval:
    """A box that the picture's edge has cut short is completed to a circle."""
    x, y, across, down = float(box[0]), float(box[1]), max(box[2], 2.0), max(box[3], 2.0)
    reach = _touching_px(box)
    cut_x, cut_y = _cut_side(x, across, width, reach), _cut_side(y, down, height, reach)
    whole_across, whole_down = across, down
    if (cut_x and across < down) or (cut_y and down < across):
        depth, chord = min(across, down), max(across, down)
        sliver = depth < chord / 2
        diameter = (
            min(depth + chord * chord / (4 * depth), MOST_CHORDS * chord) if sliver else chord
        )
        whole_across = whole_down = diameter
    x += (across + cut_x * (whole_across - across)) / 2
    y += (down + cut_y * (whole_down - down)) / 2
    return Oval(x, y, FACE_SHARE * whole_across / 2, 0.0, 0.0, FACE_SHARE * whole_down / 2)


@subroutine
def _touching_px(box: Float32Array) -> float:
    return float(1 + TOUCHING_SHARE * abs(box[2] - box[3]))


@subroutine
def _cut_side(start: float, length: float, limit: int, reach: float) -> int:
    """-1 or 1 if the span stops at just one edge of the picture, else 0."""
    return int(abs(start + length - limit) <= reach) - int(abs(start) <= reach)


@subroutine
def is_cut(given: Float32Array, outlined: Float32Array, width: int, height: int) -> bool:
    """An outline can be trapped inside the part of an end that shows, so the box has a say too."""
    whole = min(outlined[2], outlined[3]) >= LEAST_WHOLE_SHARE * max(given[2], given[3])
    at_edge = _clearance(given, width, height) <= _touching_px(given)
    return bool(_clearance(outlined, width, height) <= 0 or (at_edge and not whole))


@subroutine
def _clearance(box: Float32Array, width: int, height: int) -> float:
    return float(min(box[0], box[1], width - box[0] - box[2], height - box[1] - box[3]))


def settle_boxes(
    given: Float32Array,
    outlined: Float32Array,
    contours: Float32Array,
    cut_by_edge: NDArray[np.bool_],
) -> None:
    """Move each outline's box towards the detector's, but never inside the contour.

    The two err apart, so a blend is nearer than either. The detector's boxes are first scaled to
    the outlines of this picture, since they are as loose as the labels that it learned from.
    """
    growth = outlined[:, 2] * outlined[:, 3] / np.maximum(given[:, 2] * given[:, 3], 1)
    scale = math.sqrt(median(growth[~cut_by_edge].tolist() or [1]))
    _blend_boxes(given, scale, contours, cut_by_edge, outlined)


@kernel
def _blend_boxes(
    given: Float32Array,
    scale: float,
    contours: Float32Array,
    cut_by_edge: NDArray[np.bool_],
    outlined: Float32Array,
) -> None:
    for end in range(len(given)):
        if cut_by_edge[end]:
            continue
        for axis in range(2):
            side, given_side = outlined[end, axis + 2], given[end, axis + 2]
            middle = (outlined[end, axis] + side / 2 + given[end, axis] + given_side / 2) / 2
            reach = (side + DETECTOR_WEIGHT * (scale * given_side - side)) / 2
            low, high = middle - reach, middle + reach
            for ray in range(RAYS):
                point = float(contours[end, ray, axis])
                low, high = min(low, point), max(high, point)
            outlined[end, axis], outlined[end, axis + 2] = low, high - low
