"""Haralick's statistics of the grey-level co-occurrence matrix, one pixel apart at four angles."""

import numpy as np

from millsight.species.arrays import Bytes, Floats
from millsight.species.tiles import Tiles, grey
from millsight.vision.kernels import kernel

_STEPS = ((0, 1), (1, 1), (1, 0), (1, -1))


def co_occurrence(tiles: Tiles) -> Floats:
    """Energy, contrast, entropy, homogeneity, top probability, correlation and third moment."""
    windows = [window.copy() for window in tiles.windows(tiles.shared(grey))]
    return np.array([np.hstack([_statistics(w, *step) for step in _STEPS]) for w in windows])


@kernel
def _statistics(window: Bytes, down: int, across: int) -> Floats:
    height, width = window.shape
    darkest, levels = window.min(), window.max() - window.min() + 1
    counts = np.zeros((levels, levels), np.int32)
    for y in range(height - down):
        for x in range(max(-across, 0), width - max(across, 0)):
            counts[window[y, x] - darkest, window[y + down, x + across] - darkest] += 1
    pairs = (height - down) * (width - abs(across))

    energy = contrast = entropy = homogeneity = top = third = 0.0
    mean_i = mean_j = square_i = square_j = product = 0.0
    for i in range(counts.shape[0]):
        for j in range(counts.shape[1]):
            if counts[i, j]:
                share, gap = counts[i, j] / pairs, i - j
                energy += share * share
                contrast += share * gap**2
                entropy -= share * np.log2(share)
                homogeneity += share / (1 + gap**2)
                top = max(top, share)
                third += share * gap**3
                mean_i += share * i
                mean_j += share * j
                square_i += share * i * i
                square_j += share * j * j
                product += share * i * j
    variances = (square_i - mean_i**2) * (square_j - mean_j**2)
    correlation = (product - mean_i * mean_j) / np.sqrt(variances) if variances > 1e-12 else 1.0
    return np.array([np.sqrt(energy), contrast, entropy, homogeneity, top, correlation, third])
