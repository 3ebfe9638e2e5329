"""Train a model: describe the pictures, choose a scale, validate, set the limits, and fit."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from millsight.errors import InputError
from millsight.events.species import SpeciesProfile
from millsight.species.arrays import BoolArray, IntArray
from millsight.species.classifier import Classifier
from millsight.species.model import SpeciesModel
from millsight.species.recipe import Recipe
from millsight.species.rejection import Limits
from millsight.species.storage import Figures, Metadata, named_arrays
from millsight.species.training.examples import ADVISED_PICTURES, Example, Job, enough_of
from millsight.species.training.fitting import DefaultMethod, Method
from millsight.species.training.groups import split_groups
from millsight.species.training.limits import count_answers, fit_limits
from millsight.species.training.samples import Samples, describe_examples, typical_size_px
from millsight.species.training.validation import Fit, HeldOut, hold_out
from millsight.vision.pictures import Picture

_GOOD_ENOUGH = 0.98
_TRIAL_PICTURES = 800
"""Slower recipes are tried on about so many pictures."""


@dataclass(frozen=True)
class _Attempt:
    recipe: Recipe
    samples: Samples
    fit: Fit
    folds: IntArray
    known: HeldOut
    errors: float


def train_species(views: Mapping[str, Sequence[Picture]], threads: int = 1) -> SpeciesModel:
    """Train with no options on each species' crops or close-ups."""
    examples = [Example(name, view) for name, pictures in views.items() for view in pictures]
    return train(examples, DefaultMethod(), Job(threads, on_problem=_refuse))


def train(examples: Sequence[Example], method: Method, job: Job) -> SpeciesModel:
    return _finish(_choose_recipe(enough_of(examples, job), method, job), method, job)


def train_on(samples: Samples, recipe: Recipe, method: Method, job: Job) -> SpeciesModel:
    """Train on pictures that are already described, as when many splits of them are compared."""
    return _finish(_attempt(samples, recipe, method, job), method, job)


def _finish(best: _Attempt, method: Method, job: Job) -> SpeciesModel:
    samples = best.samples
    left_out_in = samples.labels % method.stranger_rounds
    strangers = hold_out(samples, left_out_in, best.fit, job, "Leaving species out")
    limits = fit_limits(samples, best.known, strangers, np.ones(len(samples.labels), bool))
    confusion, stranger_answers = count_answers(samples, best.known, strangers, best.folds)
    [classifier] = job.map("Fitting the model", lambda _: best.fit(samples), 1)

    profile = SpeciesProfile(
        version=_version(samples.species, limits, classifier),
        species=samples.species,
        confusion=confusion.tolist(),
        stranger_answers=stranger_answers.tolist(),
        crop_size_range_px=limits.size_range_px,
    )
    pictures, named = len(samples.labels), confusion[:, :-1].sum()
    figures = Figures(
        pictures=pictures,
        groups=len(np.unique(samples.groups)),
        first_right=(best.known.prediction(copies=1).first == samples.labels).mean(),
        named=named / pictures,
        names_right=confusion.trace() / named if named else None,
        strangers_unknown=stranger_answers[:, -1].sum() / pictures,
    )
    metadata = Metadata(
        recipe=best.recipe, rules=method.rules, limits=limits, profile=profile, figures=figures
    )
    return SpeciesModel(metadata, classifier)


def _choose_recipe(examples: Sequence[Example], method: Method, job: Job) -> _Attempt:
    """Start with the quickest recipe, and take a slower one only for a gain beyond chance."""

    def attempt(recipe: Recipe, chosen: Sequence[Example], like: Samples | None = None) -> _Attempt:
        samples = describe_examples(chosen, recipe, method.augmented_copies, job, like)
        return _attempt(samples, recipe, method, job)

    quickest, *slower = method.recipes(typical_size_px(examples, job))
    on_all = best = attempt(quickest, examples)
    everything = on_all.samples
    if not slower or on_all.errors <= (1 - _GOOD_ENOUGH) * len(everything.labels):
        return on_all
    if (step := len(everything.labels) // _TRIAL_PICTURES) > 1:
        best = _attempt(everything.select(_thinned(everything.labels, step)), quickest, method, job)
    for recipe in slower:
        finer = attempt(recipe, best.samples.examples, everything)
        if finer.errors >= best.errors - math.sqrt(2 * best.errors):
            break
        best = finer
    if best.recipe == quickest:
        return on_all
    return attempt(best.recipe, everything.examples, everything) if step > 1 else best


def _thinned(labels: IntArray, step: int) -> BoolArray:
    """Every nth picture of the common species, and all of the rare ones."""
    kept = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        kept[rows[:: np.clip(len(rows) // ADVISED_PICTURES, 1, step)]] = True
    return kept


def _attempt(samples: Samples, recipe: Recipe, method: Method, job: Job) -> _Attempt:
    fit = method.prepare(samples, recipe, job)
    folds = split_groups(samples.labels, samples.groups, [1] * method.folds)
    known = hold_out(samples, folds, fit, job, "Validating")
    return _Attempt(recipe, samples, fit, folds, known, known.errors(samples.labels))


def _version(species: list[str], limits: Limits, classifier: Classifier) -> str:
    digest = hashlib.blake2b(f"{species}{limits}".encode(), digest_size=6)
    for array in named_arrays(classifier).values():
        digest.update(array.tobytes())
    return digest.hexdigest()


def _refuse(problem: str) -> None:
    raise InputError(problem)
