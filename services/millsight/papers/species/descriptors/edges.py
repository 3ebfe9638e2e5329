"""The histogram of edge directions."""

import cv2
import numpy as np

from millsight.species.arrays import FloatArray
from millsight.species.tiles import Tiles, grey

BINS = 36
LEAST_GRADIENT = 32
"""Of Sobel's operator: a slope of 4 grey levels a pixel."""


def edge_histogram(tiles: Tiles) -> FloatArray:
    """Each 10 degrees' share of the edges' strength, then the share of pixels with no edge."""
    dx, dy = (part.astype(np.float32) for part in cv2.spatialGradient(tiles.shared(grey)))
    strength = np.asarray(cv2.magnitude(dx, dy), np.float32)
    strength[strength < LEAST_GRADIENT] = 0
    # Many gradients lie exactly on a bin's edge; the small turn settles them all the same way.
    bins = (np.arctan2(dy, dx) * np.float32(BINS / 2 / np.pi) + np.float32(BINS + 1e-4)).astype(
        np.uint8
    ) % BINS
    rows = []
    for directions, edges in zip(tiles.windows(bins), tiles.windows(strength), strict=True):
        sums = np.bincount(directions.ravel(), edges.ravel(), BINS)
        rows.append([*sums / max(sums.sum(), 1), 1 - cv2.countNonZero(edges) / edges.size])
    return np.array(rows)
