"""A pyramid of the face with the shapes at each level, which the grain descriptors share."""

from dataclasses import dataclass

import cv2
import numpy as np

from millsight.species.arrays import Floats, Integers
from millsight.species.descriptors.shapes import measure_shapes
from millsight.species.tiles import Tiles
from millsight.vision.kernels import kernel

LEVELS = 4


@dataclass(frozen=True)
class Band:
    """One level of the pyramid."""

    colour: Floats
    """(3, height, width): Y, Cr and Cb."""
    mask: Floats
    boxes: Integers
    shapes: Floats
    """(SHAPES, height, width): roots of the strengths, which tames glints; 0 off the face."""
    powers: Floats
    """(tiles, SHAPES x 3): the mean of each shape's root, strength and square."""
    directions: Floats
    """(tiles, LINES x 5): the mean of a weight, alone and times cos and sin of 2 and 4 x angle."""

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
    boxes = -(-tiles.boxes // step)
    return Band(colour, mask, boxes, *measure_shapes(padded, mask, boxes))


def bands(tiles: Tiles) -> list[Band]:
    return [tiles.shared(band, level) for level in range(LEVELS)]


def resized(planes: Floats, like: Floats, into: Floats | None = None) -> Floats:
    """Planes of another level at the size of this one."""
    into = np.empty((len(planes), *like.shape), np.float32) if into is None else into
    for plane, target in zip(planes, into, strict=True):
        cv2.resize(plane, like.shape[::-1], target)
    return into


@kernel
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
    return centred, float(count)
