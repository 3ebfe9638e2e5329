"""The paper's classifier: an RBF SVM for each descriptor, with Platt's probabilities.

It predicts from plain arrays, so that a model needs neither scikit-learn nor a pickle.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from millsight.papers.species.fusion import Rule, fuse
from millsight.species.arrays import Floats, Integers, squared_distances

_SUREST = 1e-7


@dataclass(frozen=True)
class Svm:
    """One machine for each pair of species, in LIBSVM's order and layout."""

    centre: Floats
    """(features,): the middle of each feature's range in training."""
    gain: Floats
    """(features,): min-max scaling to -1..1, times the square root of gamma."""
    vectors: Floats
    """(vectors, features): scaled, and sorted by species."""
    starts: Integers
    """(species + 1,): where each species' vectors start."""
    coefficients: Floats
    """(species - 1, vectors)."""
    intercepts: Floats
    """(pairs,)."""
    sigmoids: Floats
    """(2, pairs): Platt's slope and offset."""

    def decisions(self, features: Floats) -> Floats:
        """(tiles, pairs): positive for the first of a pair."""
        kernel = np.exp(-squared_distances((features - self.centre) * self.gain, self.vectors))
        spans = itertools.starmap(slice, itertools.pairwise(self.starts))
        sums = np.stack([kernel[:, span] @ self.coefficients[:, span].T for span in spans], axis=1)
        first, second = np.triu_indices(len(self.starts) - 1, 1)
        return np.asarray(sums[:, first, second - 1] + sums[:, second, first] + self.intercepts)

    def probabilities(self, features: Floats) -> Floats:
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

    def score(self, features: Floats) -> Floats:
        ends = np.cumsum([len(svm.centre) for svm in self.machines])
        blocks = zip(self.machines, np.split(features, ends[:-1], axis=2), strict=True)
        return fuse(np.array([svm.probabilities(block) for svm, block in blocks]), *self.rules)


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def couple(pairwise: Floats, count: int) -> Floats:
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
