"""The paper's split, an SVM for each descriptor on it, and the search for the best set of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from millsight.errors import InputError
from millsight.papers.species.svm import Rule, fuse
from millsight.papers.species.svm_training import fit_svm, search_grid
from millsight.species.arrays import BoolArray, FloatArray, IntArray
from millsight.species.evaluation.scoring import TEST, TRAINING, VALIDATION
from millsight.species.recipe import Recipe
from millsight.species.training.examples import Example, Job
from millsight.species.training.groups import split_groups
from millsight.species.training.samples import Samples

_CHUNK_VALUES = 10_000_000
PAPER_SHARES = (0.35, 0.15, 0.5)


@dataclass(frozen=True)
class TrainTestSplit:
    training: BoolArray
    validation: BoolArray
    test: BoolArray
    final: BoolArray
    """What the tested classifiers are fitted to: all of a given training folder, or `training`."""


def make_split(samples: Samples, given: dict[Example, int], seed: int) -> TrainTestSplit:
    """Keep the given parts, and draw the others at the paper's shares, group by group."""
    parts = np.array([given[example] for example in samples.examples])
    offered = parts == TRAINING
    if offered.all():
        # In this order, a species of only two groups is trained on and tested.
        order = np.array([TRAINING, TEST, VALIDATION])
        shares = [PAPER_SHARES[part] for part in order]
        parts = order[split_groups(samples.labels, samples.groups, shares, seed)]
        offered = parts == TRAINING
    elif VALIDATION not in parts:
        labels, groups = samples.labels[offered], samples.groups[offered]
        parts[offered] = split_groups(labels, groups, PAPER_SHARES[:2], seed)
    if untaught := set(samples.labels) - set(samples.labels[parts == TRAINING]):
        names = ", ".join(samples.species[label] for label in sorted(untaught))
        raise InputError(f"no training pictures of {names}: add some, or remove the others")
    if len(set(parts)) < len(PAPER_SHARES):
        raise InputError("too few different pieces of wood to train, validate and test: add more")
    return TrainTestSplit(parts == TRAINING, parts == VALIDATION, parts == TEST, offered)


@dataclass(frozen=True)
class Votes:
    """Each descriptor's probabilities for some pictures: (pictures, tiles, species)."""

    by_descriptor: dict[str, FloatArray]
    labels: IntArray

    def fused(self, names: Sequence[str], rules: tuple[Rule, Rule] = ("sum", "sum")) -> FloatArray:
        return fuse(np.array([self.by_descriptor[name] for name in names]), *rules)

    def accuracy(self, names: Sequence[str], rules: tuple[Rule, Rule] = ("sum", "sum")) -> float:
        return float((self.fused(names, rules).argmax(axis=1) == self.labels).mean())

    def best_sets(self, count: int) -> list[tuple[str, ...]]:
        """Try every set under the sum rule. Of equally accurate sets, the smaller comes first."""
        names = list(self.by_descriptor)
        sums = np.array([self.by_descriptor[name].mean(axis=1) for name in names], np.float32)
        members = np.arange(1, 2 ** len(names))[:, None] >> np.arange(len(names)) & 1
        chunks = np.array_split(members, len(members) * sums[0].size // _CHUNK_VALUES + 1)
        answers = (
            np.tensordot(chunk.astype(np.float32), sums, 1).argmax(axis=2) for chunk in chunks
        )
        right = np.concatenate([(answer == self.labels).sum(axis=1) for answer in answers])
        belief = members @ sums[:, range(len(self.labels)), self.labels].sum(axis=1)
        ranked = np.lexsort((-belief, members.sum(axis=1), -right))[:count]
        return [tuple(names[at] for at in np.flatnonzero(members[row])) for row in ranked]


@dataclass(frozen=True)
class Panel:
    validation: Votes
    test: Votes


def fit_panel(samples: Samples, recipe: Recipe, split: TrainTestSplit, job: Job) -> Panel:
    def vote(at: int) -> tuple[FloatArray, FloatArray]:
        own = samples.columns(recipe.blocks[at])
        setting = search_grid(own, split.training, split.validation)
        svm = fit_svm(own.select(split.training), setting)
        on_validation = svm.probabilities(own.features[split.validation, 0])
        if (split.final != split.training).any():
            svm = fit_svm(own.select(split.final), setting)
        return on_validation, svm.probabilities(own.features[split.test, 0])

    step = f"Fitting SVMs to {recipe.grid} x {recipe.grid} tiles"
    validation, test = zip(*job.map(step, vote, len(recipe.descriptors)), strict=True)
    return Panel(
        Votes(
            dict(zip(recipe.descriptors, validation, strict=True)), samples.labels[split.validation]
        ),
        Votes(dict(zip(recipe.descriptors, test, strict=True)), samples.labels[split.test]),
    )
