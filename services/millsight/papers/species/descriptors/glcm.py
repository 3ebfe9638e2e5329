"""Haralick's statistics of the grey-level co-occurrence matrix, one pixel apart at four angles."""

import numpy as np

from millsight.species.arrays import FloatArray, IntArray, Uint8Array
from millsight.species.tiles import Tiles, grey

_ANGLES = np.arange(4) * np.pi / 4


def co_occurrence(tiles: Tiles) -> FloatArray:
    """Energy, contrast, entropy, homogeneity, top probability, correlation and third moment."""
    return np.array(
        [
            np.hstack([_statistics(counts) for counts in _matrices(window)])
            for window in tiles.windows(tiles.shared(grey))
        ]
    )


def _matrices(window: Uint8Array) -> IntArray:
    """(angles, levels, levels). Levels start at the tile's darkest, which no statistic minds."""
    # scikit-image is slow to import, and the default method has no use for it.
    from skimage.feature import graycomatrix

    levels = window - window.min()
    matrices = graycomatrix(levels, [1], _ANGLES, int(levels.max()) + 1)
    return np.ascontiguousarray(matrices[:, :, 0].transpose(2, 0, 1))


def _statistics(counts: IntArray) -> list[float]:
    cells = np.flatnonzero(counts > 0)
    i, j = np.array(np.divmod(cells, len(counts)), float)
    pairs = counts.ravel()[cells]
    shares, gaps = pairs / pairs.sum(), i - j
    off_i, off_j = i - shares @ i, j - shares @ j
    variances = (shares @ off_i**2) * (shares @ off_j**2)
    return [
        np.linalg.norm(shares).item(),
        shares @ gaps**2,
        -shares @ np.log2(shares),
        shares @ (1 / (1 + gaps**2)),
        shares.max(),
        shares @ (off_i * off_j) / np.sqrt(variances) if variances > 1e-12 else 1.0,
        shares @ (gaps**2 * gaps),
    ]
