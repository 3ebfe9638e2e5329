"""When the answer is unknown, and why."""

from enum import StrEnum

import numpy as np

from millsight.events.base import Record
from millsight.species.arrays import BoolArray, FloatArray
from millsight.species.classifier import Prediction

_SIZE_TOLERANCE = 1.25


class Rejection(StrEnum):
    """A reason starts with one of these."""

    TOO_SMALL = "too small"
    TOO_LARGE = "too large"
    BLURRED = "blurred"
    NOT_WOOD = "not wood"
    OTHER_CAMERA = "another camera"
    NEW_SPECIES = "unfamiliar species"
    TOO_CLOSE = "too close to call"


class Limits(Record):
    """What a model learned from validation about when to believe itself."""

    size_range_px: tuple[int, int]
    """Of the training pictures."""
    least_sharpness: float
    soft_sharpness: float
    """Below this, blur is the likely cause of a picture's being strange."""
    most_strangeness: float
    crop_allowance: float = 0.0
    """How much stranger a crop may be, when the model learned from close-ups."""
    most_distance: float
    other_camera_distance: float
    """Further than most unfamiliar species lie. It chooses only the reason."""
    steepness: float
    """Turns scores into calibrated probabilities."""
    least_probability: float

    def probabilities(self, scores: FloatArray) -> FloatArray:
        return softmax(self.steepness * scores)

    def reject_view(self, size_px: float, sharpness: float) -> Rejection | None:
        """Why one view cannot be used at all."""
        if size_px < self.size_range_px[0] / _SIZE_TOLERANCE:
            return Rejection.TOO_SMALL
        if size_px > self.size_range_px[1] * _SIZE_TOLERANCE:
            return Rejection.TOO_LARGE
        return Rejection.BLURRED if sharpness < self.least_sharpness else None

    def reject_answers(
        self, prediction: Prediction, sharpness: FloatArray, is_crop: BoolArray
    ) -> list[Rejection | None]:
        """For each log, why its first candidate cannot be trusted."""
        strange = prediction.novelty > self.most_strangeness + is_crop * self.crop_allowance
        strange |= prediction.distance > self.most_distance
        unsure = self.probabilities(prediction.scores).max(axis=1) < self.least_probability
        causes = {
            Rejection.BLURRED: strange & (sharpness < self.soft_sharpness),
            Rejection.NOT_WOOD: prediction.negative_distance < prediction.distance,
            Rejection.OTHER_CAMERA: strange & (prediction.distance > self.other_camera_distance),
            Rejection.NEW_SPECIES: strange,
            Rejection.TOO_CLOSE: unsure,
        }
        return [
            next((rejection for rejection, holds in causes.items() if holds[log]), None)
            for log in range(len(strange))
        ]


def softmax(logits: FloatArray) -> FloatArray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
