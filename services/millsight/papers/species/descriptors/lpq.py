"""Local phase quantisation (Ojansivu and Heikkila), with decorrelated coefficients."""

import functools

import cv2
import numpy as np

from millsight.papers.species.descriptors.colour import histogram
from millsight.species.arrays import FloatArray
from millsight.species.tiles import Tiles, grey

WINDOW = 3
CORRELATION = 0.9
"""Between neighbouring pixels, in the model that the whitening assumes."""

_TIE = -1e-3


def phase_histogram(tiles: Tiles) -> FloatArray:
    plane = tiles.shared(grey).astype(np.float32)
    codes = np.zeros(plane.shape, np.uint8)
    for bit, kernel in enumerate(_whitened_filters()):
        codes |= (cv2.filter2D(plane, -1, kernel) >= _TIE).view(np.uint8) * np.uint8(1 << bit)
    return np.array([histogram(window) / window.size for window in tiles.windows(codes)])


@functools.cache
def _whitened_filters() -> FloatArray:
    """Whitening is linear, so it is folded into the eight Fourier filters."""
    offsets = np.indices((WINDOW, WINDOW)).reshape(2, -1).T - WINDOW // 2
    waves = np.exp(-2j * np.pi / WINDOW * np.array([(0, 1), (1, 0), (1, 1), (-1, 1)]) @ offsets.T)
    # Unequal weights part the repeated singular values, whose vectors would be arbitrary.
    filters = np.vstack([waves.real, waves.imag]) * (1 + 1e-6 * np.arange(8))[:, None]
    covariance = CORRELATION ** np.linalg.norm(offsets[:, None] - offsets, axis=2)
    vectors = np.linalg.svd(filters @ covariance @ filters.T)[2]
    # So would their signs, and a model must mean the same on every machine.
    vectors *= np.sign(vectors @ np.sqrt(np.arange(2, 10)))[:, None]
    return np.asarray(vectors @ filters, np.float32).reshape(8, WINDOW, WINDOW)
