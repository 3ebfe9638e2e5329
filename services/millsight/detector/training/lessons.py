"""Scenes kept for the network to revisit, each with a record of the boxes that it finds hard."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, boxes_around, centres, clip_boxes, overlaps, sizes
from millsight.detector.model import DetectorModel
from millsight.detector.network import CORRECTION_UNIT, Floats
from millsight.detector.patches import Patches, cut_patches
from millsight.detector.pyramid import Pyramid
from millsight.detector.selection import probability
from millsight.detector.training.scenes import Scene
from millsight.vision.pictures import decode_picture, encode_jpeg

_WRONG_IOU, _RIGHT_IOU = 0.35, 0.6
_MOST_ENDS = 80
_SURELY_AN_END, _SURELY_NO_END = 1.5, -2.5


class Lesson:
    """The picture is held as JPEG, which saves memory and teaches what compression does."""

    def __init__(self, rng: np.random.Generator, scene: Scene) -> None:
        self._jpeg = encode_jpeg(scene.picture, int(rng.integers(65, 98)))
        self._labels = replace(scene, picture=np.empty((0, 0, 3), np.uint8))
        self._boxes = self._labels.ends[:0]
        self._on_ends = np.empty(0, bool)
        self.errors = np.empty(0, np.float32)
        """How wrong the network was about each box, when it last saw it."""

    def scene(self) -> Scene:
        return replace(self._labels, picture=decode_picture(self._jpeg))

    def review(self, rng: np.random.Generator, model: DetectorModel) -> None:
        """Gather the boxes that the model would meet here, with some near misses."""
        scene = self.scene()
        pyramid = Pyramid(scene.picture)
        candidates, _ = model.cascade.propose(pyramid)
        ends = rng.permutation(scene.ends)[:_MOST_ENDS]
        near_misses = _jitter(rng, ends[: len(ends) // 3 + 1], 0.3, 0.45)
        anywhere = _random_boxes(rng, pyramid.width, pyramid.height)
        boxes = np.concatenate([candidates, near_misses, anywhere, ends])
        boxes = clip_boxes(boxes, pyramid.width, pyramid.height)
        corrected, log_odds = model.network.check(pyramid, boxes)
        wanted = _targets(scene, boxes)[:, 0]
        errors = np.abs(probability(log_odds) - wanted)
        if not scene.exact and len(scene.ends):
            # People miss ends and misplace boxes. Where the network is sure, it is not corrected.
            errors[(log_odds > _SURELY_AN_END) & (wanted == 0)] = np.nan
            errors[(log_odds < _SURELY_NO_END) & (wanted > 0.5)] = np.nan
        # Where a mistake leads is what the second look will be shown.
        misled = (wanted == 0) & (errors > 0.1)
        boxes, errors = np.r_[boxes, corrected[misled]], np.r_[errors, errors[misled]]
        on_ends = np.r_[wanted > 0, np.zeros(misled.sum(), bool)]
        known = ~np.isnan(errors)
        self._boxes, self.errors = boxes[known], errors[known]
        self._on_ends = on_ends[known]

    def draw(self, rng: np.random.Generator) -> tuple[NDArray[np.intp], Patches, Floats]:
        """Some of the boxes, the hard ones most often: their indices, patches and targets."""
        chances = np.where(self._on_ends, 0.1 + self.errors, 0.03 + 1.7 * self.errors)
        chances *= max(1, 4 / (chances.sum() + 1e-6))
        chosen = np.flatnonzero(rng.random(len(chances)) < chances)
        scene = self.scene()
        boxes = _jitter(rng, self._boxes[chosen], 0.035, 0.05)
        boxes = clip_boxes(boxes, *scene.picture.shape[1::-1])
        targets = _targets(scene, boxes)
        known = ~np.isnan(targets[:, 0])
        mixing = np.diag(np.exp(rng.normal(0, 0.04, 3))) + rng.normal(0, 0.02, (3, 3))
        patches, targets = cut_patches(Pyramid(scene.picture), boxes[known]), targets[known]
        if len(patches) and rng.random() < 0.5:
            patches = cv2.transform(patches.reshape(len(patches), -1, 3), mixing).reshape(
                patches.shape
            )
        return chosen[known], *_turn(rng, patches, targets)


def _random_boxes(rng: np.random.Generator, width: int, height: int) -> Boxes:
    count = 1 + width * height // 5000
    sides = np.exp(rng.uniform(np.log(12), np.log(max(min(width, height), 13)), (count, 1)))
    return boxes_around(rng.uniform(0, (width, height), (count, 2)), sides.repeat(2, axis=1))


def _jitter(rng: np.random.Generator, boxes: Boxes, shift: float, growth: float) -> Boxes:
    middles = centres(boxes) + rng.normal(0, shift, (len(boxes), 2)) * boxes[:, 2:]
    return boxes_around(middles, boxes[:, 2:] * np.exp(rng.normal(0, growth, (len(boxes), 1))))


def _targets(scene: Scene, boxes: Boxes) -> Floats:
    """For each box, how well it fits an end and how to correct it. NaN where nobody can say."""
    targets = np.full((len(boxes), 5), np.nan, np.float32)
    fit = np.zeros(len(boxes), np.float32)
    if len(scene.ends):
        iou = overlaps(boxes, scene.ends)
        fit, ends, size = iou.max(axis=1), scene.ends[iou.argmax(axis=1)], sizes(boxes)[:, None]
        corrections = np.c_[(centres(ends) - centres(boxes)) / size, np.log(ends[:, 2:] / size)]
        targets[fit > _WRONG_IOU, 1:] = corrections[fit > _WRONG_IOU] / CORRECTION_UNIT
    doubt = overlaps(boxes, scene.doubtful).max(axis=1, initial=0)
    known = (doubt <= np.maximum(fit, _WRONG_IOU)) & (scene.complete | (fit > _RIGHT_IOU))
    targets[known, 0] = np.clip((fit[known] - _WRONG_IOU) / (_RIGHT_IOU - _WRONG_IOU), 0, 1)
    return targets


def _turn(rng: np.random.Generator, patches: Patches, targets: Floats) -> tuple[Patches, Floats]:
    """One of the eight ways to mirror and turn a square; upright more often than not."""
    pixels = patches.view("V3")  # Whole pixels are quicker to move than their colours.
    if rng.random() < 0.5:
        pixels, targets[:, 1] = pixels[:, :, ::-1], -targets[:, 1]
    if rng.random() < 0.3:
        pixels, targets[:, 2] = pixels[:, ::-1], -targets[:, 2]
    if rng.random() < 0.3:
        pixels, targets = pixels.swapaxes(1, 2), targets[:, [0, 2, 1, 4, 3]]
    return np.ascontiguousarray(pixels).view(np.uint8), targets
