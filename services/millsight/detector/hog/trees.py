"""Runs the cascade's two boosted forests over every window of a tile."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from millsight.detector.hog.levels import WINDOW_CELLS, LevelTile, Windows
from millsight.vision.kernels import kernel, subroutine

Sums = NDArray[np.int16]

SCREEN_DEPTH = 3
SIFT_DEPTH = 5
GROUP_TREES = 4
"""The screen adds up so many trees in single bytes; the sift drops windows after so many."""
LEAF_STEPS = 40
"""Leaves are whole numbers, in steps of 1/40 of the log odds."""
MAX_LEAF = 127 // GROUP_TREES
_SIFT_NODES = 2**SIFT_DEPTH - 1
_RUN_WINDOWS = 2048
_NO_WINDOW = -(2**15)


class Forest(NamedTuple):
    """Complete binary trees, a row each.

    Node n leads to node 2n + 2 if its feature is above its threshold, and else to node 2n + 1.
    """

    features: NDArray[np.uint16]
    thresholds: NDArray[np.uint8]
    leaves: NDArray[np.int8]
    floors: NDArray[np.int32]
    """A window whose sum of leaves is below the floor after a tree is no end."""


def blank_forest(trees: int, depth: int) -> Forest:
    return Forest(
        np.zeros((trees, 2**depth - 1), np.uint16),
        np.zeros((trees, 2**depth - 1), np.uint8),
        np.zeros((trees, 2**depth), np.int8),
        np.zeros(trees, np.int32),
    )


def scan(tile: LevelTile, screen: Forest, sift: Forest) -> tuple[Windows, Sums]:
    """The windows that the screen rates above those beside them, and that pass both forests.

    Their sums of leaves are those of the sift.
    """
    _, rows, columns = tile.cells.shape
    windows, sums = np.empty(rows * columns, np.uint32), np.empty(rows * columns, np.int16)
    forests = screen, sift, _first_children(len(sift.floors))
    found = _scan(tile.cells, tile.own, tile.feature_offsets, *forests, windows, sums)
    return windows[:found].copy(), sums[:found].copy()


@cache
def _first_children(trees: int) -> NDArray[np.uint32]:
    """Where each node of a sift leads, in its flattened nodes or, at the last depth, leaves.

    Looking this up takes half the instructions of working it out.
    """
    tree, node = np.indices((trees, _SIFT_NODES), np.uint32)
    child = tree * _SIFT_NODES + 2 * node + 1
    leaf = child + tree - _SIFT_NODES
    return np.asarray(np.where(2 * node + 1 < _SIFT_NODES, child, leaf).ravel(), np.uint32)


@kernel
def _scan(
    planes: NDArray[np.uint8],
    own: tuple[int, int, int, int],
    feature_offsets: NDArray[np.uint32],
    screen: Forest,
    sift: Forest,
    children: NDArray[np.uint32],
    windows: Windows,
    sums: Sums,
) -> int:
    _, rows, columns = planes.shape
    cells, group_sums = planes.ravel(), np.empty(_RUN_WINDOWS, np.int8)
    _screen(cells, rows, columns, feature_offsets, screen, group_sums, sums)
    peaks = _find_peaks(sums, columns, own, np.int16(screen.floors[-1]), windows)
    features, offsets = sift.features.ravel(), np.empty(len(children), np.uint32)
    for node in range(len(offsets)):
        offsets[node] = feature_offsets[features[node]]
    trees = offsets, sift.thresholds.ravel(), children, sift.leaves.ravel(), sift.floors
    return _sift(cells, *trees, windows[:peaks], sums)


@subroutine
def _screen(
    cells: NDArray[np.uint8],
    rows: int,
    columns: int,
    feature_offsets: NDArray[np.uint32],
    forest: Forest,
    group_sums: NDArray[np.int8],
    sums: Sums,
) -> None:
    """Sum every window's leaves, treating the tile as one long row so that vectors are full.

    Window i's sum is item `columns + 1 + i`: all around lie sums that cannot pass.
    """
    last_column = columns - WINDOW_CELLS
    count = (rows - WINDOW_CELLS) * columns + last_column + 1
    sums[:], group_sums[:] = _NO_WINDOW, 0
    for start in range(0, count, _RUN_WINDOWS):
        length, run = min(_RUN_WINDOWS, count - start), sums[columns + 1 + start :]
        run[:length] = 0
        for tree in range(len(forest.floors)):
            _add_tree(cells[start:], feature_offsets, forest, tree, group_sums[:length])
            if (tree + 1) % GROUP_TREES == 0:
                for i in range(length):
                    run[i] += group_sums[i]
                    group_sums[i] = 0
    for row in range(1, rows - WINDOW_CELLS + 1):
        sums[row * columns + last_column + 2 : (row + 1) * columns + 1] = _NO_WINDOW


@subroutine
def _add_tree(
    cells: NDArray[np.uint8],
    offsets: NDArray[np.uint32],
    forest: Forest,
    tree: int,
    sums: NDArray[np.int8],
) -> None:
    """Test all seven nodes and select the leaf, with no branch, so that the loop vectorises."""
    features = forest.features[tree]
    o0, o1, o2 = offsets[features[0]], offsets[features[1]], offsets[features[2]]
    o3, o4 = offsets[features[3]], offsets[features[4]]
    o5, o6 = offsets[features[5]], offsets[features[6]]
    t0, t1, t2, t3, t4, t5, t6 = forest.thresholds[tree]
    v0, v1, v2, v3, v4, v5, v6, v7 = forest.leaves[tree]
    for i in range(len(sums)):
        at = np.uint64(i)
        under3 = v1 if cells[at + o3] > t3 else v0
        under4 = v3 if cells[at + o4] > t4 else v2
        under5 = v5 if cells[at + o5] > t5 else v4
        under6 = v7 if cells[at + o6] > t6 else v6
        under1 = under4 if cells[at + o1] > t1 else under3
        under2 = under6 if cells[at + o2] > t2 else under5
        sums[i] += under2 if cells[at + o0] > t0 else under1


@subroutine
def _find_peaks(
    sums: Sums, columns: int, own: tuple[int, int, int, int], floor: np.int16, windows: Windows
) -> int:
    """List and count the tile's own windows that reach the floor and beat those beside them."""
    top, bottom, first_column, end_column = own
    above, left, here = sums[1:], sums[columns:], sums[columns + 1 :]
    right, below = sums[columns + 2 :], sums[2 * columns + 1 :]
    for i in range(len(below)):
        before, after = max(above[i], left[i]), max(max(right[i], below[i]), floor)
        windows[i] = (here[i] > before) & (here[i] >= after)
    found = np.uint64(0)
    for row in range(top, bottom):
        for i in range(row * columns + first_column, row * columns + end_column):
            is_peak, windows[found] = windows[np.uint64(i)], i
            found += is_peak
    return int(np.int64(found))


@subroutine
def _sift(
    cells: NDArray[np.uint8],
    offsets: NDArray[np.uint32],
    thresholds: NDArray[np.uint8],
    children: NDArray[np.uint32],
    leaves: NDArray[np.int8],
    floors: NDArray[np.int32],
    windows: Windows,
    sums: Sums,
) -> int:
    """Move the windows that pass to the front, and count them. The trees are flattened."""
    found = 0
    for i in range(len(windows)):
        window, total = cells[windows[i] :], 0
        for group in range(len(floors) // GROUP_TREES):
            for member in range(GROUP_TREES):
                node = np.uint64((group * GROUP_TREES + member) * _SIFT_NODES)
                for _ in range(SIFT_DEPTH):
                    node = children[node] + np.uint64(window[offsets[node]] > thresholds[node])
                total += leaves[node]
            if total < floors[(group + 1) * GROUP_TREES - 1]:
                break
        else:
            windows[found], sums[found] = windows[i], total
            found += 1
    return found
