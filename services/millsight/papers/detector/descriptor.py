"""Dalal and Triggs's HOG descriptor, read from an integral histogram of the gradients."""

from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, centres, sizes
from millsight.detector.hog.channels import row_gradients
from millsight.vision.kernels import kernel, subroutine
from millsight.vision.pictures import Picture

Grey: TypeAlias = NDArray[np.uint8]

WINDOW_CELLS = 8
WINDOW_BLOCKS = WINDOW_CELLS - 1
"""A block is two cells wide, and blocks lie one cell apart."""
END_SHARE = 0.75
"""An end spans this much of its window; the rest shows its surroundings."""
HYSTERESIS_LIMIT = 0.2
# Whole numbers wrap round without loss, so a cell's sum is exact however large the picture.
MAGNITUDE_STEPS = 4096


class HogSetting(NamedTuple):
    window_px: int
    bins: int

    @property
    def name(self) -> str:
        return f"HOG{self.window_px}-{self.bins}"

    @property
    def cell_px(self) -> int:
        return self.window_px // WINDOW_CELLS

    @property
    def length(self) -> int:
        return WINDOW_BLOCKS**2 * 4 * self.bins


SETTINGS = tuple(HogSetting(window_px, bins) for window_px in (64, 48, 32) for bins in (8, 9))
BEST_SETTING = HogSetting(64, 9)


def enhance_contrast(picture: Picture) -> Grey:
    """Even out the light. The paper names no method; this is adaptive histogram equalisation."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    return np.asarray(cv2.createCLAHE(clipLimit=2).apply(grey))


def describe_blocks(bordered: Grey, setting: HogSetting, stride_px: int) -> NDArray[np.float32]:
    """The normalised block at every stride of a picture that has a border of one pixel."""
    return _blocks(_integral_histogram(bordered, setting.bins), setting.cell_px, stride_px)


def describe_window(bordered: Grey, setting: HogSetting) -> NDArray[np.float32]:
    return describe_blocks(bordered, setting, setting.cell_px).ravel()


@kernel
def _integral_histogram(bordered: Grey, bins: int) -> NDArray[np.uint32]:
    """Item (y, x, bin) sums the gradients of that direction above y and to the left of x."""
    height, width = bordered.shape[0] - 2, bordered.shape[1] - 2
    integral = np.zeros((height + 1, width + 1, bins), np.uint32)
    dx, dy = np.empty(width, np.float32), np.empty(width, np.float32)
    borders = np.arange(1, bins) * np.pi / bins
    cosines, sines = np.cos(borders), np.sin(borders)
    along_row = np.empty(bins, np.uint32)
    for y in range(height):
        row_gradients(bordered, y, dx, dy)
        along_row[:] = 0
        for x in range(width):
            # Directions have no sign: fold them into 0 to 180 degrees, then count borders passed.
            sign = -1 if dy[x] < 0 or (dy[x] == 0 and dx[x] < 0) else 1
            passed = 0
            for border in range(bins - 1):
                passed += sign * (dy[x] * cosines[border] - dx[x] * sines[border]) > -1e-9
            along_row[passed] += int(np.sqrt(dx[x] ** 2 + dy[x] ** 2) * MAGNITUDE_STEPS)
            for direction in range(bins):
                integral[y + 1, x + 1, direction] = (
                    integral[y, x + 1, direction] + along_row[direction]
                )
    return integral


@kernel
def _blocks(integral: NDArray[np.uint32], cell_px: int, stride_px: int) -> NDArray[np.float32]:
    height, width, bins = integral.shape
    rows = (height - 1 - 2 * cell_px) // stride_px + 1
    columns = (width - 1 - 2 * cell_px) // stride_px + 1
    blocks = np.empty((rows, columns, 4 * bins), np.float32)
    for row in range(rows):
        for column in range(columns):
            block = blocks[row, column]
            for cell in range(4):
                top = row * stride_px + cell // 2 * cell_px
                left = column * stride_px + cell % 2 * cell_px
                bottom, right = top + cell_px, left + cell_px
                for direction in range(bins):
                    block[cell * bins + direction] = np.uint32(
                        integral[bottom, right, direction]
                        - integral[bottom, left, direction]
                        - integral[top, right, direction]
                        + integral[top, left, direction]
                    )
            _normalise(block, HYSTERESIS_LIMIT)
            _normalise(block, 1.0)
    return blocks


@subroutine
def _normalise(block: NDArray[np.float32], limit: float) -> None:
    squares = np.float32(1e-10)
    for i in range(len(block)):
        squares += block[i] * block[i]
    gain = np.float32(1) / np.sqrt(squares)
    for i in range(len(block)):
        block[i] = min(block[i] * gain, np.float32(limit))


class Views:
    def __init__(self, picture: Picture, setting: HogSetting) -> None:
        self._octaves = [enhance_contrast(picture)]
        self._setting = setting

    def zoom(self, end_px: float) -> float:
        return self._setting.window_px * END_SHARE / end_px

    def cut(self, left: float, top: float, zoom: float, width: int, height: int) -> Grey:
        """A view of this size whose corner is at (left, top), with a border of one pixel."""
        octave = max(int(-np.log2(zoom)), 0)
        step = 0.5**octave / zoom
        x, y = (corner * 0.5**octave - step / 2 - 0.5 for corner in (left, top))
        view = cv2.warpAffine(
            self._octave(octave),
            np.array([[step, 0, x], [0, step, y]]),
            (width + 2, height + 2),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return np.asarray(view)

    def _octave(self, octave: int) -> Grey:
        while len(self._octaves) <= octave:
            grey = self._octaves[-1]
            rows, columns = (max(side // 2, 1) for side in grey.shape)
            half = cv2.resize(
                grey[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA
            )
            self._octaves.append(np.asarray(half))
        return self._octaves[octave]

    def describe(self, boxes: Boxes) -> NDArray[np.float32]:
        """The descriptor of the window around each box."""
        side = self._setting.window_px
        descriptors = np.empty((len(boxes), self._setting.length), np.float32)
        for row, ((x, y), end_px) in enumerate(zip(centres(boxes), sizes(boxes), strict=True)):
            reach = end_px / END_SHARE / 2
            window = self.cut(x - reach, y - reach, self.zoom(end_px), side, side)
            descriptors[row] = describe_window(window, self._setting)
        return descriptors
