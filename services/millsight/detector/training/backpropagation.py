"""A network in floats: forwards to its outputs, and back to the gradient of its loss."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Float32Array
from millsight.detector.networks.fixed_point import index_tables
from millsight.detector.networks.network import Network
from millsight.detector.networks.patches import Patches, measure_light
from millsight.detector.networks.products import SPARE_ITEMS, multiply, on_cache_line
from millsight.detector.rescoring import probability
from millsight.vision.kernels import kernel

_CACHED_BATCH = 24  # A part of the batch whose activations stay in the processor's cache.


def activations(network: Network, patches: Patches) -> list[Float32Array]:
    """The input of each layer, and last the output."""
    values, layers = [_standardise(patches.reshape(len(patches), -1))], network.design.layers
    for layer, weights, biases in zip(layers, network.weights, network.biases, strict=True):
        tables = index_tables(layer, len(patches))
        values.append(
            indexed_product(values[-1], *tables, weights, biases, layer is not layers[-1])
        )
    return values


def gradients(
    network: Network, patches: Patches, targets: Float32Array, box_weight: float
) -> tuple[list[Float32Array], Float32Array]:
    """The summed loss's gradient for the weights and then the biases, and the network's outputs.

    A row of targets is the chance of an end, then four box corrections; each is NaN where there is
    none. The loss is cross-entropy on the first and a smoothed absolute error on the rest.
    """
    layers, parameters = network.design.layers, network.weights + network.biases
    totals, outputs = [np.zeros_like(parameter) for parameter in parameters], []
    transposed = [np.ascontiguousarray(weights.T) for weights in network.weights]
    for start in range(0, len(patches), _CACHED_BATCH):
        *inputs, output = activations(network, patches[start : start + _CACHED_BATCH])
        outputs.append(output)
        slope = _loss_slope(output, targets[start : start + _CACHED_BATCH], box_weight)
        for index, layer in reversed(list(enumerate(layers))):
            starts, taps = index_tables(layer, len(output))
            no_bias = _zeros(layer.outputs)
            totals[index] += indexed_product(inputs[index], taps, starts, slope, no_bias, False)
            _add_rows(slope, totals[len(layers) + index])
            if index:
                windows = product(slope, transposed[index])
                slope = _spread(windows, starts, taps, layer.window * layer.channels, inputs[index])
    return totals, np.concatenate(outputs)


def _loss_slope(outputs: Float32Array, targets: Float32Array, box_weight: float) -> Float32Array:
    slope = np.zeros_like(outputs)
    slope[:, 0] = probability(outputs[:, 0]) - targets[:, 0]
    slope[:, 1:5] = box_weight * np.clip(4 * (outputs[:, 1:5] - targets[:, 1:]), -1, 1)
    slope[np.isnan(slope)] = 0
    return slope


def product(left: Float32Array, right: Float32Array, transpose: bool = False) -> Float32Array:
    """`left @ right`, or `left.T @ right`. Unlike BLAS, it sums in the same order every time."""
    tables = _steps(len(left), left.shape[1]), _steps(left.shape[1], 1)
    starts, taps = tables[::-1] if transpose else tables
    return indexed_product(left, starts, taps, right, _zeros(right.shape[1]), False)


@kernel
def indexed_product(
    values: Float32Array,
    starts: NDArray[np.int64],
    taps: NDArray[np.int64],
    weights: Float32Array,
    biases: Float32Array,
    rectify: bool,
) -> Float32Array:
    """`multiply`, into a new array."""
    size = len(starts) * len(biases)
    out = on_cache_line(np.empty(size + SPARE_ITEMS, np.float32))[:size]
    multiply(values, starts, taps, weights, biases, out, rectify)
    return out.reshape(len(starts), len(biases))


@kernel
def _standardise(patches: Patches) -> Float32Array:
    inputs = np.empty(patches.shape, np.float32)
    for i in range(len(patches)):
        mean, gain = measure_light(patches[i], inputs[i])
        for k in range(patches.shape[1]):
            inputs[i, k] = (inputs[i, k] - mean) * gain
    return inputs


@cache
def _steps(count: int, step: int) -> NDArray[np.int64]:
    return np.arange(count, dtype=np.int64) * step


@cache
def _zeros(count: int) -> Float32Array:
    return np.zeros(count, np.float32)


@kernel
def _add_rows(rows: Float32Array, total: Float32Array) -> None:
    for row in range(len(rows)):
        for column in range(len(total)):
            total[column] += rows[row, column]


@kernel
def _spread(
    windows: Float32Array,
    starts: NDArray[np.int64],
    taps: NDArray[np.int64],
    run: int,
    inputs: Float32Array,
) -> Float32Array:
    """Add each window's gradient to the inputs that it read, and pass it through the rectifier."""
    slope, values = np.zeros(inputs.size, np.float32), inputs.reshape(-1)
    for row in range(len(starts)):
        for first in range(0, len(taps), run):
            to, source = np.uint64(starts[row] + taps[first]), np.uint64(first)
            for k in range(run):
                slope[to + np.uint64(k)] += windows[row, source + np.uint64(k)]
    for k in range(len(slope)):
        slope[k] = slope[k] if values[k] > 0 else np.float32(0)
    return slope.reshape(inputs.shape)
