"""Trains the verifying networks by hard example mining, on what the cascade really proposes."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from itertools import repeat

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import (
    Boxes,
    Float32Array,
    Scores,
    boxes_around,
    centres,
    clip_boxes,
    overlaps,
    sizes,
    squared,
)
from millsight.detector.model import DetectorModel
from millsight.detector.networks.network import COARSE, CORRECTION_UNIT, FINE
from millsight.detector.networks.patches import Patches
from millsight.detector.pyramid import Pyramid
from millsight.detector.rescoring import probability
from millsight.detector.training.optimiser import BATCH, Optimiser
from millsight.detector.training.scenes import TrainingScene
from millsight.vision.pictures import decode_picture, encode_jpeg

_WRONG_IOU, _RIGHT_IOU = 0.36, 0.52
_MOST_ENDS = 80
_WORTH_FINE_CHECK = -2.0
_SURE = 0.85
_CLEAR_IOU = 0.3


class MinedScene:
    """The picture is held as JPEG, which saves memory and teaches what compression does."""

    def __init__(
        self, rng: np.random.Generator, scene: TrainingScene, soft_labels: Scores | None = None
    ) -> None:
        self._soft_labels = soft_labels
        self._jpeg = encode_jpeg(scene.picture, int(rng.integers(65, 98)))
        self._labels = replace(scene, picture=np.empty((0, 0, 3), np.uint8))
        self._boxes = self._labels.ends[:0]
        self._on_ends = np.empty(0, bool)
        self.errors = np.empty(0, np.float32)
        """How wrong the network was about each box, when it last saw it."""

    def scene(self) -> TrainingScene:
        return replace(self._labels, picture=decode_picture(self._jpeg))

    def mine(self, rng: np.random.Generator, model: DetectorModel) -> None:
        """Gather the boxes that the model would meet here, with some near misses."""
        scene = self.scene()
        pyramid = Pyramid(scene.picture)
        candidates, _ = model.cascade.propose(pyramid)
        ends = rng.permutation(scene.ends)[:_MOST_ENDS]
        near_misses = _jitter(rng, ends[: len(ends) // 3 + 1], 0.3, 0.45)
        anywhere = _random_boxes(rng, pyramid.width, pyramid.height)
        boxes = np.concatenate([candidates, near_misses, anywhere, ends])
        boxes = clip_boxes(boxes, pyramid.width, pyramid.height)
        corrected, log_odds = model.coarse.check(pyramid, boxes)
        targets = _targets(scene, boxes, self._soft_labels)
        on_ends, background = ~np.isnan(targets[:, 1]), targets[:, 0] == 0
        misled = background & (log_odds > _WORTH_FINE_CHECK)
        errors = np.nan_to_num(np.abs(probability(log_odds) - targets[:, 0]))
        known = on_ends | background
        if not scene.exact and len(scene.ends):
            # People miss ends and misplace boxes. Where the model is sure, it is not corrected.
            clear = overlaps(boxes, scene.ends).sum(axis=1) < _CLEAR_IOU
            disputed = np.flatnonzero((errors > 0.5) & (clear | on_ends))
            verdicts = probability(model.fine.check(pyramid, boxes[disputed])[1])
            known[disputed] &= np.abs(verdicts - targets[disputed, 0]) < _SURE
        # Where a mistake of the coarse network leads is what the fine one will be shown.
        misled &= known
        self._boxes = np.r_[boxes[known], corrected[misled]]
        self._on_ends = np.r_[on_ends[known], on_ends[misled]]
        self.errors = np.r_[errors[known], errors[misled]]

    def draw(
        self, rng: np.random.Generator
    ) -> tuple[NDArray[np.intp], Patches, Patches, Float32Array]:
        """Some boxes, the hard ones most often: indices, both networks' patches, and targets."""
        chances = np.where(self._on_ends, 0.1, 0.025) + 1.5 * self.errors
        chances *= max(1, 4 / (chances.sum() + 1e-6))
        chosen = np.flatnonzero(rng.random(len(chances)) < chances)
        scene = self.scene()
        boxes = _jitter(rng, self._boxes[chosen], 0.035, 0.05)
        boxes = clip_boxes(boxes, *scene.picture.shape[1::-1])
        picture = scene.picture
        if rng.random() < 0.5:
            mixing = np.diag(np.exp(rng.normal(0, 0.04, 3))) + rng.normal(0, 0.02, (3, 3))
            picture = np.asarray(cv2.transform(picture, mixing))
        scene, boxes = _turn(rng, replace(scene, picture=picture), boxes)
        pyramid = Pyramid(scene.picture)
        patches = COARSE.cut(pyramid, boxes), FINE.cut(pyramid, boxes)
        return chosen, *patches, _targets(scene, boxes, self._soft_labels)


def _random_boxes(rng: np.random.Generator, width: int, height: int) -> Boxes:
    count = 1 + width * height // 5000
    sides = np.exp(rng.uniform(np.log(12), np.log(max(min(width, height), 13)), (count, 1)))
    return boxes_around(rng.uniform(0, (width, height), (count, 2)), sides.repeat(2, axis=1))


def _jitter(rng: np.random.Generator, boxes: Boxes, shift: float, growth: float) -> Boxes:
    middles = centres(boxes) + rng.normal(0, shift, (len(boxes), 2)) * boxes[:, 2:]
    return boxes_around(middles, boxes[:, 2:] * np.exp(rng.normal(0, growth, (len(boxes), 1))))


def _targets(scene: TrainingScene, boxes: Boxes, soft_labels: Scores | None) -> Float32Array:
    """For each box, whether it holds an end and how to correct it. NaN where nobody can say."""
    targets = np.full((len(boxes), 5), np.nan, np.float32)
    squares, size = squared(boxes), sizes(boxes)[:, None]
    doubt = overlaps(squares, squared(scene.ignored)).max(axis=1, initial=0)
    fit = np.zeros(len(boxes), np.float32)
    if len(scene.ends):
        iou = overlaps(squares, squared(scene.ends))
        fit, ends = iou.max(axis=1), scene.ends[iou.argmax(axis=1)]
        corrections = np.c_[(centres(ends) - centres(boxes)) / size, np.log(ends[:, 2:] / size)]
        near = fit > np.maximum(doubt, _WRONG_IOU)
        targets[near, 1:] = corrections[near] / CORRECTION_UNIT
    targets[fit > _RIGHT_IOU, 0] = 1
    targets[(np.maximum(fit, doubt) < _WRONG_IOU) & scene.complete, 0] = 0
    if soft_labels is not None and len(soft_labels):
        iou = overlaps(squares, squared(np.concatenate([scene.ends, scene.ignored])))
        taught = soft_labels[iou.argmax(axis=1)]
        is_taught = (iou.max(axis=1) > _RIGHT_IOU) & ~np.isnan(taught)
        targets[is_taught, 0] = taught[is_taught]
    return targets


def _turn(
    rng: np.random.Generator, scene: TrainingScene, boxes: Boxes
) -> tuple[TrainingScene, Boxes]:
    """One of the eight ways to mirror and turn a picture; upright more often than not."""
    picture, moved = scene.picture, np.concatenate([scene.ends, scene.ignored, boxes])
    for axis, chance in ((0, 0.5), (1, 0.25)):
        if rng.random() < chance:
            moved[:, axis] = picture.shape[1 - axis] - moved[:, axis] - moved[:, axis + 2]
            picture = np.asarray(cv2.flip(picture, 1 - axis))
    if rng.random() < 0.2:
        picture, moved = np.asarray(cv2.transpose(picture)), moved[:, [1, 0, 3, 2]].copy()
    ends, ignored, boxes = np.split(moved, np.cumsum([len(scene.ends), len(scene.ignored)]))
    return replace(scene, picture=picture, ends=ends, ignored=ignored), boxes


_SCENES_MIXED = 200
_PASSES_BETWEEN_MINING = 6
_WARM_UP_STEPS = 50
# Correcting boxes takes capacity from judging them, so it is mostly left to the coarse network.
_COARSE_BOX_WEIGHT, _FINE_BOX_WEIGHT = 0.45, 0.1


def train_networks(
    rng: np.random.Generator,
    model: DetectorModel,
    scenes: Sequence[MinedScene],
    passes: int,
    rates: tuple[float, float],
    pool: Executor,
    progress: Callable[[float], None],
) -> DetectorModel:
    """The model with better networks, taught at a rate that moves between the two `rates`."""
    coarse = Optimiser(model.coarse, _COARSE_BOX_WEIGHT, pool)
    fine = Optimiser(model.fine, _FINE_BOX_WEIGHT, pool)
    groups, steps = -(-len(scenes) // _SCENES_MIXED), 0
    for done in range(passes):
        for number, indices in enumerate(np.array_split(rng.permutation(len(scenes)), groups)):
            share = (done + number / groups) / passes
            progress(share)
            group = [scenes[index] for index in indices]
            if done % _PASSES_BETWEEN_MINING == 0:
                list(pool.map(MinedScene.mine, group, rng.spawn(len(group)), repeat(model)))
            chosen, *examples = zip(
                *pool.map(MinedScene.draw, group, rng.spawn(len(group))), strict=True
            )
            small, large, targets = map(np.concatenate, examples)
            errors = np.empty(len(targets), np.float32)
            for batch in np.array_split(rng.permutation(len(targets)), -(-len(targets) // BATCH)):
                steps += 1
                rate = float(np.interp(share, (0, 1), rates)) * min(steps / _WARM_UP_STEPS, 1)
                wanted = targets[batch]
                chances = coarse.step(small[batch], wanted, rate)
                errors[batch] = np.abs(chances - wanted[:, 0]) / 4
                chances = fine.step(large[batch], wanted, rate)
                errors[batch] += np.abs(chances - wanted[:, 0]) * 3 / 4
            parts = np.split(np.nan_to_num(errors), np.cumsum([len(rows) for rows in chosen]))
            for mined, rows, part in zip(group, chosen, parts, strict=False):
                mined.errors[rows] = (mined.errors[rows] + part) / 2
            model = replace(model, coarse=coarse.network(), fine=fine.network())
    return model
