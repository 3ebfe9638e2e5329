"""A small descriptor of each end, by which it is known again in another frame.

Brightness is sampled in rings of cells: five on the cut face, and three on what surrounds it.
Each ring's mean is taken out, since every end is a bright disc and that tells none from another.
On the face most of the slope of the light goes too, which leaves cracks, pith and saw marks.
"""

import math
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from millsight.vision.kernels import kernel, subroutine
from millsight.vision.pictures import Picture

Float32Array: TypeAlias = NDArray[np.float32]

_RING_RADII = (0.14, 0.31, 0.48, 0.65, 0.82, 1.15, 1.55, 2.0)
_RING_DEPTHS = (0.17, 0.17, 0.17, 0.17, 0.15, 0.3, 0.45, 0.45)
_RING_CELLS = (8, 16, 24, 32, 40, 24, 24, 24)
_RING_STARTS = np.cumsum((0, *_RING_CELLS))

GRAIN = 120
"""A descriptor holds the cut face's pattern up to here, as a unit vector."""
PATTERN = 192
"""Then the pattern around it up to here, as another."""
DESCRIPTOR = 195
"""And last the logarithms of the face's mean blue, green and red."""

_CELL_SAMPLES = 4
_OUTSIDE = -1
_BLACK_LEVEL = 8
_SLOPE_REMOVED = 0.75
_FAINTEST_PATTERN = 0.7
"""Grey levels. Fainter patterns are noise, and give vectors shorter than one."""


def _cell_points() -> NDArray[np.complex64]:
    """(PATTERN, _CELL_SAMPLES): where each cell is sampled, as x + iy on an end of radius 1."""
    cells = [
        [
            (radius + outward * depth) * np.exp(2j * np.pi * (cell + around) / count)
            for outward in (-0.25, 0.25)
            for around in (outward / 2 - 0.25, outward / 2 + 0.25)
        ]
        for radius, depth, count in zip(_RING_RADII, _RING_DEPTHS, _RING_CELLS, strict=True)
        for cell in range(count)
    ]
    return np.array(cells, np.complex64)


_POINTS = _cell_points()
_POINTS_X, _POINTS_Y = _POINTS.real.flatten(), _POINTS.imag.flatten()
_BEARINGS = _POINTS.mean(axis=1) / np.abs(_POINTS.mean(axis=1))
_BEARINGS[GRAIN:] = 0  # Around the face, a slope of brightness is part of the pattern.


@cache
def cell_order(quarter_turns: int, *, mirrored: bool = False) -> NDArray[np.int64]:
    """Reorders a pattern's cells into those of its picture, mirrored and then turned clockwise."""
    rings = np.split(np.arange(PATTERN), _RING_STARTS[1:-1])
    if mirrored:
        rings = [np.roll(ring[::-1], len(ring) // 2 + 1) for ring in rings]
    return np.concatenate([np.roll(ring, quarter_turns * len(ring) // 4) for ring in rings])


@kernel
def descriptors_of(picture: Picture, ellipses: Float32Array) -> Float32Array:
    """(n, DESCRIPTOR). Cells are laid on the ellipse, so they survive a change of size or tilt."""
    descriptors = np.zeros((len(ellipses), DESCRIPTOR), np.float32)
    levels, pixels = np.empty(PATTERN, np.float32), np.empty(len(_POINTS_X), np.int32)
    colours = picture.reshape(-1, 3)
    for end in range(len(ellipses)):
        _lay_points(ellipses[end], picture.shape[1], picture.shape[0], pixels)
        _sample_levels(colours, pixels, levels)
        _sample_tone(colours, pixels, descriptors[end, PATTERN:])
        for ring in range(len(_RING_CELLS)):
            start, stop = _RING_STARTS[ring], _RING_STARTS[ring + 1]
            _flatten_ring(levels[start:stop], _BEARINGS[start:stop], descriptors[end, start:stop])
        _normalise(descriptors[end, :GRAIN])
        _normalise(descriptors[end, GRAIN:PATTERN])
    return descriptors


@subroutine
def grain_likeness(one: Float32Array, other: Float32Array) -> float:
    """Near 1 for two views of one cut face, and near 0 for two different faces."""
    return _dot(one, other, 0, GRAIN)


@subroutine
def surround_likeness(one: Float32Array, other: Float32Array) -> float:
    return _dot(one, other, GRAIN, PATTERN)


@subroutine
def tone_difference(one: Float32Array, other: Float32Array) -> float:
    """As a share. Hue counts for more than brightness, which changes with the light."""
    blue, green, red = one[-3] - other[-3], one[-2] - other[-2], one[-1] - other[-1]
    return math.sqrt((blue - green) ** 2 + (red - green) ** 2 + (green / 3) ** 2)


@subroutine
def _dot(one: Float32Array, other: Float32Array, start: int, stop: int) -> float:
    one, other, total = one[start:stop], other[start:stop], np.float32(0)
    for cell in range(len(one)):
        total += one[cell] * other[cell]
    return float(total)


@subroutine
def _lay_points(ellipse: Float32Array, width: int, height: int, pixels: NDArray[np.int32]) -> None:
    """The number of the pixel under each sample point, or _OUTSIDE."""
    x, y, major, minor = ellipse[0], ellipse[1], ellipse[2] / 2, ellipse[3] / 2
    cos, sin = math.cos(math.radians(ellipse[4])), math.sin(math.radians(ellipse[4]))
    # Symmetric, so that it stretches the cells without turning them.
    xx = np.float32(major * cos**2 + minor * sin**2)
    yy = np.float32(major * sin**2 + minor * cos**2)
    xy = np.float32((major - minor) * cos * sin)
    for point in range(len(pixels)):
        u, v = _POINTS_X[point], _POINTS_Y[point]
        column, row = np.int32(x + xx * u + xy * v), np.int32(y + xy * u + yy * v)
        inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
        pixels[point] = row * width + column if inside else _OUTSIDE


@subroutine
def _sample_levels(colours: Picture, pixels: NDArray[np.int32], levels: Float32Array) -> None:
    """Each cell's mean green, or _OUTSIDE if it reaches out of the picture."""
    for cell in range(PATTERN):
        total = lowest = 0
        for point in range(_CELL_SAMPLES):
            pixel = pixels[cell * _CELL_SAMPLES + point]
            total, lowest = total + colours[max(pixel, 0), 1], min(lowest, pixel)
        levels[cell] = _OUTSIDE if lowest == _OUTSIDE else total / _CELL_SAMPLES


@subroutine
def _sample_tone(colours: Picture, pixels: NDArray[np.int32], tone: Float32Array) -> None:
    blue = green = red = count = 1
    for cell in range(GRAIN):
        pixel = pixels[cell * _CELL_SAMPLES]
        if pixel >= 0:
            blue += colours[pixel, 0]
            green += colours[pixel, 1]
            red += colours[pixel, 2]
            count += 1
    for channel, total in enumerate((blue, green, red)):
        tone[channel] = math.log(total / count + _BLACK_LEVEL)


@subroutine
def _flatten_ring(
    levels: Float32Array, bearings: NDArray[np.complex64], pattern: Float32Array
) -> None:
    """Take out the ring's mean, and the slope of the light along these bearings."""
    total = count = slope_x = slope_y = np.float32(0)
    for level in levels:
        total, count = total + max(level, np.float32(0)), count + np.float32(level != _OUTSIDE)
    mean = total / max(count, np.float32(1))
    for cell in range(len(levels)):
        pattern[cell] = levels[cell] - mean if levels[cell] != _OUTSIDE else 0
        slope_x += pattern[cell] * bearings[cell].real
        slope_y += pattern[cell] * bearings[cell].imag
    share = np.float32(_SLOPE_REMOVED * 2 / len(levels))
    for cell in range(len(levels)):
        slope = slope_x * bearings[cell].real + slope_y * bearings[cell].imag
        pattern[cell] -= share * slope if levels[cell] != _OUTSIDE else 0


@subroutine
def _normalise(pattern: Float32Array) -> None:
    energy = len(pattern) * _FAINTEST_PATTERN**2 + _dot(pattern, pattern, 0, len(pattern))
    scale = np.float32(1 / math.sqrt(energy))
    for cell in range(len(pattern)):
        pattern[cell] *= scale
