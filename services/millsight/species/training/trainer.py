"""Train a model: describe the pictures, choose a scale, validate, set the limits, and fit."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from millsight.errors import InputError
from millsight.events.species import SpeciesProfile, species_key
from millsight.species.arrays import BoolArray, IntArray
from millsight.species.classifier import Classifier
from millsight.species.model import SpeciesModel
from millsight.species.recipe import Recipe
from millsight.species.rejection import Limits
from millsight.species.storage import Figures, Metadata, Rates, named_arrays
from millsight.species.training.examples import (
    ADVISED_PICTURES,
    DeclaredLoad,
    Example,
    Job,
    enough_of,
)
from millsight.species.training.fitting import DefaultMethod, Method
from millsight.species.training.groups import independent_groups, join_groups, split_groups
from millsight.species.training.limits import answers_of, count_answers, fit_limits
from millsight.species.training.samples import Samples, describe_labelled, typical_size_px
from millsight.species.training.validation import Fit, HeldOut, hold_out
from millsight.vision.pictures import Picture

_GOOD_ENOUGH = 0.98
_LEAST_NAMED = 0.25
_WIDER_ROUNDS = 5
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
    """Train on pictures that are already described."""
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
    independent = independent_groups(samples.examples, samples.pieces)
    kin = [samples.labels == label for label in range(len(samples.species))]
    validated = np.array([np.ptp(independent[own]) > 0 for own in kin])
    rows = validated[samples.labels]
    named, right = confusion[validated, :-1].sum(), confusion.diagonal()[validated].sum()
    first_right = (best.known.prediction(copies=1).first == samples.labels)[rows]
    figures = Figures(
        pictures=len(rows),
        groups=len({*samples.groups[rows]}) + len({*independent[~rows]}),
        first_right=first_right.mean() if rows.any() else None,
        named=named / rows.sum() if rows.any() else None,
        names_right=right / named if named else None,
        strangers_unknown=stranger_answers[:, -1].sum() / len(rows),
        unvalidated=list(compress(samples.species, ~validated)),
        held_out=dict(_validate_wider(best, limits, job)),
    )
    _report_weaknesses(figures, samples, job)
    metadata = Metadata(
        recipe=best.recipe, rules=method.rules, limits=limits, profile=profile, figures=figures
    )
    return SpeciesModel(metadata, classifier)


def _report_weaknesses(figures: Figures, samples: Samples, job: Job) -> None:
    for name in figures.unvalidated:
        from_a_photo = any(each.photo for each in samples.examples if each.species == name)
        tell = job.on_problem if from_a_photo else job.on_advice
        tell(
            f"every picture of {name} is from one {'photo' if from_a_photo else 'load or log'}, so "
            "it cannot be validated, and the model may name next to none of it elsewhere: add "
            "pictures of other loads"
        )
    if figures.named is not None and figures.named < _LEAST_NAMED:
        job.on_problem(
            f"the model is of little use: it named only {figures.named:.0%} of the pictures that "
            "it had not learned from. Add loads of each species, with sharp views of the grain"
        )


def _validate_wider(best: _Attempt, limits: Limits, job: Job) -> Iterator[tuple[str, Rates]]:
    """How the model would fare on a supplier, or a day, that it has not met."""
    samples = best.samples
    loads = [example.load or DeclaredLoad("") for example in samples.examples]
    for what, keys in (
        ("suppliers", [species_key(load.supplier or "") for load in loads]),
        ("days", [str(load.day) for load in loads]),
    ):
        rounds = (
            np.unique(join_groups(samples.pieces, keys), return_inverse=True)[1] % _WIDER_ROUNDS
        )
        if rounds.any():
            held_out = hold_out(samples, rounds, best.fit, job, f"Holding out {what}")
            answers = answers_of(samples, held_out, limits, np.ones(len(rounds), bool))
            named = answers < len(samples.species)
            right = (answers == samples.labels)[named].mean() if named.any() else None
            yield what, Rates(named=named.mean(), names_right=right)


def _choose_recipe(examples: Sequence[Example], method: Method, job: Job) -> _Attempt:
    """Start with the quickest recipe, and take a slower one only for a gain beyond chance."""

    def attempt(recipe: Recipe, chosen: Sequence[Example], like: Samples | None = None) -> _Attempt:
        samples = describe_labelled(chosen, recipe, method.augmented_copies, job, like)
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
