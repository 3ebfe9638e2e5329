"""Find the test pictures of a folder, and score how a method or a model answered on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from millsight.errors import InputError
from millsight.events.species import species_key
from millsight.species.model import SpeciesModel
from millsight.species.training.examples import SPLIT_FOLDERS, Example, Job, find_examples

TRAINING, VALIDATION, TEST = range(3)

Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    """Cells that are floats are shares, from 0 to 1."""

    name: str
    title: str
    rows: list[dict[str, Cell]]


@dataclass(frozen=True)
class Outcome:
    truth: str
    first: str
    probability: float
    """Of the first candidate."""
    rejection: str | None = None
    taught: bool = True
    """Whether the true species is one of the model's."""


def try_model(model: SpeciesModel, examples: Sequence[Example], job: Job) -> list[Outcome]:
    """Identify each picture as `millsight identify` would."""
    spelling = {species_key(name): name for name in model.profile.species}

    def identify(index: int) -> Outcome:
        example = examples[index]
        answer = model.identify([example.picture()])
        name, best = spelling.get(species_key(example.species)), answer.candidates[0]
        return Outcome(
            name or example.species, best.species, best.probability, answer.rejection, bool(name)
        )

    outcomes = job.map_examples("Identifying", identify, examples)
    if not outcomes:
        raise InputError("none of the test pictures can be read: replace them")
    return list(outcomes.values())


def summarise(outcomes: Sequence[Outcome]) -> dict[str, Cell]:
    taught = [outcome for outcome in outcomes if outcome.taught]
    named = [outcome for outcome in taught if not outcome.rejection]
    return {
        "pictures": len(outcomes),
        "first_right": _share([outcome.first == outcome.truth for outcome in taught]),
        "named": _share([not outcome.rejection for outcome in taught]),
        "names_right": _share([outcome.first == outcome.truth for outcome in named]),
        "strangers_unknown": _share([bool(each.rejection) for each in outcomes if not each.taught]),
    }


def model_tables(outcomes: Sequence[Outcome]) -> list[Table]:
    by_species = [
        {"species": name} | summarise([each for each in outcomes if each.truth == name])
        for name in sorted({outcome.truth for outcome in outcomes})
    ]
    rejections = Counter(
        outcome.rejection for outcome in outcomes if outcome.rejection
    ).most_common()
    return [
        Table("species", "Each species", by_species),
        Table("unknown", "Why unknown", [{"reason": why, "pictures": n} for why, n in rejections]),
        Table("model", "All pictures", [summarise(outcomes)]),
    ]


def _share(flags: list[bool]) -> float | None:
    return float(np.mean(flags)) if flags else None


def find_parts(
    folder: Path, validation: Path | None, test: Path | None, job: Job
) -> dict[Example, int]:
    """The part of each picture, from these folders or from `folder`'s train, val and test."""
    inner = {path.name.lower(): path for path in folder.iterdir()} if folder.is_dir() else {}
    found = [
        next((inner[name] for name in names if name in inner), None) for names in SPLIT_FOLDERS
    ]
    if found[TRAINING] is None:
        found = [folder, None, None]
    folders = (found[TRAINING], validation or found[VALIDATION], test or found[TEST])
    if folders[VALIDATION] and not folders[TEST]:
        raise InputError("a given validation folder needs a test folder too: add --test DIR")
    spellings: dict[str, str] = {}
    return {
        example: part
        for part, path in enumerate(folders)
        if path
        for example in find_examples(path, job, spellings)
    }


def find_test_pictures(folder: Path, job: Job) -> list[Example]:
    """Those of the folder's test part, if it has one; otherwise all."""
    parts = find_parts(folder, None, None, job)
    return [example for example, part in parts.items() if part == TEST] or list(parts)
