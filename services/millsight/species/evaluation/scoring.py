"""How a method or a model answered on test pictures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from millsight.errors import InputError
from millsight.events.species import species_key
from millsight.species.model import SpeciesModel
from millsight.species.training.examples import Example, Job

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
    doubt: str | None = None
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
            name or example.species, best.species, best.probability, answer.doubt, bool(name)
        )

    outcomes = job.map_examples("Identifying", identify, examples)
    if not outcomes:
        raise InputError("none of the test pictures can be read: replace them")
    return list(outcomes.values())


def summarise(outcomes: Sequence[Outcome]) -> dict[str, Cell]:
    taught = [outcome for outcome in outcomes if outcome.taught]
    named = [outcome for outcome in taught if not outcome.doubt]
    return {
        "pictures": len(outcomes),
        "first_right": _share([outcome.first == outcome.truth for outcome in taught]),
        "named": _share([not outcome.doubt for outcome in taught]),
        "names_right": _share([outcome.first == outcome.truth for outcome in named]),
        "strangers_unknown": _share([bool(each.doubt) for each in outcomes if not each.taught]),
    }


def model_tables(outcomes: Sequence[Outcome]) -> list[Table]:
    by_species = [
        {"species": name} | summarise([each for each in outcomes if each.truth == name])
        for name in sorted({outcome.truth for outcome in outcomes})
    ]
    doubts = Counter(outcome.doubt for outcome in outcomes if outcome.doubt).most_common()
    return [
        Table("species", "Each species", by_species),
        Table("unknown", "Why unknown", [{"reason": why, "pictures": n} for why, n in doubts]),
        Table("model", "All pictures", [summarise(outcomes)]),
    ]


def _share(flags: list[bool]) -> float | None:
    return float(np.mean(flags)) if flags else None
