"""Moments of the responses to Gabor filters at 5 scales and 8 orientations.

A filter passes one small patch of the spectrum, so its response is found on a coarser grid: a
small inverse transform of that patch takes the place of a convolution of the whole picture.
"""

import itertools

import cv2
import numpy as np

from millsight.species.arrays import FloatArray, IntArray
from millsight.species.tiles import Tiles, grey

FREQUENCIES = 0.25 / np.sqrt(2) ** np.arange(5)
"""In cycles a pixel."""
ANGLES = np.arange(8) * np.pi / 8
SIGMA_CYCLES = 0.56
"""The width of the envelope, for a bandwidth of one octave."""

_MARGIN_PX = 32
"""Half of the paper's 64 x 64 mask."""


def gabor_moments(tiles: Tiles) -> FloatArray:
    """Mean, variance and skewness of the magnitude of each response."""
    plane = tiles.shared(grey)
    shape = [8 * cv2.getOptimalDFTSize((side + 2 * _MARGIN_PX + 7) // 8) for side in plane.shape]
    padding = [(0, full - side) for full, side in zip(shape, plane.shape, strict=True)]
    # The transform wraps round, so each edge is mirrored into its half of the padding.
    padded = np.pad(plane, [(_MARGIN_PX, extra - _MARGIN_PX) for _, extra in padding], "symmetric")
    spectrum = np.fft.fft2(padded.astype(np.float32) - np.float32(plane.mean()))

    moments = np.empty((len(tiles.boxes), len(FREQUENCIES) * len(ANGLES), 3))
    for index, (frequency, angle) in enumerate(itertools.product(FREQUENCIES, ANGLES)):
        step = 2 if frequency > 0.13 else 4
        (rows, down), (columns, across) = (
            _pass_band(side, side // step, frequency * along, SIGMA_CYCLES / frequency)
            for side, along in zip(shape, (np.sin(angle), np.cos(angle)), strict=True)
        )
        patch = spectrum[rows][:, columns] * (down[:, None] / step**2) * across
        magnitude = np.abs(np.fft.ifft2(patch))
        for tile, (top, bottom, left, right) in enumerate(-(-(tiles.boxes + _MARGIN_PX) // step)):
            window = magnitude[top:bottom, left:right].ravel()
            offsets = window - (mean := window.mean())
            variance = offsets @ offsets / len(window)
            third = (offsets * offsets) @ offsets / len(window)
            moments[tile, index] = mean, variance, third / (variance + 1e-9) ** 1.5
    return moments.reshape(len(tiles.boxes), -1)


def _pass_band(
    side: int, kept: int, frequency: float, sigma_px: float
) -> tuple[IntArray, FloatArray]:
    """Along one axis: the spectrum's bins around a frequency, and the filter's gain in each."""
    bins = round(frequency * side) + np.arange(kept) - kept // 2
    gains = np.exp(-2 * (np.pi * sigma_px * (bins / side - frequency)) ** 2)
    return bins % side, gains.astype(np.float32)
