"""Small square pictures of a box and its surroundings, for the last check."""

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, sizes
from millsight.detector.pyramid import Pyramid
from millsight.vision.kernels import kernel

Patches = NDArray[np.uint8]
f32 = np.float32


def cut_patches(pyramid: Pyramid, boxes: Boxes, patch_px: int, end_px: int) -> Patches:
    """Return (n, patch_px, patch_px, 3), with each box scaled to `end_px` in the middle.

    Beyond the picture, its edge is repeated.
    """
    patches = np.empty((len(boxes), patch_px, patch_px, 3), np.uint8)
    # From the octave in which a step is 0.9 to 1.8 pixels: sharp, yet hardly aliased.
    octaves = np.maximum(np.log2(sizes(boxes) / (0.9 * end_px)), 0).astype(np.int64)
    for octave in set(octaves.tolist()):
        colour = pyramid.colour(octave)
        rows = colour.reshape(len(colour), -1)
        _resample(rows, boxes, octaves, octave, end_px, patches.reshape(len(boxes), patch_px, -1))
    return patches


@kernel
def _resample(
    rows: NDArray[np.uint8],
    boxes: Boxes,
    octaves: NDArray[np.int64],
    octave: int,
    end_px: int,
    patches: Patches,
) -> None:
    """Bilinear: blend two rows of the picture, then pairs of pixels along the blend."""
    height, width, patch_px = len(rows), rows.shape[1] // 3, patches.shape[1]
    lefts, rights = np.empty(patch_px, np.uint32), np.empty(patch_px, np.uint32)
    shares = np.empty(patch_px, np.uint32)
    blend = np.empty(3 * width, np.uint16)
    scale, one, two = 0.5**octave, np.uint32(1), np.uint32(2)
    for i in range(len(boxes)):
        if octaves[i] != octave:
            continue
        step = (boxes[i, 2] + boxes[i, 3]) / 2 / end_px * scale
        left = (boxes[i, 0] + boxes[i, 2] / 2) * scale - step * (patch_px - 1) / 2 - 0.5
        top = (boxes[i, 1] + boxes[i, 3] / 2) * scale - step * (patch_px - 1) / 2 - 0.5
        first = int(min(max(left, 0), width - 1))
        for column in range(patch_px):
            x = min(max(left + step * column, first), width - 1)
            lefts[column] = 3 * (int(x) - first)
            rights[column] = 3 * (min(int(x) + 1, width - 1) - first)
            shares[column] = int((x - int(x)) * 256)
        # A span of whole vectors is quicker than one that ends with a few single bytes.
        span = min((np.int64(rights[patch_px - 1]) + 3 + 63) // 64 * 64, 3 * (width - first))
        begin = np.uint64(3 * first)
        for row in range(patch_px):
            y = min(max(top + step * row, 0), height - 1)
            upper, lower = np.uint64(y), np.uint64(min(int(y) + 1, height - 1))
            share = int((y - int(y)) * 256)
            for k in range(span):
                at = begin + np.uint64(k)
                blend[k] = rows[upper, at] * (256 - share) + rows[lower, at] * share
            for column in range(patch_px):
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
    """Take the brightness and contrast out of flattened patches, and leave their colour.

    Square roots come first, so that an end in shade keeps its detail beside one in the sun.
    """
    inputs, count = np.empty(patches.shape, f32), patches.shape[1]
    for i in range(len(patches)):
        total = squares = f32(0)
        for k in range(count):
            lifted = f32(patches[i, k]) + f32(6)
            inputs[i, k] = np.sqrt(lifted)
            total += inputs[i, k]
            squares += lifted
        mean = f32(total / count)
        gain = f32(1 / np.sqrt(max(squares / count - mean * mean, 0) + 0.08))
        for k in range(count):
            inputs[i, k] = (inputs[i, k] - mean) * gain
    return inputs
