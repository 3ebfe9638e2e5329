"""The default descriptors. None changes when the log turns, and all keep to the cut wood."""

import numpy as np

from millsight.species.arrays import FloatArray, IntArray, Uint8Array
from millsight.species.descriptors.bands import LEVELS, band, bands, colour_level
from millsight.species.descriptors.flat_field import COARSE_STEP_PX, YCRCB, coarse_picture
from millsight.species.descriptors.planes import covariances, quantiles, resize
from millsight.species.descriptors.shapes import LINES, SHAPES
from millsight.species.tiles import Tiles
from millsight.vision.kernels import kernel

_PERCENTILES = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
_COVARIANCE_LEVELS = 3
_GAINS = np.array([1] * _COVARIANCE_LEVELS * SHAPES + [1 / 10, 1 / 4, 1 / 4])
"""For each plane of the covariance. They bring Y, Cr and Cb to the size of the shapes."""
_TRIANGLE = np.tri(len(_GAINS), dtype=bool)
_DETAIL_PAIRS = np.triu_indices(4, 1)
_LOG_YCRCB = YCRCB[..., None] * np.log(np.arange(256) + 2)
"""What each level of blue, green and red adds to the logarithmic Y, Cr and Cb."""
_NOISE = 0.02
"""In grey levels. It keeps the logarithms of a flat tile finite."""
_NOISE_POWERS = _NOISE ** np.array([0.5, 1, 2])


def tones(tiles: Tiles) -> FloatArray:
    """Percentiles of brightness, of colour, and of colour over brightness."""
    half = tiles.shared(band, 1)
    light, colour = half.colour[:1] + 8, half.colour[1:] - 128
    planes = np.concatenate([np.log(light), colour, colour / light])
    return quantiles(planes, half.mask, half.boxes, _PERCENTILES).reshape(len(half.boxes), -1)


def relative_tones(tiles: Tiles) -> FloatArray:
    """The shape of the histograms of brightness and colour about their surroundings."""
    half = tiles.shared(band, 1)
    planes = np.empty_like(half.colour)
    half.detail(tiles.shared(colour_level, LEVELS), into=planes)
    found = quantiles(planes, half.mask, half.boxes, _PERCENTILES)
    contrast = found[:, 0, -2:-1] - found[:, 0, 1:2] + 0.5
    return np.concatenate([found.reshape(len(found), -1) / contrast, np.log(contrast)], axis=1)


def mean_colour(tiles: Tiles) -> FloatArray:
    """Brightness and colour, and how colour varies across the wood, as from heart to sapwood.

    Only the first three change with the light, and training learns how little to trust them.
    """
    return _colour_moments(tiles.shared(coarse_picture), tiles.mask, tiles.boxes, _LOG_YCRCB)


@kernel
def _colour_moments(
    coarse: Uint8Array, mask: Uint8Array, boxes: IntArray, shares: FloatArray
) -> FloatArray:
    found, step = np.empty((len(boxes), 5), np.float32), COARSE_STEP_PX
    for tile in range(len(boxes)):
        sums, squares, count = np.zeros(3), np.zeros(3), 1e-9
        for y in range(boxes[tile, 0], boxes[tile, 1], step):
            for x in range(boxes[tile, 2], boxes[tile, 3], step):
                if not mask[y, x]:
                    continue
                count += 1
                for plane in range(3):
                    value = 0.0
                    for channel in range(3):
                        value += shares[plane, channel, coarse[y // step, x // step, channel]]
                    sums[plane] += value
                    squares[plane] += value * value
        for plane in range(3):
            found[tile, plane] = mean = sums[plane] / count
            if plane:
                found[tile, 2 + plane] = np.log(max(squares[plane] / count - mean**2, 0) + 1e-4)
    return found


def shape_moments(tiles: Tiles) -> FloatArray:
    """How strong each shape is at each level, and how unevenly it is spread."""
    powers = np.concatenate([level.powers for level in bands(tiles)], axis=1).reshape(
        len(tiles.boxes), -1, 3
    )
    root, mean, square = np.log(powers + _NOISE_POWERS).transpose(2, 0, 1)
    return np.concatenate([mean, square / 2 - mean, 2 * root - mean], axis=1)


def directions(tiles: Tiles) -> FloatArray:
    """How well lines align, and whether they run with the tile's main direction or across it."""
    sums = np.concatenate([level.directions for level in bands(tiles)[:3]], axis=1)
    weight, cos2, sin2, cos4, sin4 = sums.reshape(len(sums), 3 * LINES, 5).transpose(2, 0, 1)
    parallel = (cos2 + 1j * sin2) / (weight + _NOISE)
    square = (cos4 + 1j * sin4) / (weight + _NOISE)
    main = parallel.sum(axis=1, keepdims=True).conj()
    main /= abs(main) + 0.1
    return np.concatenate(
        [abs(parallel), abs(square), (parallel * main).real, (square * main**2).real], axis=1
    )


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
        own = planes[index * SHAPES : (index + 1) * SHAPES]
        if level is half:
            own[:] = level.shapes
        else:
            resize(level.shapes, own)
    half.detail(tiles.shared(colour_level, 3), into=planes[-3:])
    covariance = covariances(planes, half.mask, half.boxes) * _GAINS * _GAINS[:, None]
    values, vectors = np.linalg.eigh(covariance)
    logarithm = (vectors * np.log(np.maximum(values, 0) + 1e-3)[:, None]) @ vectors.mT
    return np.asarray(logarithm[:, _TRIANGLE])
