"""Geometry of boxes, each a row of x, y, width and height."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from millsight.vision.kernels import inlined, kernel

Float32Array: TypeAlias = NDArray[np.float32]
Boxes: TypeAlias = NDArray[np.float32]
Scores: TypeAlias = NDArray[np.float32]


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
    clipped = np.array(boxes, np.float32, order="C")
    _clip(clipped, width, height)
    return clipped


@kernel
def _clip(boxes: Boxes, width: int, height: int) -> None:
    zero, one = np.float32(0), np.float32(1)
    for i in range(len(boxes)):
        for axis in range(2):
            start, limit = boxes[i, axis], np.float32(height if axis else width)
            low = min(max(start, zero), limit - one)
            high = min(max(start + boxes[i, axis + 2], low + one), limit)
            boxes[i, axis], boxes[i, axis + 2] = low, high - low


@inlined
def area(boxes: Boxes, i: int) -> np.float32:
    return np.float32(boxes[i, 2] * boxes[i, 3])


@inlined
def shared_area(boxes: Boxes, i: int, others: Boxes, j: int) -> np.float32:
    right = min(boxes[i, 0] + boxes[i, 2], others[j, 0] + others[j, 2])
    bottom = min(boxes[i, 1] + boxes[i, 3], others[j, 1] + others[j, 3])
    width, height = right - max(boxes[i, 0], others[j, 0]), bottom - max(boxes[i, 1], others[j, 1])
    return np.float32(max(width, np.float32(0)) * max(height, np.float32(0)))


@kernel
def overlaps(boxes: Boxes, others: Boxes) -> NDArray[np.float32]:
    """The intersection over union of every box with every other box."""
    iou = np.empty((len(boxes), len(others)), np.float32)
    for i in range(len(boxes)):
        for j in range(len(others)):
            shared = shared_area(boxes, i, others, j)
            iou[i, j] = shared / (area(boxes, i) + area(others, j) - shared)
    return iou


def paired_overlaps(boxes: Boxes, others: Boxes) -> NDArray[np.float32]:
    """The intersection over union of each box with the other in its row."""
    low = np.maximum(boxes[:, :2], others[:, :2])
    high = np.minimum(boxes[:, :2] + boxes[:, 2:], others[:, :2] + others[:, 2:])
    shared = np.maximum(high - low, 0).prod(axis=1)
    return np.asarray(shared / (boxes[:, 2:].prod(axis=1) + others[:, 2:].prod(axis=1) - shared))
