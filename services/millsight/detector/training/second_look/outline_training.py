"""Tunes the outline network on crops of drawn ends, and of real ones that traced cleanly."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch.nn import functional

from millsight.detector.boxes import Float32Array, sizes
from millsight.detector.outlines import fit_outlines
from millsight.detector.second_look.masks import CROP_PX, END_PX, MASK_PX, cut_crop
from millsight.detector.training.augmentation import expose
from millsight.detector.training.scene_maker import SceneMaker
from millsight.detector.training.scenes import TrainingScene, log_uniform, smooth_noise
from millsight.detector.training.second_look.networks import OutlineNetwork
from millsight.detector.training.second_look.tuning import FineTuning
from millsight.vision.pictures import Picture

Example = tuple[Picture, Float32Array]
"""A crop, and its mask at the same size."""

_BATCH = 24
_NEW_A_STEP, _EXAMPLES_KEPT, _MOST_FROM_A_SCENE = 8, 8000, 4
_LEAST_END_PX = 26
_TRACED_AGREEMENT = 0.07
_Y, _X = np.indices((CROP_PX, CROP_PX), np.float32)


def with_traced_outlines(scene: TrainingScene) -> TrainingScene:
    """Model-labelled outlines, for the ends whose traced outline fits its box as the others do."""
    traced = fit_outlines(scene.picture, scene.ends, np.ones(len(scene.ends)))
    if not len(traced):
        return scene
    low, high = traced.contours.min(axis=1), traced.contours.max(axis=1)
    margins = np.c_[low - scene.ends[:, :2], scene.ends[:, :2] + scene.ends[:, 2:] - high]
    margins /= sizes(scene.ends)[:, None]
    fits = np.abs(margins - np.median(margins)).max(axis=1) < _TRACED_AGREEMENT
    return replace(scene, outlines=traced.contours[fits & ~traced.cut_by_edge])


def train_outlines(
    rng: np.random.Generator, network: OutlineNetwork, maker: SceneMaker, steps: int
) -> Iterator[float]:
    """Yields the loss of each step."""
    tuning, source = FineTuning(network, steps), _examples(rng, maker)
    kept = [next(source) for _ in range(10 * _BATCH)]
    for _ in range(steps):
        kept = kept[-_EXAMPLES_KEPT:] + [next(source) for _ in range(_NEW_A_STEP)]
        pairs = rng.integers(len(kept), size=(_BATCH, 2))
        crops, masks = zip(*(_altered(rng, kept[i], kept[j][0]) for i, j in pairs), strict=True)
        wanted = torch.from_numpy(np.stack(masks))
        yield tuning.descend(
            functional.binary_cross_entropy_with_logits(tuning.forward(crops), wanted)
        )


def _examples(rng: np.random.Generator, maker: SceneMaker) -> Iterator[Example]:
    while True:
        scene = maker.compose(rng)
        low, high = scene.outlines.min(axis=1), scene.outlines.max(axis=1)
        beyond = np.maximum(-low, high - scene.picture.shape[1::-1]).max(axis=1)
        size = (high - low).mean(axis=1)
        usable = np.flatnonzero((size > _LEAST_END_PX) & (beyond < 0.1 * size))
        for row in rng.permutation(usable)[:_MOST_FROM_A_SCENE]:
            box = np.r_[low[row], high[row] - low[row]]
            points = (scene.outlines[row] - low[row]) / box[2:] * END_PX + (CROP_PX - END_PX) / 2
            # Drawn larger and shrunk, since OpenCV fills half a pixel too much all round.
            mask = np.zeros((8 * CROP_PX, 8 * CROP_PX), np.uint8)
            cv2.fillPoly(mask, [(8 * points).astype(np.int32)], 255)
            shrunk = cv2.resize(mask, (CROP_PX, CROP_PX), interpolation=cv2.INTER_AREA)
            yield cut_crop(scene.picture, box), (shrunk / 255).astype(np.float32)


def _altered(rng: np.random.Generator, example: Example, other: Picture) -> Example:
    """Bent into lobes, set in a box that is a little wrong, and often laid against other wood."""
    crop, mask = example
    if rng.random() < 0.3:
        behind = np.roll(other, rng.integers(-CROP_PX // 2, CROP_PX // 2, 2), (0, 1))
        crop = np.asarray(cv2.blendLinear(crop, behind, mask, 1 - mask))
    turn = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else 0
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    error = log_uniform(rng, 0.02, 0.1)
    stretch = np.exp(rng.normal(0.04, error) + rng.normal(0, 0.6 * error, 2)) * (
        rng.choice([-1, 1]),
        1,
    )
    middle, bend = (CROP_PX - 1) / 2, 4.5 * rng.random() ** 2
    maps = [
        across * (_X - middle) + down * (_Y - middle) + middle + rng.normal(0, 0.5 * error * END_PX)
        + bend * smooth_noise(rng, CROP_PX, CROP_PX, int(rng.integers(3, 7)))
        for across, down in rotation * stretch
    ]  # fmt: skip
    x, y = np.array(maps, np.float32)
    crop = np.asarray(
        cv2.remap(crop, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.uint8
    )
    small = cv2.resize(cv2.remap(mask, x, y, cv2.INTER_LINEAR), (MASK_PX, MASK_PX))
    return expose(rng, crop) if rng.random() < 0.8 else crop, np.asarray(small, np.float32)
