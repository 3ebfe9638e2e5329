"""A pyramid of the face with the shapes at each level, which the grain descriptors share."""

from dataclasses import dataclass

import cv2
import numpy as np

from millsight.species.arrays import FloatArray, IntArray
from millsight.species.descriptors.flat_field import flat_field
from millsight.species.descriptors.planes import halved, resize
from millsight.species.descriptors.shapes import measure_shapes
from millsight.species.tiles import Tiles

LEVELS = 4


@dataclass(frozen=True)
class Band:
    """One level of the pyramid."""

    colour: FloatArray
    """(3, height, width): Y, Cr and Cb."""
    mask: FloatArray
    boxes: IntArray
    shapes: FloatArray
    """(SHAPES, height, width): roots of the strengths, which tames glints; 0 off the wood."""
    powers: FloatArray
    """(tiles, SHAPES x 3): the mean of each shape's root, strength and square."""
    directions: FloatArray
    """(tiles, LINES x 5): the mean of a weight, alone and times cos and sin of 2 and 4 x angle."""

    def detail(self, coarser_colour: FloatArray, into: FloatArray) -> None:
        """The colour of this level, less that of its surroundings."""
        resize(coarser_colour, into)
        np.subtract(self.colour, into, out=into)


def colour_level(tiles: Tiles, level: int) -> FloatArray:
    """Y, Cr and Cb planes, halved `level` times."""
    if level == 0 and tiles.flat_field:
        return flat_field(tiles)
    if level == 0:
        return np.array(cv2.split(cv2.cvtColor(tiles.picture, cv2.COLOR_BGR2YCrCb)), np.float32)
    return halved(tiles.shared(colour_level, level - 1))


def band(tiles: Tiles, level: int) -> Band:
    colour, step = tiles.shared(colour_level, level), 2**level
    mask = tiles.mask[::step, ::step].astype(np.float32)
    padded = cv2.copyMakeBorder(colour[0], 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
    boxes = (tiles.boxes + (step - 1)) // step
    return Band(colour, mask, boxes, *measure_shapes(padded, mask, boxes))


def bands(tiles: Tiles) -> list[Band]:
    return [tiles.shared(band, level) for level in range(LEVELS)]
