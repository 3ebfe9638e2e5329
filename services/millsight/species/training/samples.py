"""Describe a set of examples, once, for all the fitting that follows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from millsight.errors import InputError
from millsight.species.arrays import BoolArray, FloatArray, IntArray
from millsight.species.recipe import Recipe
from millsight.species.tiles import scale_picture, sharpness
from millsight.species.training.augmentation import augment, draw_negatives
from millsight.species.training.examples import Example, Job, enough_of
from millsight.species.training.groups import Keypoints, find_keypoints, group_examples

_SURVEYED_PICTURES = 40


@dataclass(frozen=True)
class Samples:
    """A row for each picture. Copy 0 is the picture as it came; the others are augmented."""

    examples: list[Example]
    species: list[str]
    labels: IntArray
    groups: IntArray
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
            self.groups[rows],
            self.sizes_px[rows],
            self.is_crop[rows],
            self.sharpness[rows],
            self.features[rows],
            self.negatives,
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


def describe_examples(
    examples: Sequence[Example],
    recipe: Recipe,
    augmented_copies: int,
    job: Job,
    like: Samples | None = None,
) -> Samples:
    """With `like`, an earlier description of these examples, its groups are kept."""

    def describe(index: int) -> tuple[float, bool, FloatArray, FloatArray, Keypoints | None]:
        wood = examples[index].wood()
        tilings = [recipe.cut(wood, recipe.scale(wood))]
        if augmented_copies:
            # Augmenting at more than twice the working size would be slow, and would not show.
            headroom = min(recipe.reduction, 2)
            height, width = (headroom * side for side in tilings[0].mask.shape)
            smaller = replace(wood, picture=scale_picture(wood.picture, width, height))
            random = np.random.default_rng(index)
            tilings += [
                recipe.cut(augment(smaller, random), 1 / headroom) for _ in range(augmented_copies)
            ]
        return (
            wood.size_px,
            wood.is_crop,
            np.array([sharpness(tiles) for tiles in tilings]),
            np.array([recipe.describe(tiles) for tiles in tilings]),
            None if like else find_keypoints(wood),
        )

    described = job.map_examples(f"Describing {len(examples)} pictures", describe, examples)
    kept = enough_of(list(described), job)
    sizes, is_crop, sharpnesses, rows, keypoints = zip(*map(described.get, kept), strict=True)
    species, labels = np.unique([example.species for example in kept], return_inverse=True)
    features = np.array(rows)
    if like:
        earlier = dict(zip(like.examples, like.groups, strict=True))
        groups = np.array([earlier[example] for example in kept])
    else:
        groups = group_examples(kept, features[:, 0].mean(axis=1), keypoints, job)
    return Samples(
        kept,
        species.tolist(),
        labels.astype(np.int32),
        groups,
        np.array(sizes),
        np.array(is_crop),
        np.array(sharpnesses),
        features,
        np.array([recipe.describe(recipe.cut(wood, 1)).mean(axis=0) for wood in draw_negatives()]),
    )
