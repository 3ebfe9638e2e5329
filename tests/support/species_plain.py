"""The paper's set of four, written plainly with scikit-image, NumPy and scikit-learn.

It is the peer in `species_speed`, and the reference that the tests hold the fast descriptors to.
"""

import numpy as np
from scipy.stats import skew
from skimage.color import rgb2gray
from skimage.feature import local_binary_pattern
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC


def grid_moments(pixels):
    rows, columns = (np.arange(1, 3) * side // 3 for side in pixels.shape[:2])
    ninths = [ninth for band in np.split(pixels, rows) for ninth in np.split(band, columns, axis=1)]
    values = [ninth.reshape(-1, 3).astype(float) for ninth in ninths]
    return np.ravel([np.transpose([v.mean(axis=0), v.var(axis=0), skew(v)]) for v in values])


def magnitude_patterns(grey, points, radius, inner):
    """CLBP_M, which scikit-image lacks, within the slices `inner`."""
    (height, width), pad = grey.shape, radius + 1
    centre = grey.astype(np.float32)
    padded = np.pad(centre, pad, mode="reflect")
    magnitudes = []
    for angle in 2 * np.pi * np.arange(points) / points:
        top, down = divmod(round(pad - radius * float(np.sin(angle)), 5), 1)
        left, across = divmod(round(pad + radius * float(np.cos(angle)), 5), 1)
        near = padded[int(top) :, int(left) :][: height + 1, : width + 1]
        rows = near[:-1] * (1 - down) + near[1:] * down
        neighbour = rows[:, :-1] * (1 - across) + rows[:, 1:] * across
        magnitudes.append(np.abs(neighbour - centre)[inner])
    magnitudes = np.array(magnitudes)
    large = magnitudes >= magnitudes.mean()
    changes = (large != np.roll(large, 1, axis=0)).sum(axis=0)
    return np.where(changes <= 2, large.sum(axis=0), points + 1)


def clbp(grey, points, radius, inner=np.s_[:, :]):
    signs = local_binary_pattern(grey, points, radius, "uniform")[inner].astype(int)
    both = signs * (points + 2) + magnitude_patterns(grey, points, radius, inner)
    bins = 2 * both + (grey[inner] >= grey[inner].mean())
    return np.bincount(bins.ravel(), minlength=2 * (points + 2) ** 2) / bins.size


def lbp(grey, points, radius, inner=np.s_[:, :]):
    bins = local_binary_pattern(grey, points, radius, "nri_uniform")[inner].astype(int)
    return np.bincount(bins.ravel(), minlength=points * (points - 1) + 3) / bins.size


def describe(rgb, grid):
    """For each of the four descriptors, a row for each tile."""
    tiles = [t for band in np.array_split(rgb, grid) for t in np.array_split(band, grid, axis=1)]
    greys = [np.round(255 * rgb2gray(tile)).astype(np.uint8) for tile in tiles]
    return [
        [clbp(grey, 16, 3) for grey in greys],
        [clbp(grey, 24, 5) for grey in greys],
        [grid_moments(tile) for tile in tiles],
        [lbp(grey, 8, 2) for grey in greys],
    ]


class PlainClassifier:
    def __init__(self, pictures, names, grid):
        self.grid = grid
        described = zip(*(describe(picture, grid) for picture in pictures), strict=True)
        self.machines = [
            make_pipeline(
                MinMaxScaler((-1, 1)), CalibratedClassifierCV(SVC(C=32), cv=2, ensemble=False)
            ).fit(np.vstack(rows), np.repeat(names, grid**2))
            for rows in described
        ]

    def identify(self, rgb):
        pairs = zip(self.machines, describe(rgb, self.grid), strict=True)
        total = sum(machine.predict_proba(rows).sum(axis=0) for machine, rows in pairs)
        return self.machines[0].classes_[total.argmax()]
