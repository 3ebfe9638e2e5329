"""Endless training scenes from a few photographs: altered views of them, and made-up stacks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from millsight.detector.boxes import clip_boxes, sizes
from millsight.detector.training.decoys import scatter_decoys
from millsight.detector.training.faces import FACE_PX, wear
from millsight.detector.training.scenes import Scene, log_uniform, smooth_noise
from millsight.detector.training.stacks import Woodpile
from millsight.vision.pictures import Picture

Option = TypeVar("Option")

SCENE_PX = 384
_CANVAS_PX = 448
_DISC = cv2.circle(np.zeros((FACE_PX, FACE_PX), np.uint8), (48, 48), 45, 1, cv2.FILLED)[..., None]


class SceneMaker:
    def __init__(
        self,
        rng: np.random.Generator,
        photographs: Sequence[Scene],
        simulated: Sequence[Scene],
        planned_scenes: int,
        from_photographs: float,
    ) -> None:
        """`from_photographs` is about the share of scenes that show photographed ends."""
        self._from_photographs = from_photographs
        self._with_ends = [scene for scene in photographs if len(scene.ends)]
        self._complete = [scene for scene in photographs if scene.complete]
        self._empty = [scene for scene in self._complete if not len(scene.ends)]
        self._simulations = simulated
        self._woodpile = Woodpile.gather(rng, self._with_ends, min(planned_scenes, 2400))
        self._wear = [
            np.where(_DISC, wear(rng, i % 3 > 0), np.float32(1))
            for i in range(min(planned_scenes, 400))
        ]

    def make(self, rng: np.random.Generator) -> Scene:
        kinds = {
            self._photographed_ends: self._from_photographs,
            self._photographed_background: 0.26 if self._empty else 0,
            self._decoys: 0.05,
            self._simulated: 0.05 if self._simulations else 0,
            self._stack: 0.26,
            self._scatter: 0.1,
            self._close_up: 0.15,
        }
        scene = _choose(rng, list(kinds), list(kinds.values()))(rng)
        picture = _obstruct(rng, scene.picture) if rng.random() < 0.2 else scene.picture
        return replace(scene, picture=_expose(rng, picture))

    def _photographed_ends(self, rng: np.random.Generator) -> Scene:
        # By the root of the count, so that neither a dense stack nor a lone end dominates.
        counts = [len(scene.ends) * (1 if scene.complete else 0.05) for scene in self._with_ends]
        scene = _choose(rng, self._with_ends, np.sqrt(counts) * [s.weight for s in self._with_ends])
        typical_px = float(np.median(sizes(scene.ends)))
        scene = _view(rng, scene, min(log_uniform(rng, 18, 60) / typical_px, 1.6))
        return self._weather(rng, scene) if rng.random() < 0.5 else scene

    def _photographed_background(self, rng: np.random.Generator) -> Scene:
        scene = _choose(rng, self._empty, [scene.weight for scene in self._empty])
        whole = SCENE_PX / min(scene.picture.shape[:2])
        scene = _view(rng, scene, log_uniform(rng, min(0.6 * whole, 0.6), 1.4))
        # Stones and machines come in every colour; their shapes are what must be learned.
        tint = np.diag(
            np.exp(rng.normal(0, 0.12, 3) + np.array([-1, 0, 1]) * rng.normal(0.05, 0.12))
        )
        return (
            replace(scene, picture=cv2.transform(scene.picture, tint))
            if rng.random() < 0.4
            else scene
        )

    def _decoys(self, rng: np.random.Generator) -> Scene:
        picture = scatter_decoys(rng, self._background(rng, SCENE_PX, plain=0.3))
        return _view(rng, Scene(picture, exact=True), log_uniform(rng, 0.55, 1))

    def _simulated(self, rng: np.random.Generator) -> Scene:
        scene = self._simulations[rng.integers(len(self._simulations))]
        return _view(rng, scene, log_uniform(rng, 22, 70) / float(np.median(sizes(scene.ends))))

    def _stack(self, rng: np.random.Generator) -> Scene:
        scene = self._woodpile.stack(rng, self._background(rng, _CANVAS_PX, plain=0.1))
        return _view(rng, scene, log_uniform(rng, 0.45, 0.95))

    def _scatter(self, rng: np.random.Generator) -> Scene:
        scene = self._woodpile.scatter(rng, self._background(rng, _CANVAS_PX, plain=0.6))
        return _view(rng, scene, log_uniform(rng, 0.5, 0.95))

    def _close_up(self, rng: np.random.Generator) -> Scene:
        """One end that fills the frame, or nearly."""
        if rng.random() < 0.3:
            scene = self._photographed_ends(rng)
        else:
            scene = self._woodpile.single(rng, self._background(rng, 200, plain=0.6))
        if not len(scene.ends):
            return scene
        box = scene.ends[sizes(scene.ends).argmax()]
        before, after = box[2:] * (rng.uniform(0, 0.55, (2, 2)) ** 2 * rng.random() - 0.025)
        width, height = (box[2:] + before + after).round().astype(int).tolist()
        return scene.warped(np.c_[np.eye(2), before - box[:2]], width, height)

    def _background(self, rng: np.random.Generator, side: int, plain: float) -> NDArray[np.float32]:
        """Part of a photograph that shows no end, or a belt, a wall or blackness."""
        for _ in range(20 if self._complete and rng.random() > plain else 0):
            scene = self._complete[rng.integers(len(self._complete))]
            height, width = scene.picture.shape[:2]
            part = max(round(min(height, width) * rng.uniform(0.2, 0.9)), 1)
            x, y = rng.integers(0, (width - part + 1, height - part + 1))
            boxes = np.concatenate([scene.ends, scene.doubtful]) - np.array([x, y, 0, 0])
            if not ((boxes[:, :2] < part) & (boxes[:, :2] + boxes[:, 2:] > 0)).all(axis=1).any():
                crop = scene.picture[y : y + part, x : x + part]
                return np.asarray(cv2.resize(crop, (side, side)), np.float32)
        colour = rng.uniform(0, 14) ** 2 * np.exp(rng.normal(0, 0.12, 3)) * (rng.random() < 0.8)
        grains = (3, 3), (2, int(rng.integers(4, 60))), (side // 3, side // 3)
        shade = sum(smooth_noise(rng, side, side, *g) * rng.uniform(0, 0.45) ** 2 for g in grains)
        return np.asarray(np.exp(shade)[..., None] * colour.astype(np.float32))

    def _weather(self, rng: np.random.Generator, scene: Scene) -> Scene:
        """Crack, stain and dull the ends of a photograph where they lie."""
        picture, share, unevenness = scene.picture.copy(), rng.uniform(0.3, 1), rng.uniform(0, 0.45)
        boxes = clip_boxes(scene.ends, *picture.shape[1::-1]).round().astype(int)
        for x, y, width, height in boxes[rng.random(len(boxes)) < share]:
            face = picture[y : y + height, x : x + width]
            factors = self._wear[rng.integers(len(self._wear))]
            tint = np.exp(rng.normal(-0.5, 0.7) * unevenness + rng.normal(0, 0.25 * unevenness, 3))
            factors = factors * (1 + _DISC * (tint - 1).astype(np.float32))
            factors = cv2.resize(factors, face.shape[1::-1], interpolation=cv2.INTER_AREA)
            face[:] = np.minimum(face * factors, 255)
        return replace(scene, picture=picture)


def _choose(rng: np.random.Generator, options: Sequence[Option], weights: ArrayLike) -> Option:
    shares = np.asarray(weights, float)
    return options[rng.choice(len(options), p=shares / shares.sum())]


def _view(rng: np.random.Generator, scene: Scene, scale: float) -> Scene:
    """Part of a scene, scaled, turned a little and squeezed as if seen from one side."""
    turn, squeeze = rng.normal(0, 0.06), 1 - 0.58 * rng.random() ** 3
    linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear = (
        linear
        * scale
        * np.array([squeeze, 1] if rng.random() < 0.85 else [1, squeeze])
        / squeeze**0.3
    )
    extent = np.array(scene.picture.shape[1::-1])
    size = np.clip(extent * np.diag(linear) * (1 - 1.2 * abs(turn)), 16, SCENE_PX).astype(int)
    # The farthest that the view's centre may lie from the picture's, with no corner outside.
    play = np.maximum(extent - np.abs(np.linalg.inv(linear)) @ size, 0) / 2
    centre = extent / 2 + np.clip(rng.uniform(-1.2, 1.2, 2), -1, 1) * play
    return scene.warped(np.c_[linear, size / 2 - linear @ centre], *size.tolist())


def _obstruct(rng: np.random.Generator, picture: Picture) -> Picture:
    """Grass, twigs, straps and chains in front of the logs."""
    picture, extent = picture.copy(), np.array(picture.shape[1::-1])
    colour, length = rng.uniform(20, 200) * np.exp(rng.normal(0, 0.3, 3)), log_uniform(rng, 8, 80)
    for _ in range(int(extent.prod() / length / rng.uniform(60, 300))):
        path = rng.uniform(0, extent) + (
            rng.normal(0, length, 2) + rng.normal(0, 3, (3, 2))
        ).cumsum(0)
        shade, thickness = (colour * rng.uniform(0.6, 1.3)).tolist(), 1 + (rng.random() < 0.15)
        cv2.polylines(picture, [path.astype(np.int32)], False, shade, thickness, cv2.LINE_AA)
    return picture


def _expose(rng: np.random.Generator, picture: Picture) -> Picture:
    """Another light and another camera: shade, night, haze, blur, noise and monochrome."""
    height, width = picture.shape[:2]
    saturation = 0 if rng.random() < 0.12 else log_uniform(rng, 0.4, 1.3)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.114, 0.587, 0.299])
    mixing *= np.exp(rng.normal(0, 0.06, (3, 1))) if saturation else 1
    values = cv2.transform(picture.astype(np.float32), mixing * log_uniform(rng, 0.55, 1.25))
    if rng.random() < 0.4:
        shade = np.tanh(smooth_noise(rng, width, height, 5) * log_uniform(rng, 0.5, 12)) - 0.6
        values *= np.exp(shade * rng.uniform(0.1, 0.5))[..., None]
    if rng.random() < 0.3:  # Phones lift the shadows between logs.
        light = cv2.blur(
            cv2.transform(values, np.full((1, 3), 1 / 3)), (int(rng.integers(5, 30)),) * 2
        )
        values *= ((130 / (light + 10)) ** rng.uniform(0.2, 0.7))[..., None]
    if rng.random() < 0.25:
        haze = rng.uniform(0, 0.45)
        values = values * (1 - haze) + haze * rng.uniform(80, 220)
    if rng.random() < 0.3:
        values = cv2.GaussianBlur(
            values, (5, 5), rng.uniform(0.3, 1.1), None, rng.uniform(0.3, 1.1)
        )
    elif rng.random() < 0.5:  # Phones sharpen.
        values += (values - cv2.GaussianBlur(values, (5, 5), 1)) * rng.uniform(0, 1.5)
    if rng.random() < 0.3:
        values += rng.standard_normal((height, width, 1), np.float32) * rng.uniform(1, 7)
    curve = 255 * np.linspace(0, 1, 256) ** log_uniform(rng, 0.7, 1.4)
    return np.asarray(cv2.LUT(values.clip(0, 255).astype(np.uint8), curve.round().astype(np.uint8)))
