"""Fit the atlas, and the default classifier on it."""

from dataclasses import replace

import numpy as np
import scipy.linalg

from millsight.species.arrays import Floats, squared_distances
from millsight.species.atlas import NEIGHBOURS, Atlas
from millsight.species.classifier import Classifier
from millsight.species.ridge import Ridge
from millsight.species.training.samples import Samples

_DIMENSIONS = 96
_MOST_ATLAS_TILES = 8_000
_MOST_RIDGE_TILES = 40_000
_MOST_LANDMARKS = 1_500
_RIDGE = 1e-3
_CHUNK = 4_000


def fit_default(samples: Samples, blocks: list[slice]) -> Classifier:
    atlas = fit_atlas(samples, blocks)
    return Classifier(atlas, _fit_ridge(samples, atlas))


def fit_atlas(samples: Samples, blocks: list[slice]) -> Atlas:
    tiles, rows = samples.tiles(_MOST_ATLAS_TILES)
    means = samples.features.mean(axis=(1, 2))
    centre, deviation = tiles.mean(axis=0), tiles.std(axis=0)
    gain = np.empty_like(centre)
    for block in blocks:
        # A long descriptor counts for more than a short one, but not in proportion.
        floor = 0.02 * deviation[block].mean() + 1e-6
        gain[block] = (block.stop - block.start) ** -0.25 / (deviation[block] + floor)

    # What differs between the tiles and copies of one picture says nothing of its species.
    wobble = (tiles - means[rows]) * gain
    within = (wobble.T @ wobble).astype(np.float64) / len(wobble)
    within[np.diag_indices_from(within)] += within.diagonal().mean() + 1e-6
    spread_out = (tiles - centre) * gain
    overall = (spread_out.T @ spread_out).astype(np.float64)
    widest = (max(len(centre) - _DIMENSIONS, 0), len(centre) - 1)
    projection = gain[:, None] * scipy.linalg.eigh(overall, within, subset_by_index=widest)[1]
    projection /= np.sqrt(2 * ((means - centre) @ projection).var(axis=0).sum() + 1e-12)

    projection = projection.astype(np.float32)
    places = (means - centre) @ projection
    decoys = (samples.decoys - centre) @ projection
    return Atlas(centre, projection, places, samples.labels, _spreads(samples, places), decoys)


def _spreads(samples: Samples, places: Floats) -> Floats:
    spreads = np.full(len(places), np.nan, np.float32)
    for label in range(len(samples.species)):
        kin = np.flatnonzero(samples.labels == label)
        groups = samples.groups[kin]
        if (groups == groups[0]).all():
            continue
        for part in np.array_split(kin, len(kin) // 500 + 1):
            distances = squared_distances(places[part], places[kin])
            distances[samples.groups[part, None] == groups] = np.nan
            spreads[part] = np.nanmean(np.sort(distances, axis=1)[:, :NEIGHBOURS], axis=1)
    # A species known from one piece of wood borrows the others' spread.
    known = spreads[~np.isnan(spreads)]
    return np.nan_to_num(spreads, nan=float(np.median(known)) if len(known) else 0.1)


def _fit_ridge(samples: Samples, atlas: Atlas) -> Ridge:
    """Least squares on a bounded number of landmarks, so that time grows only with the pictures."""
    landmarks, _ = replace(samples, features=atlas.places[:, None, None]).tiles(_MOST_LANDMARKS)
    tiles, rows = samples.tiles(_MOST_RIDGE_TILES)
    targets = np.eye(len(samples.species))[samples.labels[rows]]
    normal = np.exp(-squared_distances(landmarks, landmarks), dtype=np.float64)
    normal *= _RIDGE * len(tiles) / len(samples.labels)
    normal[np.diag_indices_from(normal)] += 1e-4
    right = np.zeros((len(landmarks), len(samples.species)))
    for start in range(0, len(tiles), _CHUNK):
        places = atlas.place(tiles[start : start + _CHUNK])
        kernel = np.exp(-squared_distances(places, landmarks)).astype(np.float64)
        normal += kernel.T @ kernel
        right += kernel.T @ targets[start : start + _CHUNK]
    return Ridge(landmarks, np.linalg.solve(normal, right).astype(np.float32))
