"""Fit the paper's SVMs: min-max scaling, a grid search for C and gamma, and Platt's sigmoids."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from sklearn.svm import SVC

from millsight.papers.species.svm import Svm, sigmoid
from millsight.species.arrays import BoolArray, FloatArray, IntArray, squared_distances
from millsight.species.training.groups import split_groups
from millsight.species.training.samples import Samples

_COSTS = (8.0, 128.0, 2048.0)
_GAMMAS = (1 / 16, 1 / 4, 1.0, 4.0)
_MOST_TILES = 6_000
"""An SVM's time and memory grow with the square of its tiles."""
_MOST_SEARCH_TILES = 2_000
_PLATT_FOLDS = 3


@dataclass(frozen=True)
class Setting:
    cost: float
    gamma: float
    """Over the mean squared distance between tiles, so that one grid suits every descriptor."""


def search_grid(samples: Samples, training: BoolArray, validation: BoolArray) -> Setting:
    """The setting that gets most validation tiles right; the smoothest, if several do."""
    known, held = samples.select(training), samples.select(validation)
    (tiles, rows), (held_tiles, held_rows) = (s.tiles(_MOST_SEARCH_TILES) for s in (known, held))
    centre, gain = _min_max(tiles)
    scaled, held_scaled = (tiles - centre) * gain, (held_tiles - centre) * gain
    within, across = squared_distances(scaled, scaled), squared_distances(held_scaled, scaled)
    labels, truth = samples.labels[training][rows], samples.labels[validation][held_rows]
    rates = {}
    for gamma in _GAMMAS:
        kernel, held_kernel = (np.exp(-gamma * d, dtype=np.float64) for d in (within, across))
        for cost in _COSTS:
            answers = SVC(C=cost, kernel="precomputed").fit(kernel, labels).predict(held_kernel)
            rates[Setting(cost, gamma)] = (answers == truth).mean()
    return max(rates, key=rates.__getitem__)


def fit_svm(samples: Samples, setting: Setting) -> Svm:
    tiles, rows = samples.tiles(_MOST_TILES)
    labels, count = samples.labels[rows], len(samples.species)
    centre, gain = _min_max(tiles)
    gain *= np.sqrt(setting.gamma, dtype=np.float32)
    scaled = (tiles - centre) * gain
    kernel = np.exp(-squared_distances(scaled, scaled))

    def fit(chosen: BoolArray) -> Svm:
        machine = _solve(kernel[chosen][:, chosen], scaled[chosen], labels[chosen], setting.cost)
        return replace(machine, centre=centre, gain=gain)

    # The sigmoids are fitted to decisions on tiles held out by group, or they would be too sure.
    folds = split_groups(samples.labels, samples.groups, [1] * _PLATT_FOLDS)[rows]
    decisions = np.zeros((len(tiles), count * (count - 1) // 2), np.float32)
    for fold in range(_PLATT_FOLDS):
        held = folds == fold
        kept = ~held | ~np.isin(labels, labels[~held])
        decisions[held] = fit(kept).decisions(tiles[held])
    return replace(fit(np.ones(len(tiles), bool)), sigmoids=_fit_sigmoids(decisions, labels, count))


def _min_max(tiles: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Scaling to -1..1, then by one factor that makes the mean squared distance 1."""
    low, high = tiles.min(axis=0), tiles.max(axis=0)
    gain = 2 / np.where(high - low > 1e-9, high - low, np.inf)
    return (low + high) / 2, gain / np.sqrt(2 * (tiles * gain).var(axis=0).sum() + 1e-9)


def _solve(kernel: FloatArray, scaled: FloatArray, labels: IntArray, cost: float) -> Svm:
    none = np.zeros(0, np.float32)
    if (labels == labels[0]).all():
        # Leaving one of two species out leaves no pair to tell apart.
        return Svm(none, none, scaled[:1], np.arange(2), none.reshape(0, 1), none, none)
    fitted = SVC(C=cost, kernel="precomputed").fit(kernel, labels)
    # scikit-learn turns LIBSVM's signs round when there are two classes.
    sign = -1 if len(fitted.classes_) == 2 else 1
    return Svm(
        centre=none,
        gain=none,
        vectors=scaled[fitted.support_],
        starts=np.cumsum([0, *fitted.n_support_], dtype=np.int32),
        coefficients=(sign * fitted.dual_coef_).astype(np.float32),
        intercepts=(sign * fitted.intercept_).astype(np.float32),
        sigmoids=none,
    )


def _fit_sigmoids(decisions: FloatArray, labels: IntArray, count: int) -> FloatArray:
    sigmoids = np.empty((2, decisions.shape[1]), np.float32)
    for pair, (first, second) in enumerate(itertools.combinations(range(count), 2)):
        rows = (labels == first) | (labels == second)
        sigmoids[:, pair] = fit_platt(decisions[rows, pair], labels[rows] == first)
    return sigmoids


def fit_platt(decisions: FloatArray, positive: BoolArray) -> FloatArray:
    """The slope and offset of Platt's sigmoid, by Newton's method on his softened targets."""
    ones, zeros = positive.sum(), (~positive).sum()
    targets = np.where(positive, (ones + 1) / (ones + 2), 1 / (zeros + 2))
    inputs = np.column_stack([decisions, np.ones(len(decisions))])
    fitted = np.zeros(2)
    for _ in range(100):
        shares = sigmoid(inputs @ fitted)
        curvature = inputs.T * (shares * (1 - shares)) @ inputs + 1e-6 * np.eye(2)
        step = np.linalg.solve(curvature, inputs.T @ (targets - shares))
        fitted += step / max(1, np.abs(inputs @ step).max() / 4)
        if np.abs(step).max() < 1e-4:
            break
    return fitted
