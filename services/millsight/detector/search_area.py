"""Where in a picture, and at what sizes, a camera's settings ask for ends."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, centres
from millsight.vision.pictures import Picture

Region = tuple[int, int, int, int]
"""x, y, width and height, in pixels."""

_RANGE_SLACK = 1.4


@dataclass(frozen=True)
class SearchArea:
    region: Region
    part: tuple[slice, slice]
    """Rows and columns a little beyond the region, so that an end on its border is seen whole."""
    least_px: float
    greatest_px: float

    @classmethod
    def of(
        cls, picture: Picture, region: Region | None, diameter_range_px: tuple[float, float] | None
    ) -> Self:
        x, y, width, height = region or (0, 0, picture.shape[1], picture.shape[0])
        reach_px = diameter_range_px[1] if diameter_range_px else min(width, height) / 2
        margin = round(min(reach_px / 2, max(picture.shape)))
        rows = slice(max(y - margin, 0), y + height + margin)
        columns = slice(max(x - margin, 0), x + width + margin)
        return cls((x, y, width, height), (rows, columns), *(diameter_range_px or (0, np.inf)))

    @property
    def corner(self) -> tuple[int, int]:
        return self.part[1].start, self.part[0].start

    def holds(self, boxes: Boxes) -> NDArray[np.bool_]:
        """Whether each box's centre is in the region."""
        within = centres(boxes) - self.region[:2]
        return np.asarray(((within >= 0) & (within < self.region[2:])).all(axis=1))

    def fits(self, boxes: Boxes) -> NDArray[np.bool_]:
        """Whether each box is about within the range of sizes."""
        longer = boxes[:, 2:].max(axis=1)
        return np.asarray(
            (longer * _RANGE_SLACK >= self.least_px) & (longer <= self.greatest_px * _RANGE_SLACK)
        )
