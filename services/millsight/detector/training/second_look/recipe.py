"""Trains both networks of the second look, and writes their files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from millsight.detector.boxes import overlaps
from millsight.detector.finder import Detector
from millsight.detector.labels import LabelledPicture
from millsight.detector.model import DetectorModel
from millsight.detector.second_look.masks import CROP_PX
from millsight.detector.second_look.runtime import MAP_FILE, OUTLINE_FILE
from millsight.detector.training.photographs import (
    labelled_scene,
    model_labelled_scene,
    weighed_by_difficulty,
)
from millsight.detector.training.scene_maker import SceneMaker
from millsight.detector.training.scenes import TrainingScene
from millsight.detector.training.second_look.export import export
from millsight.detector.training.second_look.map_training import train_map
from millsight.detector.training.second_look.networks import MapNetwork, OutlineNetwork
from millsight.detector.training.second_look.outline_training import (
    train_outlines,
    with_traced_outlines,
)
from millsight.detector.training.trainer import Step
from millsight.vision.files import read_picture

_MAP_STEPS, _OUTLINE_STEPS = 10_500, 3500
_FACES, _FROM_PHOTOGRAPHS, _GREATEST_END_PX = 2400, 0.52, 120


def train_second_look(
    labelled: Sequence[LabelledPicture],
    unlabelled: Sequence[Path],
    simulated: Sequence[TrainingScene],
    out: Path,
    *,
    effort: float,
    seed: int,
    threads: int,
    step: Step,
) -> None:
    """`out` is a folder. The installed detector labels the unlabelled pictures."""
    torch.manual_seed(seed)
    torch.set_num_threads(threads)
    rng, fast_model, detector = np.random.default_rng(seed), DetectorModel.load(), Detector.load()
    scenes = [_without_omissions(fast_model, labelled_scene(picture)) for picture in labelled]
    scenes = [weighed_by_difficulty(fast_model, scene) for scene in scenes]
    scenes += [model_labelled_scene(detector, read_picture(path)) for path in unlabelled]
    photographs, drawn = ([with_traced_outlines(s) for s in part] for part in (scenes, simulated))
    maker = SceneMaker(rng, photographs, drawn, _FACES, _FROM_PHOTOGRAPHS, _GREATEST_END_PX)

    def run(doing: str, losses: Iterator[float], steps: int) -> None:
        with step(doing) as progress:
            for done, _ in enumerate(losses, 1):
                progress(done / steps)

    face_map, steps = MapNetwork(), max(round(effort * _MAP_STEPS), 1)
    face_map.backbone.load_pretrained()
    run("Training the face map", train_map(rng, face_map, maker, steps), steps)
    export(face_map, (1, 3, 64, 64), [2, 3], out / MAP_FILE.name)
    outlines, steps = OutlineNetwork(), max(round(effort * _OUTLINE_STEPS), 1)
    outlines.backbone.load_pretrained()
    run("Training the outline network", train_outlines(rng, outlines, maker, steps), steps)
    export(outlines, (1, 3, CROP_PX, CROP_PX), [0], out / OUTLINE_FILE.name)


def _without_omissions(model: DetectorModel, scene: TrainingScene) -> TrainingScene:
    """People leave ends out. Where the fast model sees one, the place is not background."""
    if not len(scene.ends):
        return scene
    boxes, scores = model.find(scene.picture)
    unlabelled = (scores > 0.3) & (overlaps(boxes, scene.ends).max(axis=1) < 0.25)
    return replace(scene, ignored=np.concatenate([scene.ignored, boxes[unlabelled]]))
