"""Which pictures must stay on one side of a split, and how to split them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from millsight.species.arrays import FloatArray, IntArray, Uint8Array, squared_distances
from millsight.species.tiles import cut_tiles, grey
from millsight.species.training.examples import Example, Job
from millsight.species.wood import WoodRegion

_THUMBNAIL_PX = 150
_LIKELIEST = 5
_LEAST_MATCHES = 16


@dataclass(frozen=True)
class Keypoints:
    """Corners of pores and cracks, by which a piece of wood is known again, however turned."""

    points: FloatArray
    patterns: Uint8Array | None

    def match(self, other: "Keypoints") -> bool:
        if self.patterns is None or other.patterns is None:
            return False
        pairs = cv2.BFMatcher(cv2.NORM_HAMMING, True).match(self.patterns, other.patterns)
        if len(pairs) < _LEAST_MATCHES:
            return False
        here, there = np.array([(pair.queryIdx, pair.trainIdx) for pair in pairs]).T
        _, agree = cv2.estimateAffinePartial2D(
            self.points[here], other.points[there], ransacReprojThreshold=2, maxIters=300
        )
        return bool(agree.sum() >= _LEAST_MATCHES)


def find_keypoints(wood: WoodRegion) -> Keypoints:
    height, width = (
        side * _THUMBNAIL_PX / max(wood.picture.shape) for side in wood.picture.shape[:2]
    )
    tiles = cut_tiles(wood, max(round(width), 32), max(round(height), 32), 1, overlap=True)
    finder = cv2.ORB.create(250, nlevels=1, edgeThreshold=12, patchSize=21, fastThreshold=4)
    # Every crop has the same rim, which would match.
    inside = cv2.erode(tiles.mask * 255, np.ones((13, 13), np.uint8))
    points, patterns = finder.detectAndCompute(grey(tiles), inside)
    return Keypoints(
        np.array([point.pt for point in points], np.float32),
        np.asarray(patterns, np.uint8) if points else None,
    )


def find_pieces(
    examples: Sequence[Example], features: FloatArray, keypoints: Sequence[Keypoints], job: Job
) -> IntArray:
    """For each picture, the first row that shows the same wood: its log, or a near-duplicate."""
    standard = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    species = np.array([example.species for example in examples])
    chunks = np.array_split(np.arange(len(examples)), len(examples) // 100 + 1)

    def duplicates(at: int) -> list[tuple[int, int]]:
        rows = chunks[at]
        distances = squared_distances(standard[rows], standard)
        distances[species[rows, None] != species] = np.inf
        likeliest = distances.argsort(axis=1)[:, : _LIKELIEST + 1]
        return [
            (row, near)
            for row, nearest in zip(rows.tolist(), likeliest.tolist(), strict=True)
            for near in nearest
            if near != row and species[near] == species[row]
            if np.array_equal(features[near], features[row])
            or keypoints[row].match(keypoints[near])
        ]

    together = DisjointSet(range(len(examples)))
    firsts: dict[tuple[str, str], int] = {}
    for row, example in enumerate(examples):
        if example.log is not None:
            together.merge(row, firsts.setdefault((example.species, example.log), row))
    for pairs in job.map("Finding near-duplicates", duplicates, len(chunks)):
        for pair in pairs:
            together.merge(*pair)
    pieces = np.empty(len(examples), np.int32)
    for rows in together.subsets():
        pieces[list(rows)] = min(rows)
    return pieces


def join_groups(groups: IntArray, keys: Sequence[Hashable | None]) -> IntArray:
    """Join the groups whose first pictures share a key, such as their load."""
    firsts: dict[Hashable, int] = {}
    names, rows, members = np.unique(groups, return_index=True, return_inverse=True)
    joined = [
        name if keys[row] is None else firsts.setdefault(keys[row], name)
        for name, row in zip(names.tolist(), rows.tolist(), strict=True)
    ]
    return np.array(joined, np.int32)[members]


def independent_groups(examples: Sequence[Example], pieces: IntArray) -> IntArray:
    """The crops of one photo or load share a light, a saw and a stand: they are one group."""
    return join_groups(pieces, [each.load.id if each.load else each.photo for each in examples])


def validation_groups(examples: Sequence[Example], pieces: IntArray) -> IntArray:
    """For each species, the widest groups of which it has two: batches, loads, pieces or rows."""
    independent = independent_groups(examples, pieces)
    batches = join_groups(
        independent, [each.batch and (each.species, each.batch) for each in examples]
    )
    levels = [batches, independent, pieces, np.arange(len(pieces))]
    species = np.array([example.species for example in examples])
    groups = np.empty(len(pieces), np.int32)
    for own in (species == name for name in set(species)):
        widest = next((at for at, level in enumerate(levels) if np.ptp(level[own])), 0)
        # A finer level gets numbers of its own, or it would rejoin its load.
        groups[own] = levels[widest][own] + max(widest - 1, 0) * (pieces.max() + len(pieces))
    return groups


def split_groups(
    labels: IntArray, groups: IntArray, shares: Sequence[float], seed: int = 0
) -> IntArray:
    """A part for each picture: groups stay whole, and each species is split by these shares.

    A species' first groups go to different parts. Parts that tie are filled in order.
    """
    random = np.random.default_rng(seed)
    parts = np.full(len(labels), -1, np.int32)
    totals = np.zeros(len(shares))
    even = len(set(shares)) == 1
    for label in np.unique(labels):
        # A load of several species may have its part already.
        own = labels == label
        names, sizes = np.unique(groups[own & (parts < 0)], return_counts=True)
        counts = np.bincount(parts[own & (parts >= 0)], minlength=len(shares))
        for at in np.lexsort((random.random(len(names)), -sizes)):
            part = np.lexsort((totals * even, counts / shares))[0]
            parts[groups == names[at]] = part
            counts[part] += sizes[at]
            totals[part] += sizes[at]
    return parts
