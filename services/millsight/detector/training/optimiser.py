"""Gradient descent for the verifying networks."""

from concurrent.futures import Executor
from copy import deepcopy
from functools import partial

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Float32Array
from millsight.detector.networks.network import Design, Network
from millsight.detector.rescoring import probability
from millsight.detector.training.backpropagation import gradients, product

BATCH = 240
_MOMENTUM = 0.9
_MUON_GAIN = 0.2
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


class Optimiser:
    """Improves a copy of a network: Muon for the hidden layers' weights, Adam for the rest.

    Muon (Jordan and others, 2024) evens out the singular values of each step.
    """

    def __init__(self, network: Network, box_weight: float, pool: Executor) -> None:
        self._network, self._box_weight, self._pool = _copy(network), box_weight, pool
        self._parameters = self._network.weights + self._network.biases
        self._means = [np.zeros_like(parameter) for parameter in self._parameters]
        self._squares = [np.zeros_like(parameter) for parameter in self._parameters]

    def network(self) -> Network:
        """The network as it stands now."""
        return _copy(self._network)

    def step(self, patches: NDArray[np.uint8], targets: Float32Array, rate: float) -> Float32Array:
        """Learn from one batch. Return the chances that the network gave it beforehand."""
        # Always in the same two halves, so that the sums do not depend on the number of threads.
        half = partial(gradients, self._network, box_weight=self._box_weight)
        halves = self._pool.map(half, np.array_split(patches, 2), np.array_split(targets, 2))
        (first, first_outputs), (second, second_outputs) = halves
        slopes = [one + other for one, other in zip(first, second, strict=True)]
        outputs = np.concatenate([first_outputs, second_outputs])
        states = zip(self._parameters, slopes, self._means, self._squares, strict=True)
        for index, (parameter, slope, mean, square) in enumerate(states):
            mean += (1 - _MOMENTUM) * (slope - mean)
            if index < len(self._network.weights) - 1:
                direction = _orthogonalise(mean + (1 - _MOMENTUM) * (slope - mean))
                step = _MUON_GAIN * len(slope) ** 0.5 * direction
                parameter -= rate * (step + _WEIGHT_DECAY * parameter)
            else:
                square += 0.01 * (slope**2 - square)
                parameter -= 0.5 * rate * mean / (np.sqrt(square) + 1e-6)
        return probability(outputs[:, 0])


def _copy(network: Network) -> Network:
    return Network(network.design, *deepcopy((network.weights, network.biases)))


def _orthogonalise(step: NDArray[np.floating]) -> Float32Array:
    """Bring a tall matrix's singular values near 1, by Newton-Schulz steps."""
    matrix = np.asarray(step / (np.linalg.norm(step) + 1e-12), np.float32)
    for _ in range(4):
        gram = product(matrix, matrix, transpose=True)
        matrix = 3.4445 * matrix + product(matrix, 2.0315 * product(gram, gram) - 4.775 * gram)
    return np.asarray(matrix)
