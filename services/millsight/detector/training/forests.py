"""Grow the cascade's two forests with LightGBM, each twice: the second time on its own mistakes."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, Scores, centres, clip_boxes, overlaps, sizes, squared
from millsight.detector.hog.cascade import LEVELS_PER_OCTAVE, MAX_END_PICTURES, Cascade, end_sizes
from millsight.detector.hog.levels import LevelTile, Windows, level_tiles
from millsight.detector.hog.trees import (
    LEAF_STEPS,
    MAX_LEAF,
    SCREEN_DEPTH,
    SIFT_DEPTH,
    Forest,
    blank_forest,
    scan,
)
from millsight.detector.pyramid import Pyramid
from millsight.detector.training.scenes import TrainingScene

Features = NDArray[np.uint8]

SCREEN_TREES, SIFT_TREES = 96, 96
# The share of ends whose best window each forest keeps. Windows beside it give more chances.
SCREEN_KEEPS, SIFT_KEEPS = 0.94, 0.99
_ENDS_A_SCENE = 40
_BACKGROUND_A_SCENE = 40
_MAX_BACKGROUND_IOU, _MIN_END_IOU = 0.35, 0.55


def grow_cascade(
    rng: np.random.Generator,
    scenes: Callable[[], Iterable[TrainingScene]],
    progress: Callable[[float], None],
) -> Cascade:
    """`scenes` gives a fresh sample at each call."""
    forests: list[Forest] = []
    stages = (SCREEN_DEPTH, SCREEN_TREES, SCREEN_KEEPS), (SIFT_DEPTH, SIFT_TREES, SIFT_KEEPS)
    for depth, trees, keeps in stages:
        ends, background = _collect(rng, scenes(), forests, bool(forests))
        draft = _fit(rng, ends[::2], background[::2], depth, trees // 2, keeps)
        progress((len(forests) + 0.4) / len(stages))
        more_ends, mistakes = _collect(rng, scenes(), [*forests, draft], bool(forests))
        ends, background = np.r_[ends, more_ends], np.r_[background, mistakes]
        forests.append(_fit(rng, ends, background, depth, trees, keeps))
        progress(len(forests) / len(stages))
    return Cascade(*forests)


def _collect(
    rng: np.random.Generator, scenes: Iterable[TrainingScene], forests: list[Forest], sifting: bool
) -> tuple[Features, Features]:
    """Windows that fit ends, and windows of background that these forests let through."""
    ends, background = [], []
    for scene in scenes:
        pyramid = Pyramid(scene.picture)
        chosen = rng.permutation(scene.ends)[:_ENDS_A_SCENE]
        ladder = end_sizes(0, MAX_END_PICTURES * min(pyramid.width, pyramid.height))
        steps = np.maximum(np.round(LEVELS_PER_OCTAVE * np.log2(sizes(chosen) / ladder[0])), 0)
        labelled = np.concatenate([scene.ends, scene.ignored])
        tiles = [tile for end_px in ladder for tile in level_tiles(pyramid, end_px)]
        passed = [_passing_windows(tile, forests) for tile in tiles]
        share = _BACKGROUND_A_SCENE * (3 if forests else 1) / (sum(map(len, passed)) + 1)
        for tile, windows in zip(tiles, passed, strict=True):
            if sifting:
                fitting = _passing_windows(tile, forests[:1])
                fitting = fitting[_best_overlaps(pyramid, tile, fitting, chosen) > _MIN_END_IOU]
            else:
                fitting = tile.windows_at(centres(chosen[steps == ladder.index(tile.end_px)]))
            ends.append(_features(tile, fitting))
            if scene.complete:
                windows = windows[rng.random(len(windows)) < share]
                clear = _best_overlaps(pyramid, tile, windows, labelled) < _MAX_BACKGROUND_IOU
                background.append(_features(tile, windows[clear]))
    return np.concatenate(ends), np.concatenate(background)


def _best_overlaps(pyramid: Pyramid, tile: LevelTile, windows: Windows, ends: Boxes) -> Scores:
    boxes = clip_boxes(tile.window_boxes(windows), pyramid.width, pyramid.height)
    return np.asarray(overlaps(squared(boxes), squared(ends)).max(axis=1, initial=0))


def _passing_windows(tile: LevelTile, forests: list[Forest]) -> Windows:
    if not forests:
        return tile.windows()
    screen, sift, *_ = *forests, blank_forest(0, SIFT_DEPTH)
    return scan(tile, screen, sift)[0]


def _features(tile: LevelTile, windows: Windows) -> Features:
    return tile.cells.reshape(-1).take(windows[:, None] + tile.feature_offsets)


def _fit(
    rng: np.random.Generator,
    ends: Features,
    background: Features,
    depth: int,
    trees: int,
    keeps: float,
) -> Forest:
    settings = {
        "objective": "binary",
        "learning_rate": 0.35 if depth == SCREEN_DEPTH else 0.3,
        "max_depth": depth,
        "num_leaves": 2**depth,
        "max_bin": 31,
        "bin_construct_sample_cnt": 5000,
        "feature_fraction": 0.2 if depth == SCREEN_DEPTH else 0.12,
        "lambda_l2": 10,
        "boost_from_average": False,
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": 1,
        "seed": int(rng.integers(2**31)),
        "verbosity": -1,
    }
    labels = np.r_[np.ones(len(ends)), np.zeros(len(background))]
    examples = lightgbm.Dataset(np.r_[ends, background], labels, params=settings)
    forest, booster = blank_forest(trees, depth), lightgbm.train(settings, examples, trees)
    for tree, grown in enumerate(booster.dump_model()["tree_info"]):
        _flatten(grown["tree_structure"], forest, tree, 0)
    sums = np.cumsum(list(_leaves_reached(forest, ends[:: 1 + len(ends) // 20_000])), axis=0)
    # Early floors lose only a sliver more of the ends that the last floor keeps.
    last = np.quantile(sums[-1], 1 - keeps)
    forest.floors[:] = np.quantile(sums[:, sums[-1] >= last], 0.003, axis=1)
    forest.floors[-1] = last
    return forest


def _flatten(branch: dict[str, Any], forest: Forest, tree: int, node: int) -> None:
    """Write a LightGBM tree as a complete one; a leaf that comes early is repeated below."""
    nodes = forest.features.shape[1]
    if node >= nodes:
        steps = round(branch["leaf_value"] * LEAF_STEPS)
        forest.leaves[tree, node - nodes] = min(max(steps, -MAX_LEAF), MAX_LEAF)
        return
    forest.features[tree, node] = branch.get("split_feature", 0)
    forest.thresholds[tree, node] = int(branch.get("threshold", 0))
    _flatten(branch.get("left_child", branch), forest, tree, 2 * node + 1)
    _flatten(branch.get("right_child", branch), forest, tree, 2 * node + 2)


def _leaves_reached(forest: Forest, windows: Features) -> Iterator[NDArray[np.int8]]:
    rows = np.arange(len(windows))
    for features, thresholds, leaves in zip(
        forest.features, forest.thresholds, forest.leaves, strict=True
    ):
        nodes = np.zeros(len(windows), np.int64)
        for _ in range(len(features).bit_length()):
            nodes = 2 * nodes + 1 + (windows[rows, features[nodes]] > thresholds[nodes])
        yield leaves[nodes - len(features)]
