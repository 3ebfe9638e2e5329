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
from millsight.detector.training.scenes import Scene
from millsight.vision.pictures import decode_picture, encode_jpeg

_WRONG_IOU, _RIGHT_IOU = 0.35, 0.6
_MOST_ENDS = 80


class Lesson:
    """The picture is held as JPEG, which saves memory and teaches what compression does."""

    def __init__(self, rng: np.random.Generator, scene: Scene) -> None:
        self._jpeg = encode_jpeg(scene.picture, int(rng.integers(65, 98)))
        self._labels = replace(scene, picture=np.empty((0, 0, 3), np.uint8))
        self._boxes = self._labels.ends[:0]
        self.errors = np.empty(0, np.float32)
        """How wrong the network was about each box, when it last saw it."""

    def scene(self) -> Scene:
        return replace(self._labels, picture=decode_picture(self._jpeg))

    def review(self, rng: np.random.Generator, model: DetectorModel) -> None:
        """Gather the boxes that the model would meet here, with some near misses."""
        scene = self.scene()
        pyramid = Pyramid(scene.picture)
        candidates = model.candidates(pyramid)
        ends = rng.permutation(scene.ends)[:_MOST_ENDS]
        near_misses = _jitter(rng, ends[: len(ends) // 3 + 1], 0.3, 0.45)
        boxes = np.concatenate([candidates, near_misses, ends])
        boxes = clip_boxes(boxes, pyramid.width, pyramid.height)
        corrected, log_odds = model.network.check(pyramid, boxes)
        wanted = _targets(scene, boxes)[:, 0]
        errors = np.abs(0.5 + 0.5 * np.tanh(log_odds / 2) - wanted)
        # Where a mistake leads is what the second look will be shown.
        misled = (wanted == 0) & (log_odds > -2.5)
        if not scene.exact and len(scene.ends):
            # People miss ends. One that the network is sure of is not taught as background.
            errors[(log_odds > 2.5) & (wanted == 0)] = np.nan
        boxes, errors = np.r_[boxes, corrected[misled]], np.r_[errors, errors[misled]]
        self._boxes, self.errors = boxes[~np.isnan(errors)], errors[~np.isnan(errors)]
        self._floors = np.r_[np.where(wanted > 0, 0.12, 0.04), np.full(misled.sum(), 0.1)][
            ~np.isnan(errors)
        ]

    def draw(self, rng: np.random.Generator) -> tuple[NDArray[np.intp], Patches, Floats]:
        """Some of the boxes, the hard ones most often: their indices, patches and targets."""
        chances = self._floors + 1.5 * self.errors
        chances *= max(1, 3 / (chances.sum() + 1e-6))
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
