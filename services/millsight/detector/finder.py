"""Find and outline the log ends of a picture."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Self

import cv2
import numpy as np

from millsight.detector.boxes import Boxes, Scores, centres
from millsight.detector.model import SHIPPED_MODEL, DetectorModel, EndFinder
from millsight.detector.outlines import fit_outlines
from millsight.vision.archive import kind_of
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture, as_picture

Region = tuple[int, int, int, int]
"""x, y, width and height, in pixels."""

_OTHER_KINDS = {"paper detector": "millsight.papers.detector.model:PaperModel"}
"""The class that reads each other kind of model file. By name, since it builds on this package."""


class Detector:
    """It keeps nothing between pictures, so any number of threads may share one."""

    def __init__(self, model: EndFinder) -> None:
        self.model = model

    @classmethod
    def load(cls, path: Path | None = None) -> Self:
        """Open a model from `train detector`, or the shipped one."""
        if path and (reader := _OTHER_KINDS.get(kind_of(path))):
            return cls(resolve_name(reader).load(path))
        return cls(DetectorModel.load(path or SHIPPED_MODEL))

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that the first frame does not wait."""
        picture = np.zeros((96, 96, 3), np.uint8)
        cv2.circle(picture, (48, 48), 24, (120, 170, 210), cv2.FILLED)
        self.model.find(picture)
        fit_outlines(picture, np.array([[24, 24, 48, 48]], np.float32), np.ones(1, np.float32))

    def detect(
        self,
        picture: Picture,
        region: Region | None = None,
        diameter_range_px: tuple[float, float] | None = None,
        least_score: float = 0.5,
    ) -> LogEnds:
        """The ends whose centres lie in the region. Only sizes about the range are searched."""
        picture = as_picture(picture)
        if region is None:
            boxes, scores = self.model.find(picture, diameter_range_px)
        else:
            boxes, scores = self._find_within(picture, region, diameter_range_px)
        likely = scores >= least_score
        return fit_outlines(picture, boxes[likely], scores[likely])

    def score_boxes(self, picture: Picture, boxes: Boxes) -> Scores:
        """A score for each box as it is given: the higher, the likelier that it holds an end."""
        return self.model.score_boxes(as_picture(picture), np.ascontiguousarray(boxes, np.float32))

    def _find_within(
        self, picture: Picture, region: Region, diameter_range_px: tuple[float, float] | None
    ) -> tuple[Boxes, Scores]:
        x, y, width, height = region
        # Look a little beyond the region, so that an end on its border is seen whole.
        greatest_px = diameter_range_px[1] if diameter_range_px else min(width, height) / 2
        margin = round(min(greatest_px / 2, max(picture.shape)))
        left, top = max(x - margin, 0), max(y - margin, 0)
        part = picture[top : y + height + margin, left : x + width + margin]
        if not part.size:
            return np.empty((0, 4), np.float32), np.empty(0, np.float32)
        boxes, scores = self.model.find(part, diameter_range_px)
        boxes[:, :2] += (left, top)
        within = centres(boxes) - (x, y)
        inside = ((within >= 0) & (within < (width, height))).all(axis=1)
        return boxes[inside], scores[inside]
