"""A picture's channels at the scale where ends of one size fit the forests' window."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, product

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes
from millsight.detector.hog.channels import CHANNELS, REACH_CELLS, compute_cells
from millsight.detector.pyramid import Plane, Pyramid
from millsight.vision.kernels import kernel

Windows = NDArray[np.uint32]
"""Each is the index of its first cell, in a flattened channel."""

WINDOW_CELLS = 9
WINDOW_FEATURES = CHANNELS * WINDOW_CELLS**2
END_CELLS = 6
"""The width of an end in the window."""
TILE_WINDOWS = 320
"""A level is cut into tiles of at most so many windows a side, which fit the processor's cache."""
_MARGIN_CELLS = WINDOW_CELLS // 2
# A window is also compared with the next one.
_OVERLAP_CELLS = REACH_CELLS + 1


@dataclass(frozen=True)
class LevelTile:
    """Part of a level.

    A margin lets the window's centre reach every cell of the picture: the window whose first
    cell is at row r and column c of the level is centred on the picture's cell r, c.
    """

    cells: NDArray[np.uint8]
    """(CHANNELS, rows, columns), with the margin or the overlap with other tiles."""
    corner: tuple[int, int]
    """The level's row and column at the first cell."""
    own: tuple[int, int, int, int]
    """The top, bottom, left and right of the windows here that belong to no other tile."""
    cell_px: tuple[float, float]
    end_px: float

    @property
    def feature_offsets(self) -> NDArray[np.uint32]:
        """How far each feature of a window lies from its first cell, in the flattened cells."""
        return _feature_offsets(*self.cells.shape[1:])

    def windows(self) -> Windows:
        top, bottom, left, right = self.own
        rows, columns = np.ogrid[top:bottom, left:right]
        return np.ravel(rows * self.cells.shape[2] + columns).astype(np.uint32)

    def windows_at(self, points: NDArray[np.floating]) -> Windows:
        """Those of its own windows that are centred on these points of the picture."""
        top, bottom, left, right = self.own
        column, row = ((points / self.cell_px).astype(int) - self.corner[::-1]).T
        here = (top <= row) & (row < bottom) & (left <= column) & (column < right)
        return np.asarray(row[here] * self.cells.shape[2] + column[here], np.uint32)

    def window_boxes(self, windows: Windows) -> Boxes:
        """The boxes of the ends that these windows would hold."""
        boxes = np.empty((len(windows), 4), np.float32)
        _place_boxes(windows, self.cells.shape[2], self.corner, self.cell_px, self.end_px, boxes)
        return boxes


def level_tiles(
    pyramid: Pyramid, end_px: float, tile_windows: int = TILE_WINDOWS
) -> Iterator[LevelTile]:
    cell_px = end_px / END_CELLS
    octave = max(0, math.floor(math.log2(cell_px / 2) + 1e-6))  # Gradients need two pixels a cell.
    lightness = pyramid.lightness(octave)
    height, width = lightness.shape[0] << octave, lightness.shape[1] << octave
    columns, rows = max(1, round(width / cell_px)), max(1, round(height / cell_px))
    lightness = _resized(lightness, 2 * columns, 2 * rows)
    warmth = _resized(pyramid.warmth(octave + 1), columns, rows)
    spans = _spans(rows, tile_windows), _spans(columns, tile_windows)
    for (top, bottom), (left, right) in product(*spans):
        y, x = max(top - _OVERLAP_CELLS, 0), max(left - _OVERLAP_CELLS, 0)
        end_y, end_x = min(bottom + _OVERLAP_CELLS, rows), min(right + _OVERLAP_CELLS, columns)
        shape = end_y - y + 2 * _MARGIN_CELLS, end_x - x + 2 * _MARGIN_CELLS
        cells = compute_cells(lightness, warmth, (y - _MARGIN_CELLS, x - _MARGIN_CELLS), shape)
        own = top - y, bottom - y, left - x, right - x
        yield LevelTile(cells, (y, x), own, (width / columns, height / rows), end_px)


@lru_cache
def _spans(windows: int, longest: int) -> list[tuple[int, int]]:
    count = math.ceil(windows / longest)
    return list(pairwise(windows * part // count for part in range(count + 1)))


def _resized(plane: Plane, width: int, height: int) -> Plane:
    if plane.shape == (height, width):
        return plane
    return np.asarray(cv2.resize(plane, (width, height), interpolation=cv2.INTER_LINEAR))


@lru_cache
def _feature_offsets(rows: int, columns: int) -> NDArray[np.uint32]:
    channel, row, column = np.indices((CHANNELS, WINDOW_CELLS, WINDOW_CELLS), np.uint32, True)
    return np.ravel((channel * rows + row) * columns + column)


@kernel
def _place_boxes(
    windows: Windows,
    columns: int,
    corner: tuple[int, int],
    cell_px: tuple[float, float],
    end_px: float,
    boxes: Boxes,
) -> None:
    for i in range(len(windows)):
        boxes[i, 0] = (corner[1] + windows[i] % columns + 0.5) * cell_px[0] - end_px / 2
        boxes[i, 1] = (corner[0] + windows[i] // columns + 0.5) * cell_px[1] - end_px / 2
        boxes[i, 2] = boxes[i, 3] = end_px
