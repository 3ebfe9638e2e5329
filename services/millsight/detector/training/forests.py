"""Grow the cascade's two forests with LightGBM, each twice: the second time on its own mistakes."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import centres, clip_boxes, overlaps, sizes
from millsight.detector.cascade import (
    LEAF_STEPS,
    LEVELS_PER_OCTAVE,
    SCREEN_DEPTH,
    SIFT_DEPTH,
    Cascade,
    Forest,
    end_sizes,
    screen_windows,
    sift_windows,
)
from millsight.detector.channels import WINDOW_CELLS, Level, compute_level
from millsight.detector.pyramid import Pyramid
from millsight.detector.training.scenes import Scene

Features = NDArray[np.uint8]
Windows = NDArray[np.uint32]

SCREEN_TREES, SIFT_TREES = 40, 160
# The share of ends whose best window each forest keeps. Windows beside it give more chances.
SCREEN_KEEPS, SIFT_KEEPS = 0.95, 0.95
_ENDS_A_SCENE = 40
_BACKGROUND_A_SCENE = 40
_MAX_BACKGROUND_IOU = 0.35


def grow_cascade(
    rng: np.random.Generator, scenes: Callable[[], Iterable[Scene]], advance: Callable[[], None]
) -> Cascade:
    """`scenes` gives a fresh sample at each call; `advance` is called after each of four fits."""
    forests: list[Forest] = []
    stages = (SCREEN_DEPTH, SCREEN_TREES, SCREEN_KEEPS), (SIFT_DEPTH, SIFT_TREES, SIFT_KEEPS)
    for depth, trees, keeps in stages:
        ends, background = _collect(rng, scenes(), forests)
        draft = _fit(rng, ends[::2], background[::2], depth, trees // 2, keeps)
        advance()
        more_ends, mistakes = _collect(rng, scenes(), [*forests, draft])
        ends, background = np.r_[ends, more_ends], np.r_[background, mistakes]
        forests.append(_fit(rng, ends, background, depth, trees, keeps))
        advance()
    return Cascade(*forests)


def _collect(
    rng: np.random.Generator, scenes: Iterable[Scene], forests: list[Forest]
) -> tuple[Features, Features]:
    """The windows that best fit ends, and windows of background that these forests let through."""
    ends, background = [], []
    for scene in scenes:
        pyramid = Pyramid(scene.picture)
        chosen = rng.permutation(scene.ends)[:_ENDS_A_SCENE]
        ladder = end_sizes(0, 1.3 * min(pyramid.width, pyramid.height))
        steps = np.round(LEVELS_PER_OCTAVE * np.log2(sizes(chosen) / ladder[0]))
        labelled = np.concatenate([scene.ends, scene.doubtful])
        levels = [compute_level(pyramid, end_px) for end_px in ladder]
        passed = [_passing_windows(level, forests) for level in levels]
        share = _BACKGROUND_A_SCENE * (3 if forests else 1) / (sum(map(len, passed)) + 1)
        for step, (level, windows) in enumerate(zip(levels, passed, strict=True)):
            column, row = (centres(chosen[steps == step]) / level.cell_px).astype(np.uint32).T
            ends.append(_features(level, row * level.cells.shape[2] + column))
            if scene.complete:
                windows = windows[rng.random(len(windows)) < share]
                boxes = clip_boxes(level.window_boxes(windows), pyramid.width, pyramid.height)
                clear = overlaps(boxes, labelled).max(axis=1, initial=0) < _MAX_BACKGROUND_IOU
                background.append(_features(level, windows[clear]))
    return np.concatenate(ends), np.concatenate(background)


def _passing_windows(level: Level, forests: list[Forest]) -> Windows:
    if not forests:
        cells = np.arange(level.cells[0].size, dtype=np.uint32).reshape(level.cells[0].shape)
        return cells[: 1 - WINDOW_CELLS, : 1 - WINDOW_CELLS].flatten()
    windows = screen_windows(level, forests[0])
    return sift_windows(level, forests[1], windows)[0] if forests[1:] else windows


def _features(level: Level, windows: Windows) -> Features:
    return level.cells.reshape(-1).take(windows[:, None] + level.feature_offsets, mode="clip")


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
        "learning_rate": 0.45 if depth == SCREEN_DEPTH else 0.25,
        "max_depth": depth,
        "num_leaves": 2**depth,
        "max_bin": 31,
        "bin_construct_sample_cnt": 5000,
        "feature_fraction": 0.5 if depth == SCREEN_DEPTH else 0.2,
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
    forest = Forest(
        np.zeros((trees, 2**depth - 1), np.uint16),
        np.zeros((trees, 2**depth - 1), np.uint8),
        np.zeros((trees, 2**depth), np.int16),
        np.zeros(trees, np.int32),
    )
    for tree, grown in enumerate(
        lightgbm.train(settings, examples, trees).dump_model()["tree_info"]
    ):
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
        forest.leaves[tree, node - nodes] = round(branch["leaf_value"] * LEAF_STEPS)
        return
    forest.features[tree, node] = branch.get("split_feature", 0)
    forest.thresholds[tree, node] = int(branch.get("threshold", 0))
    _flatten(branch.get("left_child", branch), forest, tree, 2 * node + 1)
    _flatten(branch.get("right_child", branch), forest, tree, 2 * node + 2)


def _leaves_reached(forest: Forest, windows: Features) -> Iterator[NDArray[np.int16]]:
    rows = np.arange(len(windows))
    for features, thresholds, leaves in zip(
        forest.features, forest.thresholds, forest.leaves, strict=True
    ):
        nodes = np.zeros(len(windows), np.int64)
        for _ in range(len(features).bit_length()):
            nodes = 2 * nodes + 1 + (windows[rows, features[nodes]] > thresholds[nodes])
        yield leaves[nodes - len(features)]
