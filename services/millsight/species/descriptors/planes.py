"""Statistics and resampling of a whole stack of planes in one call.

A picture has dozens of small planes, and a call to OpenCV for each would spend its time waiting for
the interpreter's lock. Statistics keep to the part of each tile that lies on the wood.
"""

import numpy as np

from millsight.species.arrays import FloatArray, IntArray
from millsight.vision.kernels import kernel, subroutine

_FOUR, _SIX, _SHARE = np.float32(4), np.float32(6), np.float32(1 / 256)


def quantiles(
    planes: FloatArray, mask: FloatArray, boxes: IntArray, shares: FloatArray
) -> FloatArray:
    """(tiles, planes, shares). A tile that misses the face gets zeros."""
    found = np.zeros((len(boxes), len(planes), len(shares)), np.float32)
    for tile, box in enumerate(boxes):
        values = _on_face(planes, mask, box)
        if count := values.shape[1]:
            values.sort()
            found[tile] = values.take((shares * count).astype(int), axis=1)
    return found


@kernel
def covariances(planes: FloatArray, mask: FloatArray, boxes: IntArray) -> FloatArray:
    """(tiles, planes, planes)."""
    found = np.empty((len(boxes), len(planes), len(planes)), np.float32)
    for tile in range(len(boxes)):
        values = _on_face(planes, mask, boxes[tile])
        count = values.shape[1]
        share = np.float32(1 / max(count, 1))
        for first in range(len(planes)):
            own, total = values[first], np.float32(0)
            for at in range(count):
                total += own[at]
            for at in range(count):
                own[at] -= total * share
            for second in range(first + 1):
                other, total = values[second], np.float32(0)
                for at in range(count):
                    total += own[at] * other[at]
                found[tile, first, second] = found[tile, second, first] = total * share
    return found


@kernel
def _on_face(planes: FloatArray, mask: FloatArray, box: IntArray) -> FloatArray:
    """(planes, pixels): a copy of one tile's values."""
    top, bottom, left, right = box[0], box[1], box[2], box[3]
    places, count = np.empty((bottom - top) * (right - left), np.uint32), 0
    for y in range(top, bottom):
        for x in range(left, right):
            places[count] = y * mask.shape[1] + x
            count += int(mask[y, x] > 0)
    values = np.empty((len(planes), count), np.float32)
    if count == len(places):
        # Whole rows are copied several times as fast as chosen pixels.
        for plane in range(len(planes)):
            for y in range(top, bottom):
                row, into = planes[plane, y, left:], values[plane, (y - top) * (right - left) :]
                for x in range(right - left):
                    into[x] = row[x]
        return values
    for plane in range(len(planes)):
        pixels, kept = planes[plane].ravel(), values[plane]
        for at in range(count):
            kept[at] = pixels[places[at]]
    return values


@kernel
def halved(planes: FloatArray) -> FloatArray:
    """Blur by 1 4 6 4 1, mirrored at the edges, and keep every second pixel. Sides must be 3+."""
    count, height, width = planes.shape
    halves = np.empty((count, (height + 1) // 2, (width + 1) // 2), np.float32)
    row, last = np.empty(width + 4, np.float32), height - 1
    for plane in range(count):
        for y in range(0, height, 2):
            a, b, c = planes[plane, abs(y - 2)], planes[plane, abs(y - 1)], planes[plane, y]
            d, e = planes[plane, last - abs(last - y - 1)], planes[plane, last - abs(last - y - 2)]
            for x in range(width):
                row[x + 2] = a[x] + e[x] + _FOUR * (b[x] + d[x]) + _SIX * c[x]
            row[0], row[1], row[-2], row[-1] = row[4], row[3], row[-4], row[-5]
            half = halves[plane, y // 2]
            for x in range(len(half)):
                outer, inner = row[2 * x] + row[2 * x + 4], row[2 * x + 1] + row[2 * x + 3]
                half[x] = (outer + _FOUR * inner + _SIX * row[2 * x + 2]) * _SHARE
    return halves


@kernel
def resize(planes: FloatArray, into: FloatArray) -> None:
    """Fill each plane of `into` by bilinear interpolation. Sides must be 2+."""
    count, height, width = planes.shape
    _, new_height, new_width = into.shape
    lefts, rightward = np.empty(new_width, np.uint32), np.empty(new_width, np.float32)
    for x in range(new_width):
        lefts[x], rightward[x] = interpolation_source(x, width, new_width)
    row = np.empty(width, np.float32)
    next_to = row[1:]
    for y in range(new_height):
        top, downward = interpolation_source(y, height, new_height)
        for plane in range(count):
            above, below, new = planes[plane, top], planes[plane, top + 1], into[plane, y]
            for x in range(width):
                row[x] = above[x] + downward * (below[x] - above[x])
            for x in range(new_width):
                new[x] = row[lefts[x]] + rightward[x] * (next_to[lefts[x]] - row[lefts[x]])


@subroutine
def interpolation_source(at: int, side: int, new_side: int) -> tuple[int, np.float32]:
    """The old pixel before a new one, and how far the new one lies towards the next."""
    place = min(max((at + 0.5) * side / new_side - 0.5, 0.0), side - 1.0)
    before = min(int(place), side - 2)
    return before, np.float32(place - before)
