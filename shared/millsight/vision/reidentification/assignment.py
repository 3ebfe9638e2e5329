"""Greedy assignment of the ends of a frame to the logs that are already known."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from millsight.vision.kernels import kernel

Indices: TypeAlias = NDArray[np.int64]
NONE = -1
"""The index of no end, or of no log."""
NO_MATCH = -99.0
"""The gain of an end and a log that cannot be one."""


@kernel
def best_first(gains: NDArray[np.float64], count: int) -> Indices:
    """Where the `count` highest gains are. Numba's own sorts take seconds each to compile."""
    chosen = np.empty(min(count, len(gains)) + 1, np.int64)
    for index in range(len(gains)):
        place = min(index, len(chosen) - 1)
        while place > 0 and gains[chosen[place - 1]] < gains[index]:
            chosen[place] = chosen[place - 1]
            place -= 1
        chosen[place] = index
    return chosen[:-1]


@kernel
def pair_best_first(
    offers: list[tuple[float, int, int]], log_of_end: Indices, end_of_log: Indices
) -> None:
    """Take offers of (gain, end, log), the best first, while both sides are still free."""
    gains = np.empty(len(offers))
    for offer in range(len(offers)):
        gains[offer] = offers[offer][0]
    for offer in best_first(gains, len(offers)):
        _, end, log = offers[offer]
        if log_of_end[end] == NONE and end_of_log[log] == NONE:
            log_of_end[end], end_of_log[log] = log, end


@kernel
def mutual_nearest(points: NDArray[np.complex128], targets: NDArray[np.complex128]) -> Indices:
    """For each point the nearest target, if it is that target's nearest point too, or NONE."""
    partners, nearest_points = np.full(len(points), NONE), np.full(len(targets), NONE)
    least_of_target = np.full(len(targets), 1e30)
    for point in range(len(points)):
        least = 1e30
        for target in range(len(targets)):
            offset = targets[target] - points[point]
            square = offset.real**2 + offset.imag**2
            if square < least:
                least, partners[point] = square, target
            if square < least_of_target[target]:
                least_of_target[target], nearest_points[target] = square, point
    for point in range(len(points)):
        if nearest_points[partners[point]] != point:
            partners[point] = NONE
    return partners
