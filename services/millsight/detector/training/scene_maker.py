"""Endless training scenes from a few photographs: altered views of them, and made-up stacks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from millsight.detector.boxes import clip_boxes, sizes
from millsight.detector.training import layouts
from millsight.detector.training.augmentation import SCENE_PX, expose, obstruct, overgrow, view
from millsight.detector.training.decoys import hang_board, scatter_decoys
from millsight.detector.training.discs import draw_discs
from millsight.detector.training.faces import FACE_PX, blemishes
from millsight.detector.training.scenes import TrainingScene, log_uniform, smooth_noise
from millsight.detector.training.stacks import Woodpile

Option = TypeVar("Option")

_CANVAS_PX = 384
_DISC = cv2.circle(np.zeros((FACE_PX, FACE_PX), np.uint8), (48, 48), 45, 1, cv2.FILLED)[..., None]


class SceneMaker:
    def __init__(
        self,
        rng: np.random.Generator,
        photographs: Sequence[TrainingScene],
        simulated: Sequence[TrainingScene],
        planned_scenes: int,
        from_photographs: float,
        greatest_end_px: float = 60,
    ) -> None:
        """`from_photographs` is about the share of scenes that show photographed ends."""
        self._greatest_end_px = greatest_end_px
        self._from_photographs = from_photographs
        self._with_ends = [scene for scene in photographs if len(scene.ends)]
        self._complete = [scene for scene in photographs if scene.complete]
        self._empty = [scene for scene in self._complete if not len(scene.ends)]
        self._simulations = simulated
        self._woodpile = Woodpile.gather(rng, self._with_ends, min(planned_scenes, 2400))
        self._blemishes = [
            np.where(_DISC, blemishes(rng, i % 3 > 0), np.float32(1))
            for i in range(min(planned_scenes, 400))
        ]

    def make(self, rng: np.random.Generator) -> TrainingScene:
        scene = self.compose(rng)
        return replace(scene, picture=expose(rng, scene.picture))

    def compose(self, rng: np.random.Generator) -> TrainingScene:
        """A scene as it stands, before light and camera alter it."""
        kinds = {
            self._photographed_ends: self._from_photographs,
            self._photographed_background: 0.3 if self._empty else 0,
            self._decoys: 0.06,
            self._clutter: 0.08,
            self._simulated: 0.05 if self._simulations else 0,
            self._discs: 0.11,
            self._plain_ends: 0.06,
            self._stack: 0.16,
            self._aslant_stack: 0.13,
            self._ragged_load: 0.09,
            self._heap: 0.13,
            self._scatter: 0.04,
            self._lone_end: 0.05,
            self._close_up: 0.1,
        }
        scene = _choose(rng, list(kinds), list(kinds.values()))(rng)
        if len(scene.ends) > 5 and rng.random() < 0.18:
            scene = hang_board(rng, scene)
        if len(scene.ends) > 5 and rng.random() < 0.08:
            scene = overgrow(rng, scene, self._background(rng, SCENE_PX, plain=0))
        return replace(scene, picture=obstruct(rng, scene.picture)) if rng.random() < 0.2 else scene

    def _photographed_ends(self, rng: np.random.Generator) -> TrainingScene:
        # By the root of the count, so that neither a dense stack nor a lone end dominates.
        counts = [len(scene.ends) * (1 if scene.complete else 0.05) for scene in self._with_ends]
        scene = _choose(rng, self._with_ends, np.sqrt(counts) * [s.weight for s in self._with_ends])
        typical_px = float(np.median(sizes(scene.ends)))
        scale = min(log_uniform(rng, 18, self._greatest_end_px) / typical_px, 2)
        scene = view(rng, scene, scale, rng.uniform(0.35, 0.7) if rng.random() < 0.1 else None)
        return self._weather(rng, scene) if rng.random() < 0.5 else scene

    def _photographed_background(self, rng: np.random.Generator) -> TrainingScene:
        scene = _choose(rng, self._empty, [scene.weight for scene in self._empty])
        whole = SCENE_PX / min(scene.picture.shape[:2])
        scene = view(rng, scene, log_uniform(rng, min(0.6 * whole, 0.6), 1.4))
        # Stones and machines come in every colour; their shapes are what must be learned.
        tint = np.exp(rng.normal(0, 0.12, 3) + np.array([-1, 0, 1]) * rng.normal(0.05, 0.12))
        if rng.random() < 0.4:
            return replace(scene, picture=np.asarray(cv2.transform(scene.picture, np.diag(tint))))
        return scene

    def _decoys(self, rng: np.random.Generator) -> TrainingScene:
        picture = scatter_decoys(rng, self._background(rng, SCENE_PX, plain=0.3))
        return view(rng, TrainingScene(picture, exact=True), log_uniform(rng, 0.55, 1))

    def _clutter(self, rng: np.random.Generator) -> TrainingScene:
        """Grass, trees and ground from beside the piles, often under a tangle of stems."""
        picture = np.asarray(cv2.convertScaleAbs(self._background(rng, 288, plain=0.05)), np.uint8)
        for _ in range(rng.choice([0, 0, 2, 6])):
            picture = obstruct(rng, picture)
        contrast = log_uniform(rng, 1, 2.5)
        picture = np.asarray(
            cv2.addWeighted(picture, contrast, cv2.blur(picture, (31, 31)), 1 - contrast, 20)
        )
        return TrainingScene(picture, exact=True)

    def _simulated(self, rng: np.random.Generator) -> TrainingScene:
        scene = self._simulations[int(rng.integers(len(self._simulations)))]
        return view(rng, scene, log_uniform(rng, 22, 70) / float(np.median(sizes(scene.ends))))

    def _stack(self, rng: np.random.Generator) -> TrainingScene:
        scene = self._woodpile.draw(rng, self._yard(rng), layouts.stack(rng, _CANVAS_PX))
        return view(rng, scene, log_uniform(rng, 0.5, 0.95))

    def _aslant_stack(self, rng: np.random.Generator) -> TrainingScene:
        """From well to one side, where the ends are narrow and the logs' sides show."""
        return self._outdoors(rng, layouts.stack(rng, _CANVAS_PX, aslant=True))

    def _ragged_load(self, rng: np.random.Generator) -> TrainingScene:
        return self._outdoors(rng, layouts.ragged_load(rng, _CANVAS_PX))

    def _heap(self, rng: np.random.Generator) -> TrainingScene:
        return self._outdoors(rng, layouts.heap(rng, _CANVAS_PX))

    def _outdoors(self, rng: np.random.Generator, layout: layouts.Layout) -> TrainingScene:
        scene = self._woodpile.draw(rng, self._yard(rng), layout)
        return view(rng, scene, log_uniform(rng, 0.5, 0.9), squeeze=rng.uniform(0.9, 1))

    def _discs(self, rng: np.random.Generator) -> TrainingScene:
        """Coins, cups, pipes or bales, large enough to be told from wood."""
        discs = draw_discs(rng, [scene.picture for scene in self._empty], 6)
        return TrainingScene(self._true_circles(rng, discs).picture, exact=True)

    def _plain_ends(self, rng: np.random.Generator) -> TrainingScene:
        """Waxed, painted or turned. Without them, whatever is plain or round would be no log."""
        if rng.random() < 0.25:
            return self._true_circles(rng, rng.choice(self._woodpile.faces, 6))
        grain = rng.normal(0, 0.07 * rng.random() ** 2, (6, FACE_PX, FACE_PX, 1))
        return self._true_circles(rng, np.exp(grain, dtype=np.float32).repeat(3, axis=3))

    def _true_circles(self, rng: np.random.Generator, faces: NDArray[np.float32]) -> TrainingScene:
        layout = _choose(
            rng,
            [
                replace(layouts.scatter(rng, _CANVAS_PX), length=rng.uniform(0, 5)),
                layouts.single(rng, _CANVAS_PX, rng.uniform(0.15, 0.5)),
                layouts.stack(rng, _CANVAS_PX),
            ],
            [3, 1, 1],
        )
        # With bark on their sides, discs would teach that a painted log is none.
        things = Woodpile(faces, np.ones(len(faces), np.float32), 2 * [np.ones_like(faces[0])])
        background = self._background(rng, _CANVAS_PX, plain=0.6)
        drawn = things.draw(rng, background, replace(layout, misshapen=0))
        scale = min(log_uniform(rng, 14, 55) / float(np.median(layout.radii)), 1.3)
        return view(rng, drawn, scale)

    def _lone_end(self, rng: np.random.Generator) -> TrainingScene:
        background = self._background(rng, 256, plain=0)
        layout = layouts.single(rng, 256, log_uniform(rng, 0.15, 0.6))
        return view(rng, self._woodpile.draw(rng, background, layout), 1)

    def _scatter(self, rng: np.random.Generator) -> TrainingScene:
        background = self._background(rng, _CANVAS_PX, plain=0.6)
        scene = self._woodpile.draw(rng, background, layouts.scatter(rng, _CANVAS_PX))
        return view(rng, scene, log_uniform(rng, 0.5, 0.95))

    def _close_up(self, rng: np.random.Generator) -> TrainingScene:
        """One end that fills the frame, or nearly."""
        if rng.random() < 0.3:
            scene = self._photographed_ends(rng)
        else:
            background = self._background(rng, 200, plain=0.4)
            scene = self._woodpile.draw(rng, background, layouts.single(rng, 200))
        if not len(scene.ends):
            return scene
        box = scene.ends[sizes(scene.ends).argmax()]
        before, after = box[2:] * (rng.uniform(0, 0.55, (2, 2)) ** 2 * rng.random() - 0.025)
        width, height = (box[2:] + before + after).round().astype(int).tolist()
        return scene.warped(np.c_[np.eye(2), before - box[:2]], width, height)

    def _yard(self, rng: np.random.Generator) -> NDArray[np.float32]:
        """What lies around a stack. A stone or a wheel there is no more a log than elsewhere."""
        ground = self._background(rng, _CANVAS_PX, plain=0.05)
        return scatter_decoys(rng, ground).astype(np.float32) if rng.random() < 0.15 else ground

    def _background(self, rng: np.random.Generator, side: int, plain: float) -> NDArray[np.float32]:
        """Part of a photograph that shows no end, or a belt, a wall or blackness."""
        for _ in range(20 if self._complete and rng.random() > plain else 0):
            scene = self._complete[rng.integers(len(self._complete))]
            height, width = scene.picture.shape[:2]
            part = max(round(min(height, width) * rng.uniform(0.2, 0.9)), 1)
            x, y = rng.integers(0, (width - part + 1, height - part + 1))
            boxes = np.concatenate([scene.ends, scene.ignored]) - np.array([x, y, 0, 0])
            if not ((boxes[:, :2] < part) & (boxes[:, :2] + boxes[:, 2:] > 0)).all(axis=1).any():
                crop = scene.picture[y : y + part, x : x + part]
                return np.asarray(cv2.resize(crop, (side, side)), np.float32)
        colour = rng.uniform(0, 14) ** 2 * np.exp(rng.normal(0, 0.12, 3)) * (rng.random() < 0.8)
        grains = (3, 3), (2, int(rng.integers(4, 60))), (side // 3, side // 3)
        shade = sum(smooth_noise(rng, side, side, *g) * rng.uniform(0, 0.45) ** 2 for g in grains)
        return np.asarray(np.exp(shade)[..., None] * colour.astype(np.float32))

    def _weather(self, rng: np.random.Generator, scene: TrainingScene) -> TrainingScene:
        """Crack, stain and dull the ends of a photograph where they lie."""
        picture, share, unevenness = scene.picture.copy(), rng.uniform(0.3, 1), rng.uniform(0, 0.45)
        boxes = clip_boxes(scene.ends, *picture.shape[1::-1]).round().astype(int)
        for x, y, width, height in boxes[rng.random(len(boxes)) < share]:
            face = picture[y : y + height, x : x + width]
            factors = self._blemishes[rng.integers(len(self._blemishes))]
            tint = np.exp(rng.normal(-0.5, 0.7) * unevenness + rng.normal(0, 0.25 * unevenness, 3))
            factors = factors * (1 + _DISC * (tint - 1).astype(np.float32))
            factors = cv2.resize(factors, face.shape[1::-1], interpolation=cv2.INTER_AREA)
            face[:] = np.minimum(face * factors, 255)
        return replace(scene, picture=picture)


def _choose(rng: np.random.Generator, options: Sequence[Option], weights: ArrayLike) -> Option:
    shares = np.asarray(weights, float)
    return options[rng.choice(len(options), p=shares / shares.sum())]
