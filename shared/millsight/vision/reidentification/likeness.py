"""Is this the same end? One score, with a set of weights for each setting in which it is asked.

The score is roughly the logarithm of the odds that two ends are one log, going by their sizes,
tones, grain and surroundings. Where they lie is for the caller to add.
"""

import math
from typing import NamedTuple

from millsight.vision.kernels import subroutine
from millsight.vision.reidentification.descriptors import (
    Float32Array,
    grain_likeness,
    surround_likeness,
    tone_difference,
)

CUT_SIZE_SPREAD = 2.5
"""The size of an end that the picture's edge cuts is this many times less sure."""
TONE_SPREAD = 0.06


class Ramp(NamedTuple):
    """Turns a correlation into a score, which is 0 at `chance`."""

    slope: float = 0.0
    chance: float = 0.0
    least: float = -99.0
    most: float = 99.0


class LikenessWeights(NamedTuple):
    base: float
    """The score of equal sizes and tones. Raising it pairs more ends."""
    cut_cost: float
    size_spread: float
    """The standard error of the logarithm of one log's diameter."""
    most_size_cost: float
    size_slope: float
    """Beyond `most_size_cost`, the cost goes on rising by this for each unit of that logarithm."""
    most_tone_cost: float
    """0 leaves the tone out, and the descriptors then need none."""
    grain: Ramp
    surround: Ramp


IN_STACK = LikenessWeights(
    0.8, 0.0, 0.07, 0.5, 7.0, 0.0, Ramp(11.0, 0.27, -1.5, 4.5), Ramp(5.0, 0.4, -1.0, 2.0)
)
"""Fitted on pans of forest-piles/train and the walks of mill-yard. Light and camera may change."""
ON_BELT = LikenessWeights(3.8, 0.5, 0.08, 3.0, 0.0, 2.5, Ramp(4.0), Ramp())
"""From one frame to the next, in which neighbours may shift. Fitted on simulated belts."""
BACK_ON_BELT = LikenessWeights(2.5, 0.0, 0.08, 5.0, 0.0, 4.0, Ramp(3.0), Ramp())
"""A counted log that comes back, and may have rolled. Fitted on simulated belts that reverse."""


@subroutine
def end_likeness(
    weights: LikenessWeights, growth: float, cut: bool, one: Float32Array, other: Float32Array
) -> float:
    """`growth` is the ratio of the diameters, and `cut` says that the edge cuts either end."""
    change = abs(math.log(growth)) / (CUT_SIZE_SPREAD if cut else 1)
    most_size_cost = weights.most_size_cost + weights.size_slope * change
    score = weights.base - weights.cut_cost * cut
    score -= min(0.5 * (change / weights.size_spread) ** 2, most_size_cost)
    score += _along(weights.grain, grain_likeness(one, other))
    if weights.most_tone_cost:
        score -= min(0.5 * (tone_difference(one, other) / TONE_SPREAD) ** 2, weights.most_tone_cost)
    if weights.surround.slope:
        score += _along(weights.surround, surround_likeness(one, other))
    return score


@subroutine
def _along(ramp: Ramp, correlation: float) -> float:
    return min(max(ramp.slope * (correlation - ramp.chance), ramp.least), ramp.most)
