"""The last check: two small convolutional networks that score a box and correct it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, Scores, boxes_around, centres, clip_boxes, sizes
from millsight.detector.patches import Patches, cut_patches, standardise
from millsight.detector.products import LANES, multiply
from millsight.detector.pyramid import Pyramid

Floats = NDArray[np.float32]

CORRECTION_UNIT = 0.2
"""Outputs 1 to 4 shift the box's centre and scale its sides, in units of this share of its size."""
_BATCH = 24
_PATCHES_AT_ONCE = 100 * _BATCH


@dataclass(frozen=True)
class Layer:
    """A convolution with no padding, on a square input stored as rows, columns, channels."""

    side: int
    channels: int
    window: int
    stride: int
    outputs: int

    @property
    def output_side(self) -> int:
        return (self.side - self.window) // self.stride + 1

    @property
    def inputs(self) -> int:
        return self.window**2 * self.channels


@dataclass(frozen=True)
class Design:
    end_px: int
    """The size of the box in the patch that the first layer sees."""
    layers: tuple[Layer, ...]

    def cut(self, pyramid: Pyramid, boxes: Boxes) -> Patches:
        return cut_patches(pyramid, boxes, self.layers[0].side, self.end_px)


GLANCE = Design(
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
SCRUTINY = Design(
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


@cache
def index_tables(layer: Layer, batch: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where each window of a batch starts, and where its values lie from there."""
    shape = batch, layer.side, layer.side, layer.channels
    places = np.arange(np.prod(shape), dtype=np.int64).reshape(shape)
    corners = slice(0, layer.output_side * layer.stride, layer.stride)
    starts, taps = places[:, corners, corners, 0], places[0, : layer.window, : layer.window]
    return starts.flatten(), taps.flatten()


@dataclass(frozen=True)
class Network:
    design: Design
    weights: list[Floats]
    """For each layer, (inputs, outputs)."""
    biases: list[Floats]

    def activations(self, patches: Patches) -> list[Floats]:
        """The input of each layer, and last the output: a row for each patch."""
        values, layers = [standardise(patches.reshape(len(patches), -1))], self.design.layers
        for layer, weights, biases in zip(layers, self.weights, self.biases, strict=True):
            tables = index_tables(layer, len(patches))
            values.append(multiply(values[-1], *tables, weights, biases, layer is not layers[-1]))
        return values

    def check(self, pyramid: Pyramid, boxes: Boxes) -> tuple[Boxes, Scores]:
        """Corrected boxes, and the log odds that the given ones each hold an end."""
        outputs = np.empty((len(boxes), LANES), np.float32)
        for first in range(0, len(boxes), _PATCHES_AT_ONCE):
            patches = self.design.cut(pyramid, boxes[first : first + _PATCHES_AT_ONCE])
            for start in range(0, len(patches), _BATCH):
                batch = self.activations(patches[start : start + _BATCH])[-1]
                outputs[first + start : first + start + len(batch)] = batch
        corrections = np.clip(outputs[:, 1:5] * CORRECTION_UNIT, -1, 1)
        size = sizes(boxes)[:, None]
        corrected = boxes_around(
            centres(boxes) + corrections[:, :2] * size, np.exp(corrections[:, 2:]) * size
        )
        return clip_boxes(corrected, pyramid.width, pyramid.height), outputs[:, 0].copy()
