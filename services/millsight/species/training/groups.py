"""Which pictures must stay on one side of a split, and how to split them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from millsight.species.arrays import FloatArray, IntArray, Uint8Array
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


def group_examples(
    examples: Sequence[Example], features: FloatArray, keypoints: Sequence[Keypoints], job: Job
) -> IntArray:
    """A group number for each picture. `features` has a row for each, to find likely duplicates."""
    members: dict[str, list[int]] = defaultdict(list)
    for index, example in enumerate(examples):
        members[example.species].append(index)
    standard = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    species = list(members.items())

    def group_one(at: int) -> list[list[int]]:
        name, rows = species[at]
        subsets = _pieces(rows, examples, standard[rows], keypoints)
        if len(subsets) > 1:
            return subsets
        job.on_advice(
            f"every picture of {name} shows the same piece of wood, so its figures flatter: "
            "add pictures of other logs"
        )
        return [[row] for row in rows]

    groups = np.empty(len(examples), np.int32)
    for subsets in job.map("Finding near-duplicates", group_one, len(species)):
        for rows in subsets:
            groups[rows] = min(rows)
    return groups


def _pieces(
    rows: list[int],
    examples: Sequence[Example],
    features: FloatArray,
    keypoints: Sequence[Keypoints],
) -> list[list[int]]:
    together = DisjointSet(rows)

    def join_alike(keys: list[str | None]) -> None:
        firsts: dict[str, int] = {}
        for row, key in zip(rows, keys, strict=True):
            if key is not None:
                together.merge(row, firsts.setdefault(key, row))

    join_alike([examples[row].log for row in rows])
    for row, own in zip(rows, features, strict=True):
        for near in np.square(features - own).sum(axis=1).argsort()[: _LIKELIEST + 1]:
            if together.connected(row, rows[near]):
                continue
            if np.array_equal(features[near], own) or keypoints[row].match(keypoints[rows[near]]):
                together.merge(row, rows[near])
    pieces = together.subsets()
    join_alike([examples[row].batch for row in rows])
    # A species' only batch cannot be held out whole.
    return [sorted(subset) for subset in (together.subsets() if together.n_subsets > 1 else pieces)]


def split_groups(
    labels: IntArray, groups: IntArray, shares: Sequence[float], seed: int = 0
) -> IntArray:
    """A part for each picture: groups stay whole, and each species is split by these shares.

    A species' first groups go to different parts. Parts that tie are filled in order.
    """
    random = np.random.default_rng(seed)
    parts = np.empty(len(labels), np.int32)
    totals = np.zeros(len(shares))
    even = len(set(shares)) == 1
    for label in np.unique(labels):
        names, sizes = np.unique(groups[labels == label], return_counts=True)
        counts = np.zeros(len(shares))
        for at in np.lexsort((random.random(len(names)), -sizes)):
            part = np.lexsort((totals * even, counts / shares))[0]
            parts[groups == names[at]] = part
            counts[part] += sizes[at]
            totals[part] += sizes[at]
    return parts
