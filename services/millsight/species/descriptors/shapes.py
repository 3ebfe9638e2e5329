"""What each pixel looks like: its slope, and the two curvatures of the surface of brightness.

These do not change when the log turns. Pores are dark spots; parenchyma and rays are bright lines.
The kernels are many short loops with one output each, because those are what LLVM vectorises.
"""

import numpy as np

from millsight.species.arrays import FloatArray, IntArray
from millsight.vision.kernels import kernel, subroutine

SHAPES = 5
"""Edge, dark line, bright line, dark spot, bright spot."""
LINES = 3
"""The first three shapes have a direction."""

_TINY = np.float32(1e-3)
_ZERO, _TWO = np.float32(0), np.float32(2)


@kernel
def measure_shapes(
    padded: FloatArray, mask: FloatArray, boxes: IntArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """From brightness with a border of one pixel: `shapes`, `powers` and `directions` of a Band."""
    height, width = mask.shape
    shapes = np.empty((SHAPES, height, width), np.float32)
    rows = np.empty((10, width), np.float32)
    dx, dy, bend, skew, twist = rows[0], rows[1], rows[2], rows[3], rows[4]
    slope, stretch, cos, sin, weight = rows[5], rows[6], rows[7], rows[8], rows[9]
    # Columns are summed down to each edge of a box, so no plane of these terms is ever stored.
    columns = np.zeros((3 * SHAPES + 5 * LINES + 1, width), np.float32)
    sums = np.zeros((len(boxes), len(columns)))
    for y in range(height):
        wood = mask[y]
        _derivatives(padded[y], padded[y + 1], padded[y + 2], rows)
        for x in range(width):
            slope[x] = np.sqrt(dx[x] * dx[x] + dy[x] * dy[x]) + _TINY
        for x in range(width):
            stretch[x] = np.sqrt(skew[x] * skew[x] + twist[x] * twist[x]) + _TINY
        for x in range(width):
            shapes[0, y, x] = np.sqrt(slope[x]) * wood[x]
        for shape in range(1, SHAPES):
            dark, line = np.float32(1 if shape % 2 else -1), np.float32(1 if shape < 3 else -1)
            for x in range(width):
                strength = max(dark * bend[x] + line * stretch[x], _ZERO)
                shapes[shape, y, x] = np.sqrt(strength) * wood[x]
        for shape in range(SHAPES):
            _add_powers(columns, 3 * shape, shapes[shape, y])

        for x in range(width):
            cos[x] = (dx[x] * dx[x] - dy[x] * dy[x]) / (slope[x] * slope[x])
        for x in range(width):
            sin[x] = _TWO * dx[x] * dy[x] / (slope[x] * slope[x])
        for x in range(width):
            weight[x] = slope[x] * wood[x]
        _add_direction(columns, 3 * SHAPES, weight, cos, sin)
        for shape in range(1, LINES):
            dark = np.float32(1 if shape % 2 else -1)
            for x in range(width):
                cos[x] = dark * skew[x] / stretch[x]
            for x in range(width):
                sin[x] = dark * twist[x] / stretch[x]
            for x in range(width):
                weight[x] = stretch[x] * wood[x] * np.float32(dark * bend[x] > _ZERO)
            _add_direction(columns, 3 * SHAPES + 5 * shape, weight, cos, sin)
        for x in range(width):
            columns[-1, x] += wood[x]
        _settle(columns, y + 1, boxes, sums)

    for tile in range(len(sums)):
        count = max(sums[tile, -1], 1)
        for term in range(len(columns)):
            sums[tile, term] /= count
    return shapes, sums[:, : 3 * SHAPES], sums[:, 3 * SHAPES : -1]


@subroutine
def _derivatives(a: FloatArray, b: FloatArray, c: FloatArray, into: FloatArray) -> None:
    """Sobel's derivatives of the middle row: x, y, (xx + yy) / 2, (xx - yy) / 2 and xy."""
    width, quarter, eighth = into.shape[1], np.float32(0.25), np.float32(0.125)
    for x in range(width):
        into[0, x] = (a[x + 2] - a[x] + _TWO * (b[x + 2] - b[x]) + c[x + 2] - c[x]) * eighth
    for x in range(width):
        into[1, x] = (c[x] - a[x] + _TWO * (c[x + 1] - a[x + 1]) + c[x + 2] - a[x + 2]) * eighth
    for x in range(width):
        into[2, x] = (a[x] + a[x + 2] + c[x] + c[x + 2]) * quarter - b[x + 1]
    for x in range(width):
        into[3, x] = (b[x] + b[x + 2] - a[x + 1] - c[x + 1]) / _TWO
    for x in range(width):
        into[4, x] = (a[x] - a[x + 2] - c[x] + c[x + 2]) * quarter


@subroutine
def _add_powers(columns: FloatArray, first: int, root: FloatArray) -> None:
    for x in range(len(root)):
        columns[first, x] += root[x]
    for x in range(len(root)):
        columns[first + 1, x] += root[x] * root[x]
    for x in range(len(root)):
        columns[first + 2, x] += (root[x] * root[x]) * (root[x] * root[x])


@subroutine
def _add_direction(
    columns: FloatArray, first: int, weight: FloatArray, cos: FloatArray, sin: FloatArray
) -> None:
    for x in range(len(weight)):
        columns[first, x] += weight[x]
    for x in range(len(weight)):
        columns[first + 1, x] += weight[x] * cos[x]
    for x in range(len(weight)):
        columns[first + 2, x] += weight[x] * sin[x]
    for x in range(len(weight)):
        columns[first + 3, x] += weight[x] * (cos[x] * cos[x] - sin[x] * sin[x])
    for x in range(len(weight)):
        columns[first + 4, x] += weight[x] * _TWO * cos[x] * sin[x]


@subroutine
def _settle(columns: FloatArray, y: int, boxes: IntArray, sums: FloatArray) -> None:
    """If a box starts or ends above row y, add the columns to the boxes they lie in, and reset."""
    at_edge = False
    for tile in range(len(boxes)):
        at_edge |= boxes[tile, 0] == y or boxes[tile, 1] == y
    if not at_edge:
        return
    for term in range(len(columns)):
        for tile in range(len(boxes)):
            if boxes[tile, 0] < y <= boxes[tile, 1]:
                within, total = columns[term, boxes[tile, 2] : boxes[tile, 3]], _ZERO
                for x in range(len(within)):
                    total += within[x]
                sums[tile, term] += total
        for x in range(columns.shape[1]):
            columns[term, x] = 0
