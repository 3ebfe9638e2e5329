"""Small square pictures of a box and its surroundings, for the networks."""

import math

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes
from millsight.detector.pyramid import Pyramid
from millsight.detector.sampling import blend, f32, fetch, locate
from millsight.vision.kernels import kernel, subroutine
from millsight.vision.pictures import Picture

Patches = NDArray[np.uint8]

# In levels of 255, and in variance of their square roots: these keep noise from being amplified.
_BLACK_LEVEL = 6
_LEAST_VARIANCE = 0.08


def cut_patches(pyramid: Pyramid, boxes: Boxes, patch_px: int, end_px: int) -> Patches:
    """Return (n, patch_px, patch_px, 3), with each box scaled to `end_px` in the middle.

    Beyond the picture, its edge is repeated.
    """
    patches = np.empty((len(boxes), 3 * patch_px**2), np.uint8)
    largest_px = float(boxes[:, 2:].max(initial=1))
    _resample(pyramid.octaves(_octave_for(largest_px, end_px)), boxes, patch_px, end_px, patches)
    return patches.reshape(-1, patch_px, patch_px, 3)


@subroutine
def _octave_for(size_px: float, end_px: int) -> int:
    """That in which a step of the patch is 0.9 to 1.8 pixels: sharp, yet hardly aliased."""
    return int(math.log2(max(size_px / (0.9 * end_px), 1.0)))


@kernel
def _resample(
    octaves: tuple[Picture, ...], boxes: Boxes, patch_px: int, end_px: int, patches: Patches
) -> None:
    area = patch_px * patch_px
    columns, shares = np.empty(patch_px, np.uint32), np.empty(patch_px, f32)
    upper, lower = np.empty(area, np.uint64), np.empty(area, np.uint64)
    across, down = np.empty(area, f32), np.empty(area, f32)
    for i in range(len(boxes)):
        size_px = (boxes[i, 2] + boxes[i, 3]) / 2
        octave = min(_octave_for(size_px, end_px), len(octaves) - 1)
        picture, scale = octaves[octave], 1 / (1 << octave)
        step = size_px / end_px * scale
        left = (boxes[i, 0] + boxes[i, 2] / 2) * scale - step * (patch_px - 1) / 2 - 0.5
        top = (boxes[i, 1] + boxes[i, 3] / 2) * scale - step * (patch_px - 1) / 2 - 0.5
        for column in range(patch_px):
            x, shares[column] = locate(f32(left + step * column), picture.shape[1])
            columns[column] = 3 * x
        for row in range(patch_px):
            y, share = locate(f32(top + step * row), picture.shape[0])
            first, first_byte = np.uint64(row * patch_px), 3 * y * picture.shape[1]
            for column in range(patch_px):
                at = first + np.uint64(column)
                upper[at], lower[at] = fetch(picture, np.uint32(first_byte + columns[column]))
            for column in range(patch_px):
                at = first + np.uint64(column)
                across[at], down[at] = shares[column], share
        for k in range(area):
            above, below, sideways, downwards = upper[k], lower[k], across[k], down[k]
            for colour in range(3):
                level = blend(above, below, colour, sideways, downwards)
                patches[i, 3 * k + colour] = np.int32(level + f32(0.5))


@subroutine
def measure_light(patch: Patches, roots: NDArray[np.float32]) -> tuple[f32, f32]:
    """The mean and the gain that take the brightness and contrast out of a flattened patch.

    They apply to `roots`, which is filled with its square roots: so an end in shade keeps its
    detail beside one in the sun.
    """
    total = squares = f32(0)
    for k in range(len(patch)):
        lifted = f32(patch[k]) + f32(_BLACK_LEVEL)
        root = roots[k] = np.sqrt(lifted)
        total += root
        squares += lifted
    mean = float(total) / len(patch)
    variance = max(float(squares) / len(patch) - mean * mean, 0.0)
    return f32(mean), f32(1 / np.sqrt(variance + _LEAST_VARIANCE))
