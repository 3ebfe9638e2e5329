"""The user's photographs as scenes: labelled by people, or by the model itself."""

from dataclasses import replace

import numpy as np

from millsight.detector.boxes import sizes
from millsight.detector.finder import Detector
from millsight.detector.labels import LabelledPicture
from millsight.detector.model import DetectorModel
from millsight.detector.training.scenes import TrainingScene
from millsight.vision.files import read_picture
from millsight.vision.pictures import Picture

_USEFUL_END_PX = 90
_USEFUL_SIDE_PX = 1600
_SURE, _POSSIBLE = 0.75, 0.1


def labelled_scene(labelled: LabelledPicture) -> TrainingScene:
    boxes = labelled.boxes[(labelled.boxes[:, 2:] >= 1).all(axis=1)]
    return _shrunk(TrainingScene(read_picture(labelled.path), boxes, complete=labelled.complete))


def model_labelled_scene(detector: Detector, picture: Picture) -> TrainingScene:
    """Only what the detector is sure of is taught, as an end or as background."""
    found = detector.detect(picture, least_score=_POSSIBLE)
    boxes, scores = found.boxes, found.scores
    ignored = boxes[scores <= _SURE]
    return _shrunk(TrainingScene(picture, boxes[scores > _SURE], ignored, weight=0.5))


def weighed_by_difficulty(model: DetectorModel, scene: TrainingScene) -> TrainingScene:
    """A picture with no ends is worth showing as often as it tempts the model."""
    if len(scene.ends):
        return scene
    return replace(scene, weight=(1 + len(model.find(scene.picture)[0])) ** 0.4)


def _shrunk(scene: TrainingScene) -> TrainingScene:
    """Drop detail that training cannot use, and set aside ends that are too small to learn."""
    height, width = scene.picture.shape[:2]
    if len(scene.ends):
        scale = min(_USEFUL_END_PX / float(np.quantile(sizes(scene.ends), 0.25)), 1)
    else:
        scale = min(_USEFUL_SIDE_PX / max(width, height), 1)
    size = max(int(width * scale), 1), max(int(height * scale), 1)
    return scene.warped(np.eye(2, 3) * scale, *size)
