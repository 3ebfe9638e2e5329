"""Two small convolutional networks that score a box and correct it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from millsight.detector.boxes import Boxes, Float32Array, Scores, clip_boxes
from millsight.detector.networks.fixed_point import FixedPointNetwork, Layer
from millsight.detector.networks.patches import Patches, cut_patches
from millsight.detector.networks.products import LANES
from millsight.detector.pyramid import Pyramid
from millsight.vision.kernels import kernel

CORRECTION_UNIT = 0.2
"""Outputs 1 to 4 shift the box's centre and scale its sides, in units of this share of its size."""
_PATCHES_AT_ONCE = 240


@dataclass(frozen=True)
class Design:
    end_px: int
    """The size of the box in the patch that the first layer sees."""
    layers: tuple[Layer, ...]

    def cut(self, pyramid: Pyramid, boxes: Boxes) -> Patches:
        return cut_patches(pyramid, boxes, self.layers[0].side, self.end_px)


COARSE = Design(
    end_px=16,
    layers=(
        Layer(side=24, channels=3, window=4, stride=2, outputs=16),
        Layer(side=11, channels=16, window=3, stride=2, outputs=32),
        Layer(side=5, channels=32, window=5, stride=1, outputs=64),
        Layer(side=1, channels=64, window=1, stride=1, outputs=64),
        Layer(side=1, channels=64, window=1, stride=1, outputs=LANES),
    ),
)
"""Settles the plain cases, and centres the rest."""
FINE = Design(
    end_px=19,
    layers=(
        Layer(side=32, channels=3, window=4, stride=2, outputs=32),
        Layer(side=15, channels=32, window=3, stride=2, outputs=32),
        Layer(side=7, channels=32, window=3, stride=1, outputs=48),
        Layer(side=5, channels=48, window=3, stride=1, outputs=64),
        Layer(side=3, channels=64, window=3, stride=1, outputs=96),
        Layer(side=1, channels=96, window=1, stride=1, outputs=LANES),
    ),
)
"""Five times the work, for the doubtful ones."""


@dataclass(frozen=True)
class Network:
    design: Design
    weights: list[Float32Array]
    """For each layer, (inputs, outputs)."""
    biases: list[Float32Array]

    @cached_property
    def _fixed_point(self) -> FixedPointNetwork:
        return FixedPointNetwork(self.design.layers, self.weights, self.biases)

    def arrays(self, stage: str) -> dict[str, Float32Array]:
        """By their names in a model file."""
        return {
            f"{stage}.{name}.{index}": array
            for name, layers in (("weights", self.weights), ("biases", self.biases))
            for index, array in enumerate(layers)
        }

    def check(self, pyramid: Pyramid, boxes: Boxes) -> tuple[Boxes, Scores]:
        """Corrected boxes, and the log odds that the given ones each hold an end."""
        outputs = np.empty((len(boxes), LANES), np.float32)
        for first in range(0, len(boxes), _PATCHES_AT_ONCE):
            part = slice(first, first + _PATCHES_AT_ONCE)
            outputs[part] = self._fixed_point.run(self.design.cut(pyramid, boxes[part]))
        corrected = np.empty_like(boxes)
        _correct(boxes, outputs, corrected)
        return clip_boxes(corrected, pyramid.width, pyramid.height), outputs[:, 0].copy()


@kernel
def _correct(boxes: Boxes, outputs: Float32Array, corrected: Boxes) -> None:
    for i in range(len(boxes)):
        size = (boxes[i, 2] + boxes[i, 3]) / 2
        for axis in range(2):
            shift = min(max(outputs[i, 1 + axis] * CORRECTION_UNIT, -1.0), 1.0)
            side = size * math.exp(min(max(outputs[i, 3 + axis] * CORRECTION_UNIT, -1.0), 1.0))
            corrected[i, axis] = boxes[i, axis] + (boxes[i, 2 + axis] - side) / 2 + shift * size
            corrected[i, 2 + axis] = side
