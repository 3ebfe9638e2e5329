"""Fractal dimension, lacunarity and succolarity of the three mixed colour channels.

The paper does not say how a channel becomes a set: here, the pixels darker than their tile's mean.
"""

import cv2
import numpy as np

from millsight.papers.species.descriptors.colour import mixed_channels
from millsight.species.arrays import FloatArray, Uint8Array
from millsight.species.tiles import Tiles

BOX_SIDES = (2, 3, 5)
GLIDING_BOX = 5


def fractals(tiles: Tiles) -> FloatArray:
    """For each channel: three dimensions, the lacunarity, and succolarity from four sides."""
    channels = []
    for plane in tiles.shared(mixed_channels):
        sets = [(window < cv2.mean(window)[0]).view(np.uint8) for window in tiles.windows(plane)]
        channels.append([[*_box_counts(dark), *_succolarity(dark)] for dark in sets])
    return np.hstack(channels)


def _box_counts(dark: Uint8Array) -> list[float]:
    """The dimension between single pixels and boxes of each side, then the lacunarity."""
    sums = cv2.integral(dark)
    dimensions = []
    for side in BOX_SIDES:
        corners = sums[::side, ::side]
        boxes = np.count_nonzero(_masses(corners, 1))
        dimensions.append(np.log(corners[-1, -1] / boxes) / np.log(side) if boxes else 0.0)
    mean, deviation = np.ravel(cv2.meanStdDev(_masses(sums, GLIDING_BOX)))
    return [*dimensions, 1 + (deviation / mean) ** 2 if mean else 1.0]


def _masses(sums: cv2.typing.MatLike, side: int) -> cv2.typing.MatLike:
    columns = sums[side:] - sums[:-side]
    return columns[:, side:] - columns[:, :-side]


def _succolarity(dark: Uint8Array) -> list[float]:
    """The share of full pressure that a fluid reaches from each side (Melo and Conci)."""
    count, regions = cv2.connectedComponents(dark, connectivity=4)
    labels = np.asarray(regions, np.int32)
    shares = []
    for flooded_from in (labels, labels[::-1], labels.T, labels.T[::-1]):
        wet = np.zeros(count, bool)
        wet[flooded_from[0]] = True
        wet[0] = False
        depth = np.arange(len(flooded_from)) + 0.5
        shares.append(float(np.average(wet[flooded_from].mean(axis=1), weights=depth)))
    return shares
