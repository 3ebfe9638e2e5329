"""The paper's two experiments, by k-fold cross-validation: forest sizes, and HOG settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from millsight.detector.evaluation.curves import Curve
from millsight.detector.evaluation.patches import PatchSet, draw_patches
from millsight.detector.labels import LabelledPicture
from millsight.errors import InputError, UsageError
from millsight.papers.detector.descriptor import BEST_SETTING, SETTINGS, HogSetting
from millsight.papers.detector.model import MAJORITY
from millsight.papers.detector.training import (
    NEGATIVES,
    POSITIVES,
    TREES,
    describe_patches,
    grow_forest,
)

FOREST_SIZES = (16, 32, 64, 128, 256, 512)
MEASURES = ("recall", "precision", "accuracy", "f1")
# Table 1 of the paper, for 64 trees, in the order of MEASURES. It calls recall completeness.
PUBLISHED = {
    "HOG64-8": (0.950, 0.990, 0.969, 0.974),
    "HOG64-9": (0.954, 0.991, 0.971, 0.975),
    "HOG48-8": (0.945, 0.985, 0.966, 0.973),
    "HOG48-9": (0.950, 0.987, 0.969, 0.974),
    "HOG32-8": (0.942, 0.978, 0.957, 0.967),
    "HOG32-9": (0.941, 0.976, 0.957, 0.967),
}


@dataclass(frozen=True)
class Trial:
    setting: HogSetting
    trees: int
    by_fold: NDArray[np.float64]
    """(folds, MEASURES), by majority vote."""
    curve: Curve
    """Of every patch, as scored by the forest that had not seen it."""

    @property
    def published(self) -> tuple[float, ...] | None:
        return PUBLISHED[self.setting.name] if self.trees == TREES else None

    def figures(self) -> dict[str, object]:
        def named(values: Sequence[float] | NDArray[np.float64]) -> dict[str, float]:
            return dict(zip(MEASURES, np.round(values, 4).tolist(), strict=True))

        return {
            "descriptor": self.setting.name,
            "trees": self.trees,
            **named(self.by_fold.mean(axis=0)),
            "deviation": named(self.by_fold.std(axis=0)),
            **self.curve.figures(),
            "published": named(self.published) if self.published else None,
        }


def sample_patches(
    pictures: Sequence[LabelledPicture], count: int | None, seed: int
) -> list[PatchSet]:
    """Ends and background in the paper's proportion, and by default in its number."""
    # Cross-validation trains, so test pictures stay out of it.
    pictures = [picture for picture in pictures if picture.split != "test"]
    if not pictures:
        raise UsageError("every labelled picture is in a test folder, which is never learned")
    share = count / (POSITIVES + NEGATIVES) if count else 1
    counts = round(share * POSITIVES), round(share * NEGATIVES)
    return draw_patches(pictures, np.random.default_rng(seed), *counts)


def run_experiments(
    patches: Sequence[PatchSet],
    folds: int,
    *,
    by_scene: bool = False,
    seed: int = 0,
    threads: int = 1,
    progress: Callable[[float], None] = lambda _: None,
) -> list[Trial]:
    """Every setting with 64 trees, and the paper's best setting with every size of forest."""
    held_out = _split(patches, folds, by_scene, seed)
    trees_grown, trees_in_all = 0, folds * (TREES * (len(SETTINGS) - 1) + max(FOREST_SIZES))
    trials = []
    for setting in SETTINGS:
        descriptors, is_end = describe_patches(patches, setting)
        sizes = FOREST_SIZES if setting == BEST_SETTING else (TREES,)
        votes = np.empty((len(sizes), len(is_end)), np.float32)
        for held in held_out:
            learned = np.delete(descriptors, held, axis=0), np.delete(is_end, held)
            forest = grow_forest(*learned, max(sizes), seed, threads)
            # The trees are independent, so the first few of a forest are a smaller forest.
            for row, size in enumerate(sizes):
                smaller = replace(forest, roots=forest.roots[:size])
                votes[row, held] = smaller.vote(descriptors[held])
            trees_grown += max(sizes)
            progress(trees_grown / trees_in_all)
        for size, shares in zip(sizes, votes, strict=True):
            by_fold = [_measures(shares[held] > MAJORITY, is_end[held]) for held in held_out]
            trials.append(Trial(setting, size, np.array(by_fold), Curve.of(shares, is_end)))
    return trials


def _split(
    patches: Sequence[PatchSet], folds: int, by_scene: bool, seed: int
) -> list[NDArray[np.intp]]:
    is_end = np.concatenate([part.is_end for part in patches])
    scenes = np.concatenate([[part.picture.scene] * len(part.is_end) for part in patches])
    units = scenes if by_scene else np.arange(len(is_end))
    if min(len(set(units[is_end])), len(set(units[~is_end]))) < folds:
        unit = "scenes" if by_scene else "patches"
        raise InputError(f"{folds} folds need {folds} {unit} with ends, and as many of background")
    splitter = (StratifiedGroupKFold if by_scene else StratifiedKFold)(
        folds, shuffle=True, random_state=seed
    )
    return [held for _, held in splitter.split(is_end, is_end, scenes if by_scene else None)]


def _measures(said: NDArray[np.bool_], is_end: NDArray[np.bool_]) -> tuple[float, ...]:
    hits, claims, ends = (int(np.sum(flags)) for flags in (said & is_end, said, is_end))
    accuracy = float(np.mean(said == is_end))
    return hits / max(ends, 1), hits / max(claims, 1), accuracy, 2 * hits / max(claims + ends, 1)
