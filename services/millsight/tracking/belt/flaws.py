"""Measures the ways in which a thing is unlike a cut face: in its rim, its colour and its surface.

They are few and plain, so they hold for things that the classifier was never shown.
"""

import math
from typing import NamedTuple

import numpy as np

from millsight.tracking.belt.penalties import Penalty, cost_of
from millsight.vision.kernels import kernel, subroutine
from millsight.vision.pictures import Picture
from millsight.vision.reidentification.descriptors import Float32Array
from millsight.vision.reidentification.geometry import CUT


class FlawWeights(NamedTuple):
    contrast: Penalty
    """In grey levels, against what surrounds it."""
    raggedness: Penalty
    """How far its rim strays from a smooth curve, in radii."""
    softness: Penalty
    """By the share of its contrast that is lost within a tenth of a radius: a heap fades out."""
    holes: Penalty
    """The share of its radii along which the background shows through."""
    spills: Penalty
    """The share along which its colour runs on past the rim, as on part of a larger heap."""
    axis_ratio: Penalty
    cut_by_edge: float
    """In its place, for an end whose shape cannot be seen whole."""
    greyness: Penalty
    """By the logarithm of red over blue."""
    vividness: Penalty
    patchiness: Penalty
    """By the spread of that logarithm over the face."""
    smoothness: Penalty
    """By the usual step of brightness along a radius, as a share."""


WEIGHTS = FlawWeights(
    contrast=Penalty(45.0, 20.0, 2.0),
    raggedness=Penalty(0.028, 0.08, 1.5),
    softness=Penalty(0.56, 0.4, 0.7),
    holes=Penalty(0.06, 0.3, 1.2),
    spills=Penalty(0.12, 0.35, 0.7),
    axis_ratio=Penalty(0.8, 0.55, 1.0),
    cut_by_edge=0.5,
    greyness=Penalty(0.04, -0.04, 1.2),
    vividness=Penalty(0.9, 1.3, 2.0),
    patchiness=Penalty(0.27, 0.8, 2.0),
    smoothness=Penalty(0.018, 0.008, 2.0),
)
"""Set by eye on simulated belts with every kind of clutter, and drawn and photographed ends."""

_BEARINGS, _RADII = 32, 26
_FIRST_RADIUS, _RADIUS_STEP = 0.2, 0.05
_FACE, _RIM, _AROUND = 13, 8, 21
"""Along a bearing: where the face's samples stop, the rim's search starts, and the rest start."""


@kernel
def measure_flaws(picture: Picture, ellipses: Float32Array, spots: Float32Array) -> Float32Array:
    """The points that each end loses."""
    flaws = np.empty(len(spots), np.float32)
    samples = np.empty((3, _BEARINGS, _RADII), np.float32)
    scratch = np.empty(_BEARINGS * _RADII, np.float32)
    for end in range(len(spots)):
        bearings = _unroll(picture, ellipses[end], samples)
        flaws[end] = _flaws(samples, bearings, scratch) if bearings > _BEARINGS / 5 else 0.0
        if spots[end, CUT]:
            flaws[end] += WEIGHTS.cut_by_edge
        else:
            flaws[end] += cost_of(WEIGHTS.axis_ratio, ellipses[end, 3] / ellipses[end, 2])
    return flaws


@subroutine
def _unroll(picture: Picture, ellipse: Float32Array, samples: Float32Array) -> int:
    """Sample along each bearing whose rim lies in the picture, and return how many do."""
    height, width = picture.shape[0], picture.shape[1]
    cos, sin = math.cos(math.radians(ellipse[4])), math.sin(math.radians(ellipse[4]))
    count = 0
    for bearing in range(_BEARINGS):
        u = ellipse[2] / 2 * math.cos(2 * math.pi * bearing / _BEARINGS)
        v = ellipse[3] / 2 * math.sin(2 * math.pi * bearing / _BEARINGS)
        across, down = u * cos - v * sin, u * sin + v * cos
        if not (0 < ellipse[0] + across < width and 0 < ellipse[1] + down < height):
            continue
        for step in range(_RADII):
            radius = _FIRST_RADIUS + step * _RADIUS_STEP
            x = min(max(ellipse[0] + radius * across - 0.5, 0.0), width - 1.0)
            y = min(max(ellipse[1] + radius * down - 0.5, 0.0), height - 1.0)
            left, top = int(x), int(y)
            right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
            x, y = x - left, y - top
            for channel in range(3):
                upper = (1 - x) * picture[top, left, channel] + x * picture[top, right, channel]
                lower = (1 - x) * picture[bottom, left, channel]
                lower += x * picture[bottom, right, channel]
                samples[channel, count, step] = (1 - y) * upper + y * lower
        count += 1
    return count


@subroutine
def _flaws(samples: Float32Array, bearings: int, scratch: Float32Array) -> float:
    """The points that an end loses for how it looks."""
    face = _colour(samples, bearings, _RIM - 2, _FACE, scratch)
    around = _colour(samples, bearings, _AROUND, _RADII, scratch)
    squares = (face[0] - around[0]) ** 2 + (face[1] - around[1]) ** 2 + (face[2] - around[2]) ** 2
    faintness = cost_of(WEIGHTS.contrast, math.sqrt(squares / 3))
    # Against its like, as in a heap, an end's shape cannot be made out.
    clarity = 1 - faintness / WEIGHTS.contrast.points
    flaws = faintness + clarity * _shape_flaws(samples, bearings, face, around, scratch)
    warmth = math.log((face[2] + 8) / (face[0] + 8))
    flaws += cost_of(WEIGHTS.greyness, warmth) + cost_of(WEIGHTS.vividness, warmth)
    return flaws + _surface_flaws(samples, bearings, face[1], scratch)


@subroutine
def _shape_flaws(
    samples: Float32Array,
    bearings: int,
    face: tuple[float, float, float],
    around: tuple[float, float, float],
    rims: Float32Array,
) -> float:
    blue, green, red = face[0] - around[0], face[1] - around[1], face[2] - around[2]
    squares, holes, spills = max(blue**2 + green**2 + red**2, 1.0), 0, 0
    drops = rims[2 * bearings : 3 * bearings]
    for bearing in range(bearings):
        rims[bearing], reach, bare = 0, 1.0, 0
        drops[bearing], before, last = 0, 0.0, 0.0
        for step in range(_RADII):
            # 1 for the face's colour, and 0 for that around it.
            share = blue * (samples[0, bearing, step] - around[0])
            share += green * (samples[1, bearing, step] - around[1])
            share = (share + red * (samples[2, bearing, step] - around[2])) / squares
            bare += step < _FACE and share < 0.35
            if step >= _RIM:
                reach *= min(max((share - 0.3) / 0.3, 0.0), 1.0)
                rims[bearing] += reach * _RADIUS_STEP
                drops[bearing] = max(drops[bearing], before - share)
            before, last = last, share
        holes += bare >= 2
        spills += rims[bearing] > (_AROUND + 1 - _RIM) * _RADIUS_STEP
    bends = rims[bearings : 2 * bearings]
    for bearing in range(bearings):
        beside = rims[(bearing + 2) % bearings] + rims[(bearing + bearings - 2) % bearings]
        bends[bearing] = abs(rims[bearing] - beside / 2)
    # The worst fifth is left out: a neighbour may touch it there.
    most, total = _quantile(bends, 0.8, 0.0, 1.0), 0.0
    for bend in bends:
        total += bend if bend <= most else 0
    raggedness = total / (0.8 * bearings)
    flaws = cost_of(WEIGHTS.raggedness, raggedness) + cost_of(WEIGHTS.holes, holes / bearings)
    # The sharper side, since motion blurs the front and the back.
    flaws += cost_of(WEIGHTS.softness, _quantile(drops, 0.65, 0.0, 2.0))
    return flaws + cost_of(WEIGHTS.spills, spills / bearings)


@subroutine
def _surface_flaws(
    samples: Float32Array, bearings: int, green: float, scratch: Float32Array
) -> float:
    values = scratch[: bearings * _FACE]
    for index in range(len(values)):
        bearing, step = index // _FACE, index % _FACE
        values[index] = (samples[2, bearing, step] + 8) / (samples[0, bearing, step] + 8)
    spread = math.log(_quantile(values, 0.9, 0.2, 8.0) / _quantile(values, 0.1, 0.2, 8.0))
    for index in range(len(values)):
        bearing, step = index // _FACE, index % _FACE
        values[index] = abs(samples[1, bearing, step + 2] - samples[1, bearing, step])
    texture = _quantile(values, 0.5, 0.0, 32.0) / max(green, 1.0)
    return cost_of(WEIGHTS.patchiness, spread) + cost_of(WEIGHTS.smoothness, texture)


@subroutine
def _colour(
    samples: Float32Array, bearings: int, start: int, stop: int, scratch: Float32Array
) -> tuple[float, float, float]:
    """The median of each channel between two radii."""
    values, blue, green, red = scratch[: bearings * (stop - start)], 0.0, 0.0, 0.0
    for channel in range(3):
        for bearing in range(bearings):
            for step in range(stop - start):
                values[bearing * (stop - start) + step] = samples[channel, bearing, start + step]
        blue, green, red = green, red, _quantile(values, 0.5, 0.0, 256.0)
    return blue, green, red


@subroutine
def _quantile(values: Float32Array, share: float, low: float, high: float) -> float:
    """By bisection, which needs no sorting and no memory."""
    for _ in range(10):
        middle, below = (low + high) / 2, 0
        for index in range(len(values)):
            below += values[index] < middle
        low, high = (middle, high) if below < share * len(values) else (low, middle)
    return high
