"""Set a model's limits from validation, and count how it then answers."""

import math

import numpy as np
from scipy.optimize import minimize_scalar

from millsight.species.arrays import BoolArray, FloatArray, IntArray
from millsight.species.rejection import Limits, softmax
from millsight.species.training.samples import Samples
from millsight.species.training.validation import HeldOut

_WANTED_RIGHT = 0.99
"""Of the names given. The least probability rises until validation reaches it."""
_PROBABILITIES = (0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.999)
_NEVER_REACHED = 1.01
_BLUR_MARGIN = 0.1

_PICTURES_KEPT = 0.9
"""Wood in a light that never showed it lies just beyond this share of the known, and would get a
wrong name: keeping 94% lets in three times as much of it."""
_PRESELECTED_KEPT = 0.945
"""Their labelling has left out the least typical logs already."""
_AUGMENTED_KEPT = 0.925
_FEW_STRANGERS = 0.02


def fit_limits(samples: Samples, known: HeldOut, strangers: HeldOut, rows: BoolArray) -> Limits:
    """From these rows of the trials with near-duplicates held out, and with whole species."""
    prediction, strange = known.prediction(rows), strangers.prediction(rows)
    labels = samples.labels[rows].repeat(samples.sharpness.shape[1])
    steepness = _fit_steepness(prediction.scores, labels, len(np.unique(samples.groups[rows])))

    loosest = _keeping(0.995, prediction.novelty)
    preselected = np.mean([example.preselected for example in samples.examples])
    kept = _PICTURES_KEPT + preselected * (_PRESELECTED_KEPT - _PICTURES_KEPT)
    unaltered = _keeping(float(kept), known.prediction(rows, copies=1).novelty)
    most_strangeness = _widen(unaltered, loosest, strange.novelty)
    # The augmented copies show how a crop looks to a model of close-ups.
    for_crops = max(most_strangeness, _keeping(_AUGMENTED_KEPT, prediction.novelty))
    of_close_ups = samples.is_crop.mean() < 0.5
    most_distance = _widen(
        _keeping(0.98, prediction.distance), prediction.distance.max(), strange.distance
    )
    familiar = (prediction.novelty <= for_crops) & (prediction.distance <= most_distance)
    probability = softmax(steepness * prediction.scores).max(axis=1)
    right = prediction.first == labels
    return Limits(
        size_range_px=(math.floor(samples.sizes_px.min()), math.ceil(samples.sizes_px.max())),
        least_sharpness=np.quantile(samples.sharpness[rows], 0.002) - _BLUR_MARGIN,
        soft_sharpness=np.quantile(samples.sharpness[rows], 0.01),
        most_strangeness=most_strangeness,
        crop_allowance=for_crops - most_strangeness if of_close_ups else 0,
        most_distance=most_distance,
        other_camera_distance=np.quantile(strange.distance, 0.85),
        steepness=steepness,
        least_probability=_least_probability(probability[familiar], right[familiar]),
    )


def answers_of(samples: Samples, held_out: HeldOut, limits: Limits, rows: BoolArray) -> IntArray:
    """The label that each of these pictures is named as; one past the last for unknown."""
    prediction, sharpness = held_out.prediction(rows, copies=1), samples.sharpness[rows, 0]
    rejected = np.array(limits.reject_answers(prediction, sharpness, samples.is_crop[rows]), bool)
    rejected |= sharpness < limits.least_sharpness
    return np.where(rejected, len(samples.species), prediction.first)


def count_answers(
    samples: Samples, known: HeldOut, strangers: HeldOut, folds: IntArray
) -> tuple[IntArray, IntArray]:
    """True species by answer, with a last column for unknown: for the known, and for strangers.

    Each fold is judged by limits set on the other folds, so the counts do not flatter the limits.
    """
    counts = np.zeros((2, len(samples.species), len(samples.species) + 1), np.int64)
    for fold in np.unique(folds):
        rows = folds == fold
        limits = fit_limits(samples, known, strangers, ~rows)
        for table, held_out in zip(counts, (known, strangers), strict=True):
            np.add.at(table, (samples.labels[rows], answers_of(samples, held_out, limits, rows)), 1)
    return counts[0], counts[1]


def _keeping(share: float, known: FloatArray) -> float:
    return float(np.quantile(known, share, method="higher"))


def _widen(limit: float, loosest: float, strangers: FloatArray) -> float:
    """Keep more of the known while that lets in almost no stranger."""
    return max(limit, min(float(np.quantile(strangers, _FEW_STRANGERS)), loosest))


def _fit_steepness(scores: FloatArray, labels: IntArray, independent: int) -> float:
    # As Platt does: a few pictures, even if all are right, cannot justify certainty.
    count, slack = scores.shape[1], 1 / (independent + 2)
    targets = np.where(np.arange(count) == labels[:, None], 1 - slack, slack / (count - 1))

    def loss(steepness: float) -> float:
        return float(-(targets * np.log(softmax(steepness * scores) + 1e-300)).sum())

    return float(minimize_scalar(loss, bounds=(0.01, 50), options={"xatol": 0.01}).x)


def _least_probability(probability: FloatArray, right: BoolArray) -> float:
    for least in _PROBABILITIES:
        named = probability >= least
        if right[named].sum() >= _WANTED_RIGHT * named.sum():
            return least
    return _NEVER_REACHED
