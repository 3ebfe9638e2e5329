"""The paper's way to train a species model, and how such a model is read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from millsight.papers.species.descriptors import PAPER, PAPER_SET_OF_FOUR
from millsight.papers.species.svm import RULES, Ensemble, Rule, Svm
from millsight.species.classifier import Classifier, Scorer
from millsight.species.descriptors import Descriptor
from millsight.species.recipe import Recipe
from millsight.species.storage import Metadata, check_descriptors
from millsight.species.training.examples import Job
from millsight.species.training.fitting import fit_embedding, usual_grid
from millsight.species.training.groups import split_groups
from millsight.species.training.samples import Samples
from millsight.species.training.validation import Fit
from millsight.vision.archive import Archive


class PaperRecipe(Recipe):
    catalogue: ClassVar[Mapping[str, Descriptor]] = {**PAPER, **Recipe.catalogue}


@dataclass
class PaperMethod:
    descriptors: tuple[str, ...] = PAPER_SET_OF_FOUR
    grid: int | None = None
    rules: tuple[Rule, Rule] = ("sum", "sum")
    augmented_copies = 0
    folds = 4
    stranger_rounds = 4

    def recipes(self, typical_px: float) -> list[Recipe]:
        grid = self.grid or usual_grid(typical_px)
        return [
            PaperRecipe(
                descriptors=self.descriptors, grid=grid, overlap=False, typical_px=typical_px
            )
        ]

    def prepare(self, samples: Samples, recipe: Recipe, job: Job) -> Fit:
        # scikit-learn takes a second to import, and naming a log has no use for it.
        from millsight.papers.species.svm_training import fit_svm, search_grid

        blocks = recipe.blocks
        held = split_groups(samples.labels, samples.groups, [0.7, 0.3]) == 1
        settings = job.map(
            "Searching for C and gamma",
            lambda at: search_grid(samples.columns(blocks[at]), ~held, held),
            len(blocks),
        )

        def fit(part: Samples) -> Classifier:
            pairs = zip(blocks, settings, strict=True)
            machines = [fit_svm(part.columns(block), setting) for block, setting in pairs]
            return Classifier(fit_embedding(part, blocks), Ensemble(machines, self.rules))

        return fit


def read_ensemble(archive: Archive[Metadata]) -> tuple[Recipe, Scorer]:
    metadata = archive.metadata
    recipe = PaperRecipe(**metadata.recipe.model_dump())
    check_descriptors(archive, recipe)
    rules = [rule for name in metadata.rules or () for rule in RULES if rule == name]
    if len(rules) != 2:
        raise archive.damaged("its fusion rules are unknown")
    machines = [
        _read_svm(archive, f"svm{at}", block.stop - block.start, len(metadata.profile.species))
        for at, block in enumerate(recipe.blocks)
    ]
    return recipe, Ensemble(machines, (rules[0], rules[1]))


def _read_svm(archive: Archive[Metadata], name: str, length: int, count: int) -> Svm:
    vectors = archive.array(f"{name}/vectors", np.float32, None, length)
    pairs = count * (count - 1) // 2
    return Svm(
        centre=archive.array(f"{name}/centre", np.float32, length),
        gain=archive.array(f"{name}/gain", np.float32, length),
        vectors=vectors,
        starts=archive.array(f"{name}/starts", np.int32, count + 1),
        coefficients=archive.array(f"{name}/coefficients", np.float32, count - 1, len(vectors)),
        intercepts=archive.array(f"{name}/intercepts", np.float32, pairs),
        sigmoids=archive.array(f"{name}/sigmoids", np.float32, 2, pairs),
    )
