"""Train on ordinary deliveries: manifests are weak labels, and a scaler's names strong ones."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from millsight.errors import InputError
from millsight.species.model import SpeciesModel
from millsight.species.recipe import Recipe
from millsight.species.training.examples import MOST_SPECIES, Example, Job
from millsight.species.training.fitting import Method, fit_embedding
from millsight.species.training.samples import Samples, describe_examples, typical_size_px
from millsight.species.training.suppliers import SupplierCheck
from millsight.species.training.trainer import train_on
from millsight.species.training.weak_labels import UNLABELLED, WeakLabels

_UNSEEN_ERROR = 0.01
"""Wood that labelling mistakes is mistaken in validation too, so the fraud check must allow for
more. Fitted on honest end-grain loads, of which 2 to 9% were suspect without it."""


def train_from_loads(examples: Sequence[Example], method: Method, job: Job) -> SpeciesModel:
    usable = [each for each in examples if possible_species(each)]
    names = {name for each in usable for name in possible_species(each)}
    if len(names) < 2:
        raise InputError(
            f"the manifests and the scaler's names give {len(names)} species for these logs, "
            "and training needs two"
        )
    if len(names) > MOST_SPECIES:
        raise InputError(f"the manifests name {len(names)} species; the limit is {MOST_SPECIES}")
    recipe = method.recipes(typical_size_px(usable, job))[0]
    samples = describe_examples(usable, recipe, method.augmented_copies, job)
    return train_on_loads(samples, recipe, method, job)


def train_on_loads(samples: Samples, recipe: Recipe, method: Method, job: Job) -> SpeciesModel:
    """The same, on pictures that are already described."""
    examples = samples.examples
    job.on_progress("Labelling logs from their manifests", 0)
    weak = WeakLabels(examples, fit_embedding(samples, recipe.blocks).points, samples.groups)
    disagreements, trusted = SupplierCheck(examples, weak).settle()
    labels, inseparable = weak.labels(trusted)
    job.on_progress("Labelling logs from their manifests", 1)

    labelled = [
        replace(
            example, species="" if label == UNLABELLED else weak.species[label], preselected=True
        )
        for example, label in zip(examples, labels, strict=True)
    ]
    _explain_losses(labelled, weak.species, inseparable, job)
    if len({each.species for each in labelled} - {""}) < 2:
        raise InputError(
            "the manifests do not show which log is which species: add loads, of other mixes, or "
            "name some logs on the dashboard's Species page"
        )
    # A rare species among ordinary deliveries is no fault of the input.
    chosen = samples.labelled(labelled, replace(job, on_problem=job.on_advice))
    model = train_on(chosen, recipe, method, job)
    found = {"disagreements": disagreements, "unlabelled": len(examples) - len(chosen.examples)}
    inferred = np.mean([not each.species for each in examples])
    learned = {
        "profile": model.profile.model_copy(
            update={"unseen_error": float(inferred * _UNSEEN_ERROR)}
        ),
        "figures": model.metadata.figures.model_copy(update=found),
        "loads": sorted({each.load.id for each in examples if each.load}),
    }
    return replace(model, metadata=model.metadata.model_copy(update=learned))


def possible_species(example: Example) -> list[str]:
    return (
        [example.species] if example.species else [*(example.load.shares if example.load else ())]
    )


def _explain_losses(
    labelled: Sequence[Example], species: list[str], inseparable: list[tuple[str, str]], job: Job
) -> None:
    companions = defaultdict(list)
    for first, second in inseparable:
        companions[first].append(second)
        companions[second].append(first)
    for name in sorted(set(species) - {each.species for each in labelled}):
        cause = "too few loads declare it to show which logs it is"
        if name in companions:
            cause = f"it comes only with {', '.join(companions[name])}, so either could be which"
        job.on_advice(f"{name} is not learned: {cause}. Add loads, or name some of its logs")
