"""Where a frame differs from an earlier one, by frame differencing on a coarse grid of cells."""

import math
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.vision.kernels import kernel
from millsight.vision.video import LazyPicture, VideoPicture

Cells: TypeAlias = NDArray[np.uint8]
"""(rows, columns): each cell's mean grey, or a mask of cells. They tile the upright picture."""

CELL_COUNT = 160 * 90
"""At 1080p a cell is 12 pixels wide, so the least end that can be found covers one."""
LEAST_CELL_PX = 4
SAMPLED_ROWS = 3
NOISE_LEVELS = 5
NOISE_SHARE = 0.15
"""A cell has changed by more than noise and flicker if by this share of its level, and those."""


def cells_of(lazy: LazyPicture) -> Cells:
    if isinstance(lazy, VideoPicture) and (luma := lazy.luma) is not None:
        cells = _grid(luma, lazy.frame.width, 1)
        return np.ascontiguousarray(np.rot90(cells, lazy.quarter_turns))
    picture = lazy.picture
    return _grid(picture.reshape(len(picture), -1), picture.shape[1], 3)


def changed_cells(cells: Cells, former: Cells | None) -> Cells:
    if former is None or former.shape != cells.shape:
        return np.ones_like(cells)
    allowed = cv2.convertScaleAbs(cv2.min(cells, former), alpha=NOISE_SHARE, beta=NOISE_LEVELS)
    return np.greater(cv2.absdiff(cells, former), allowed).view(np.uint8)


def _grid(rows: NDArray[np.uint8], width: int, channels: int) -> Cells:
    cell_px = max(math.sqrt(width * len(rows) / CELL_COUNT), LEAST_CELL_PX)
    cells = np.empty((max(round(len(rows) / cell_px), 1), max(round(width / cell_px), 1)), np.uint8)
    # Read-only whatever it was, so that the kernel is compiled once.
    rows = rows.view()
    rows.flags.writeable = False
    _average_cells(rows, width * channels, cells)
    return cells


@kernel
def _average_cells(rows: NDArray[np.uint8], length: int, cells: Cells) -> None:
    sums = np.empty(length, np.uint16)
    row_count, column_count = cells.shape
    for row in range(row_count):
        sums[:] = 0
        for sample in range(SAMPLED_ROWS):
            line = rows[int((row + (sample + 0.5) / SAMPLED_ROWS) * len(rows) / row_count)]
            for x in range(length):
                sums[x] += line[x]
        for column in range(column_count):
            part = sums[column * length // column_count : (column + 1) * length // column_count]
            total = np.uint32(0)
            for x in range(len(part)):
                total += part[x]
            cells[row, column] = np.float32(total) / np.float32(SAMPLED_ROWS * len(part))
