"""Set a model's limits from validation, and count how it then answers."""

import math

import numpy as np
from scipy.optimize import minimize_scalar

from millsight.species.arrays import Flags, Floats, Integers
from millsight.species.doubts import Limits, softmax
from millsight.species.training.samples import Samples
from millsight.species.training.validation import Trials

WANTED_RIGHT = 0.99
"""Of the names given. The least probability rises until validation reaches it."""

_PROBABILITIES = (0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.999)
_BLUR_MARGIN = 0.1


def fit_limits(samples: Samples, known: Trials, strangers: Trials, rows: Flags) -> Limits:
    """From these rows of the trials with near-duplicates held out, and with whole species."""
    evidence, strange = known.evidence(rows), strangers.evidence(rows)
    labels = samples.labels[rows].repeat(samples.sharpness.shape[1])
    steepness = _fit_steepness(evidence.scores, labels, len(np.unique(samples.groups[rows])))
    most_strangeness = _cut(evidence.strangeness, strange.strangeness, 0.925, 0.995)
    most_distance = _cut(evidence.distance, strange.distance, 0.98, 1)
    familiar = (evidence.strangeness <= most_strangeness) & (evidence.distance <= most_distance)
    probability = softmax(steepness * evidence.scores).max(axis=1)
    right = evidence.first == labels
    return Limits(
        size_range_px=(math.floor(samples.sizes_px.min()), math.ceil(samples.sizes_px.max())),
        least_sharpness=np.quantile(samples.sharpness[rows], 0.002) - _BLUR_MARGIN,
        soft_sharpness=np.quantile(samples.sharpness[rows], 0.01),
        most_strangeness=most_strangeness,
        most_distance=most_distance,
        other_camera_distance=np.quantile(strange.distance, 0.85),
        steepness=steepness,
        least_probability=_least_probability(probability[familiar], right[familiar]),
    )


def count_answers(
    samples: Samples, known: Trials, strangers: Trials, folds: Integers
) -> tuple[Integers, Integers]:
    """True species by answer, with a last column for unknown: for the known, and for strangers.

    Each fold is judged by limits set on the other folds, so the counts do not flatter the limits.
    """
    unknown = len(samples.species)
    counts = np.zeros((2, unknown, unknown + 1), np.int64)
    for fold in np.unique(folds):
        rows = folds == fold
        limits = fit_limits(samples, known, strangers, ~rows)
        sharpness = samples.sharpness[rows, 0]
        for table, trials in zip(counts, (known, strangers), strict=True):
            evidence = trials.evidence(rows, copies=1)
            doubted = np.array(limits.doubt_answers(evidence, sharpness), bool)
            doubted |= sharpness < limits.least_sharpness
            np.add.at(table, (samples.labels[rows], np.where(doubted, unknown, evidence.first)), 1)
    return counts[0], counts[1]


def _cut(known: Floats, strangers: Floats, least_kept: float, most_kept: float) -> float:
    """Keep `least_kept` of the known, and more of them while that lets in almost no stranger."""
    low, high = np.quantile(known, [least_kept, most_kept], method="higher")
    return float(np.clip(np.quantile(strangers, 0.02), low, high))


def _fit_steepness(scores: Floats, labels: Integers, independent: int) -> float:
    # As Platt does: a few pictures, even if all are right, cannot justify certainty.
    count, slack = scores.shape[1], 1 / (independent + 2)
    targets = np.where(np.arange(count) == labels[:, None], 1 - slack, slack / (count - 1))

    def loss(steepness: float) -> float:
        return float(-(targets * np.log(softmax(steepness * scores) + 1e-300)).sum())

    return float(minimize_scalar(loss, bounds=(0.01, 50), options={"xatol": 0.01}).x)


def _least_probability(probability: Floats, right: Flags) -> float:
    for least in _PROBABILITIES:
        named = probability >= least
        if right[named].sum() >= WANTED_RIGHT * named.sum():
            return least
    return 1.01
