"""The species model's file. Reading checks that its parts fit each other."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millsight.events.base import Record
from millsight.events.species import SpeciesProfile
from millsight.species.classifier import Classifier, Embedding, Ridge, Scorer
from millsight.species.recipe import Recipe
from millsight.species.rejection import Limits
from millsight.vision.archive import Archive, ArchiveFormat


class Disagreement(Record):
    """Wood that a supplier steadily declares as what other suppliers' papers say it is not."""

    supplier: str
    declared: str
    looks_like: str | None
    """None when it is like nothing that the others declare."""
    logs: int
    loads: list[str]
    settled: bool = True
    """False when it is one supplier's word against another's."""

    def __str__(self) -> str:
        seen = f"what others declare as {self.looks_like}" if self.looks_like else "no one else's"
        return (
            f"The papers of {self.supplier} disagree with other suppliers': {self.logs} logs in "
            f"{len(self.loads)} loads, declared as {self.declared}, look like {seen}. They were "
            f"not learned from{'' if self.settled else ', but either side may be right'}."
        )


class Rates(Record):
    named: float
    names_right: float | None


class Figures(Record):
    """From validation: every picture was judged by a model and limits fitted without it."""

    pictures: int
    groups: int
    """Sets of pictures that stayed together: a batch, a load, a photo's crops or one log."""
    first_right: float | None
    named: float | None
    names_right: float | None
    strangers_unknown: float
    """With the picture's species left out of training."""
    unvalidated: list[str] = []
    """Species of one group, which cannot be held out. The figures above leave them out."""
    held_out: dict[str, Rates] = {}
    """With whole `suppliers` held out, and whole `days`, where there are several."""
    unlabelled: int = 0
    """Pictures of loads that got no label: strays, doubtful logs and disputed ones."""
    disagreements: list[Disagreement] = []


class Metadata(Record):
    recipe: Recipe
    rules: tuple[str, str] | None
    """The fusion rules of the paper's method. None for the default method."""
    limits: Limits
    profile: SpeciesProfile
    figures: Figures
    loads: list[str] = []
    """Those that it learned from."""


_FORMAT = ArchiveFormat("species", 1, Metadata)
_STORED_NAMES = {
    "centre": "centre",
    "projection": "projection",
    "points": "places",
    "labels": "labels",
    "spreads": "spreads",
    "negatives": "decoys",
}


def named_arrays(classifier: Classifier) -> dict[str, NDArray[Any]]:
    own = {
        f"atlas/{name}": getattr(classifier.embedding, field)
        for field, name in _STORED_NAMES.items()
    }
    return own | classifier.scorer.arrays()


def write_model(path: Path, metadata: Metadata, classifier: Classifier) -> None:
    _FORMAT.write(path, metadata, named_arrays(classifier))


def read_model(path: Path) -> tuple[Metadata, Classifier]:
    archive = _FORMAT.read(path)
    if not all(np.isfinite(array).all() for array in archive.arrays.values() if array.dtype == "f"):
        raise archive.damaged("it holds infinite values")
    read_scorer = _read_ridge
    if archive.metadata.rules:
        # The one way into `papers`: a mill that keeps to the default never imports it.
        from millsight.papers.species.method import read_ensemble

        read_scorer = read_ensemble
    recipe, scorer = read_scorer(archive)
    embedding = _read_embedding(
        archive, recipe.blocks[-1].stop, len(archive.metadata.profile.species)
    )
    return archive.metadata.model_copy(update={"recipe": recipe}), Classifier(embedding, scorer)


def check_descriptors(archive: Archive[Metadata], recipe: Recipe) -> None:
    if unknown := [name for name in recipe.descriptors if name not in recipe.catalogue]:
        raise archive.damaged(f"this release has no descriptor {unknown[0]!r}")


def _read_ridge(archive: Archive[Metadata]) -> tuple[Recipe, Scorer]:
    recipe, count = archive.metadata.recipe, len(archive.metadata.profile.species)
    check_descriptors(archive, recipe)
    dimensions = archive.array("atlas/projection", np.float32, None, None).shape[1]
    landmarks = archive.array("ridge/landmarks", np.float32, None, dimensions)
    if not len(landmarks):
        raise archive.damaged("it has no landmarks")
    weights = archive.array("ridge/weights", np.float32, len(landmarks), count)
    return recipe, Ridge(landmarks, weights)


def _read_embedding(archive: Archive[Metadata], length: int, count: int) -> Embedding:
    projection = archive.array("atlas/projection", np.float32, length, None)
    labels = archive.array("atlas/labels", np.int32, None)
    negatives = archive.array("atlas/decoys", np.float32, None, projection.shape[1])
    spreads = archive.array("atlas/spreads", np.float32, len(labels))
    if not negatives.size or (spreads < 0).any():
        raise archive.damaged("its distances are missing or negative")
    if set(labels.tolist()) != set(range(count)):
        raise archive.damaged("its pictures do not match its species")
    return Embedding(
        centre=archive.array("atlas/centre", np.float32, length),
        projection=projection,
        points=archive.array("atlas/places", np.float32, len(labels), projection.shape[1]),
        labels=labels,
        spreads=spreads,
        negatives=negatives,
    )
