"""A pyramid of the face and the shape at each pixel, which the grain descriptors share.

A pixel is described by its slope and by the two curvatures of the surface of brightness, which do
not change when the log turns. Pores are dark spots, parenchyma and rays are bright lines.
"""

from dataclasses import dataclass

import cv2
import numba
import numpy as np

from millsight.species.arrays import Floats, Integers
from millsight.species.tiles import Tiles

LEVELS = 4
SHAPES = 5
"""Edge, dark line, bright line, dark spot, bright spot."""
LINES = 3
"""The first three shapes have a direction."""

_TINY = np.float32(1e-3)


@dataclass(frozen=True)
class Band:
    """One level of the pyramid. All but `colour` are 0 outside the face."""

    colour: Floats
    """(3, height, width): Y, Cr and Cb."""
    mask: Floats
    boxes: Integers
    shapes: Floats
    """(SHAPES, height, width): square roots of the strengths, which tames glints."""
    directions: Floats
    """(LINES x 5, height, width): a weight, and it times cos and sin of 2 and 4 times the angle."""

    def means(self, planes: Floats, power: int = 1) -> Floats:
        """(tiles, planes): the mean over each tile of planes that are 0 outside the face."""
        return np.asarray(_tile_means(planes, self.mask, self.boxes, power))

    def covariances(self, planes: Floats) -> Floats:
        """(tiles, planes, planes), over the part of each tile that lies on the face."""
        covariances = np.empty((len(self.boxes), len(planes), len(planes)))
        for covariance, box in zip(covariances, self.boxes, strict=True):
            centred, count = _centred_window(planes, self.mask, box)
            covariance[:] = centred @ centred.T / count
        return covariances


def colour_level(tiles: Tiles, level: int) -> Floats:
    """Y, Cr and Cb planes, halved `level` times."""
    if level == 0:
        return np.array(cv2.split(cv2.cvtColor(tiles.picture, cv2.COLOR_BGR2YCrCb)), np.float32)
    return np.array([cv2.pyrDown(plane) for plane in tiles.shared(colour_level, level - 1)])


def band(tiles: Tiles, level: int) -> Band:
    colour, step = tiles.shared(colour_level, level), 2**level
    mask = tiles.mask[::step, ::step].astype(np.float32)
    padded = cv2.copyMakeBorder(colour[0], 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
    return Band(colour, mask, -(-tiles.boxes // step), *_shapes_and_directions(padded, mask))


def bands(tiles: Tiles) -> list[Band]:
    return [tiles.shared(band, level) for level in range(LEVELS)]


def resized(planes: Floats, like: Floats, into: Floats | None = None) -> Floats:
    """Planes of another level at the size of this one."""
    into = np.empty((len(planes), *like.shape), np.float32) if into is None else into
    for plane, target in zip(planes, into, strict=True):
        cv2.resize(plane, like.shape[::-1], target)
    return into


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _shapes_and_directions(padded: Floats, mask: Floats) -> tuple[Floats, Floats]:
    height, width = mask.shape
    shapes = np.empty((SHAPES, height, width), np.float32)
    directions = np.empty((LINES * 5, height, width), np.float32)
    # Many short loops with one output each: those are what the compiler vectorises.
    rows = np.empty((11, width), np.float32)
    dx, dy, bend, skew, twist = rows[0], rows[1], rows[2], rows[3], rows[4]
    slope, stretch, cos, sin, weight = rows[5], rows[6], rows[7], rows[8], rows[9]
    zero, two, quarter, eighth = np.float32(0), np.float32(2), np.float32(0.25), np.float32(0.125)
    for y in range(height):
        a, b, c, wood = padded[y], padded[y + 1], padded[y + 2], mask[y]
        for x in range(width):
            dx[x] = (a[x + 2] - a[x] + two * (b[x + 2] - b[x]) + c[x + 2] - c[x]) * eighth
        for x in range(width):
            dy[x] = (c[x] - a[x] + two * (c[x + 1] - a[x + 1]) + c[x + 2] - a[x + 2]) * eighth
        # Sobel's second derivatives, as (xx + yy) / 2, (xx - yy) / 2 and xy.
        for x in range(width):
            bend[x] = (a[x] + a[x + 2] + c[x] + c[x + 2]) * quarter - b[x + 1]
        for x in range(width):
            skew[x] = (b[x] + b[x + 2] - a[x + 1] - c[x + 1]) / two
        for x in range(width):
            twist[x] = (a[x] - a[x + 2] - c[x] + c[x + 2]) * quarter
        for x in range(width):
            slope[x] = np.sqrt(dx[x] * dx[x] + dy[x] * dy[x]) + _TINY
        for x in range(width):
            stretch[x] = np.sqrt(skew[x] * skew[x] + twist[x] * twist[x]) + _TINY
        for x in range(width):
            shapes[0, y, x] = np.sqrt(slope[x]) * wood[x]
        for shape in range(1, SHAPES):
            dark, line = np.float32(1 if shape % 2 else -1), np.float32(1 if shape < 3 else -1)
            for x in range(width):
                strength = max(dark * bend[x] + line * stretch[x], zero)
                shapes[shape, y, x] = np.sqrt(strength) * wood[x]

        for x in range(width):
            cos[x] = (dx[x] * dx[x] - dy[x] * dy[x]) / (slope[x] * slope[x])
        for x in range(width):
            sin[x] = two * dx[x] * dy[x] / (slope[x] * slope[x])
        for x in range(width):
            weight[x] = slope[x] * wood[x]
        _put_direction(directions, 0, y, weight, cos, sin)
        for shape in range(1, LINES):
            dark = np.float32(1 if shape % 2 else -1)
            for x in range(width):
                cos[x] = dark * skew[x] / stretch[x]
            for x in range(width):
                sin[x] = dark * twist[x] / stretch[x]
            for x in range(width):
                weight[x] = stretch[x] * wood[x] * np.float32(dark * bend[x] > zero)
            _put_direction(directions, shape * 5, y, weight, cos, sin)
    return shapes, directions


@numba.njit(cache=True, nogil=True, fastmath=True, inline="always")
def _put_direction(
    directions: Floats, first: int, y: int, weight: Floats, cos: Floats, sin: Floats
) -> None:
    for x in range(len(weight)):
        directions[first, y, x] = weight[x]
    for x in range(len(weight)):
        directions[first + 1, y, x] = weight[x] * cos[x]
    for x in range(len(weight)):
        directions[first + 2, y, x] = weight[x] * sin[x]
    for x in range(len(weight)):
        directions[first + 3, y, x] = weight[x] * (cos[x] * cos[x] - sin[x] * sin[x])
    for x in range(len(weight)):
        directions[first + 4, y, x] = weight[x] * np.float32(2) * cos[x] * sin[x]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _tile_means(planes: Floats, mask: Floats, boxes: Integers, power: int) -> Floats:
    """`power` is 1, 2 or 4."""
    means = np.empty((len(boxes), len(planes)), np.float32)
    for tile, (top, bottom, left, right) in enumerate(boxes):
        count = max(mask[top:bottom, left:right].sum(), 1)
        columns = np.empty(right - left, np.float32)
        for plane in range(len(planes)):
            columns[:] = 0
            for y in range(top, bottom):
                row = planes[plane, y, left:right]
                for x in range(len(row)):
                    value = row[x] * row[x] if power > 1 else row[x]
                    columns[x] += value * value if power > 2 else value
            means[tile, plane] = columns.sum() / count
    return means


@numba.njit(cache=True, nogil=True, fastmath=True)
def _centred_window(planes: Floats, mask: Floats, box: Integers) -> tuple[Floats, float]:
    top, bottom, left, right = box
    wood = mask[top:bottom, left:right].copy().ravel()
    count, width = max(wood.sum(), np.float32(1)), right - left
    centred = np.empty((len(planes), len(wood)), np.float32)
    for plane, values in enumerate(centred):
        for y in range(bottom - top):
            row, into = planes[plane, top + y, left:right], values[y * width :]
            for x in range(len(row)):
                into[x] = row[x]
        total = np.float32(0)
        for at in range(len(wood)):
            total += values[at] * wood[at]
        mean = total / count
        for at in range(len(wood)):
            values[at] = (values[at] - mean) * wood[at]
    return centred, count
