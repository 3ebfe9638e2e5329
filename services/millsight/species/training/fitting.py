"""What a method of training must do, and the default: an embedding, and ridge regression on it."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import scipy.linalg

from millsight.species.arrays import FloatArray, IntArray, squared_distances
from millsight.species.classifier import NEIGHBOURS, Classifier, Embedding, Ridge
from millsight.species.descriptors import GRAIN
from millsight.species.recipe import Recipe
from millsight.species.training.examples import Job
from millsight.species.training.samples import Samples
from millsight.species.training.validation import Fit

_DIMENSIONS = 96
_MOST_EMBEDDING_TILES = 8_000
_MOST_RIDGE_TILES = 40_000
_MOST_LANDMARKS = 1_500
_RIDGE_TILES_PER_PICTURE = 8
_SHRINKAGE = 0.6
_RIDGE = 1e-3
_CHUNK = 4_000
_QUICK_PX = 220
_LARGE_PX = 1200
_SLOWEST_PX = 900


class Method(Protocol):
    @property
    def rules(self) -> tuple[str, str] | None: ...

    augmented_copies: int
    folds: int
    stranger_rounds: int

    def recipes(self, typical_px: float) -> list[Recipe]:
        """The recipes worth trying on pictures of this size, the quickest first."""

    def prepare(self, samples: Samples, recipe: Recipe, job: Job) -> Fit:
        """Settle what all folds share, and return the function that fits one."""


@dataclass
class DefaultMethod:
    descriptors: tuple[str, ...] = tuple(name for name in GRAIN if name != "tones")
    grid: int | None = None
    rules = None
    augmented_copies = 4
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
                flat_field=True,
                typical_px=typical_px,
                reduction=2**fewer,
            )
            for fewer in range(halvings, -1, -1)
            if typical_px / 2**fewer <= _SLOWEST_PX
        ]

    def prepare(self, samples: Samples, recipe: Recipe, job: Job) -> Fit:
        return functools.partial(fit_default, blocks=recipe.blocks)


def usual_grid(typical_px: float) -> int:
    """The paper's 25 tiles for large pictures; on small ones they would hold too little wood."""
    return 2 if typical_px <= _LARGE_PX else 5


def fit_default(samples: Samples, blocks: list[slice]) -> Classifier:
    embedding = fit_embedding(samples, blocks)
    return Classifier(embedding, _fit_ridge(samples, embedding))


def fit_embedding(samples: Samples, blocks: list[slice]) -> Embedding:
    tiles, rows = samples.tiles(_MOST_EMBEDDING_TILES)
    means = samples.features.mean(axis=(1, 2))
    centre, projection = fit_projection(tiles, rows, means, blocks)
    points, negatives = ((each - centre) @ projection for each in (means, samples.negatives))
    spreads = _spreads(samples, points)
    return Embedding(centre, projection, points, samples.labels, spreads, negatives)


def fit_projection(
    tiles: FloatArray, rows: IntArray, means: FloatArray, blocks: list[slice]
) -> tuple[FloatArray, FloatArray]:
    """Discriminant analysis with each picture as a class. `rows` are the tiles' pictures."""
    centre, deviation = tiles.mean(axis=0), tiles.std(axis=0)
    gain = np.empty_like(centre)
    for block in blocks:
        # A long descriptor counts for more than a short one, but not in proportion.
        floor = 0.02 * deviation[block].mean() + 1e-6
        gain[block] = (block.stop - block.start) ** -0.25 / (deviation[block] + floor)

    # What differs between the tiles and copies of one picture says nothing of its species.
    residuals = (tiles - means[rows]) * gain
    within = (residuals.T @ residuals).astype(np.float64) / len(residuals)
    within[np.diag_indices_from(within)] += _SHRINKAGE * within.diagonal().mean() + 1e-6
    spread_out = (tiles - centre) * gain
    overall = (spread_out.T @ spread_out).astype(np.float64)
    widest = (max(len(centre) - _DIMENSIONS, 0), len(centre) - 1)
    projection = gain[:, None] * scipy.linalg.eigh(overall, within, subset_by_index=widest)[1]
    projection /= np.sqrt(2 * ((means - centre) @ projection).var(axis=0).sum() + 1e-12)
    return centre, projection.astype(np.float32)


def _spreads(samples: Samples, points: FloatArray) -> FloatArray:
    spreads = np.full(len(points), np.nan, np.float32)
    for label in range(len(samples.species)):
        kin = np.flatnonzero(samples.labels == label)
        groups = samples.groups[kin]
        if (groups == groups[0]).all():
            continue
        for part in np.array_split(kin, len(kin) // 500 + 1):
            distances = squared_distances(points[part], points[kin])
            distances[samples.groups[part, None] == groups] = np.nan
            spreads[part] = np.nanmean(np.sort(distances, axis=1)[:, :NEIGHBOURS], axis=1)
    # A species known from one piece of wood borrows the others' spread.
    known = spreads[~np.isnan(spreads)]
    return np.nan_to_num(spreads, nan=float(np.median(known)) if len(known) else 0.1)


def _fit_ridge(samples: Samples, embedding: Embedding) -> Ridge:
    """Least squares on a bounded number of landmarks, so that time grows only with the pictures."""
    landmarks, _ = replace(samples, features=embedding.points[:, None, None]).tiles(_MOST_LANDMARKS)
    wanted = max(_RIDGE_TILES_PER_PICTURE * len(samples.labels), _CHUNK)
    tiles, rows = samples.tiles(min(wanted, _MOST_RIDGE_TILES))
    targets = np.eye(len(samples.species))[samples.labels[rows]]
    normal = np.exp(-squared_distances(landmarks, landmarks), dtype=np.float64)
    normal *= _RIDGE * len(tiles) / len(samples.labels)
    normal[np.diag_indices_from(normal)] += 1e-4
    right = np.zeros((len(landmarks), len(samples.species)))
    for start in range(0, len(tiles), _CHUNK):
        points = embedding.project(tiles[start : start + _CHUNK])
        kernel = np.exp(-squared_distances(points, landmarks)).astype(np.float64)
        normal += kernel.T @ kernel
        right += kernel.T @ targets[start : start + _CHUNK]
    return Ridge(landmarks, np.linalg.solve(normal, right).astype(np.float32))
