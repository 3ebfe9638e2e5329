"""Is this a log's end, or something else that rides on a belt: a scrap, a roller, a speck of grain?

The detector's score alone cannot say, since it rates a lump of sawdust above a pale, odd end. So
each end gets points for its score and its size beside the belt's other logs, and loses points for
each way in which it is unlike a cut face. Above 0 it is taken for a log.
"""

import math
from dataclasses import dataclass, field
from statistics import median_high
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from millsight.tracking.belt.tracks import Track
from millsight.tracking.frames import Frame, Reading
from millsight.vision.kernels import kernel, subroutine
from millsight.vision.pictures import Picture
from millsight.vision.reidentification.descriptors import Float32Array, grain_likeness
from millsight.vision.reidentification.geometry import CUT, DIAMETER, X, Y


class Penalty(NamedTuple):
    """Nothing at `starts`, rising evenly to `points` at `full`."""

    starts: float
    full: float
    points: float


class VerificationWeights(NamedTuple):
    points: float
    """Of an end with no fault. Raising it counts more odd ends, and more scraps."""
    score: Penalty
    unscored: Penalty
    size: Penalty
    """By its diameter over that of the belt's usual log."""
    tiny_size: Penalty
    size_in_picture: Penalty
    """Until a log has been seen: by its diameter over the picture's shorter side."""
    timber_mm: Penalty
    """The share of that which is waived for an end that is known to be this thick."""
    timber_px: Penalty
    off_lane: Penalty
    """For a small thing: by its distance from the paths of the latest logs, in their diameters."""
    repeats: Penalty
    """For a small or unscored thing: by how many in the picture are like it, as in a chain."""
    pixels: Penalty
    millimetres: Penalty
    contrast: Penalty
    """In grey levels, against what surrounds it."""
    darkness: Penalty
    """By the logarithm of the usual log's brightness over its own."""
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
    smallness: Penalty
    """From 0 to 1, by the same share as `size`."""
    first_smallness: float
    """The most that it may be until a log has been seen."""
    small_factor: float
    """A small thing's faults of appearance count for more, by this many times."""


WEIGHTS = VerificationWeights(
    points=3.6,
    score=Penalty(0.8, 0.0, 1.5),
    unscored=Penalty(0.05, 0.0, 0.5),
    size=Penalty(0.65, 0.4, 2.0),
    tiny_size=Penalty(0.35, 0.15, 2.0),
    size_in_picture=Penalty(0.34, 0.12, 2.6),
    timber_mm=Penalty(90.0, 150.0, 1.0),
    timber_px=Penalty(56.0, 100.0, 1.0),
    off_lane=Penalty(0.4, 0.65, 1.5),
    repeats=Penalty(1.0, 3.0, 3.0),
    pixels=Penalty(26.0, 14.0, 2.0),
    millimetres=Penalty(70.0, 35.0, 3.0),
    contrast=Penalty(45.0, 20.0, 2.0),
    darkness=Penalty(0.5, 0.85, 1.0),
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
    smallness=Penalty(0.7, 0.45, 1.0),
    first_smallness=1.8,
    small_factor=2.0,
)
"""Set by eye on simulated belts with every kind of clutter, and drawn and photographed ends."""

_LEARNING_RATE = 0.25
_LEAST_OF_LARGEST = 0.7
"""A larger log is believed at once to this share, so that a scrap cannot lower the bar for long."""
_KEPT_PLACES = 12
_PLAIN_POINTS = 1.8
_MOST_UNLEARNT = 4
_PALE_TONE = math.log(150)
_TONE = -2
"""Of a descriptor: the logarithm of the face's green."""
_SAME_SIZE, _SAME_GRAIN = 0.04, 0.6
_DIAMETER_MM, _SCORE = (Reading._fields.index(name) for name in ("diameter_mm", "score"))
_BEARINGS, _RADII = 32, 26
_FIRST_RADIUS, _RADIUS_STEP = 0.2, 0.05
_FACE, _RIM, _AROUND = 13, 8, 21
"""Along a bearing: where the face's samples stop, the rim's search starts, and the rest start."""


@dataclass
class EndVerifier:
    """Knows the size and the paths of the belt's latest logs. Points are complex: x + iy."""

    usual_diameter_px: float = 0.0
    """0 until a log has been counted."""
    usual_tone: float = 0.0
    places: list[complex] = field(default_factory=list)
    heading: complex = 0j
    unlearnt_logs: int = 0
    """In a row. Many mean that the logs have changed."""

    def learn(self, log: Track) -> None:
        """A scrap that was counted must not lower the bar for the next, so it teaches nothing."""
        is_plain = not log.points or median_high(log.points) >= _PLAIN_POINTS
        self.unlearnt_logs = 0 if is_plain else self.unlearnt_logs + 1
        if 0 < self.unlearnt_logs < _MOST_UNLEARNT:
            return
        diameter_px, tone = log.diameter_px, float(log.descriptor[_TONE])
        usual_tone = self.usual_tone or tone
        self.usual_tone = usual_tone + _LEARNING_RATE * (tone - usual_tone)
        usual_px = max(self.usual_diameter_px or diameter_px, _LEAST_OF_LARGEST * diameter_px)
        self.usual_diameter_px = usual_px + _LEARNING_RATE * (diameter_px - usual_px)
        self.places = [*self.places[1 - _KEPT_PLACES :], log.at]
        heading = log.footing - log.origin
        self.heading = heading / (abs(heading) or 1)

    def rescale(self, factor: float) -> None:
        self.usual_diameter_px *= factor
        self.places = [factor * place for place in self.places]

    def weigh(self, frame: Frame) -> list[float]:
        """Each end's points."""
        if not len(frame.ends):
            return []
        left, top, right, bottom = frame.window
        side_px = max(min(right - left, bottom - top), 1.0)
        points = _weigh(
            frame.picture,
            np.ascontiguousarray(frame.ends.ellipses, np.float32),
            frame.spots,
            frame.descriptors,
            frame.readings,
            _Belt(self.usual_diameter_px, self.usual_tone, side_px, self.heading),
            np.array(self.places, np.complex128),
        )
        return list(points.tolist())


class _Belt(NamedTuple):
    usual_px: float
    usual_tone: float
    side_px: float
    heading: complex


@kernel
def _weigh(
    picture: Picture,
    ellipses: Float32Array,
    spots: Float32Array,
    descriptors: Float32Array,
    readings: Float32Array,
    belt: _Belt,
    places: NDArray[np.complex128],
) -> Float32Array:
    points, faults = np.empty(len(spots), np.float32), np.empty(len(spots), np.float32)
    samples = np.empty((3, _BEARINGS, _RADII), np.float32)
    scratch = np.empty(_BEARINGS * _RADII, np.float32)
    usual_px, usual_tone = belt.usual_px, belt.usual_tone
    for end in range(len(spots)):
        bearings = _unroll(picture, ellipses[end], samples)
        faults[end] = _faults(samples, bearings, scratch) if bearings > _BEARINGS / 5 else 0.0
        if spots[end, CUT]:
            faults[end] += WEIGHTS.cut_by_edge
        else:
            faults[end] += _cost(WEIGHTS.axis_ratio, ellipses[end, 3] / ellipses[end, 2])
        diameter_px, diameter_mm = spots[end, DIAMETER], readings[end, _DIAMETER_MM]
        score = readings[end, _SCORE]
        points[end] = WEIGHTS.points - _cost(WEIGHTS.score, score) - _cost(WEIGHTS.unscored, score)
        points[end] -= max(
            _cost(WEIGHTS.pixels, diameter_px),
            _cost(WEIGHTS.millimetres, diameter_mm) if diameter_mm else 0.0,
        )
        slightness = _slightness(diameter_px, diameter_mm, belt.side_px)
        if slightness > WEIGHTS.size_in_picture.points / 2 or score < WEIGHTS.unscored.starts:
            points[end] -= _cost(WEIGHTS.repeats, _repeats(spots, descriptors, end))
        # A plain log in this very frame says more of their size than smaller ones before it.
        if points[end] - faults[end] - slightness > WEIGHTS.points - 1:
            usual_px = max(usual_px, _LEAST_OF_LARGEST * diameter_px)
            usual_tone = usual_tone or descriptors[end, _TONE]
    for end in range(len(spots)):
        diameter_px = spots[end, DIAMETER]
        faults[end] += _cost(WEIGHTS.darkness, (usual_tone or _PALE_TONE) - descriptors[end, _TONE])
        cost = smallness = 0.0
        if usual_px:
            share = diameter_px / usual_px
            cost = _cost(WEIGHTS.size, share) + _cost(WEIGHTS.tiny_size, share)
            smallness = _cost(WEIGHTS.smallness, share)
            off_lane_px = _off_lane_px(spots[end], places, belt.heading)
            cost += smallness * _cost(WEIGHTS.off_lane, off_lane_px / usual_px)
        if not belt.usual_px:
            slightness = _slightness(diameter_px, readings[end, _DIAMETER_MM], belt.side_px)
            cost = max(cost, slightness)
            smallness = max(smallness, min(slightness, WEIGHTS.first_smallness))
        points[end] -= cost + faults[end] * (1 + WEIGHTS.small_factor * smallness)
    return points


@subroutine
def _slightness(diameter_px: float, diameter_mm: float, side_px: float) -> float:
    waived = max(_cost(WEIGHTS.timber_mm, diameter_mm), _cost(WEIGHTS.timber_px, diameter_px))
    return _cost(WEIGHTS.size_in_picture, diameter_px / side_px) * (1 - waived)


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


@subroutine
def _cost(penalty: Penalty, value: float) -> float:
    share = (value - penalty.starts) / (penalty.full - penalty.starts)
    return penalty.points * min(max(share, 0.0), 1.0)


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
def _faults(samples: Float32Array, bearings: int, scratch: Float32Array) -> float:
    """The points that an end loses for how it looks."""
    face = _colour(samples, bearings, _RIM - 2, _FACE, scratch)
    around = _colour(samples, bearings, _AROUND, _RADII, scratch)
    squares = (face[0] - around[0]) ** 2 + (face[1] - around[1]) ** 2 + (face[2] - around[2]) ** 2
    faintness = _cost(WEIGHTS.contrast, math.sqrt(squares / 3))
    # Against its like, as in a heap, an end's shape cannot be made out.
    clarity = 1 - faintness / WEIGHTS.contrast.points
    faults = faintness + clarity * _shape_faults(samples, bearings, face, around, scratch)
    warmth = math.log((face[2] + 8) / (face[0] + 8))
    faults += _cost(WEIGHTS.greyness, warmth) + _cost(WEIGHTS.vividness, warmth)
    return faults + _surface_faults(samples, bearings, face[1], scratch)


@subroutine
def _shape_faults(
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
    faults = _cost(WEIGHTS.raggedness, raggedness) + _cost(WEIGHTS.holes, holes / bearings)
    # The sharper side, since motion blurs the front and the back.
    faults += _cost(WEIGHTS.softness, _quantile(drops, 0.65, 0.0, 2.0))
    return faults + _cost(WEIGHTS.spills, spills / bearings)


@subroutine
def _surface_faults(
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
    return _cost(WEIGHTS.patchiness, spread) + _cost(WEIGHTS.smoothness, texture)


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
