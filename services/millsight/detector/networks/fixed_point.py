"""Runs a network in 16-bit whole numbers, all its layers in one kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Float32Array
from millsight.detector.networks.patches import Patches, measure_light
from millsight.detector.networks.products import (
    LANES,
    SPARE_ITEMS,
    WEIGHT_BITS,
    multiply,
    on_cache_line,
)
from millsight.vision.kernels import kernel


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


@cache
def index_tables(layer: Layer, batch: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where each window of a batch starts, and where its values lie from there."""
    shape = batch, layer.side, layer.side, layer.channels
    places = np.arange(np.prod(shape), dtype=np.int64).reshape(shape)
    corners = slice(0, layer.output_side * layer.stride, layer.stride)
    starts, taps = places[:, corners, corners, 0], places[0, : layer.window, : layer.window]
    return starts.flatten(), taps.flatten()


MAX_WEIGHT = (2**15 - 1) / 2**WEIGHT_BITS
MAX_BIAS = 100
_ONE = 512
"""Values then stop at 64; those of trained networks stay under 25."""
_BATCH = 12
"""Patches whose values stay in the processor's cache from one layer to the next."""


class FixedPointNetwork:
    def __init__(
        self,
        layers: Sequence[Layer],
        weights: Sequence[Float32Array],
        biases: Sequence[Float32Array],
    ) -> None:
        tables = [index_tables(layer, _BATCH) for layer in layers]
        half_step = 2**WEIGHT_BITS // 2  # So that dropping the weights' places rounds.
        parts: tuple[list[NDArray[Any]], ...] = (
            [starts for starts, _ in tables],
            [taps[::2] for _, taps in tables],
            [_paired(layer_weights) for layer_weights in weights],
            [np.rint(bias * (_ONE << WEIGHT_BITS)).astype(np.int32) + half_step for bias in biases],
        )
        self._bounds = np.cumsum([[0, *map(len, part)] for part in parts], axis=1)
        self._starts, self._taps, self._weights, self._biases = map(_joined, parts)
        self._room = _BATCH * max(layer.side**2 * layer.channels for layer in layers)

    def run(self, patches: Patches) -> Float32Array:
        """The last layer's outputs, a row for each patch."""
        outputs = np.empty((len(patches), LANES), np.float32)
        layers = self._bounds, self._starts, self._taps, self._weights, self._biases
        _run(patches.reshape(len(patches), -1), *layers, self._room, outputs)
        return outputs


def _paired(weights: Float32Array) -> NDArray[np.int32]:
    whole = np.rint(weights.clip(-MAX_WEIGHT, MAX_WEIGHT) * 2**WEIGHT_BITS).astype(np.int16)
    return np.stack([whole[::2], whole[1::2]], axis=-1).view(np.int32).ravel()


def _joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    size = sum(map(len, arrays))
    room = on_cache_line(np.empty(size + SPARE_ITEMS, arrays[0].dtype))
    return np.concatenate(arrays, out=room[:size])


@kernel
def _run(
    patches: Patches,
    bounds: NDArray[np.int64],
    starts: NDArray[np.int64],
    taps: NDArray[np.int64],
    weights: NDArray[np.int32],
    biases: NDArray[np.int32],
    room: int,
    outputs: Float32Array,
) -> None:
    """Each layer reads one of two buffers of `room` values, and writes the other.

    A row of `bounds` says where each layer's part of the starts, taps, weights or biases begins.
    """
    layers, roots = bounds.shape[1] - 1, np.empty(patches.shape[1], np.float32)
    values = on_cache_line(np.empty(2 * room + SPARE_ITEMS, np.int16))
    for first in range(0, len(patches), _BATCH):
        count = min(_BATCH, len(patches) - first)
        for i in range(count):
            mean, gain = measure_light(patches[first + i], roots)
            inputs = values[i * len(roots) :]
            for k in range(len(roots)):
                inputs[k] = np.int32(np.rint((roots[k] - mean) * gain * np.float32(_ONE)))
        for layer in range(layers):
            begin, end = bounds[:, layer], bounds[:, layer + 1]
            windows = (end[0] - begin[0]) // _BATCH * count
            multiply(
                values[layer % 2 * room :],
                starts[begin[0] : begin[0] + windows],
                taps[begin[1] : end[1]],
                weights[begin[2] : end[2]],
                biases[begin[3] : end[3]],
                values[(1 - layer % 2) * room :],
                layer < layers - 1,
            )
        for i in range(count):
            for k in range(LANES):
                outputs[first + i, k] = values[layers % 2 * room + i * LANES + k] / _ONE
