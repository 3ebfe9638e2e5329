"""Trains the paper's detector."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from millsight.detector.evaluation.patches import PatchSet, draw_patches, is_background
from millsight.detector.labels import LabelledPicture
from millsight.papers.detector.descriptor import BEST_SETTING, HogSetting, Views
from millsight.papers.detector.forest import LEAF, RandomForest
from millsight.papers.detector.model import PaperModel
from millsight.vision.files import read_picture

# The paper's choice of forest, and the size of its sample.
TREES = 64
POSITIVES = 4632
NEGATIVES = 6436
MINED_PICTURES = 24
MINED_PER_PICTURE = 250


def train_paper_model(
    pictures: Sequence[LabelledPicture],
    out: Path,
    seed: int = 0,
    threads: int = 1,
    progress: Callable[[float], None] = lambda _: None,
) -> None:
    """Train, then train again with the false ends of the first forest, as Dalal and Triggs do."""
    random = np.random.default_rng(seed)
    descriptors, is_end = describe_patches(
        draw_patches(pictures, random, POSITIVES, NEGATIVES), BEST_SETTING
    )
    model = PaperModel(BEST_SETTING, grow_forest(descriptors, is_end, TREES, seed, threads))
    complete = [labelled for labelled in pictures if labelled.complete]
    chosen = random.permutation(len(complete))[:MINED_PICTURES]
    parts = [descriptors]
    for done, index in enumerate(chosen, 1):
        progress(done / (len(chosen) + 2))
        picture = read_picture(complete[index].path)
        boxes, _ = model.find(picture)
        false_ends = boxes[is_background(boxes, complete[index])][:MINED_PER_PICTURE]
        parts.append(Views(picture, BEST_SETTING).describe(false_ends))
    descriptors = np.concatenate(parts)
    is_end = np.pad(is_end, (0, len(descriptors) - len(is_end)))
    PaperModel(BEST_SETTING, grow_forest(descriptors, is_end, TREES, seed, threads)).save(out)
    progress(1)


def describe_patches(
    patches: Sequence[PatchSet], setting: HogSetting
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """A descriptor for each patch, and whether it shows an end."""
    descriptors = [
        Views(read_picture(part.picture.path), setting).describe(part.boxes) for part in patches
    ]
    return np.concatenate(descriptors), np.concatenate([part.is_end for part in patches])


def grow_forest(
    descriptors: NDArray[np.float32], is_end: NDArray[np.bool_], trees: int, seed: int, threads: int
) -> RandomForest:
    forest = RandomForestClassifier(trees, random_state=seed, n_jobs=threads)
    grown = [tree.tree_ for tree in forest.fit(descriptors, is_end).estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in grown)])[:-1]
    features, values, children = [], [], []
    for root, tree in zip(roots, grown, strict=True):
        is_leaf = tree.children_left < 0
        features.append(np.where(is_leaf, LEAF, tree.feature))
        values.append(np.where(is_leaf, tree.value[:, 0, 1], tree.threshold))
        children.append(root + np.stack([tree.children_left, tree.children_right], axis=1))
    return RandomForest(
        roots.astype(np.int32),
        np.concatenate(features, dtype=np.int32),
        np.concatenate(values, dtype=np.float32),
        np.concatenate(children, dtype=np.int32),
    )
