"""HOG channels: planes of cells that hold gradient orientation, lightness and colour.

After Dollár and others, "Fast Feature Pyramids for Object Detection" (2014). Every channel is
measured against its surroundings, so that shade, haze and the colour of the light matter little.
"""

import math

import numpy as np
from numpy.typing import NDArray

from millsight.detector.pyramid import Plane
from millsight.vision.kernels import inlined, kernel, subroutine

ORIENTATIONS = 6
MAGNITUDE, LIGHTNESS, WARMTH, CHANNELS = range(ORIENTATIONS, ORIENTATIONS + 4)
_SURROUND_CELLS = 7
REACH_CELLS = _SURROUND_CELLS // 2 + 1
"""A cell depends on those this far away, through its surroundings and the smoothing."""
_BIN_ANGLES = np.arange(ORIENTATIONS) * math.pi / ORIENTATIONS
_COSINES, _SINES = np.cos(_BIN_ANGLES, dtype=np.float32), np.sin(_BIN_ANGLES, dtype=np.float32)
_BIN_COSINE = math.cos(math.pi / ORIENTATIONS)

f32 = np.float32


def compute_cells(
    lightness: Plane, warmth: Plane, corner: tuple[int, int], shape: tuple[int, int]
) -> NDArray[np.uint8]:
    """The channels of so many rows and columns of cells, from this row and column on.

    A cell is a pixel of `warmth`, and four of `lightness`. Beyond them, their edges are repeated.
    """
    cells = np.empty((CHANNELS, *shape), np.uint8)
    _fill_cells(lightness, warmth, *corner, cells)
    return cells


@kernel
def _fill_cells(
    all_lightness: Plane, all_warmth: Plane, top: int, left: int, cells: NDArray[np.uint8]
) -> None:
    """Work down the picture, keeping only the few rows that surround the current one."""
    _, rows, columns = cells.shape
    warmth = np.empty((rows, columns), np.uint8)
    _cut(all_warmth, top, left, warmth)
    lightness = np.empty((2 * rows + 2, 2 * columns + 2), np.uint8)  # Gradients need a border.
    _cut(all_lightness, 2 * top - 1, 2 * left - 1, lightness)
    reach = _SURROUND_CELLS // 2
    recent = np.empty((_SURROUND_CELLS, CHANNELS, columns), f32)
    gradients = np.empty((4, 2 * columns), f32)
    pixels = np.empty((3, 2 * columns), f32)
    surround = np.empty((CHANNELS, columns), f32)
    stacked = np.empty(columns + 2 * reach, f32)
    for row in range(-reach, rows + reach):
        source = min(max(row, 0), rows - 1)
        _pool_row(lightness, warmth, source, gradients, pixels, recent[row % _SURROUND_CELLS])
        if row >= reach:
            for channel in range(MAGNITUDE, CHANNELS):
                _mean_around(recent, channel, stacked, surround[channel])
            _normalise_row(recent[(row - reach) % _SURROUND_CELLS], surround, cells, row - reach)
    _smooth(cells[:LIGHTNESS].ravel(), columns, np.empty(LIGHTNESS * rows * columns - 2, np.uint8))


@subroutine
def _cut(plane: Plane, top: int, left: int, part: Plane) -> None:
    height, width = plane.shape
    first, end = max(-left, 0), min(width - left, part.shape[1])
    for y in range(len(part)):
        row = plane[min(max(top + y, 0), height - 1)]
        source, inside = row[left + first :], part[y, first:end]
        for x in range(len(inside)):
            inside[x] = source[x]
        part[y, :first], part[y, end:] = row[0], row[width - 1]


@subroutine
def _pool_row(
    lightness: Plane,
    warmth: Plane,
    row: int,
    gradients: NDArray[np.float32],
    pixels: NDArray[np.float32],
    sums: NDArray[np.float32],
) -> None:
    """Sum each channel over the four pixels of every cell in a row."""
    upper_dx, upper_dy, lower_dx, lower_dy = gradients[0], gradients[1], gradients[2], gradients[3]
    upper, lower, both = pixels[0], pixels[1], pixels[2]
    row_gradients(lightness, 2 * row, upper_dx, upper_dy)
    row_gradients(lightness, 2 * row + 1, lower_dx, lower_dy)
    for x in range(len(both)):
        upper[x] = np.sqrt(upper_dx[x] * upper_dx[x] + upper_dy[x] * upper_dy[x])
        lower[x] = np.sqrt(lower_dx[x] * lower_dx[x] + lower_dy[x] * lower_dy[x])
    for channel in range(WARMTH):
        if channel < ORIENTATIONS:
            # A vote falls from full at the bin's angle to nothing at the next bin's, with no atan.
            cosine, sine, floor = _COSINES[channel], _SINES[channel], f32(_BIN_COSINE)
            for x in range(len(both)):
                first = abs(upper_dx[x] * cosine + upper_dy[x] * sine) - floor * upper[x]
                second = abs(lower_dx[x] * cosine + lower_dy[x] * sine) - floor * lower[x]
                both[x] = max(first, f32(0)) + max(second, f32(0))
        elif channel == MAGNITUDE:
            for x in range(len(both)):
                both[x] = upper[x] + lower[x]
        else:
            top, bottom = lightness[2 * row + 1, 1:], lightness[2 * row + 2, 1:]
            for x in range(len(both)):
                both[x] = f32(top[x]) + f32(bottom[x])
        for x in range(sums.shape[1]):
            sums[channel, x] = both[2 * x] + both[2 * x + 1]
    for x in range(sums.shape[1]):
        sums[WARMTH, x] = warmth[row, x]


@subroutine
def _mean_around(
    recent: NDArray[np.float32],
    channel: int,
    stacked: NDArray[np.float32],
    means: NDArray[np.float32],
) -> None:
    reach, columns = _SURROUND_CELLS // 2, len(means)
    inner = stacked[reach:]
    for x in range(columns):
        total = f32(0)
        for row in range(_SURROUND_CELLS):
            total += recent[row, channel, x]
        inner[x] = total
    for x in range(reach):
        stacked[x], inner[columns + x] = inner[0], inner[columns - 1]
    for x in range(columns):
        total = f32(0)
        for step in range(_SURROUND_CELLS):
            total += stacked[x + step]
        means[x] = total * f32(1 / _SURROUND_CELLS**2)


@subroutine
def _normalise_row(
    sums: NDArray[np.float32], surround: NDArray[np.float32], cells: NDArray[np.uint8], row: int
) -> None:
    gains = surround[0]
    for x in range(len(gains)):
        # The constant keeps sensor noise on a plain surface from counting as structure.
        gains[x] = f32(1) / (surround[MAGNITUDE, x] + f32(16))
    for channel in range(CHANNELS):
        values, means, out = sums[channel], surround[channel], cells[channel, row]
        if channel <= MAGNITUDE:
            scale = f32(64 if channel == MAGNITUDE else 80 / (1 - _BIN_COSINE))
            for x in range(len(out)):
                out[x] = np.int32(min(values[x] * gains[x] * scale, f32(255)))
        else:
            scale = f32(48 if channel == LIGHTNESS else 512)
            for x in range(len(out)):
                contrast = (values[x] - means[x]) * gains[x] * scale
                out[x] = np.int32(min(max(contrast + f32(128.5), f32(0)), f32(255)))


@subroutine
def _smooth(cells: NDArray[np.uint8], columns: int, blurred: NDArray[np.uint8]) -> None:
    """Weigh each cell 1, 2, 1 with its neighbours both ways, so that small shifts matter less."""
    _blend(cells, cells[1:], cells[2:], blurred)
    _blend(blurred, blurred[columns:], blurred[2 * columns :], cells[columns + 1 : -columns - 1])


@subroutine
def _blend(before: Plane, middle: Plane, after: Plane, out: Plane) -> None:
    for i in range(len(out)):
        out[i] = (before[i] + 2 * middle[i] + after[i] + 2) >> 2


@inlined
def row_gradients(
    plane: NDArray[np.uint8], y: int, dx: NDArray[np.float32], dy: NDArray[np.float32]
) -> None:
    """Central differences along row y + 1 of a plane that has a border of one pixel."""
    above, below = plane[y, 1:], plane[y + 2, 1:]
    left, right = plane[y + 1], plane[y + 1, 2:]
    for x in range(len(dx)):
        dx[x] = np.float32(right[x]) - np.float32(left[x])
        dy[x] = np.float32(below[x]) - np.float32(above[x])
