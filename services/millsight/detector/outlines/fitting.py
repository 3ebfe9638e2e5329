"""Outlines every end of a picture."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millsight.detector.outlines.band import Pixels, pixels_of
from millsight.detector.outlines.ovals import describe_oval, extent, oval_through
from millsight.detector.outlines.rays import RAYS, Floats, Oval, kernel, point_on, radius_px
from millsight.detector.outlines.tracing import Trace, follow_edge, new_trace
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture

SEARCH_RADIUS = 0.92
SEARCH_STEP = 0.028
SEARCH_PULL = 3.0
SEARCH_STIFFNESS = 60.0
TRACE_STEP = 0.014
LEAST_STEP_PX = 0.4
TRACE_PULL = 10.0
TRACE_STIFFNESS = 100.0
EDGE_PX = 1.0


def fit_outlines(picture: Picture, boxes: ArrayLike, scores: ArrayLike) -> LogEnds:
    """Outline the end in each box (x, y, width, height). Row i of the result is box i."""
    fitted = np.array(boxes, np.float32, order="C").reshape(-1, 4)
    count = len(fitted)
    ends = LogEnds(
        boxes=fitted,
        scores=np.asarray(scores, np.float32),
        contours=np.empty((count, RAYS, 2), np.float32),
        ellipses=np.empty((count, 5), np.float32),
        under_bark=np.zeros(count, bool),
        cut_by_edge=np.zeros(count, bool),
    )
    if count:
        outputs = ends.contours, ends.ellipses, ends.under_bark, ends.cut_by_edge
        _fit_all(pixels_of(picture), new_trace(), fitted, *outputs)
    return ends


@kernel
def _fit_all(
    pixels: Pixels,
    trace: Trace,
    boxes: Floats,
    contours: Floats,
    ellipses: Floats,
    under_bark: NDArray[np.bool_],
    cut_by_edge: NDArray[np.bool_],
) -> None:
    circle = np.ones(RAYS, np.float32)
    for end in range(len(boxes)):
        oval = _oval_in(boxes[end], pixels.width, pixels.height)
        step = max(SEARCH_STEP, LEAST_STEP_PX / radius_px(oval))
        follow_edge(pixels, oval, circle, step, SEARCH_PULL, SEARCH_STIFFNESS, trace)
        oval = oval_through(oval, trace.radii)
        step = max(TRACE_STEP, LEAST_STEP_PX / radius_px(oval))
        follow_edge(pixels, oval, circle, step, TRACE_PULL, TRACE_STIFFNESS, trace)
        for ray in range(RAYS):
            contours[end, ray, 0], contours[end, ray, 1] = point_on(oval, ray, trace.radii[ray])
        ellipses[end] = describe_oval(oval_through(oval, trace.radii))
        left, top, right, bottom = extent(oval, trace.radii)
        cut_by_edge[end] = min(left, top, pixels.width - right, pixels.height - bottom) < -EDGE_PX
        left, top = max(left, 0), max(top, 0)
        boxes[end] = left, top, min(right, pixels.width) - left, min(bottom, pixels.height) - top


@kernel
def _oval_in(box: Floats, width: int, height: int) -> Oval:
    x, half_width = _whole_span(box[0], box[2], box[3], width)
    y, half_height = _whole_span(box[1], box[3], box[2], height)
    return Oval(x, y, SEARCH_RADIUS * half_width, 0.0, 0.0, SEARCH_RADIUS * half_height)


@kernel
def _whole_span(
    start: float, length: float, other_length: float, limit: int
) -> tuple[float, float]:
    """Middle and half the length. A box that the picture's edge has cut short is made square."""
    at_start, at_end = abs(start) <= EDGE_PX, abs(start + length - limit) <= EDGE_PX
    whole = max(length, other_length if at_start != at_end else 0.0, 2.0)
    return start + (length - whole / 2 if at_start else whole / 2), whole / 2
