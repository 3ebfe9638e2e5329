"""The default descriptors. None changes when the log turns, and all keep to the cut face."""

import cv2
import numpy as np

from millsight.species.arrays import Floats
from millsight.species.descriptors.bands import (
    band,
    bands,
    colour_level,
    resized,
)
from millsight.species.descriptors.shapes import LINES, SHAPES
from millsight.species.tiles import Tiles

_PERCENTILES = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
_COVARIANCE_LEVELS = 3
_COVARIANCE_PLANES = _COVARIANCE_LEVELS * SHAPES + 3
_TRIANGLE = np.tri(_COVARIANCE_PLANES, dtype=bool)
_DETAIL_PAIRS = np.triu_indices(4, 1)
_NOISE = 0.02
"""In grey levels. It keeps the logarithms of a flat tile finite."""


def tones(tiles: Tiles) -> Floats:
    """Percentiles of brightness, of colour, and of colour over brightness."""
    half = tiles.shared(band, 1)
    light, colour = half.colour[:1] + 8, half.colour[1:] - 128
    planes = np.concatenate([np.log(light), colour, colour / light])
    # What lies outside the face sorts last.
    np.copyto(planes, np.inf, where=half.mask == 0)
    percentiles = np.zeros((len(half.boxes), len(planes), len(_PERCENTILES)))
    for tile, (top, bottom, left, right) in enumerate(half.boxes):
        if count := cv2.countNonZero(half.mask[top:bottom, left:right]):
            ordered = np.sort(planes[:, top:bottom, left:right].reshape(len(planes), -1))
            percentiles[tile] = ordered[:, (_PERCENTILES * count).astype(int)]
    return percentiles.reshape(len(half.boxes), -1)


def shape_moments(tiles: Tiles) -> Floats:
    """How strong each shape is at each level, and how unevenly it is spread."""
    powers = np.hstack([level.powers for level in bands(tiles)]).reshape(len(tiles.boxes), -1, 3)
    root, mean, square = np.log(powers + _NOISE ** np.array([0.5, 1, 2])).transpose(2, 0, 1)
    return np.hstack([mean, square / 2 - mean, 2 * root - mean])


def directions(tiles: Tiles) -> Floats:
    """How well lines align, and whether they run with the tile's main direction or across it."""
    sums = np.hstack([level.directions for level in bands(tiles)[:3]])
    weight, cos2, sin2, cos4, sin4 = sums.reshape(len(sums), 3 * LINES, 5).transpose(2, 0, 1)
    parallel = (cos2 + 1j * sin2) / (weight + _NOISE)
    square = (cos4 + 1j * sin4) / (weight + _NOISE)
    main = parallel.sum(axis=1, keepdims=True).conj()
    main /= abs(main) + 0.1
    return np.hstack([abs(parallel), abs(square), (parallel * main).real, (square * main**2).real])


def detail_colours(tiles: Tiles) -> Floats:
    """The colour of the bright and of the dark detail at each level, against its surroundings."""
    covariances = []
    # The finest colour is left out: video keeps little of it.
    for index, level in enumerate(bands(tiles)[1:], start=1):
        detail = level.colour - resized(tiles.shared(colour_level, index + 1), level.mask)
        covariances.append(level.covariances(np.concatenate([detail, np.abs(detail[:1])])))
    covariance = np.stack(covariances, axis=1)
    spread = np.sqrt(np.einsum("tlii->tli", covariance) + 0.05)
    first, second = _DETAIL_PAIRS
    correlation = covariance[..., first, second] / (spread[..., first] * spread[..., second])
    return np.concatenate([np.log(spread), correlation], axis=2).reshape(len(spread), -1)


def shape_covariance(tiles: Tiles) -> Floats:
    """Which shapes, of which sizes and colours, occur together: a pore in a halo of parenchyma.

    It is the matrix logarithm of their covariance, in which plain distances are meaningful.
    """
    half = tiles.shared(band, 1)
    planes = np.empty((_COVARIANCE_PLANES, *half.mask.shape), np.float32)
    for index, level in enumerate(bands(tiles)[:_COVARIANCE_LEVELS]):
        resized(level.shapes, half.mask, planes[index * SHAPES : (index + 1) * SHAPES])
    planes[-3:] = half.colour - resized(tiles.shared(colour_level, 3), half.mask)
    planes[-3] /= 10
    planes[-2:] /= 4
    values, vectors = np.linalg.eigh(half.covariances(planes))
    logarithm = (vectors * np.log(np.maximum(values, 0) + 1e-3)[:, None]) @ vectors.mT
    return np.asarray(logarithm[:, _TRIANGLE])
