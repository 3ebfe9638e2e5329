"""Decides whether a frame belongs to a view, and where it lies on the face."""

import math
from dataclasses import replace

import numpy as np

from millsight.tracking.frames import Frame
from millsight.tracking.stack.second_look import is_borne_out
from millsight.tracking.stack.stack_logs import looks_in
from millsight.tracking.stack.view import Fit, View
from millsight.vision.reidentification.assignment import NONE, Indices
from millsight.vision.reidentification.geometry import (
    DIAMETER,
    Placement,
    Y,
    centres_of,
    fit_placement,
)
from millsight.vision.reidentification.registration import Match, register

EXPECTED_EVIDENCE = 2.0
"""Enough to place a frame where the camera's motion leads."""
FREE_SCALE = 0.25
"""The logarithm of a scale, as far as it is taken to be a true change of distance."""
TRUCK_GAP = 1.2
"""In heights of the stack. Between two trucks there is at least a cab."""


def follow(view: View, frame: Frame, expected: Placement) -> Fit | None:
    """Look for the frame near the view's latest one."""
    travel_px = abs(view.velocity) / view.placement.scale
    near = view.depths_in(frame, expected) > -travel_px - 3 * frame.usual_diameter_px
    found = _match(view, frame, np.flatnonzero(near))
    if found is None:
        return None
    match, fit = found
    middle = fit.anchors.mean()
    surprise = min(
        abs(fit.placement.to_face(middle) - guess.to_face(middle))
        for guess in (expected, view.placement)
    )
    if surprise / fit.placement.scale > 0.5 * frame.usual_diameter_px + 0.3 * travel_px:
        return fit if match.is_sure else None
    if match.evidence < EXPECTED_EVIDENCE:
        return None
    return _without_creep(fit, travel_px / max(frame.size))


def search(view: View, frame: Frame) -> Fit | None:
    """Look for the frame anywhere on the face."""
    found = _match(view, frame, np.arange(len(view.logs)))
    if found is None:
        return None
    match, fit = found
    return fit if match.is_sure or is_borne_out(match, frame, looks_in(view.logs)) else None


def has_left(view: View, frame: Frame, expected: Placement) -> bool:
    """Whether the view's stack has driven out of the picture."""
    depths_px = view.depths_in(frame, expected)
    return bool(len(depths_px)) and not (depths_px > view.logs["spot"][:, DIAMETER]).any()


def is_close_behind(view: View, frame: Frame, expected: Placement) -> bool:
    """Whether these ends follow the view's stack so closely that one truck carries both."""
    spots = view.logs["spot"]
    ends = expected.to_face(centres_of(frame.spots))
    gap = np.abs(centres_of(spots) - ends.mean()).min() - np.abs(ends - ends.mean()).max()
    return bool(gap < TRUCK_GAP * (np.ptp(spots[:, Y]) + spots[:, DIAMETER].mean()))


def _match(view: View, frame: Frame, rows: Indices) -> tuple[Match, Fit] | None:
    if not len(rows):
        return None
    spots = view.logs["spot"][rows]
    match = register(frame.spots, frame.descriptors, spots, looks_in(view.logs, rows))
    if match is None:
        return None
    anchors = centres_of(frame.spots[match.anchored])
    on_face = centres_of(spots[match.log_of_end[match.anchored]])
    placement = fit_placement(anchors, on_face, match.scale, frame.usual_diameter_px)
    row_of_end = np.where(match.log_of_end == NONE, NONE, rows[match.log_of_end])
    return match, Fit(placement, row_of_end, anchors, on_face)


def _without_creep(fit: Fit, travel_share: float) -> Fit:
    """Before a slanting camera each end grows as it passes, and the face would shrink for ever."""
    creep = math.log(fit.placement.scale)
    excess = math.copysign(max(abs(creep) - FREE_SCALE, 0), creep)
    scale = math.exp(creep - excess * min(4 * travel_share, 0.5))
    offset = fit.placement.offset + (fit.placement.scale - scale) * complex(fit.anchors.mean())
    return replace(fit, placement=Placement(scale, offset))
