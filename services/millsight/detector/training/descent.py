"""Back-propagation and gradient descent for the last check's network."""

from concurrent.futures import Executor
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from millsight.detector.network import Design, Floats, Network, index_tables
from millsight.detector.products import multiply
from millsight.detector.selection import probability
from millsight.vision.kernels import kernel

BATCH = 240
_CACHED_BATCH = 24  # A part of the batch whose activations stay in the processor's cache.
_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.08


def untrained_network(rng: np.random.Generator, design: Design) -> Network:
    weights = [
        rng.normal(0, (2 / layer.inputs) ** 0.5, (layer.inputs, layer.outputs)).astype(np.float32)
        for layer in design.layers
    ]
    weights[-1] *= 0.1
    return Network(
        design, weights, [np.zeros(layer.outputs, np.float32) for layer in design.layers]
    )


def gradients(
    network: Network, patches: NDArray[np.uint8], targets: Floats, box_weight: float
) -> tuple[list[Floats], Floats]:
    """The summed loss's gradient for the weights and then the biases, and the network's outputs.

    A row of targets is the chance of an end, then four box corrections; each is NaN where there is
    none. The loss is cross-entropy on the first and a smoothed absolute error on the rest.
    """
    layers, parameters = network.design.layers, network.weights + network.biases
    totals, outputs = [np.zeros_like(parameter) for parameter in parameters], []
    transposed = [np.ascontiguousarray(weights.T) for weights in network.weights]
    for start in range(0, len(patches), _CACHED_BATCH):
        *inputs, output = network.activations(patches[start : start + _CACHED_BATCH])
        outputs.append(output)
        slope = _loss_slope(output, targets[start : start + _CACHED_BATCH], box_weight)
        for index, layer in reversed(list(enumerate(layers))):
            starts, taps = index_tables(layer, len(output))
            no_bias = _zeros(layer.outputs)
            totals[index] += multiply(inputs[index], taps, starts, slope, no_bias, False)
            _add_rows(slope, totals[len(layers) + index])
            if index:
                windows = _product(slope, transposed[index])
                slope = _spread(windows, starts, taps, layer.window * layer.channels, inputs[index])
    return totals, np.concatenate(outputs)


def _loss_slope(outputs: Floats, targets: Floats, box_weight: float) -> Floats:
    slope = np.zeros_like(outputs)
    slope[:, 0] = probability(outputs[:, 0]) - targets[:, 0]
    slope[:, 1:5] = box_weight * np.clip(4 * (outputs[:, 1:5] - targets[:, 1:]), -1, 1)
    slope[np.isnan(slope)] = 0
    return slope


class Descent:
    """Changes a network in place: Muon for the hidden layers' weights, Adam for the rest.

    Muon (Jordan and others, 2024) evens out the singular values of each step.
    """

    def __init__(self, network: Network, box_weight: float, pool: Executor) -> None:
        self._network, self._box_weight, self._pool = network, box_weight, pool
        self._parameters = network.weights + network.biases
        self._means = [np.zeros_like(parameter) for parameter in self._parameters]
        self._squares = [np.zeros_like(parameter) for parameter in self._parameters]

    def step(self, patches: NDArray[np.uint8], targets: Floats, rate: float) -> Floats:
        """Learn from one batch. Return the chances that the network gave it beforehand."""
        # Always in the same two halves, so that the sums do not depend on the number of threads.
        half = partial(gradients, self._network, box_weight=self._box_weight)
        halves = self._pool.map(half, np.array_split(patches, 2), np.array_split(targets, 2))
        (first, first_outputs), (second, second_outputs) = halves
        slopes = [one + other for one, other in zip(first, second, strict=True)]
        outputs = np.concatenate([first_outputs, second_outputs])
        for index, slope in enumerate(slopes):
            parameter, mean, square = (
                self._parameters[index],
                self._means[index],
                self._squares[index],
            )
            mean += (1 - _MOMENTUM) * (slope - mean)
            if index < len(self._network.weights) - 1:
                direction = _orthogonalise(mean + (1 - _MOMENTUM) * (slope - mean))
                parameter -= rate * (
                    0.2 * len(slope) ** 0.5 * direction + _WEIGHT_DECAY * parameter
                )
            else:
                square += 0.01 * (slope**2 - square)
                parameter -= 0.5 * rate * mean / (np.sqrt(square) + 1e-6)
        return probability(outputs[:, 0])


def _orthogonalise(step: NDArray[np.floating]) -> Floats:
    """Bring a tall matrix's singular values near 1, by Newton-Schulz steps."""
    matrix = np.asarray(step / (np.linalg.norm(step) + 1e-12), np.float32)
    for _ in range(4):
        gram = _product(matrix, matrix, transpose=True)
        matrix = 3.4445 * matrix + _product(matrix, 2.0315 * _product(gram, gram) - 4.775 * gram)
    return np.asarray(matrix)


def _product(left: Floats, right: Floats, transpose: bool = False) -> Floats:
    tables = _steps(len(left), left.shape[1]), _steps(left.shape[1], 1)
    starts, taps = tables[::-1] if transpose else tables
    return multiply(left, starts, taps, right, _zeros(right.shape[1]), False)


@cache
def _steps(count: int, step: int) -> NDArray[np.int64]:
    return np.arange(count, dtype=np.int64) * step


@cache
def _zeros(count: int) -> Floats:
    return np.zeros(count, np.float32)


@kernel
def _add_rows(rows: Floats, total: Floats) -> None:
    for row in range(len(rows)):
        for column in range(len(total)):
            total[column] += rows[row, column]


@kernel
def _spread(
    windows: Floats, starts: NDArray[np.int64], taps: NDArray[np.int64], run: int, inputs: Floats
) -> Floats:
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
