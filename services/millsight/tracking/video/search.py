"""Finds a frame's ends. On a belt, small ones cost the most, so they are sought only in windows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import cv2
import numpy as np

from millsight.config.cameras import CameraSettings
from millsight.detector.finder import Detector
from millsight.detector.outlines import fit_outlines
from millsight.detector.search_area import Region
from millsight.tracking.belt.blobs import add_blobs
from millsight.tracking.frames import LEAST_SCORE, LISTED_SCORE
from millsight.tracking.video.changes import Cells
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture

SIZE_OVERLAP = 1.25
"""The search for small ends reaches this far into the sizes of the coarse one."""
EXPLAINED_DIAMETERS = 0.62
"""From a plain end's centre: its bark and its shadow change the picture too."""
CHEAP_SHARE = 0.05
"""Of the picture. Windows that cover more wait for a sweep."""
MOST_WINDOWS = 4
SAME_SIZE = 1.6
LANE_MARGIN = 0.2
"""Of its width, on each side: an end is known partly by what surrounds it."""
_ROW_STEP = 16


class Search(Enum):
    WHOLE = auto()
    NOTHING = auto()
    """The picture is as it was when nothing was found in it."""

    @property
    def least_sought_px(self) -> float:
        return 0.0


class Place(NamedTuple):
    """Where something that may be a log was last seen, and how far it may have gone since."""

    at: complex
    diameter_px: float
    reach_px: float


@dataclass(frozen=True)
class BeltSearch:
    coarse_px: float
    """Ends from this size up are sought all along the lane."""
    is_everywhere: bool
    """And outside it."""
    changed: Cells
    is_sweep: bool
    followed: list[Place]

    @property
    def least_sought_px(self) -> float:
        """Smaller ends are sought only in windows."""
        return SIZE_OVERLAP * self.coarse_px


def find_ends(
    detector: Detector,
    picture: Picture,
    camera: CameraSettings,
    search: Search | BeltSearch = Search.WHOLE,
) -> LogEnds:
    if search is Search.NOTHING:
        return fit_outlines(picture, [], [])
    least_px, greatest_px = camera.diameter_range_px or (0, math.inf)
    if isinstance(search, BeltSearch) and least_px * SIZE_OVERLAP < search.coarse_px < greatest_px:
        ends = _large_ends(detector, picture, camera, search, greatest_px)
        sizes_px = least_px, search.least_sought_px
        for window in _windows(search, ends, picture, camera):
            ends = _merged(ends, _detect(detector, picture, camera, window, sizes_px))
    else:
        ends = _detect(detector, picture, camera, camera.region, camera.diameter_range_px)
    return add_blobs(picture, ends, camera) if camera.kind == "conveyor" else ends


def _detect(
    detector: Detector,
    picture: Picture,
    camera: CameraSettings,
    region: Region | None,
    sizes_px: tuple[float, float] | None,
) -> LogEnds:
    return detector.detect(picture, region, sizes_px, LEAST_SCORE[camera.kind], fast=True)


def _large_ends(
    detector: Detector, picture: Picture, camera: CameraSettings, search: BeltSearch, most_px: float
) -> LogEnds:
    """In the lane: the rows that have changed, or that hold something which is followed."""
    sizes_px, height = (search.coarse_px, most_px), len(picture)
    rows = np.flatnonzero(search.changed.any(axis=1)) * height / len(search.changed)
    edges = [*rows[:1], *rows[-1:]] + [
        place.at.imag + way * place.diameter_px / 2 for place in search.followed for way in (-1, 1)
    ]
    if camera.region or search.is_everywhere or not edges:
        return _detect(detector, picture, camera, camera.region, sizes_px)
    margin_px = max(LANE_MARGIN * (max(edges) - min(edges)), search.coarse_px)
    top = max(int(min(edges) - margin_px), 0) // _ROW_STEP * _ROW_STEP
    lane = picture[top : max(int(max(edges) + margin_px), 0)]
    if len(lane) < search.coarse_px:
        return fit_outlines(picture, [], [])
    boxes, scores = detector.model.find(lane, sizes_px)
    boxes[:, 1] += top
    likely = scores >= LEAST_SCORE[camera.kind]
    return fit_outlines(picture, boxes[likely], scores[likely])


def _windows(
    search: BeltSearch, ends: LogEnds, picture: Picture, camera: CameraSettings
) -> Iterator[Region]:
    """Around small things that are followed, and changes that no large end explains."""
    height, width = picture.shape[:2]
    rows, columns = search.changed.shape
    cell_px = width / columns, height / rows

    def draw(mask: Cells, at: complex, radius_px: float, value: int) -> None:
        centre = int(at.real / cell_px[0]), int(at.imag / cell_px[1])
        radii = math.ceil(radius_px / cell_px[0]) + 1, math.ceil(radius_px / cell_px[1]) + 1
        cv2.ellipse(mask, centre, radii, 0, 0, 360, [value], cv2.FILLED)

    mask = search.changed.copy()
    for x, y, major, *_ in ends.ellipses[ends.scores >= LISTED_SCORE].tolist():
        draw(mask, complex(x, y), EXPLAINED_DIAMETERS * major, 0)
    small = [place for place in search.followed if place.diameter_px < search.least_sought_px]
    for place in search.followed:
        if place not in small:
            draw(mask, place.at, EXPLAINED_DIAMETERS * place.diameter_px, 0)
    left, top, across, down = camera.region or (0, 0, width, height)
    if not search.is_sweep and _area(_boxes(mask)) > CHEAP_SHARE * mask.size:
        mask[:] = 0
    for place in small:
        draw(mask, place.at, place.diameter_px / 2 + place.reach_px, 1)
    for column, row, column_count, row_count in _boxes(mask):
        x, y = max(int(column * cell_px[0]), left), max(int(row * cell_px[1]), top)
        right = min(math.ceil((column + column_count) * cell_px[0]), left + across)
        bottom = min(math.ceil((row + row_count) * cell_px[1]), top + down)
        if right > x and bottom > y:
            yield x, y, right - x, bottom - y


def _boxes(mask: Cells) -> list[Region]:
    """Around the patches of a mask. Each search has a fixed cost, so many become one."""
    if not mask.any():
        return []
    joined = cv2.dilate(mask, np.ones((5, 5), np.uint8))
    outlines, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    patches = [joined] if len(outlines) > MOST_WINDOWS else outlines
    return [(x, y, across, down) for x, y, across, down in map(cv2.boundingRect, patches)]


def _area(boxes: list[Region]) -> int:
    return sum(across * down for _, _, across, down in boxes)


def _merged(ends: LogEnds, more: LogEnds) -> LogEnds:
    """Of two that are one end the likelier stays. One inside a likelier end is only its heart."""
    if not (len(ends) and len(more)):
        return ends.joined(more)
    offsets = ends.ellipses[:, None, :2] - more.ellipses[:, :2]
    sizes_px, other_px = ends.diameters_px[:, None], more.diameters_px
    overlap = np.linalg.norm(offsets, axis=2) < np.maximum(sizes_px, other_px) / 2
    is_same = np.maximum(sizes_px, other_px) < SAME_SIZE * np.minimum(sizes_px, other_px)
    is_better = np.minimum(more.scores, LISTED_SCORE) > ends.scores[:, None]
    kept = ends.select(~(overlap & is_same & is_better).any(axis=1))
    return kept.joined(more.select(~(overlap & ~is_better).any(axis=0)))
