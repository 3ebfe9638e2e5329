"""Geometry of boxes, each a row of x, y, width and height."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from millsight.vision.kernels import kernel

Boxes: TypeAlias = NDArray[np.float32]
Scores: TypeAlias = NDArray[np.float32]

_BAND_PX = 256


def centres(boxes: Boxes) -> NDArray[np.float32]:
    return boxes[:, :2] + boxes[:, 2:] / np.float32(2)


def sizes(boxes: Boxes) -> NDArray[np.float32]:
    return (boxes[:, 2] + boxes[:, 3]) / 2


def boxes_around(middles: NDArray[np.floating], sides: NDArray[np.floating]) -> Boxes:
    """Boxes from centres (n, 2) and sides (n, 2)."""
    return np.concatenate([middles - sides / 2, sides], axis=1, dtype=np.float32)


def squared(boxes: Boxes) -> Boxes:
    """Squares of the same centre and size, which are all that a window or a patch can tell."""
    return boxes_around(centres(boxes), sizes(boxes)[:, None].repeat(2, axis=1))


def clip_boxes(boxes: Boxes, width: int, height: int) -> Boxes:
    """The part of each box inside a picture, which is at least one pixel."""
    limit = np.array([width, height], np.float32)
    low = np.minimum(np.maximum(boxes[:, :2], 0), limit - 1)
    high = np.minimum(np.maximum(boxes[:, :2] + boxes[:, 2:], low + 1), limit)
    return np.concatenate([low, high - low], axis=1, dtype=np.float32)


@kernel
def shared_area(boxes: Boxes, i: int, others: Boxes, j: int) -> float:
    right = min(boxes[i, 0] + boxes[i, 2], others[j, 0] + others[j, 2])
    bottom = min(boxes[i, 1] + boxes[i, 3], others[j, 1] + others[j, 3])
    width, height = right - max(boxes[i, 0], others[j, 0]), bottom - max(boxes[i, 1], others[j, 1])
    return float(max(width, 0) * max(height, 0))


def meeting_pairs(boxes: Boxes) -> NDArray[np.int64]:
    """Rows (i, j) for all boxes that overlap, with j < i."""
    order = np.argsort(boxes[:, 0])
    return _sweep(boxes[order], order)


@kernel
def _sweep(boxes: Boxes, names: NDArray[np.int64]) -> NDArray[np.int64]:
    """With boxes in order from the left, each need only be compared with the next few.

    A tall picture is swept in bands, so that the work grows no faster than its area.
    """
    bands = np.empty((len(boxes), 2), np.int64)
    first_band = last_band = 0
    for i in range(len(boxes)):
        bands[i, 0], bands[i, 1] = boxes[i, 1] // _BAND_PX, (boxes[i, 1] + boxes[i, 3]) // _BAND_PX
        first_band, last_band = min(first_band, bands[i, 0]), max(last_band, bands[i, 1])
    members, room = np.empty(len(boxes), np.uint32), 8 * len(boxes)
    while True:
        pairs, found = np.empty((room + 1, 2), np.int64), 0
        for band in range(first_band, last_band + 1):
            count = 0
            for i in range(len(boxes)):
                members[count] = i
                count += (bands[i, 0] <= band) & (band <= bands[i, 1])
            for place in range(count):
                i = members[place]
                right, top, bottom = (
                    boxes[i, 0] + boxes[i, 2],
                    boxes[i, 1],
                    boxes[i, 1] + boxes[i, 3],
                )
                for later in range(place + 1, count):
                    j = members[later]
                    if boxes[j, 0] >= right:
                        break
                    row = min(found, room)
                    pairs[row, 0], pairs[row, 1] = max(names[i], names[j]), min(names[i], names[j])
                    meet = (boxes[j, 1] < bottom) & (boxes[j, 1] + boxes[j, 3] > top)
                    # A pair belongs to the band in which its overlap begins.
                    found += meet & (max(bands[i, 0], bands[j, 0]) == band)
        if found <= room:
            return pairs[:found]
        room = found


def suppress(
    boxes: Boxes, scores: Scores, max_iou: float, max_covered: float = 1.0
) -> NDArray[np.intp]:
    """Indices, best first, of the boxes that no better box overlaps too much.

    `max_covered` limits the share of the smaller of two boxes that lies in the other.
    """
    order = np.argsort(-scores, kind="stable")
    ranked = boxes[order]
    pairs = meeting_pairs(ranked)
    return order[_unsuppressed(ranked, pairs[np.argsort(pairs[:, 0])], max_iou, max_covered)]


@kernel
def _unsuppressed(
    ranked: Boxes, pairs: NDArray[np.int64], max_iou: float, max_covered: float
) -> NDArray[np.bool_]:
    kept = np.full(len(ranked), True, np.bool_)
    for row in range(len(pairs)):
        i, j = pairs[row, 0], pairs[row, 1]
        if kept[i] and kept[j]:
            shared = shared_area(ranked, i, ranked, j)
            first, second = ranked[i, 2] * ranked[i, 3], ranked[j, 2] * ranked[j, 3]
            kept[i] = shared <= max_iou * (first + second - shared) and (
                max_covered >= 1 or shared <= max_covered * min(first, second)
            )
    return kept


@kernel
def overlaps(boxes: Boxes, others: Boxes) -> NDArray[np.float32]:
    """The intersection over union of every box with every other box."""
    iou = np.empty((len(boxes), len(others)), np.float32)
    for i in range(len(boxes)):
        for j in range(len(others)):
            shared = shared_area(boxes, i, others, j)
            iou[i, j] = shared / (boxes[i, 2] * boxes[i, 3] + others[j, 2] * others[j, 3] - shared)
    return iou
