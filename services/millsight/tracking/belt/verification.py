"""Is this a log's end, or something else that rides on a belt: a scrap, a roller, a speck of grain?

The detector's score alone cannot say, since it rates a lump of sawdust above a pale, odd end. So
each end gets points from the classifier. It loses points for its flaws, and for being small beside
the belt's other logs, off their path, or one of many alike. Above 0 it is taken for a log.
Size and path alone never make an end a sure scrap: at worst they make it a close call.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from millsight.tracking.belt.classifier import log_odds_of_ends
from millsight.tracking.belt.flaws import measure_flaws
from millsight.tracking.belt.penalties import Penalty, cost_of
from millsight.tracking.belt.tracks import Track
from millsight.tracking.frames import Frame, Reading
from millsight.vision.kernels import kernel, subroutine
from millsight.vision.reidentification.descriptors import Float32Array, grain_likeness
from millsight.vision.reidentification.geometry import DIAMETER, X, Y


class VerificationWeights(NamedTuple):
    classifier: float
    """Points for each unit of its log odds."""
    most_log_odds: float
    flaws: float
    small_flaws: float
    """What a point of flaws costs any end, and what it costs a small thing besides."""
    score: Penalty
    size: Penalty
    """By its diameter over that of the belt's usual log."""
    size_in_picture: Penalty
    """Until a log has been seen: by its diameter over the picture's shorter side."""
    timber_mm: Penalty
    """The share of that which is waived for an end that is known to be this thick."""
    timber_px: Penalty
    off_lane: Penalty
    """For a small thing: by its distance from the paths of the latest logs, in their diameters."""
    smallness: Penalty
    """From 0 to 1, by the same share as `size`."""
    repeats: Penalty
    """For a small or unscored thing: by how many in the picture are like it, as in a chain."""
    unscored: float
    pixels: Penalty
    millimetres: Penalty
    points: float
    """To begin with. Raising it counts more odd ends, and more scraps."""
    log_like_points: float
    close_call_points: float
    """The least that size and path leave to an end that had `log_like_points` without them."""


WEIGHTS = VerificationWeights(
    classifier=0.85,
    most_log_odds=6.0,
    flaws=0.6,
    small_flaws=2.0,
    score=Penalty(0.8, 0.0, 0.3),
    size=Penalty(0.75, 0.2, 5.2),
    size_in_picture=Penalty(0.34, 0.12, 3.6),
    timber_mm=Penalty(90.0, 150.0, 1.0),
    timber_px=Penalty(56.0, 100.0, 1.0),
    off_lane=Penalty(0.4, 0.65, 1.5),
    smallness=Penalty(0.7, 0.45, 1.0),
    repeats=Penalty(1.0, 3.0, 3.0),
    unscored=0.05,
    pixels=Penalty(26.0, 14.0, 2.0),
    millimetres=Penalty(70.0, 35.0, 3.0),
    points=1.6,
    log_like_points=1.5,
    close_call_points=-1.2,
)
"""Set on simulated belts with every kind of clutter, and drawn and photographed ends."""

_LEARNING_RATE = 0.25
_LEAST_OF_LARGEST = 0.7
"""A larger log is believed at once to this share, so that a scrap cannot lower the bar for long."""
_KEPT_LOGS = 12
_MOST_OF_SMALLEST = 1.45
"""On a belt of mixed sizes, a thing is small only beside the smallest of its latest plain logs."""
_PLAIN_POINTS = 1.8
_MOST_UNLEARNT = 4
_SAME_SIZE, _SAME_GRAIN = 0.04, 0.6
_DIAMETER_MM, _SCORE = (Reading._fields.index(name) for name in ("diameter_mm", "score"))


@dataclass
class EndVerifier:
    """Knows the size and the paths of the belt's latest logs. Points are complex: x + iy."""

    usual_diameter_px: float = 0.0
    """0 until a log has been counted."""
    places: list[complex] = field(default_factory=list)
    diameters_px: list[float] = field(default_factory=list)
    heading: complex = 0j
    unlearnt_logs: int = 0
    """In a row. Many mean that the logs have changed."""

    def learn(self, log: Track) -> None:
        """A scrap that was counted must not lower the bar for the next, so it teaches nothing."""
        is_plain = log.usual_points >= _PLAIN_POINTS
        self.unlearnt_logs = 0 if is_plain else self.unlearnt_logs + 1
        if 0 < self.unlearnt_logs < _MOST_UNLEARNT:
            return
        diameter_px = log.diameter_px
        usual_px = max(self.usual_diameter_px or diameter_px, _LEAST_OF_LARGEST * diameter_px)
        self.usual_diameter_px = usual_px + _LEARNING_RATE * (diameter_px - usual_px)
        self.places = [*self.places[1 - _KEPT_LOGS :], log.at]
        self.diameters_px = [*self.diameters_px[1 - _KEPT_LOGS :], diameter_px]
        heading = log.footing - log.origin
        self.heading = heading / (abs(heading) or 1)

    def rescale(self, factor: float) -> None:
        self.usual_diameter_px *= factor
        self.places = [factor * place for place in self.places]
        self.diameters_px = [factor * size_px for size_px in self.diameters_px]

    def weigh(self, frame: Frame) -> list[float]:
        """Each end's points."""
        if not len(frame.ends):
            return []
        left, top, right, bottom = frame.window
        side_px = max(min(right - left, bottom - top), 1.0)
        least_px = min(self.diameters_px, default=self.usual_diameter_px)
        ellipses = np.ascontiguousarray(frame.ends.ellipses, np.float32)
        points = _weigh(
            log_odds_of_ends(frame.picture, frame.spots),
            measure_flaws(frame.picture, ellipses, frame.spots),
            frame.spots,
            frame.descriptors,
            frame.readings,
            _Belt(self.usual_diameter_px, least_px, side_px, self.heading),
            np.array(self.places, np.complex128),
        )
        return list(points.tolist())


class _Belt(NamedTuple):
    usual_px: float
    least_px: float
    side_px: float
    heading: complex


@kernel
def _weigh(
    log_odds: Float32Array,
    flaws: Float32Array,
    spots: Float32Array,
    descriptors: Float32Array,
    readings: Float32Array,
    belt: _Belt,
    places: NDArray[np.complex128],
) -> Float32Array:
    points, usual_px = np.empty(len(spots), np.float32), belt.usual_px
    for end in range(len(spots)):
        diameter_px, diameter_mm = spots[end, DIAMETER], readings[end, _DIAMETER_MM]
        score = readings[end, _SCORE]
        points[end] = WEIGHTS.classifier * min(log_odds[end], WEIGHTS.most_log_odds)
        points[end] += WEIGHTS.points - cost_of(WEIGHTS.score, score) - WEIGHTS.flaws * flaws[end]
        points[end] -= max(
            cost_of(WEIGHTS.pixels, diameter_px),
            cost_of(WEIGHTS.millimetres, diameter_mm) if diameter_mm else 0.0,
        )
        slightness = _slightness(diameter_px, diameter_mm, belt.side_px)
        if slightness > WEIGHTS.size_in_picture.points / 2 or score < WEIGHTS.unscored:
            points[end] -= cost_of(WEIGHTS.repeats, _repeats(spots, descriptors, end))
        # A plain log in this very frame says more of their size than smaller ones before it.
        if points[end] - slightness > _PLAIN_POINTS:
            usual_px = max(usual_px, _LEAST_OF_LARGEST * diameter_px)
    for end in range(len(spots)):
        diameter_px, cost, smallness = spots[end, DIAMETER], 0.0, 0.0
        if usual_px:
            share = diameter_px / min(usual_px, _MOST_OF_SMALLEST * belt.least_px or usual_px)
            off_lane = _off_lane_px(spots[end], places, belt.heading) / usual_px
            smallness = cost_of(WEIGHTS.smallness, share)
            cost = cost_of(WEIGHTS.size, share) + smallness * cost_of(WEIGHTS.off_lane, off_lane)
        if not belt.usual_px:
            slightness = _slightness(diameter_px, readings[end, _DIAMETER_MM], belt.side_px)
            cost, smallness = max(cost, slightness), max(smallness, min(slightness, 1.0))
        is_log_like = points[end] > WEIGHTS.log_like_points
        points[end] -= cost + WEIGHTS.small_flaws * smallness * flaws[end]
        if is_log_like:
            points[end] = max(points[end], WEIGHTS.close_call_points)
    return points


@subroutine
def _slightness(diameter_px: float, diameter_mm: float, side_px: float) -> float:
    waived = max(cost_of(WEIGHTS.timber_mm, diameter_mm), cost_of(WEIGHTS.timber_px, diameter_px))
    return cost_of(WEIGHTS.size_in_picture, diameter_px / side_px) * (1 - waived)


@subroutine
def _repeats(spots: Float32Array, descriptors: Float32Array, end: int) -> float:
    count = 0.0
    for other in range(len(spots)):
        if other != end and abs(spots[other, DIAMETER] / spots[end, DIAMETER] - 1) < _SAME_SIZE:
            is_same = grain_likeness(descriptors[end], descriptors[other]) > _SAME_GRAIN
            count += 1 if is_same else 0.25
    return count


@subroutine
def _off_lane_px(spot: Float32Array, places: NDArray[np.complex128], heading: complex) -> float:
    least_px = 1e6 if len(places) else 0.0
    for place in places:
        offset = (complex(spot[X], spot[Y]) - place) * heading.conjugate()
        least_px = min(least_px, abs(offset.imag))
    return least_px
