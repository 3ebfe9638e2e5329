"""A small signature of each end, by which it is known again in another frame.

Brightness is sampled in rings of cells: five on the cut face, and three on what surrounds it.
Each ring's mean is taken out, since every end is a bright disc and that tells none from another.
On the face most of the slope of the light goes too, which leaves cracks, pith and saw marks.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from millsight.vision.kernels import kernel
from millsight.vision.pictures import Picture

Floats: TypeAlias = NDArray[np.float32]

_RING_RADII = (0.14, 0.31, 0.48, 0.65, 0.82, 1.15, 1.55, 2.0)
_RING_DEPTHS = (0.17, 0.17, 0.17, 0.17, 0.15, 0.3, 0.45, 0.45)
_RING_CELLS = (8, 16, 24, 32, 40, 24, 24, 24)
_RING_STARTS = np.cumsum((0, *_RING_CELLS))

GRAIN = 120
"""A look holds the cut face's pattern up to here, as a unit vector."""
PATTERN = 192
"""Then the pattern around it up to here, as another."""
LOOK = 195
"""And last the logarithms of the face's mean blue, green and red."""

_SLOPE_REMOVED = 0.75
_FAINTEST_PATTERN = 0.7
"""Grey levels. Fainter patterns are noise, and give vectors shorter than one."""


def _cell_points() -> Floats:
    """(cells, 4, 2): where each cell is sampled, on an end of radius 1."""
    cells = [
        [
            (radius + outward * depth) * np.exp(2j * np.pi * (cell + around) / count)
            for outward in (-0.25, 0.25)
            for around in (outward / 2 - 0.25, outward / 2 + 0.25)
        ]
        for radius, depth, count in zip(_RING_RADII, _RING_DEPTHS, _RING_CELLS, strict=True)
        for cell in range(count)
    ]
    return np.stack([np.real(cells), np.imag(cells)], axis=-1).astype(np.float32)


_CELL_POINTS = _cell_points()
_BEARINGS = _CELL_POINTS.mean(axis=1) / np.linalg.norm(_CELL_POINTS.mean(axis=1), axis=1)[:, None]


@kernel
def looks_of(picture: Picture, ellipses: Floats) -> Floats:
    """(n, LOOK). Cells are laid on the ellipse, so a look survives a change of size or tilt."""
    looks = np.zeros((len(ellipses), LOOK), np.float32)
    levels = np.empty(PATTERN, np.float32)
    for end in range(len(ellipses)):
        _sample(picture, ellipses[end], levels, looks[end, PATTERN:])
        for ring in range(len(_RING_CELLS)):
            _flatten_ring(levels, _RING_STARTS[ring], _RING_STARTS[ring + 1], looks[end])
        _normalise(looks[end, :GRAIN])
        _normalise(looks[end, GRAIN:PATTERN])
    return looks


@kernel
def grain_likeness(one: Floats, other: Floats) -> float:
    """Near 1 for two views of one cut face, and near 0 for two different faces."""
    return _dot(one, other, 0, GRAIN)


@kernel
def surround_likeness(one: Floats, other: Floats) -> float:
    return _dot(one, other, GRAIN, PATTERN)


@kernel
def tone_difference(one: Floats, other: Floats) -> float:
    """As a share. Hue counts for more than brightness, which changes with the light."""
    blue, green, red = one[-3] - other[-3], one[-2] - other[-2], one[-1] - other[-1]
    return math.sqrt((blue - green) ** 2 + (red - green) ** 2 + (green / 3) ** 2)


@kernel
def _dot(one: Floats, other: Floats, start: int, stop: int) -> float:
    one, other, total = one[start:stop], other[start:stop], np.float32(0)
    for cell in range(len(one)):
        total += one[cell] * other[cell]
    return float(total)


@kernel
def _sample(picture: Picture, ellipse: Floats, levels: Floats, tone: Floats) -> None:
    """A cell outside the picture gets the level -1."""
    height, width = picture.shape[:2]
    x, y, major, minor = ellipse[0], ellipse[1], ellipse[2] / 2, ellipse[3] / 2
    cos, sin = math.cos(math.radians(ellipse[4])), math.sin(math.radians(ellipse[4]))
    # Symmetric, so that it stretches the cells without turning them.
    xx, yy = major * cos**2 + minor * sin**2, major * sin**2 + minor * cos**2
    xy = (major - minor) * cos * sin
    blue = green = red = samples = 1
    for cell in range(PATTERN):
        total = 0
        for point in range(_CELL_POINTS.shape[1]):
            u, v = _CELL_POINTS[cell, point, 0], _CELL_POINTS[cell, point, 1]
            column, row = int(x + xx * u + xy * v), int(y + xy * u + yy * v)
            if not (0 <= column < width and 0 <= row < height):
                total = -_CELL_POINTS.shape[1]
                break
            total += picture[row, column, 1]
            if cell < GRAIN and point == 0:
                blue += picture[row, column, 0]
                green += picture[row, column, 1]
                red += picture[row, column, 2]
                samples += 1
        levels[cell] = total / _CELL_POINTS.shape[1]
    for channel, total in enumerate((blue, green, red)):
        tone[channel] = math.log(total / samples + 8)


@kernel
def _flatten_ring(levels: Floats, start: int, stop: int, pattern: Floats) -> None:
    total = count = slope_x = slope_y = 0.0
    for cell in range(start, stop):
        if levels[cell] >= 0:
            total, count = total + levels[cell], count + 1
    for cell in range(start, stop):
        if levels[cell] >= 0:
            pattern[cell] = levels[cell] - total / count
            slope_x += pattern[cell] * _BEARINGS[cell, 0]
            slope_y += pattern[cell] * _BEARINGS[cell, 1]
    share = _SLOPE_REMOVED * 2 / (stop - start)
    for cell in range(start, min(stop, GRAIN)):
        if levels[cell] >= 0:
            pattern[cell] -= share * (slope_x * _BEARINGS[cell, 0] + slope_y * _BEARINGS[cell, 1])


@kernel
def _normalise(pattern: Floats) -> None:
    energy = len(pattern) * _FAINTEST_PATTERN**2
    for value in pattern:
        energy += value * value
    for cell in range(len(pattern)):
        pattern[cell] /= math.sqrt(energy)
