"""Pieces of cluttered belt, and the patches of what the detector finds on them."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.config.cameras import CameraSettings
from millsight.detector.boxes import Boxes, centres, sizes
from millsight.detector.finder import Detector
from millsight.detector.networks.patches import Patches
from millsight.detector.outlines import fit_outlines
from millsight.detector.pyramid import Pyramid
from millsight.detector.training.augmentation import expose
from millsight.detector.training.faces import cut_faces
from millsight.detector.training.scenes import TrainingScene, log_uniform, no_boxes, smooth_noise
from millsight.simulator.clutter import BeltClutter, Clutter
from millsight.simulator.ends import Sprite
from millsight.tracking.belt.blobs import add_blobs
from millsight.tracking.belt.classifier import DESIGN, squares_around
from millsight.tracking.belt.training.things import make_end, make_scrap, part_of
from millsight.tracking.frames import LEAST_SCORE
from millsight.vision.pictures import Picture, decode_picture, encode_jpeg
from millsight.vision.reidentification.geometry import spots_of

SCENE_PX = 288
_END_SIZES_PX, _SCRAP_SIZES_PX = (24, 120), (18, 90)
_KEPT_SPRITES, _NEW_A_SCENE = 300, 4
_ENDS_A_SCENE, _SCRAPS_A_SCENE = 12, 9
_SIMULATED: tuple[tuple[Clutter, ...], ...] = (
    ("chains", "cleats", "wheel"),
    ("bark", "sawdust", "person"),
    ("grain", "snow", "person"),
    ("grain", "sawdust", "wheel"),
)


class BeltSceneMaker:
    def __init__(self, rng: np.random.Generator, photographs: Sequence[TrainingScene]) -> None:
        """Some of the photographs must show log ends, and some none."""
        self._rng, self._faces = rng, cut_faces(photographs)
        self._no_logs = [scene.picture for scene in photographs if not len(scene.ends)]
        self._ends: list[Sprite] = []
        self._scraps: list[Sprite] = []
        bed = np.full((SCENE_PX, SCENE_PX, 3), 55, np.uint8)
        self._belts = [
            BeltClutter(kinds, bed, SCENE_PX, size_px, int(rng.integers(2**31)))
            for kinds in _SIMULATED
            for size_px in (70, 110)
        ]

    def examples(self, detector: Detector) -> tuple[Patches, NDArray[np.bool_]]:
        """From one new scene: patches, and whether each is of a log's end."""
        picture, ends, scraps = self.scene()
        found = detector.detect(picture, least_score=LEAST_SCORE["conveyor"], fast=True)
        found = add_blobs(picture, found, CameraSettings())
        # What the detector passed over this time, it may find another.
        placed = np.concatenate([ends, scraps])
        is_new = ~_compare(placed, found.boxes)[0].any(axis=1)
        found = found.joined(fit_outlines(picture, placed[is_new], np.zeros(is_new.sum())))
        squares = squares_around(spots_of(found))
        is_end, is_near = (np.asarray(pairs.any(axis=1)) for pairs in _compare(squares, ends))
        is_clear = is_end | ~is_near
        return DESIGN.cut(Pyramid(picture), squares[is_clear]), is_end[is_clear]

    def scene(self) -> tuple[Picture, Boxes, Boxes]:
        """A picture, and the boxes of its ends and of its scraps."""
        rng = self._rng
        for _ in range(_NEW_A_SCENE):
            self._ends.append(make_end(rng, log_uniform(rng, *_END_SIZES_PX), self._faces))
            self._scraps.append(make_scrap(rng, log_uniform(rng, *_SCRAP_SIZES_PX), self._photo()))
        del self._ends[:-_KEPT_SPRITES], self._scraps[:-_KEPT_SPRITES]
        belt, travel_px = self._belts[rng.integers(len(self._belts))], rng.uniform(0, 1e5)
        is_simulated = rng.random() < 0.25
        picture = belt.behind(travel_px) if is_simulated else self._surface()
        scraps = self._strew(picture, self._scraps, 2 if is_simulated else _SCRAPS_A_SCENE, 0.6)
        ends = self._strew(picture, self._ends, _ENDS_A_SCENE, 0.9)
        if is_simulated:
            bare = picture.copy()
            belt.draw_in_front(picture, travel_px)
            ends = ends[[_hidden_share(bare, picture, box) < 0.4 for box in ends]]
        return self._filmed(picture), ends, scraps

    def _photo(self) -> Picture:
        return self._no_logs[self._rng.integers(len(self._no_logs))]

    def _surface(self) -> Picture:
        rng = self._rng
        colour = log_uniform(rng, 25, 130) * np.exp(rng.normal(0, 0.12, 3))
        if rng.random() < 0.3:
            part = part_of(rng, self._photo(), SCENE_PX)
            return np.asarray(cv2.convertScaleAbs(part, alpha=rng.uniform(0.3, 1)), np.uint8)
        grain = smooth_noise(rng, SCENE_PX, SCENE_PX, int(log_uniform(rng, 10, 150)))
        levels = cv2.merge([grain * log_uniform(rng, 1, 25)] * 3) + colour.astype(np.float32)
        picture = np.asarray(levels.clip(0, 255), np.uint8)
        for _ in range(rng.integers(4)):  # Rails, slats and chains.
            start, end = rng.integers(-SCENE_PX, 2 * SCENE_PX, (2, 2)).tolist()
            paint = (rng.uniform(15, 170) * np.exp(rng.normal(0, 0.15, 3))).tolist()
            cv2.line(picture, start, end, paint, int(rng.integers(3, 30)))
        return picture

    def _strew(self, picture: Picture, sprites: list[Sprite], tries: int, spacing: float) -> Boxes:
        """`spacing` is the least distance between two centres, in their mean diameter."""
        rng, boxes = self._rng, no_boxes()
        for index in rng.integers(len(sprites), size=tries):
            sprite, at = sprites[index], rng.uniform(0, SCENE_PX, 2)
            size_px = sprite.truth.diameter_px(under_bark=False)
            if len(boxes) and rng.random() < 0.3:  # Touching the last.
                way = rng.standard_normal(2)
                at = centres(boxes)[-1] + way / np.hypot(*way) * (sizes(boxes)[-1] + size_px) / 2
            apart = np.linalg.norm(centres(boxes) - at, axis=1) / (sizes(boxes) + size_px) * 2
            if (apart >= spacing).all() and at.min() >= 0 and at.max() <= SCENE_PX:
                sprite.paste(picture, at[0], at[1], 0)
                boxes = np.vstack([boxes, (*(at - size_px / 2), size_px, size_px)], dtype="f4")
        return boxes

    def _filmed(self, picture: Picture) -> Picture:
        rng = self._rng
        if rng.random() < 0.25:  # The belt runs.
            picture = np.asarray(cv2.blur(picture, (2 * int(rng.integers(1, 4)) + 1, 1)), np.uint8)
        if rng.random() < 0.45:
            picture = expose(rng, picture)
        return decode_picture(encode_jpeg(picture, int(rng.integers(55, 96))))


def _compare(boxes: Boxes, ends: Boxes) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For each pair: whether the box is of that end, and whether it is at least of much of it."""
    apart = np.linalg.norm(centres(boxes)[:, None] - centres(ends), axis=2) / sizes(ends)
    misfit = np.abs(np.log(sizes(boxes)[:, None] / sizes(ends)))
    return (apart < 0.2) & (misfit < 0.3), (apart < 0.4) & (misfit < 0.55)


def _hidden_share(bare: Picture, picture: Picture, box: Boxes) -> float:
    left, top, right, bottom = np.r_[box[:2], box[:2] + box[2:]].clip(0).astype(int).tolist()
    return float(np.mean(bare[top:bottom, left:right] != picture[top:bottom, left:right]))
