"""The species model's file. Reading checks that its parts fit each other."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millsight.events.base import Record
from millsight.events.species import SpeciesProfile
from millsight.papers.species.fusion import Rule
from millsight.papers.species.svm import Ensemble, Svm
from millsight.species.atlas import Atlas
from millsight.species.classifier import Classifier
from millsight.species.recipe import Recipe
from millsight.species.rejection import Limits
from millsight.species.ridge import Ridge
from millsight.vision.archive import Archive, ArchiveFormat


class Figures(Record):
    """From validation: every picture was judged by a model and limits fitted without it."""

    pictures: int
    groups: int
    """Sets of pictures that stayed together: near-duplicates, a log's views, or a batch."""
    first_right: float
    named: float
    names_right: float | None
    strangers_unknown: float
    """With the picture's species left out of training."""


class Metadata(Record):
    recipe: Recipe
    rules: tuple[Rule, Rule] | None
    """The fusion rules of the paper's method. None for the default method."""
    limits: Limits
    profile: SpeciesProfile
    figures: Figures


_FORMAT = ArchiveFormat("species", 1, Metadata)


def named_arrays(classifier: Classifier) -> dict[str, NDArray[Any]]:
    parts: dict[str, Atlas | Ridge | Svm] = {"atlas": classifier.atlas}
    if isinstance(classifier.scorer, Ridge):
        parts["ridge"] = classifier.scorer
    else:
        parts |= {f"svm{index}": svm for index, svm in enumerate(classifier.scorer.machines)}
    return {
        f"{name}/{field.name}": getattr(part, field.name)
        for name, part in parts.items()
        for field in fields(part)
    }


def write_model(path: Path, metadata: Metadata, classifier: Classifier) -> None:
    _FORMAT.write(path, metadata, named_arrays(classifier))


def read_model(path: Path) -> tuple[Metadata, Classifier]:
    archive = _FORMAT.read(path)
    metadata = archive.metadata
    count = len(metadata.profile.species)
    lengths = [block.stop - block.start for block in metadata.recipe.blocks]
    if not all(np.isfinite(array).all() for array in archive.arrays.values() if array.dtype == "f"):
        raise archive.damaged("it holds infinite values")
    atlas = _read_atlas(archive, sum(lengths), count)
    if metadata.rules is None:
        landmarks = archive.array("ridge/landmarks", np.float32, None, atlas.places.shape[1])
        if not len(landmarks):
            raise archive.damaged("it has no landmarks")
        weights = archive.array("ridge/weights", np.float32, len(landmarks), count)
        return metadata, Classifier(atlas, Ridge(landmarks, weights))
    machines = [_read_svm(archive, f"svm{at}", length, count) for at, length in enumerate(lengths)]
    return metadata, Classifier(atlas, Ensemble(machines, metadata.rules))


def _read_atlas(archive: Archive[Metadata], length: int, count: int) -> Atlas:
    projection = archive.array("atlas/projection", np.float32, length, None)
    labels = archive.array("atlas/labels", np.int32, None)
    decoys = archive.array("atlas/decoys", np.float32, None, projection.shape[1])
    spreads = archive.array("atlas/spreads", np.float32, len(labels))
    if not decoys.size or (spreads < 0).any():
        raise archive.damaged("its distances are missing or negative")
    if set(labels.tolist()) != set(range(count)):
        raise archive.damaged("its pictures do not match its species")
    return Atlas(
        centre=archive.array("atlas/centre", np.float32, length),
        projection=projection,
        places=archive.array("atlas/places", np.float32, len(labels), projection.shape[1]),
        labels=labels,
        spreads=spreads,
        decoys=decoys,
    )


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
