"""The paper's classifier: an RBF SVM for each descriptor, with Platt's probabilities, and the
rules that fuse their answers: over descriptors for a tile, then over tiles.

It predicts from plain arrays, so that a model needs neither scikit-learn nor a pickle.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from millsight.species.arrays import FloatArray, IntArray, squared_distances

Rule: TypeAlias = Literal["sum", "max", "min", "mean", "median", "weighted"]

_LEAST = 1e-30
_SUREST = 1e-7


def _weighted(probabilities: FloatArray, axis: int) -> FloatArray:
    """Each voter counts by how sure it is of this picture: the paper's future work."""
    entropy = -(probabilities * np.log(probabilities + _LEAST)).sum(axis=-1, keepdims=True)
    return np.asarray((probabilities * np.exp(-entropy)).sum(axis=axis))


RULES: dict[Rule, Callable[[FloatArray, int], FloatArray]] = {
    "sum": np.sum,
    "max": np.max,
    "min": np.min,
    "mean": np.mean,
    "median": np.median,
    "weighted": _weighted,
}


def fuse(probabilities: FloatArray, over_descriptors: Rule, over_tiles: Rule) -> FloatArray:
    """From (descriptors, pictures, tiles, species) to (pictures, species)."""
    return _apply(over_tiles, _apply(over_descriptors, probabilities, 0), 1)


def _apply(rule: Rule, probabilities: FloatArray, axis: int) -> FloatArray:
    fused = RULES[rule](probabilities, axis) + _LEAST
    return np.asarray(fused / fused.sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Svm:
    """One machine for each pair of species, in LIBSVM's order and layout."""

    centre: FloatArray
    """(features,): the middle of each feature's range in training."""
    gain: FloatArray
    """(features,): min-max scaling to -1..1, times the square root of gamma."""
    vectors: FloatArray
    """(vectors, features): scaled, and sorted by species."""
    starts: IntArray
    """(species + 1,): where each species' vectors start."""
    coefficients: FloatArray
    """(species - 1, vectors)."""
    intercepts: FloatArray
    """(pairs,)."""
    sigmoids: FloatArray
    """(2, pairs): Platt's slope and offset."""

    def decisions(self, features: FloatArray) -> FloatArray:
        """(tiles, pairs): positive for the first of a pair."""
        kernel = np.exp(-squared_distances((features - self.centre) * self.gain, self.vectors))
        spans = itertools.starmap(slice, itertools.pairwise(self.starts))
        sums = np.stack([kernel[:, span] @ self.coefficients[:, span].T for span in spans], axis=1)
        first, second = np.triu_indices(len(self.starts) - 1, 1)
        return np.asarray(sums[:, first, second - 1] + sums[:, second, first] + self.intercepts)

    def probabilities(self, features: FloatArray) -> FloatArray:
        """From (pictures, tiles, features) to (pictures, tiles, species)."""
        slope, offset = self.sigmoids
        rows = features.reshape(-1, features.shape[-1])
        coupled = [
            couple(sigmoid(slope * self.decisions(part) + offset), len(self.starts) - 1)
            for part in np.array_split(rows, len(rows) // 1000 + 1)
        ]
        return np.vstack(coupled).reshape(*features.shape[:-1], -1)


@dataclass(frozen=True)
class Ensemble:
    machines: list[Svm]
    """One for each descriptor, in the order of their features."""
    rules: tuple[Rule, Rule]
    """Over descriptors, then over tiles."""

    def score(self, features: FloatArray, tile_points: FloatArray) -> tuple[FloatArray, FloatArray]:
        ends = np.cumsum([len(svm.centre) for svm in self.machines])
        blocks = zip(self.machines, np.split(features, ends[:-1], axis=2), strict=True)
        votes = np.array([svm.probabilities(block) for svm, block in blocks])
        evenly = np.full(features.shape[:2], 1 / features.shape[1], np.float32)
        return fuse(votes, *self.rules), evenly

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {
            f"svm{index}/{name}": array
            for index, svm in enumerate(self.machines)
            for name, array in vars(svm).items()
        }


def sigmoid(logits: FloatArray) -> FloatArray:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def couple(pairwise: FloatArray, count: int) -> FloatArray:
    """Probabilities of all species from those within pairs, by Wu, Lin and Weng's second method."""
    first, second = np.triu_indices(count, 1)
    beats = np.zeros((len(pairwise), count, count))
    beats[:, first, second] = pairwise.clip(_SUREST, 1 - _SUREST)
    beats[:, second, first] = 1 - beats[:, first, second]
    # Least squares, with a last row and column that make the probabilities sum to 1.
    system = np.ones((len(pairwise), count + 1, count + 1))
    system[:, :count, :count] = -beats * beats.mT
    system[:, range(count), range(count)] = (beats**2).sum(axis=1)
    system[:, count, count] = 0
    return np.linalg.solve(system, np.eye(count + 1)[count])[:, :count].clip(0, 1)
