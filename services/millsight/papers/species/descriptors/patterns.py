"""Local binary patterns (Ojala), their Fourier features (Ahonen) and completed patterns (Guo).

Descriptors with the same ring of neighbours share its codes.
"""

import functools

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.species.arrays import FloatArray, IntArray
from millsight.species.tiles import Tiles, grey
from millsight.vision.kernels import inlined, kernel

Codes = NDArray[np.uint32]

_PAD = 6
"""One more than the widest ring's radius."""
_TIE = np.float32(-1e-4)
"""A neighbour equal to the centre counts as brighter, whatever rounding makes of it."""


def lbp(tiles: Tiles, points: int, radius: int) -> FloatArray:
    """A bin for each uniform pattern at each rotation, and one for all the rest."""
    signs, _ = tiles.shared(_signs, points, radius)
    bins = _uniform_bins(points)
    return np.array([_shares(bins[window], bins.max() + 1) for window in tiles.windows(signs)])


def lbp_fourier(tiles: Tiles) -> FloatArray:
    """Magnitudes of the transform of LBP(8,1) over rotations, which turning leaves alone."""
    shares = tiles.shared(lbp, 8, 1)
    magnitudes = np.abs(np.fft.rfft(shares[:, 1:-2].reshape(-1, 7, 8)))
    return np.hstack([magnitudes.reshape(len(shares), -1), shares[:, [0, -2, -1]]])


def clbp(tiles: Tiles, points: int, radius: int) -> FloatArray:
    """The joint histogram of the rotation-invariant sign and magnitude patterns and the centre."""
    signs, magnitudes = tiles.shared(_signs, points, radius)
    padded, ring = tiles.shared(_padded), _ring(points, radius)
    histograms = []
    for box, greys, sums in zip(
        tiles.boxes, tiles.windows(tiles.shared(grey)), tiles.windows(magnitudes), strict=True
    ):
        # Each tile is a picture of its own, with its own two thresholds.
        thresholds = np.array([cv2.mean(sums)[0] / points, cv2.mean(greys)[0]], np.float32)
        histograms.append(_completed_counts(padded, signs, box, *ring, thresholds) / greys.size)
    return np.array(histograms)


def _padded(tiles: Tiles) -> FloatArray:
    return np.pad(tiles.shared(grey), _PAD, "reflect").astype(np.float32)


def _signs(tiles: Tiles, points: int, radius: int) -> tuple[Codes, FloatArray]:
    return _signs_and_magnitudes(tiles.shared(_padded), *_ring(points, radius))


@functools.cache
def _ring(points: int, radius: int) -> tuple[IntArray, FloatArray]:
    """For each neighbour: the pixel above and left of it, and how far it lies beyond that."""
    angles = 2 * np.pi * np.arange(points) / points
    offsets = np.round(radius * np.column_stack([-np.sin(angles), np.cos(angles)]), 5)
    return np.floor(offsets).astype(np.int64), (offsets % 1).astype(np.float32)


@functools.cache
def _uniform_bins(points: int) -> NDArray[np.uint8]:
    """Bins in order: no bit; a run of each length at each rotation; every bit; the rest."""
    every, runs = 2**points - 1, points * (points - 1)
    bins = np.full(every + 1, runs + 2, np.uint8)
    bins[0], bins[every] = 0, runs + 1
    for index in range(runs):
        length, turn = divmod(index, points)
        run = (2 ** (length + 1) - 1) << turn
        bins[(run | run >> points) & every] = index + 1
    return bins


def _shares(bins: NDArray[np.uint8], count: int) -> FloatArray:
    return np.bincount(bins.ravel(), minlength=count) / bins.size


@inlined
def _differences(
    padded: FloatArray, y: int, left: int, corner: IntArray, beyond: FloatArray, into: FloatArray
) -> None:
    """One neighbour less the centre, along part of a row, by bilinear interpolation."""
    centre = padded[y + _PAD, left + _PAD :]
    upper = padded[y + _PAD + corner[0], left + _PAD + corner[1] :]
    lower = padded[y + _PAD + corner[0] + 1, left + _PAD + corner[1] :]
    down, across = beyond[0], beyond[1]
    for x in range(len(into)):
        above = upper[x] - centre[x] + across * (upper[x + 1] - upper[x])
        below = lower[x] - centre[x] + across * (lower[x + 1] - lower[x])
        into[x] = above + down * (below - above)


@kernel
def _signs_and_magnitudes(
    padded: FloatArray, corners: IntArray, beyond: FloatArray
) -> tuple[Codes, FloatArray]:
    """Each pixel's sign pattern, and the sum of its differences' magnitudes."""
    height, width = padded.shape[0] - 2 * _PAD, padded.shape[1] - 2 * _PAD
    signs, sums = np.zeros((height, width), np.uint32), np.zeros((height, width), np.float32)
    differences = np.empty(width, np.float32)
    for y in range(height):
        codes, total = signs[y], sums[y]
        for point in range(len(corners)):
            _differences(padded, y, 0, corners[point], beyond[point], differences)
            bit = np.uint32(1 << point)
            for x in range(width):
                codes[x] |= bit if differences[x] >= _TIE else np.uint32(0)
                total[x] += abs(differences[x])
    return signs, sums


@kernel
def _completed_counts(
    padded: FloatArray,
    signs: Codes,
    box: IntArray,
    corners: IntArray,
    beyond: FloatArray,
    thresholds: FloatArray,
) -> IntArray:
    top, bottom, left, right = box
    mean_magnitude, mean_grey = thresholds
    points, width = len(corners), right - left
    counts = np.zeros(2 * (points + 2) ** 2, np.int64)
    differences = np.empty(width, np.float32)
    large, bins = np.empty(width, np.uint32), np.empty(width, np.uint32)
    for y in range(top, bottom):
        large[:] = 0
        for point in range(points):
            _differences(padded, y, left, corners[point], beyond[point], differences)
            bit = np.uint32(1 << point)
            for x in range(width):
                large[x] |= bit if abs(differences[x]) >= mean_magnitude else np.uint32(0)
        sign, centre = signs[y, left:], padded[y + _PAD, left + _PAD :]
        for x in range(width):
            both = _invariant_bin(sign[x], points) * (points + 2) + _invariant_bin(large[x], points)
            bins[x] = 2 * both + (centre[x] >= mean_grey)
        for x in range(width):
            counts[bins[x]] += 1
    return counts


@inlined
def _invariant_bin(code: int, points: int) -> int:
    """The number of set bits in a uniform pattern; otherwise points + 1."""
    turned = code >> 1 | (code & 1) << (points - 1)
    return _count_bits(code) if _count_bits(code ^ turned) <= 2 else points + 1


@inlined
def _count_bits(code: int) -> int:
    pairs = code - (code >> 1 & 0x55555555)
    fours = (pairs & 0x33333333) + (pairs >> 2 & 0x33333333)
    eights = (fours + (fours >> 4)) & 0x0F0F0F0F
    return (eights + (eights >> 8) + (eights >> 16)) & 0xFF
