"""Small square pictures of a box and its surroundings, for the last check."""

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, sizes
from millsight.detector.compiled import kernel
from millsight.detector.pyramid import Pyramid

PATCH_PX = 32
END_PX = 20
"""The size of the box in its patch."""
PATCH_VALUES = PATCH_PX * PATCH_PX * 3

Patches = NDArray[np.uint8]
f32 = np.float32


def cut_patches(pyramid: Pyramid, boxes: Boxes) -> Patches:
    """Return (n, PATCH_PX, PATCH_PX, 3). Beyond the picture, its edge is repeated."""
    patches = np.empty((len(boxes), PATCH_PX, PATCH_PX, 3), np.uint8)
    # From the octave in which a step is 0.9 to 1.8 pixels: sharp, yet hardly aliased.
    octaves = np.maximum(np.log2(sizes(boxes) / (0.9 * END_PX)), 0).astype(np.int64)
    for octave in set(octaves.tolist()):
        colour = pyramid.colour(octave)
        rows = colour.reshape(len(colour), -1)
        _resample(rows, boxes, octaves, octave, patches.reshape(len(boxes), PATCH_PX, -1))
    return patches


@kernel
def _resample(
    rows: NDArray[np.uint8], boxes: Boxes, octaves: NDArray[np.int64], octave: int, patches: Patches
) -> None:
    """Bilinear: blend two rows of the picture, then pairs of pixels along the blend."""
    height, width = len(rows), rows.shape[1] // 3
    lefts, rights = np.empty(PATCH_PX, np.uint32), np.empty(PATCH_PX, np.uint32)
    shares = np.empty(PATCH_PX, np.uint32)
    blend = np.empty(3 * width, np.uint16)
    scale, one, two = 0.5**octave, np.uint32(1), np.uint32(2)
    for i in range(len(boxes)):
        if octaves[i] != octave:
            continue
        step = (boxes[i, 2] + boxes[i, 3]) / 2 / END_PX * scale
        left = (boxes[i, 0] + boxes[i, 2] / 2) * scale - step * (PATCH_PX - 1) / 2 - 0.5
        top = (boxes[i, 1] + boxes[i, 3] / 2) * scale - step * (PATCH_PX - 1) / 2 - 0.5
        first = int(min(max(left, 0), width - 1))
        for column in range(PATCH_PX):
            x = min(max(left + step * column, first), width - 1)
            lefts[column] = 3 * (int(x) - first)
            rights[column] = 3 * (min(int(x) + 1, width - 1) - first)
            shares[column] = int((x - int(x)) * 256)
        begin, span = np.uint64(3 * first), np.int64(rights[PATCH_PX - 1]) + 3
        for row in range(PATCH_PX):
            y = min(max(top + step * row, 0), height - 1)
            upper, lower = np.uint64(y), np.uint64(min(int(y) + 1, height - 1))
            share = int((y - int(y)) * 256)
            for k in range(span):
                at = begin + np.uint64(k)
                blend[k] = rows[upper, at] * (256 - share) + rows[lower, at] * share
            for column in range(PATCH_PX):
                a, b, far = lefts[column], rights[column], shares[column]
                near = 256 - far
                blue = blend[a] * near + blend[b] * far
                green = blend[a + one] * near + blend[b + one] * far
                red = blend[a + two] * near + blend[b + two] * far
                patches[i, row, 3 * column] = (blue + 32768) >> 16
                patches[i, row, 3 * column + 1] = (green + 32768) >> 16
                patches[i, row, 3 * column + 2] = (red + 32768) >> 16


@kernel
def standardise(patches: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Take the brightness and contrast out of flattened patches, and leave their colour."""
    inputs = np.empty(patches.shape, f32)
    for i in range(len(patches)):
        total = squares = f32(0)
        for k in range(PATCH_VALUES):
            total += f32(patches[i, k])
            squares += f32(patches[i, k]) * f32(patches[i, k])
        mean = f32(total / PATCH_VALUES)
        gain = f32(1 / np.sqrt(max(squares / PATCH_VALUES - mean * mean, 0) + 25))
        for k in range(PATCH_VALUES):
            inputs[i, k] = (f32(patches[i, k]) - mean) * gain
    return inputs
