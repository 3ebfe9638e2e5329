"""The two ways to train: the default, and the paper's."""

import functools
import math
from dataclasses import dataclass
from typing import Protocol

from millsight.papers.species.fusion import Rule
from millsight.papers.species.svm import Ensemble
from millsight.species.classifier import Classifier
from millsight.species.descriptors import GRAIN, PAPER_SET_OF_FOUR
from millsight.species.recipe import Recipe
from millsight.species.training.examples import Job
from millsight.species.training.fitting import fit_atlas, fit_default
from millsight.species.training.groups import deal
from millsight.species.training.samples import Samples
from millsight.species.training.validation import Fit

_QUICK_PX = 220
_LARGE_PX = 1200
_SLOWEST_PX = 900


class Method(Protocol):
    @property
    def rules(self) -> tuple[Rule, Rule] | None: ...

    worn_copies: int
    folds: int
    stranger_rounds: int

    def recipes(self, typical_px: float) -> list[Recipe]:
        """The recipes worth trying on pictures of this size, the quickest first."""

    def prepare(self, samples: Samples, recipe: Recipe, job: Job) -> Fit:
        """Settle what all folds share, and return the function that fits one."""


@dataclass
class DefaultMethod:
    descriptors: tuple[str, ...] = tuple(GRAIN)
    grid: int | None = None
    rules = None
    worn_copies = 2
    folds = 8
    stranger_rounds = 12

    def recipes(self, typical_px: float) -> list[Recipe]:
        # Decoding a large picture takes longer than describing it at twice the quick size.
        quick_px = _QUICK_PX * (2 if typical_px > _LARGE_PX else 1)
        halvings = max(0, math.ceil(math.log2(typical_px / quick_px)))
        return [
            Recipe(
                descriptors=self.descriptors,
                grid=self.grid or usual_grid(typical_px),
                overlap=True,
                typical_px=typical_px,
                reduction=2**fewer,
            )
            for fewer in range(halvings, -1, -1)
            if typical_px / 2**fewer <= _SLOWEST_PX
        ]

    def prepare(self, samples: Samples, recipe: Recipe, job: Job) -> Fit:
        return functools.partial(fit_default, blocks=recipe.blocks)


@dataclass
class PaperMethod:
    descriptors: tuple[str, ...] = PAPER_SET_OF_FOUR
    grid: int | None = None
    rules: tuple[Rule, Rule] = ("sum", "sum")
    worn_copies = 0
    folds = 4
    stranger_rounds = 4

    def recipes(self, typical_px: float) -> list[Recipe]:
        grid = self.grid or usual_grid(typical_px)
        return [
            Recipe(descriptors=self.descriptors, grid=grid, overlap=False, typical_px=typical_px)
        ]

    def prepare(self, samples: Samples, recipe: Recipe, job: Job) -> Fit:
        # scikit-learn takes a second to import, and the default method has no use for it.
        from millsight.papers.species.svm_training import fit_svm, search_grid

        blocks = recipe.blocks
        held = deal(samples.labels, samples.groups, [0.7, 0.3]) == 1
        settings = job.map(
            "Searching for C and gamma",
            lambda at: search_grid(samples.columns(blocks[at]), ~held, held),
            len(blocks),
        )

        def fit(part: Samples) -> Classifier:
            pairs = zip(blocks, settings, strict=True)
            machines = [fit_svm(part.columns(block), setting) for block, setting in pairs]
            return Classifier(fit_atlas(part, blocks), Ensemble(machines, self.rules))

        return fit


def usual_grid(typical_px: float) -> int:
    """The paper's 25 tiles for large pictures; on small ones they would hold too little wood."""
    return 2 if typical_px <= _LARGE_PX else 5
