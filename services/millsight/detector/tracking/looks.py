"""A small signature of each end, by which it is known again in another frame.

Brightness is sampled in rings of cells: three on the cut face, and three on what surrounds it.
Each ring's mean is taken out, since every end is a bright disc and that tells none from another.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from millsight.detector.compiled import kernel
from millsight.vision.pictures import Picture

Floats: TypeAlias = NDArray[np.float32]

_RING_RADII = (0.22, 0.48, 0.72, 1.15, 1.55, 2.0)
_RING_DEPTHS = (0.26, 0.26, 0.22, 0.3, 0.45, 0.45)
_RING_CELLS = (8, 16, 24, 24, 24, 24)
_RING_STARTS = np.cumsum((0, *_RING_CELLS))

GRAIN = 48
"""A look holds the cut face's pattern up to here, as a unit vector."""
PATTERN = 120
"""Then the pattern around it up to here, as another."""
LOOK = 123
"""And last the logarithms of the face's mean blue, green and red."""

_FAINTEST_PATTERN = 1.0
"""Grey levels. Fainter patterns are noise, and give vectors shorter than one."""


def _cell_points() -> Floats:
    """(cells, 6, 2): where each cell is sampled, on an end of radius 1."""
    cells = [
        [
            (radius + outward * depth) * np.exp(2j * np.pi * (cell + around) / count)
            for outward in (-0.25, 0.25)
            for around in (outward / 3 - 1 / 3, outward / 3, outward / 3 + 1 / 3)
        ]
        for radius, depth, count in zip(_RING_RADII, _RING_DEPTHS, _RING_CELLS, strict=True)
        for cell in range(count)
    ]
    return np.stack([np.real(cells), np.imag(cells)], axis=-1).astype(np.float32)


_CELL_POINTS = _cell_points()


@kernel
def looks_of(picture: Picture, ellipses: Floats) -> Floats:
    """(n, LOOK). Cells are laid on the ellipse, so a look survives a change of size or tilt."""
    looks = np.zeros((len(ellipses), LOOK), np.float32)
    levels = np.empty(PATTERN, np.float32)
    for end in range(len(ellipses)):
        _sample(picture, ellipses[end], levels, looks[end, PATTERN:])
        for ring in range(len(_RING_CELLS)):
            cells = slice(_RING_STARTS[ring], _RING_STARTS[ring + 1])
            _take_out_mean(levels[cells], looks[end, cells])
        _normalise(looks[end, :GRAIN])
        _normalise(looks[end, GRAIN:PATTERN])
    return looks


@kernel
def grain_likeness(one: Floats, other: Floats) -> float:
    """Near 1 for two views of one cut face, and near 0 for two different faces."""
    total = np.float32(0)
    for cell in range(GRAIN):
        total += one[cell] * other[cell]
    return float(total)


@kernel
def tone_difference(one: Floats, other: Floats) -> float:
    """As a share. Hue counts for more than brightness, which changes with the light."""
    blue, green, red = one[-3] - other[-3], one[-2] - other[-2], one[-1] - other[-1]
    return math.sqrt((blue - green) ** 2 + (red - green) ** 2 + (green / 3) ** 2)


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
            if cell < GRAIN and point < 2:
                blue += picture[row, column, 0]
                green += picture[row, column, 1]
                red += picture[row, column, 2]
                samples += 1
        levels[cell] = total / _CELL_POINTS.shape[1]
    for channel, total in enumerate((blue, green, red)):
        tone[channel] = math.log(total / samples + 8)


@kernel
def _take_out_mean(levels: Floats, pattern: Floats) -> None:
    total, count = 0.0, 0
    for level in levels:
        if level >= 0:
            total, count = total + level, count + 1
    for cell in range(len(levels)):
        if levels[cell] >= 0:
            pattern[cell] = levels[cell] - total / count


@kernel
def _normalise(pattern: Floats) -> None:
    energy = len(pattern) * _FAINTEST_PATTERN**2
    for value in pattern:
        energy += value * value
    pattern *= 1 / math.sqrt(energy)
