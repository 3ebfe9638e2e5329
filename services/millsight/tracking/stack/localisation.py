"""Decides whether a frame belongs to a view, and where it lies on the face."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from millsight.tracking.frames import Frame
from millsight.tracking.stack.logs import descriptors_in
from millsight.tracking.stack.view import FrameFit, StackView
from millsight.vision.reidentification.assignment import NONE, Indices, mutual_nearest
from millsight.vision.reidentification.descriptors import GRAIN, Float32Array, descriptors_of
from millsight.vision.reidentification.geometry import (
    CUT,
    DIAMETER,
    Placement,
    Y,
    centres_of,
    fit_placement,
)
from millsight.vision.reidentification.registration import Registration, proof_weights, register


@dataclass(frozen=True)
class LocalisationRules:
    """Fitted on pans of forest-piles/train, the walks of mill-yard, and simulated drive-pasts."""

    expected_evidence: float = 2.0
    """Enough to place a frame where the camera's motion leads."""
    expected_diameters: float = 0.5
    expected_travel_share: float = 0.3
    """A frame is where it was expected if it misses by less than these two together."""
    still_diameters: float = 0.08
    leap_diameters: float = 0.45
    """Where most ends shift by less than the first, none shifts by more than the second."""
    free_scale: float = 0.25
    """The logarithm of a scale, as far as it is taken to be a true change of distance."""
    entering_share: float = 0.33
    """Of the picture: a stack that drives in is seen before it has come this far."""
    truck_gap: float = 1.2
    """In heights of the stack. Between two trucks there is at least a cab."""
    least_evidence: float = -15.0
    """A match with less is not worth verifying."""
    fair_evidence: float = -5.0
    """Ends that only one picture shows cost evidence. Surprise must make up what falls short."""
    least_pairs: int = 8
    most_pairs: int = 60
    chance_surprise: float = 1.5
    """A wrong log's rank gives a surprise of 1 on average, and a little more once it was chosen."""
    sure_surprise: float = 15.0
    """Some 7,000 pairs of unrelated photographs gave 13 at most, and neighbours over 15."""


RULES = LocalisationRules()

_SHIFTS = (-0.12, -0.06, 0, 0.06, 0.12)
_NUDGES = np.array(list(itertools.product(_SHIFTS, _SHIFTS, (0.8, 0.9, 1, 1.12, 1.25))), np.float32)
"""Across and down in diameters, and a factor of size."""


def follow(view: StackView, frame: Frame, expected: Placement) -> FrameFit | None:
    """Look for the frame near the view's latest one."""
    travel_px = abs(view.velocity) / view.placement.scale
    near = view.depths_in(frame, expected) > -travel_px - 3 * frame.usual_diameter_px
    found = _match(view, frame, np.flatnonzero(near))
    if found is None:
        return None
    match, fit = found
    if match.evidence >= RULES.expected_evidence and (still := _as_still(view, frame, fit)):
        return still
    middle = fit.anchors.mean()
    surprise = min(
        abs(fit.placement.to_face(middle) - guess.to_face(middle))
        for guess in (expected, view.placement)
    )
    tolerance_px = RULES.expected_diameters * frame.usual_diameter_px
    if surprise / fit.placement.scale > tolerance_px + RULES.expected_travel_share * travel_px:
        return fit if match.is_sure else None
    if match.evidence < RULES.expected_evidence:
        return None
    return _without_creep(fit, travel_px / max(frame.size))


def search(view: StackView, frame: Frame) -> FrameFit | None:
    """Look for the frame anywhere on the face."""
    found = _match(view, frame, np.arange(len(view.logs)))
    if found is None:
        return None
    match, fit = found
    return fit if match.is_sure or _is_verified(match, frame, descriptors_in(view.logs)) else None


def has_left(view: StackView, frame: Frame, expected: Placement) -> bool:
    """Whether the view's stack has driven out of the picture."""
    depths_px = view.depths_in(frame, expected)
    return bool(len(depths_px)) and not (depths_px > view.logs["spot"][:, DIAMETER]).any()


def is_close_behind(view: StackView, frame: Frame, expected: Placement) -> bool:
    """Whether these ends follow the view's stack so closely that one truck carries both."""
    if not _is_entering(view, frame):
        return False  # A cut, as between two trucks' videos: nobody saw what lay between them.
    spots = view.logs["spot"]
    ends = expected.to_face(centres_of(frame.spots))
    gap = np.abs(centres_of(spots) - ends.mean()).min() - np.abs(ends - ends.mean()).max()
    return bool(gap < RULES.truck_gap * (np.ptp(spots[:, Y]) + spots[:, DIAMETER].mean()))


def _is_entering(view: StackView, frame: Frame) -> bool:
    """Whether all the frame's ends are still near the edge at which the view's stack came in."""
    left, top, right, bottom = frame.window
    step_px = abs(view.velocity) / view.placement.scale
    heading = view.velocity / (abs(view.velocity) or 1)
    span_px = abs(heading.real) * (right - left) + abs(heading.imag) * (bottom - top)
    offsets = centres_of(frame.spots) - complex(left + right, top + bottom) / 2
    depth_px = span_px / 2 - float((offsets * heading.conjugate()).real.min())
    return depth_px < max(RULES.entering_share * span_px, 2 * (step_px + frame.usual_diameter_px))


def _match(view: StackView, frame: Frame, rows: Indices) -> tuple[Registration, FrameFit] | None:
    if not len(rows):
        return None
    spots = view.logs["spot"][rows]
    match = register(frame.spots, frame.descriptors, spots, descriptors_in(view.logs, rows))
    if match is None:
        return None
    ends, logs = frame.spots[match.anchored], spots[match.log_of_end[match.anchored]]
    anchors, on_face = centres_of(ends), centres_of(logs)
    placement = _fit_to_pairs(ends, logs, match.scale, frame.usual_diameter_px)
    row_of_end = np.where(match.log_of_end == NONE, NONE, rows[match.log_of_end])
    return match, FrameFit(placement, row_of_end, anchors, on_face)


def _fit_to_pairs(
    ends: Float32Array, logs: Float32Array, guess: float, size_px: float
) -> Placement:
    """An end that the edge cuts is outlined too small and too far in, and would skew the scale."""
    whole = (ends[:, CUT] == 0) & (logs[:, CUT] == 0)
    if whole.any():
        ends, logs = ends[whole], logs[whole]
        guess = float(np.median(logs[:, DIAMETER] / ends[:, DIAMETER]))
    return fit_placement(centres_of(ends), centres_of(logs), guess, size_px)


def _as_still(view: StackView, frame: Frame, fit: FrameFit) -> FrameFit | None:
    """If nothing has moved there is no parallax, and an end that leaps is wrongly paired.

    Ends that someone half covers all look alike, and would take the places of hidden logs.
    """
    placement, size_px = view.placement, frame.usual_diameter_px * view.placement.scale
    ends, logs = placement.to_face(centres_of(frame.spots)), centres_of(view.logs["spot"])
    shifts = np.abs(logs[fit.row_of_end] - ends)[fit.row_of_end != NONE] / size_px
    if np.median(shifts) > RULES.still_diameters or shifts.max() < RULES.leap_diameters:
        return None
    rows = mutual_nearest(ends, logs)
    rows[np.abs(logs[rows] - ends) > RULES.leap_diameters * size_px] = NONE
    anchors, on_face = centres_of(frame.spots[rows != NONE]), logs[rows[rows != NONE]]
    placement = fit_placement(anchors, on_face, placement.scale, frame.usual_diameter_px)
    return FrameFit(placement, rows, anchors, on_face)


def _without_creep(fit: FrameFit, travel_share: float) -> FrameFit:
    """Before a slanting camera each end grows as it passes, and the face would shrink for ever."""
    creep = math.log(fit.placement.scale)
    excess = math.copysign(max(abs(creep) - RULES.free_scale, 0), creep)
    scale = math.exp(creep - excess * min(4 * travel_share, 0.5))
    offset = fit.placement.offset + (fit.placement.scale - scale) * complex(fit.anchors.mean())
    return replace(fit, placement=Placement(scale, offset))


def _is_verified(match: Registration, frame: Frame, log_descriptors: Float32Array) -> bool:
    """Whether the paired ends resemble their own logs far more than they do the others.

    Pictures that share only their margins see each end aslant, from opposite sides, and outline it
    differently. So each end is sampled again with its outline shifted and resized.
    """
    ends = np.flatnonzero(match.log_of_end != NONE)
    if match.evidence < RULES.least_evidence or len(ends) < RULES.least_pairs:
        return False
    ends = ends[:: len(ends) // RULES.most_pairs + 1]
    grains = log_descriptors[:, :GRAIN]
    nudged = (_nudged_grains(frame, end) for end in ends.tolist())
    likeness = np.array([np.inner(grains, tries).max(axis=1) for tries in nudged])
    # A log with a shadow or a stripe of paint resembles many ends, and so proves little for one.
    likeness -= likeness.mean(axis=0)
    own = likeness[np.arange(len(ends)), match.log_of_end[ends]]
    shares_as_alike = np.mean(likeness >= own[:, None], axis=1)
    # Among very many logs, one lucky likeness must not carry the match.
    surprises = -np.log(np.maximum(shares_as_alike, 0.005))
    surprise = proof_weights(frame.spots)[ends] @ (surprises - RULES.chance_surprise)
    return bool(surprise >= RULES.sure_surprise + max(RULES.fair_evidence - match.evidence, 0))


def _nudged_grains(frame: Frame, end: int) -> Float32Array:
    ellipses = np.tile(frame.ends.ellipses[end], (len(_NUDGES), 1))
    ellipses[:, :2] += _NUDGES[:, :2] * frame.spots[end, DIAMETER]
    ellipses[:, 2:4] *= _NUDGES[:, 2:]
    return descriptors_of(frame.picture, ellipses)[:, :GRAIN]
