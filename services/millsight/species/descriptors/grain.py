"""The default descriptors. None changes when the log turns, and all keep to the cut wood."""

import numpy as np

from millsight.species.arrays import FloatArray
from millsight.species.descriptors.bands import band, bands, colour_level
from millsight.species.descriptors.planes import covariances, quantiles, resize
from millsight.species.descriptors.shapes import LINES, SHAPES
from millsight.species.tiles import Tiles

_PERCENTILES = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
_COVARIANCE_LEVELS = 3
_GAINS = np.array([1] * _COVARIANCE_LEVELS * SHAPES + [1 / 10, 1 / 4, 1 / 4])
"""For each plane of the covariance. They bring Y, Cr and Cb to the size of the shapes."""
_TRIANGLE = np.tri(len(_GAINS), dtype=bool)
_DETAIL_PAIRS = np.triu_indices(4, 1)
_NOISE = 0.02
"""In grey levels. It keeps the logarithms of a flat tile finite."""
_NOISE_POWERS = _NOISE ** np.array([0.5, 1, 2])


def tones(tiles: Tiles) -> FloatArray:
    """Percentiles of brightness, of colour, and of colour over brightness."""
    half = tiles.shared(band, 1)
    light, colour = half.colour[:1] + 8, half.colour[1:] - 128
    planes = np.concatenate([np.log(light), colour, colour / light])
    return quantiles(planes, half.mask, half.boxes, _PERCENTILES).reshape(len(half.boxes), -1)


def shape_moments(tiles: Tiles) -> FloatArray:
    """How strong each shape is at each level, and how unevenly it is spread."""
    powers = np.hstack([level.powers for level in bands(tiles)]).reshape(len(tiles.boxes), -1, 3)
    root, mean, square = np.log(powers + _NOISE_POWERS).transpose(2, 0, 1)
    return np.hstack([mean, square / 2 - mean, 2 * root - mean])


def directions(tiles: Tiles) -> FloatArray:
    """How well lines align, and whether they run with the tile's main direction or across it."""
    sums = np.hstack([level.directions for level in bands(tiles)[:3]])
    weight, cos2, sin2, cos4, sin4 = sums.reshape(len(sums), 3 * LINES, 5).transpose(2, 0, 1)
    parallel = (cos2 + 1j * sin2) / (weight + _NOISE)
    square = (cos4 + 1j * sin4) / (weight + _NOISE)
    main = parallel.sum(axis=1, keepdims=True).conj()
    main /= abs(main) + 0.1
    return np.hstack([abs(parallel), abs(square), (parallel * main).real, (square * main**2).real])


def detail_colours(tiles: Tiles) -> FloatArray:
    """The colour of the bright and of the dark detail at each level, against its surroundings."""
    by_level = []
    # The finest colour is left out: video keeps little of it.
    for index, level in enumerate(bands(tiles)[1:], start=1):
        planes = np.empty((4, *level.mask.shape), np.float32)
        level.detail(tiles.shared(colour_level, index + 1), into=planes[:3])
        np.abs(planes[0], out=planes[3])
        by_level.append(covariances(planes, level.mask, level.boxes))
    covariance = np.array(by_level).swapaxes(0, 1)
    spread = np.sqrt(covariance.diagonal(axis1=2, axis2=3) + 0.05)
    first, second = _DETAIL_PAIRS
    correlation = covariance[..., first, second] / (spread[..., first] * spread[..., second])
    return np.concatenate([np.log(spread), correlation], axis=2).reshape(len(spread), -1)


def shape_covariance(tiles: Tiles) -> FloatArray:
    """Which shapes, of which sizes and colours, occur together: a pore in a halo of parenchyma.

    It is the matrix logarithm of their covariance, in which plain distances are meaningful.
    """
    half = tiles.shared(band, 1)
    planes = np.empty((len(_GAINS), *half.mask.shape), np.float32)
    for index, level in enumerate(bands(tiles)[:_COVARIANCE_LEVELS]):
        resize(level.shapes, planes[index * SHAPES : (index + 1) * SHAPES])
    half.detail(tiles.shared(colour_level, 3), into=planes[-3:])
    covariance = covariances(planes, half.mask, half.boxes) * _GAINS * _GAINS[:, None]
    values, vectors = np.linalg.eigh(covariance)
    logarithm = (vectors * np.log(np.maximum(values, 0) + 1e-3)[:, None]) @ vectors.mT
    return np.asarray(logarithm[:, _TRIANGLE])
