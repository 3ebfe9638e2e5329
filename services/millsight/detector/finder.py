"""Find and outline the log ends of a picture."""

import hashlib
from pathlib import Path
from pkgutil import resolve_name
from typing import Self

import cv2
import numpy as np

from millsight.detector.boxes import Boxes, Scores
from millsight.detector.model import SHIPPED_MODEL, DetectorModel, EndFinder
from millsight.detector.outlines import fit_outlines
from millsight.detector.search_area import Region, SearchArea
from millsight.detector.second_look.fusion import OWN_MODEL_WEIGHTS, SHIPPED_WEIGHTS
from millsight.detector.second_look.look import SecondLook
from millsight.vision.archive import kind_of
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture, as_picture

_OTHER_KINDS = {"paper detector": "millsight.papers.detector.model:PaperModel"}
"""The class that reads each other kind of model file. By name, since it builds on this package."""


class Detector:
    """It keeps nothing between pictures, so any number of threads may share one."""

    def __init__(
        self, model: EndFinder, second_look: SecondLook | None = None, file: Path | None = None
    ) -> None:
        self.model, self.second_look = model, second_look
        self.name = (
            f"{file.name} {hashlib.sha256(file.read_bytes()).hexdigest()[:12]}" if file else None
        )
        """The model's file and its digest, so that a load can say what counted it."""

    @classmethod
    def load(cls, path: Path | None = None) -> Self:
        """Open a model from `train detector`, or the shipped one. A paper's runs as published."""
        if path is None:
            return cls(
                DetectorModel.load(SHIPPED_MODEL), SecondLook(SHIPPED_WEIGHTS), SHIPPED_MODEL
            )
        if reader := _OTHER_KINDS.get(kind_of(path)):
            return cls(resolve_name(reader).load(path), None, path)
        return cls(DetectorModel.load(path), SecondLook(OWN_MODEL_WEIGHTS), path)

    def warm_up(self, *, fast: bool = True) -> None:
        """Compile or load kernels and networks now, so that the first frame does not wait."""
        picture = np.zeros((96, 96, 3), np.uint8)
        cv2.circle(picture, (48, 48), 24, (120, 170, 210), cv2.FILLED)
        self.model.find(picture)
        fit_outlines(picture, np.array([[24, 24, 48, 48]], np.float32), np.ones(1, np.float32))
        if not fast:
            self.detect(picture, least_score=0)

    def detect(
        self,
        picture: Picture,
        region: Region | None = None,
        diameter_range_px: tuple[float, float] | None = None,
        least_score: float = 0.5,
        *,
        fast: bool = False,
    ) -> LogEnds:
        """The ends whose centres lie in the region. Only sizes about the range are searched.

        `fast` leaves out the second look, and with it any doubts.
        """
        picture = as_picture(picture)
        area = SearchArea.of(picture, region, diameter_range_px)
        if not picture[area.part].size:
            return fit_outlines(picture, [], [])
        boxes, scores = self.model.find(picture[area.part], diameter_range_px)
        boxes[:, :2] += area.corner
        if self.second_look and not fast:
            return self.second_look.review(picture, area, boxes, scores, least_score)
        kept = (scores >= least_score) & area.holds(boxes)
        return fit_outlines(picture, boxes[kept], scores[kept])

    def score_boxes(self, picture: Picture, boxes: Boxes) -> Scores:
        """A score for each box as it is given: the higher, the likelier that it holds an end."""
        return self.model.score_boxes(as_picture(picture), np.ascontiguousarray(boxes, np.float32))
