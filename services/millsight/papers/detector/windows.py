"""Views of a picture in which ends of one size fill the descriptor's window."""

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, centres, sizes
from millsight.papers.detector.descriptor import (
    END_SHARE,
    Grey,
    HogSetting,
    describe_window,
    enhance_contrast,
)
from millsight.vision.pictures import Picture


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
