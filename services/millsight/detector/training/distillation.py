"""What the second look teaches the fast model, and how much of the lesson is kept."""

from dataclasses import replace

import numpy as np

from millsight.detector.boxes import Scores
from millsight.detector.model import DetectorModel
from millsight.detector.networks.network import Network
from millsight.detector.networks.products import WEIGHT_BITS
from millsight.detector.second_look.face_map import FaceMap, MapLevel
from millsight.detector.second_look.runtime import Inference
from millsight.detector.training.scenes import TrainingScene

_SURE_SCORE, _LEAST_TRUST = 0.6, 0.25


def soft_labels(face_map: Inference, scene: TrainingScene) -> Scores:
    """From 0 to 1 for each end, and then each ignored one; NaN where the label stands as it is.

    A small network that must find what a large one cannot see learns to fire at anything. But it
    loses weathered ends if all is left to the large one, so a drawn end's label has half the say.
    """
    boxes = np.concatenate([scene.ends, scene.ignored])
    if not len(boxes):
        return np.empty(0, np.float32)
    reading = FaceMap([MapLevel.of(face_map, scene.picture, 1, np.s_[0:, 0:])]).read(boxes)
    labels: Scores = np.minimum(reading.scores / np.float32(_SURE_SCORE), 1)
    labels[: len(scene.ends)] = (1 + labels[: len(scene.ends)]) / 2
    labels[reading.trust < _LEAST_TRUST] = np.nan
    if not scene.exact:  # What people labelled in a photograph is not overruled.
        labels[: len(scene.ends)] = np.nan
    return labels


def blend(base: DetectorModel, tuned: DetectorModel, share: float) -> DetectorModel:
    """Weights part of the way to the tuned ones keep most of what both know (WiSE-FT)."""

    def between(one: Network, other: Network) -> Network:
        weights, biases = (
            [old + np.float32(share) * (new - old) for old, new in zip(*layers, strict=True)]
            for layers in ((one.weights, other.weights), (one.biases, other.biases))
        )
        # Rounded as they are in use, so that the file holds the network that runs.
        steps = np.float32(2**WEIGHT_BITS)
        return Network(one.design, [np.rint(each * steps) / steps for each in weights], biases)

    coarse, fine = between(base.coarse, tuned.coarse), between(base.fine, tuned.fine)
    return replace(tuned, coarse=coarse, fine=fine)
