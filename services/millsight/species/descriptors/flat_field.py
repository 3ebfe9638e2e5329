"""Flat-field correction: divide a picture by an estimate of the light that fell on it.

What is left is the grain's relative contrast, the same in dim, coloured or uneven light. The
estimate is smooth but for strong edges. A median filter keeps those, so that the edge of a shadow
is divided out too and is not taken for a ray or a ring.
"""

import cv2
import numpy as np

from millsight.species.arrays import FloatArray, Uint8Array
from millsight.species.descriptors.planes import interpolation_source, resize
from millsight.species.tiles import Tiles
from millsight.vision.kernels import kernel

COARSE_STEP_PX = 4
_MEDIAN_SIDE = 7
_MEAN_OF_CHANNELS = np.full((1, 3), 1 / 3)
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_TINT_SIGMA = 2.5
_ONE, _TWO, _THIRD = np.float32(1), np.float32(2), np.float32(1 / 3)
_EDGE_RATIO, _EDGE_GAIN = np.float32(1.16), np.float32(8)
"""Light that steps by more than this ratio has an edge; by an eighth more, a sharp one."""

YCRCB = np.array([[0.114, 0.587, 0.299], [-0.081, -0.419, 0.5], [0.5, -0.331, -0.169]], np.float32)
"""From blue, green and red."""
_PER_CENT = 100 * YCRCB


def coarse_picture(tiles: Tiles) -> Uint8Array:
    height, width = (-(-side // COARSE_STEP_PX) for side in tiles.mask.shape)
    # OpenCV is several times as quick when the step is a whole number.
    spare = (0, -tiles.mask.shape[0] % COARSE_STEP_PX, 0, -tiles.mask.shape[1] % COARSE_STEP_PX)
    padded = cv2.copyMakeBorder(tiles.picture, *spare, cv2.BORDER_REPLICATE)
    half = cv2.resize(padded, (2 * width, 2 * height), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(half, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def flat_field(tiles: Tiles) -> FloatArray:
    """Y, Cr and Cb planes, in per cent of the light: even wood is 100, 128 and 128."""
    coarse = tiles.shared(coarse_picture)
    median = cv2.medianBlur(cv2.transform(coarse, _MEAN_OF_CHANNELS), _MEDIAN_SIDE)
    levels = [median, cv2.erode(median, _NEIGHBOURS), cv2.dilate(median, _NEIGHBOURS)]
    tint = cv2.GaussianBlur(_tint(coarse, np.asarray(median, np.uint8)), (13, 13), _TINT_SIGMA)
    estimate = np.array([*levels, *cv2.split(tint)], np.float32)
    light = np.empty((6, len(median), COARSE_STEP_PX * median.shape[1]), np.float32)
    resize(estimate, light)
    return _divide(np.array(cv2.split(tiles.picture)), tiles.mask, light, _PER_CENT)


@kernel
def _tint(coarse: Uint8Array, median: Uint8Array) -> FloatArray:
    tint = np.empty(coarse.shape, np.float32)
    for y in range(median.shape[0]):
        for x in range(median.shape[1]):
            for channel in range(3):
                tint[y, x, channel] = (coarse[y, x, channel] + _ONE) / (median[y, x] + _TWO)
    return tint


@kernel
def _divide(
    picture: Uint8Array, mask: Uint8Array, light: FloatArray, mixing: FloatArray
) -> FloatArray:
    """`light` holds its level, the least and greatest level nearby, and its three tints.

    It is as wide as the picture, but still has its coarse rows.
    """
    _, height, width = picture.shape
    planes = np.empty((3, height, width), np.float32)
    level, ratios = np.empty(width, np.float32), np.empty((3, width), np.float32)
    here = np.empty((6, width), np.float32)
    for y in range(height):
        top, downward = interpolation_source(y, light.shape[1], COARSE_STEP_PX * light.shape[1])
        for plane in range(6):
            above, below, row = light[plane, top], light[plane, top + 1], here[plane]
            floor = _TWO if plane < 3 else np.float32(0)
            for x in range(width):
                row[x] = floor + above[x] + downward * (below[x] - above[x])
        blue, green, red, on_wood = picture[0, y], picture[1, y], picture[2, y], mask[y]
        middle, low, high = here[0], here[1], here[2]
        for x in range(width):
            # At an edge, a pixel's own brightness says on which side of it the pixel lies.
            own = (np.float32(blue[x]) + np.float32(green[x]) + np.float32(red[x])) * _THIRD + _TWO
            edge = min(max((high[x] / low[x] - _EDGE_RATIO) * _EDGE_GAIN, np.float32(0)), _ONE)
            level[x] = middle[x] + edge * (min(max(own, low[x]), high[x]) - middle[x])
        for channel in range(3):
            values, tint, ratio = picture[channel, y], here[3 + channel], ratios[channel]
            for x in range(width):
                change = (np.float32(values[x]) + _ONE) / (level[x] * tint[x]) - _ONE
                ratio[x] = change * np.float32(on_wood[x])
        for plane in range(3):
            even, row = np.float32(128 if plane else 100), planes[plane, y]
            a, b, c = mixing[plane, 0], mixing[plane, 1], mixing[plane, 2]
            for x in range(width):
                row[x] = even + a * ratios[0, x] + b * ratios[1, x] + c * ratios[2, x]
    return planes
