"""Outlines every end of a picture, in passes from coarse to fine."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millsight.detector.boxes import Float32Array, clip_boxes
from millsight.detector.outlines.band import SPARSE_STEP_PX, STEPS
from millsight.detector.outlines.bark import find_bark, find_fringe, line_up
from millsight.detector.outlines.boxes import is_cut, oval_in, settle_boxes
from millsight.detector.outlines.ovals import (
    RAYS,
    Oval,
    describe_oval,
    enclosing_box,
    oval_through,
    place_of_greatest,
    point_on,
    radius_px,
)
from millsight.detector.outlines.tracing import PassSettings, Trace, follow_edge, new_trace
from millsight.detector.sampling import at_least_2_by_2
from millsight.vision.kernels import kernel, subroutine
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture

# ROUGH looks 40% to each side of the box, and CLOSE 15% to each side of what that found. WOOD
# follows where bark shows, and FINE on ends so large that CLOSE steps over pixels.
ROUGH = PassSettings(step=0.028, pull=3.0, stiffness=60.0, wariness=1.0)
CLOSE = PassSettings(step=0.011, pull=10.0, stiffness=45.0, wariness=1.3)
WOOD = PassSettings(step=0.011, pull=10.0, stiffness=45.0, wariness=5.0)
FINE = PassSettings(step=0.003, pull=1200.0, stiffness=2200.0, wariness=1.0)
LEAST_STEP_PX = 0.2
# A box that proves far too tight is searched again from what was found.
MOST_ROUGH_PASSES = 2
SETTLED_RADIUS = 1.17


def fit_outlines(picture: Picture, boxes: ArrayLike, scores: ArrayLike) -> LogEnds:
    """Outline the end in each box (x, y, width, height). Row i of the result is box i.

    A contour and its ellipse are of the whole end, completed where it is hidden or out of the
    picture. The box encloses the bark too, and stays inside the picture.
    """
    given = np.array(boxes, np.float32, order="C").reshape(-1, 4)
    count, (height, width) = len(given), picture.shape[:2]
    outlined = np.empty_like(given)
    contours, ellipses = np.empty((count, RAYS, 2), np.float32), np.empty((count, 5), np.float32)
    under_bark, cut_by_edge = np.empty((2, count), bool)
    if count:
        results = outlined, contours, ellipses, under_bark, cut_by_edge
        _fit_all(at_least_2_by_2(picture), new_trace(), given, *results)
        settle_boxes(given, outlined, contours, cut_by_edge)
    return LogEnds(
        boxes=clip_boxes(outlined, width, height),
        scores=np.asarray(scores, np.float32),
        contours=contours,
        ellipses=ellipses,
        under_bark=under_bark,
        cut_by_edge=cut_by_edge,
    )


@kernel
def _fit_all(
    picture: Picture,
    trace: Trace,
    given: Float32Array,
    outlined: Float32Array,
    contours: Float32Array,
    ellipses: Float32Array,
    under_bark: NDArray[np.bool_],
    cut_by_edge: NDArray[np.bool_],
) -> None:
    radii, guide, profile = trace.radii, np.empty(RAYS, np.float32), np.empty(STEPS, np.float32)
    height, width, _ = picture.shape
    for end in range(len(given)):
        oval = oval_in(given[end], width, height)
        guide[:] = 1
        for _ in range(MOST_ROUGH_PASSES):
            follow_edge(picture, oval, guide, _suited(ROUGH, oval), trace)
            oval = oval_through(oval, radii)
            if trace.smooth[place_of_greatest(trace.smooth)] < SETTLED_RADIUS:
                break
        close = _suited(CLOSE, oval)
        follow_edge(picture, oval, guide, close, trace)

        line_up(trace, profile)
        bark = find_bark(profile, close.step, radius_px(oval))
        margin = find_fringe(profile, close.step, radius_px(oval))
        if bark:
            # The path may have run on either side of the bark, or crossed from one to the other.
            _guide_along(trace.smooth, min(bark, 0), guide)
            follow_edge(picture, oval, guide, _suited(WOOD, oval), trace)
            line_up(trace, profile)
            margin = max(find_bark(profile, close.step, radius_px(oval)), abs(bark))
        under_bark[end] = bark != 0
        _store(enclosing_box(oval, radii, margin), outlined[end])
        cut_by_edge[end] = is_cut(given[end], outlined[end], width, height)

        if close.step * radius_px(oval) > SPARSE_STEP_PX:
            _guide_along(radii, 0.0, guide)
            follow_edge(picture, oval, guide, _suited(FINE, oval), trace)
        for ray in range(RAYS):
            contours[end, ray, 0], contours[end, ray, 1] = point_on(oval, ray, radii[ray])
        _store(describe_oval(oval_through(oval, radii)), ellipses[end])


@subroutine
def _store(values: tuple[float, ...], row: Float32Array) -> None:
    """`row[:] = values` would take seconds to compile, for the sake of its error message."""
    for i in range(len(values)):
        row[i] = values[i]


@subroutine
def _guide_along(radii: Float32Array, outwards: float, guide: Float32Array) -> None:
    for ray in range(RAYS):
        guide[ray] = radii[ray] + outwards


@subroutine
def _suited(settings: PassSettings, oval: Oval) -> PassSettings:
    """Much finer steps than the pixels would show nothing more."""
    step = max(settings.step, LEAST_STEP_PX / radius_px(oval))
    return PassSettings(step, settings.pull, settings.stiffness, settings.wariness)


@kernel
def describe_radii(
    boxes: Float32Array, radii: Float32Array, contours: Float32Array, ellipses: Float32Array
) -> None:
    """Fill in the outlines that radii trace from the middle of boxes, where 1 reaches a side."""
    for end in range(len(boxes)):
        across, down = boxes[end, 2] / 2, boxes[end, 3] / 2
        oval = Oval(boxes[end, 0] + across, boxes[end, 1] + down, across, 0.0, 0.0, down)
        for ray in range(RAYS):
            contours[end, ray, 0], contours[end, ray, 1] = point_on(oval, ray, radii[end, ray])
        _store(describe_oval(oval_through(oval, radii[end])), ellipses[end])
