"""Describe a set of examples, once, for all the fitting that follows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from millsight.errors import InputError
from millsight.species.arrays import BoolArray, FloatArray, IntArray
from millsight.species.recipe import Recipe
from millsight.species.tiles import Tiles, scale_picture, sharpness
from millsight.species.training.augmentation import as_on_a_belt, draw_negatives, relight
from millsight.species.training.examples import Example, Job, enough_of
from millsight.species.training.groups import (
    Keypoints,
    find_keypoints,
    find_pieces,
    independent_groups,
    validation_groups,
)
from millsight.species.wood import WoodRegion

_SURVEYED_PICTURES = 40


@dataclass(frozen=True)
class Samples:
    """A row for each picture. Copy 0 is the picture as it came; the others are augmented."""

    examples: list[Example]
    species: list[str]
    labels: IntArray
    pieces: IntArray
    """The same for pictures of the same wood."""
    groups: IntArray
    """The same for pictures that validation holds out together."""
    sizes_px: FloatArray
    is_crop: BoolArray
    sharpness: FloatArray
    """(pictures, copies)."""
    features: FloatArray
    """(pictures, copies, tiles, features)."""
    negatives: FloatArray
    """(negatives, features)."""

    def select(self, rows: BoolArray) -> Self:
        """These pictures, with labels renumbered over the species that are among them."""
        present, labels = np.unique(self.labels[rows], return_inverse=True)
        return type(self)(
            [self.examples[row] for row in np.flatnonzero(rows)],
            [self.species[label] for label in present],
            labels.astype(np.int32),
            self.pieces[rows],
            self.groups[rows],
            self.sizes_px[rows],
            self.is_crop[rows],
            self.sharpness[rows],
            self.features[rows],
            self.negatives,
        )

    def labelled(self, examples: Sequence[Example], job: Job) -> Self:
        """Under these examples' species, less the unlabelled and the species with too few."""
        kept = set(enough_of([each for each in examples if each.species], job))
        part = replace(self, examples=list(examples)).select(
            np.array([e in kept for e in examples])
        )
        species, labels = np.unique([each.species for each in part.examples], return_inverse=True)
        groups = validation_groups(part.examples, part.pieces)
        return replace(
            part, species=species.tolist(), labels=labels.astype(np.int32), groups=groups
        )

    def columns(self, block: slice) -> Self:
        """With only one descriptor's features."""
        return replace(self, features=self.features[..., block], negatives=self.negatives[:, block])

    def tiles(self, most: int) -> tuple[FloatArray, IntArray]:
        """At most so many tiles, and the row of each. Every picture gives one, if there is room."""
        pictures, copies, tiles, _ = self.features.shape
        random = np.random.default_rng(0)
        turns = random.random((pictures, copies * tiles)).argsort(axis=1).astype(float)
        # Rare species take their turns sooner.
        turns = (turns + random.random(turns.shape)) * np.bincount(self.labels)[self.labels, None]
        chosen = np.sort(turns.argsort(axis=None)[:most])
        rows, copy, tile = np.unravel_index(chosen, (pictures, copies, tiles))
        return self.features[rows, copy, tile], rows


def typical_size_px(examples: Sequence[Example], job: Job) -> float:
    def measure(chosen: Sequence[Example]) -> list[float]:
        return list(
            job.map_examples("Measuring", lambda at: chosen[at].wood().size_px, chosen).values()
        )

    if sizes := measure(examples[:: len(examples) // _SURVEYED_PICTURES + 1]) or measure(examples):
        return float(np.median(sizes))
    raise InputError("none of the pictures can be used: replace them")


def describe_labelled(
    examples: Sequence[Example],
    recipe: Recipe,
    augmented_copies: int,
    job: Job,
    like: Samples | None = None,
) -> Samples:
    samples = describe_examples(examples, recipe, augmented_copies, job, like)
    return samples.labelled(samples.examples, job)


def describe_examples(
    examples: Sequence[Example],
    recipe: Recipe,
    augmented_copies: int,
    job: Job,
    like: Samples | None = None,
) -> Samples:
    """The samples have no labels yet. `like` is an earlier description, whose pieces are kept."""

    def describe(index: int) -> tuple[float, bool, FloatArray, FloatArray, Keypoints | None]:
        wood = examples[index].wood()
        tilings = [recipe.cut(wood, recipe.scale(wood))]
        if augmented_copies:
            tilings += _augmented(wood, tilings[0], recipe, augmented_copies, index)
        return (
            wood.size_px,
            wood.is_crop,
            np.array([sharpness(tiles) for tiles in tilings]),
            np.array([recipe.describe(tiles) for tiles in tilings]),
            None if like else find_keypoints(wood),
        )

    described = job.map_examples(f"Describing {len(examples)} pictures", describe, examples)
    if not (kept := list(described)):
        raise InputError("none of the pictures can be used: replace them")
    sizes, is_crop, sharpnesses, rows, keypoints = zip(*described.values(), strict=True)
    features = np.array(rows)
    if like:
        earlier = dict(zip(like.examples, like.pieces, strict=True))
        pieces = np.array([earlier[example] for example in kept])
    else:
        pieces = find_pieces(kept, features[:, 0].mean(axis=1), keypoints, job)
    return Samples(
        kept,
        [""],
        np.zeros(len(kept), np.int32),
        pieces,
        independent_groups(kept, pieces),
        np.array(sizes),
        np.array(is_crop),
        np.array(sharpnesses),
        features,
        np.array([recipe.describe(recipe.cut(wood, 1)).mean(axis=0) for wood in draw_negatives()]),
    )


def _augmented(
    wood: WoodRegion, tiles: Tiles, recipe: Recipe, count: int, seed: int
) -> Iterator[Tiles]:
    """Each copy is in another light, and every second one is also cut from video."""
    random = np.random.default_rng(seed)
    # Augmenting at more than twice the working size would be slow, and would not show.
    headroom = min(recipe.reduction, 2)
    height, width = tiles.mask.shape
    working, larger = (
        replace(wood, picture=scale_picture(wood.picture, times * width, times * height))
        for times in (1, headroom)
    )
    for copy in range(count):
        if copy % 2:
            yield recipe.cut(relight(as_on_a_belt(larger, random), random), 1 / headroom)
        else:
            yield recipe.cut(relight(working, random), 1)
