"""Learning from label proportions: which log is which species, from what each load declares.

Expectation-maximisation alternates between two steps. Kernel ridge regression, fitted to the other
loads, scores each log. Those scores and its load's manifest then give the log its label.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse

from millsight.species.arrays import FloatArray, IntArray, squared_distances
from millsight.species.rejection import softmax
from millsight.species.training.examples import Example

UNLABELLED = -1

_FOLDS = 12
_MOST_LANDMARKS = 1000
_DIMENSIONS = 300
_ROUNDS = 15
_SCALINGS = 5
_LEAST_SHARE = 0.05


@dataclass(frozen=True)
class LabellingParameters:
    """Fitted on loads drawn from the end-grain training pictures. A sure match scores 1."""

    kernel_gain: float = 0.7
    ridge: float = 0.1
    steepness: float = 12.0
    """Turns scores into log odds."""
    trust_in_shares: float = 0.95
    """At 1, each load would be forced to its declared shares."""
    most_boost: float = 4.0
    """In log odds, lest a load that lacks a declared species be made to have it."""
    count_slack: float = 0.5
    least_posterior: float = 0.8
    most_deficit: float = 0.2
    """How far a label's score may lie below the best: papers do not overrule the picture."""
    least_log_odds: float = 5.0
    """That two species are not each other, going by the manifests."""


_FITTED = LabellingParameters()


class WeakLabels:
    """`points` are the pictures on an embedding; `groups` keep a load's pictures together."""

    def __init__(self, examples: Sequence[Example], points: FloatArray, groups: IntArray) -> None:
        priors = [_prior_of(example) for example in examples]
        self.species = sorted({name for prior in priors for name in prior})
        self.priors = np.array([[each.get(name, 0.0) for name in self.species] for each in priors])
        self.by_scaler = np.array([bool(example.species) for example in examples])
        load_ids = [example.load.id if example.load else "" for example in examples]
        self._loads = np.unique(load_ids, return_inverse=True)[1]
        self._basis = _kernel_components(points)
        self._folds = np.unique(groups, return_inverse=True)[1] % _FOLDS

    def labels(self, trusted: FloatArray) -> tuple[IntArray, list[tuple[str, str]]]:
        """Each log's label, and the pairs of species that the manifests cannot tell apart.

        `trusted` is `priors`, with zeros for what is not to be believed.
        """
        rows = np.flatnonzero(trusted.any(axis=1))
        priors, weak = trusted[rows], ~self.by_scaler[rows]
        posteriors, scores = self._maximise(rows, priors)
        found = posteriors.argmax(axis=1)
        doubtful = posteriors.max(axis=1) < _FITTED.least_posterior
        doubtful |= priors[range(len(rows)), scores.argmax(axis=1)] == 0
        doubtful |= scores.max(axis=1) - scores[range(len(rows)), found] > _FITTED.most_deficit
        found[weak & doubtful] = UNLABELLED
        pairs = _inseparable(priors, found)
        found[weak & np.isin(found, pairs)] = UNLABELLED
        labels = np.full(len(trusted), UNLABELLED)
        labels[rows] = found
        return labels, [(self.species[first], self.species[second]) for first, second in pairs]

    def scores(self, trusted: FloatArray) -> FloatArray:
        """Every log's scores, going by the trusted priors alone."""
        rows = np.flatnonzero(trusted.any(axis=1))
        basis, (posteriors, _) = self._basis[rows], self._maximise(rows, trusted[rows])
        return np.asarray(self._basis @ np.linalg.solve(_gram(basis), basis.T @ posteriors))

    def _maximise(self, rows: IntArray, priors: FloatArray) -> tuple[FloatArray, FloatArray]:
        """These logs' probability of each declared species, and their held-out scores."""
        basis, by_scaler = self._basis[rows], self.by_scaler[rows]
        priors = priors / priors.sum(axis=1, keepdims=True)
        # The fit is linear in its targets, so each fold is solved once for all the rounds.
        gram, folds = _gram(basis), []
        for fold in np.unique(self._folds[rows]):
            own = basis[held := self._folds[rows] == fold]
            factor = scipy.linalg.cho_factor(gram - own.T @ own)
            folds.append((held, own, scipy.linalg.cho_solve(factor, own.T).T))
        log_priors = np.log(priors, out=np.full_like(priors, -np.inf), where=priors > 0)
        posteriors, scores = priors, np.empty_like(priors)
        loads = self._loads[rows]
        membership = scipy.sparse.csr_array((np.ones(len(rows)), (loads, np.arange(len(rows)))))
        expected = membership @ priors + _FITTED.count_slack
        for _ in range(_ROUNDS):
            total = basis.T @ posteriors
            for held, own, solved in folds:
                scores[held] = solved @ (total - own.T @ posteriors[held])
            odds = np.column_stack([log_priors + _FITTED.steepness * scores, np.zeros(len(rows))])
            # Damped Sinkhorn scaling: a declared species that a load seems to lack gains weight.
            # Without it, the commonest species swallows those that look like it.
            boost = np.zeros((len(expected), odds.shape[1]))
            for _ in range(_SCALINGS):
                posteriors = np.where(
                    by_scaler[:, None], priors, softmax(odds + boost[loads])[:, :-1]
                )
                found = membership @ posteriors + _FITTED.count_slack
                boost[:, :-1] = _FITTED.trust_in_shares * (boost[:, :-1] + np.log(expected / found))
                boost = boost.clip(-_FITTED.most_boost, _FITTED.most_boost)
        return posteriors, scores


def _prior_of(example: Example) -> dict[str, float]:
    if example.species:
        return {example.species: 1.0}
    shares = example.load.shares if example.load else {}
    return {name: max(share, _LEAST_SHARE) for name, share in shares.items()}


def _gram(basis: FloatArray) -> FloatArray:
    return basis.T @ basis + _FITTED.ridge * np.eye(basis.shape[1])


def _kernel_components(points: FloatArray) -> FloatArray:
    """Nystroem features: their dot products approximate the Gaussian kernel between the points."""
    landmarks = np.random.default_rng(0).permutation(points)[:_MOST_LANDMARKS].astype(float)
    within, across = (
        np.exp(-_FITTED.kernel_gain * squared_distances(each, landmarks))
        for each in (landmarks, points)
    )
    values, vectors = (part[..., -_DIMENSIONS:] for part in np.linalg.eigh(within))
    return np.asarray(across @ (vectors / np.sqrt(np.maximum(values, 1e-6))))


def _inseparable(priors: FloatArray, labels: IntArray) -> list[tuple[int, int]]:
    """Pairs of species whose labels would fit the manifests as well if they were swapped."""
    log_priors = np.log(priors + _LEAST_SHARE / 10)
    fits = np.array([log_priors[labels == label].sum(axis=0) for label in range(priors.shape[1])])
    return [
        (a, b)
        for a, b in itertools.combinations(np.unique(labels[labels >= 0]).tolist(), 2)
        if fits[a, a] + fits[b, b] - fits[a, b] - fits[b, a] < _FITTED.least_log_odds
    ]
