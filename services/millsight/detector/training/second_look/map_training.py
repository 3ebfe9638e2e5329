"""Tunes the face map's network on crops of training scenes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from millsight.detector.boxes import centres, sizes
from millsight.detector.second_look.face_map import CELL_PX, PADDING_BGR, UNIT_PX
from millsight.detector.training.augmentation import expose
from millsight.detector.training.scene_maker import SceneMaker
from millsight.detector.training.scenes import TrainingScene, log_uniform
from millsight.detector.training.second_look.networks import MapNetwork
from millsight.detector.training.second_look.tuning import FineTuning

CROP_PX = 192
_BATCH = 10
_WORST_CELLS = 16
_NEW_SCENES_A_STEP, _SCENES_KEPT = 3, 2500
_CELLS = CROP_PX // CELL_PX
_CELL_Y, _CELL_X = (np.indices((_CELLS, _CELLS), np.float32) + 0.5) * CELL_PX


def train_map(
    rng: np.random.Generator, network: MapNetwork, maker: SceneMaker, steps: int
) -> Iterator[float]:
    """Yields the loss of each step. Scenes that the network gets wrong are shown more often."""
    tuning = FineTuning(network, steps)
    scenes = [maker.compose(rng) for _ in range(10 * _BATCH)]
    losses = [1.0] * len(scenes)
    for _ in range(steps):
        scenes = scenes[-_SCENES_KEPT:] + [maker.compose(rng) for _ in range(_NEW_SCENES_A_STEP)]
        losses = losses[-_SCENES_KEPT:] + [2 * float(np.mean(losses))] * _NEW_SCENES_A_STEP
        chances = np.sqrt(losses) + 0.2
        chosen = rng.choice(len(scenes), _BATCH, replace=False, p=chances / chances.sum())
        crops = [_crop(rng, scenes[index]) for index in chosen]
        planes = tuning.forward([crop.picture for crop in crops])
        loss = _loss(planes, torch.from_numpy(np.stack([targets(crop) for crop in crops])))
        for index, value in zip(chosen, loss.tolist(), strict=True):
            losses[index] = value
        yield tuning.descend(loss.mean())


def _crop(rng: np.random.Generator, scene: TrainingScene) -> TrainingScene:
    """A square of the scene, mirrored or turned, and padded as a small picture is in use."""
    linear = np.diag([rng.choice([-1, 1]), -1 if rng.random() < 0.1 else 1]).astype(float)
    linear = linear[::-1] if rng.random() < 0.12 else linear
    linear *= log_uniform(rng, 0.7, 1.3)
    middle = np.array(scene.picture.shape[1::-1]) / 2
    extent = 2 * np.abs(linear) @ middle
    size = np.clip(extent.astype(int), 8, CROP_PX)
    shift = size / 2 + rng.uniform(-0.5, 0.5, 2) * (extent - size) - linear @ middle
    scene = scene.warped(np.c_[linear, shift], *size.tolist())
    picture = np.full((CROP_PX, CROP_PX, 3), PADDING_BGR, np.uint8)
    picture[: size[1], : size[0]] = (
        expose(rng, scene.picture) if rng.random() < 0.8 else scene.picture
    )
    return replace(scene, picture=picture)


def targets(scene: TrainingScene) -> NDArray[np.float32]:
    """The six planes that the network should give, then the weights of face, centre and box."""
    planes = np.zeros((9, _CELLS, _CELLS), np.float32)
    # People leave ends out, so a photograph's background is less sure than a drawn one.
    planes[6:8] = scene.complete * (1 if scene.exact or not len(scene.ends) else 0.7)
    if len(scene.ignored):
        planes[6:8] *= _radii(scene.ignored).min(axis=0) > 1.1
    if not len(scene.ends):
        return planes
    radii = _radii(scene.ends)
    owner, radius = radii.argmin(axis=0), radii.min(axis=0)
    middles, sides, size = (
        centres(scene.ends)[owner],
        scene.ends[owner, 2:],
        sizes(scene.ends)[owner],
    )
    planes[0] = np.clip((1 - radius) / 0.12, 0, 1)
    planes[1] = np.clip((0.7 - radius) / 0.35, 0, 1)
    planes[2], planes[3] = (middles[..., 0] - _CELL_X) / size, (middles[..., 1] - _CELL_Y) / size
    planes[4:6] = np.log(sides / UNIT_PX).transpose(2, 0, 1)
    # A large end has many more cells than a small one, and should not count for as much more.
    inside, balance = radius < 0.95, np.clip(UNIT_PX / size, 0.55, 1.6)
    planes[6][inside], planes[7][inside] = 1, balance[inside]
    planes[8] = planes[1] * balance**1.5
    return planes


def _radii(boxes: NDArray[np.float32]) -> NDArray[np.float32]:
    """(boxes, rows, columns): how far out each cell is, where 1 is the ellipse in the box."""
    x, y, width, height = boxes.T[..., None, None]
    return np.asarray(np.hypot(2 * (_CELL_X - x) / width - 1, 2 * (_CELL_Y - y) / height - 1))


def _loss(planes: Tensor, wanted: Tensor) -> Tensor:
    """For each picture. Cross-entropy is scaled by the error, as in quality focal loss."""
    odds, truth = planes[:, :2], wanted[:, :2]
    entropy = functional.binary_cross_entropy_with_logits(odds, truth, reduction="none")
    error = (odds.sigmoid() - truth).abs()
    face, centre = (entropy * (error + 0.1 * (1 - truth) * (truth == 0)) * wanted[:, 6:8]).unbind(1)
    box = functional.smooth_l1_loss(planes[:, 2:], wanted[:, 2:6], reduction="none", beta=0.03)
    # One false end spoils a count, though it is a few cells among thousands.
    surely_background = (wanted[:, 0] == 0) & (wanted[:, 6] == 1)
    worst = (entropy[:, 1] * surely_background).flatten(1).topk(_WORST_CELLS).values.mean(1)
    return (2 * face + 8 * centre + 8 * box.sum(1) * wanted[:, 8]).mean((1, 2)) + 0.3 * worst
