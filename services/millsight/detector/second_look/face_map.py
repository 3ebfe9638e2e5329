"""What the network sees in a picture: where cut faces are, and the box of the end around each.

The network knows ends of about 14 to 150 pixels, so it runs on a pyramid of the picture. Coarse
levels cost little. A finer one is added only where there are signs of ends too small for the last.
"""

import math
from dataclasses import dataclass
from itertools import product
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import (
    Boxes,
    Float32Array,
    Scores,
    boxes_around,
    centres,
    paired_overlaps,
    sizes,
)
from millsight.detector.rescoring import probability
from millsight.detector.search_area import SearchArea
from millsight.detector.second_look.runtime import Inference
from millsight.vision.pictures import Picture

CELL_PX = 4
UNIT_PX = 40
"""The network gives a box's sides as logarithms of their ratio to this."""
PADDING_BGR = (104, 116, 124)
FACE, CENTRE, SHIFT, SIDES = 0, 1, slice(2, 4), slice(4, 6)
"""The planes of its output. The first two are log odds; the shift is in sizes of the end."""

_STRIDE_PX = 32
_TILE_PX, _TILE_MARGIN_PX = 1024, 64
_FIRST_LEVEL_PIXELS = 420**2
_LAST_LEVEL_SIDE_PX = 130
_MOST_LEVEL_PIXELS = 3e6
_MOST_ZOOM = 1.7
_SMALL_END_PX = 24
_TINY_END_PX, _FEWEST_TINY_ENDS = 15, 4
"""Beyond the picture's own resolution a level shows nothing new, so it takes more to earn one."""
_KNOWN_SIZES_PX, _TRUST = np.log([8, 16, 28, 80, 130, 200]), [0, 0.3, 1, 1, 0.4, 0]
_LEAST_PEAK = 0.12
_PROBES = np.array(list(product((-0.12, 0, 0.12), repeat=2)), np.float32)
"""Where a box is looked up, in its sides from its centre."""


@dataclass(frozen=True)
class MapLevel:
    zoom: float
    corner: Float32Array
    """Of the part that it covers, in the picture."""
    planes: Float32Array
    """(rows, columns, 6)."""

    @classmethod
    def of(cls, network: Inference, picture: Picture, zoom: float, part: tuple[slice, ...]) -> Self:
        pixels = picture[part]
        if min(pixels.shape[:2]) * zoom < 1:
            pixels = np.full((1, 1, 3), PADDING_BGR, np.uint8)
        else:
            smoothly = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
            pixels = np.asarray(cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=smoothly))
        planes = _run_in_tiles(network, pixels)
        planes[..., : CENTRE + 1] = probability(planes[..., : CENTRE + 1])
        return cls(zoom, np.array([part[1].start, part[0].start], np.float32), planes)

    def peaks(self, least: float) -> Boxes:
        centre = np.ascontiguousarray(self.planes[..., CENTRE])
        highest = cv2.dilate(centre, np.ones((3, 3), np.uint8))
        return self.boxes_at(np.argwhere((centre >= highest) & (centre > least))[:, ::-1])

    def boxes_at(self, cells: NDArray[np.integer]) -> Boxes:
        """The boxes that these cells (column, row) take themselves to be in."""
        values = self.planes[cells[:, 1], cells[:, 0]]
        sides = UNIT_PX * np.exp(values[:, SIDES].clip(-3, 3))
        middles = (cells + 0.5) * CELL_PX + values[:, SHIFT] * sides.mean(axis=1, keepdims=True)
        return boxes_around(middles / self.zoom + self.corner, sides / self.zoom)

    def cells_at(self, points: Float32Array) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """The nearest cell to each point, and whether the point lies in it."""
        cells = np.floor((points - self.corner) * self.zoom / CELL_PX).astype(np.intp)
        nearest = cells.clip(0, np.array(self.planes.shape[1::-1]) - 1)
        return nearest, (nearest == cells).all(axis=1)

    def trust(self, size_px: Float32Array) -> Float32Array:
        """From 0 to 1: how well the network knows ends of this size, at this zoom."""
        return np.asarray(np.interp(np.log(size_px * self.zoom), _KNOWN_SIZES_PX, _TRUST), "f4")


@dataclass(frozen=True)
class MapReading:
    """What the map says of some boxes."""

    boxes: Boxes
    """As the map would draw them."""
    scores: Scores
    """From 0 to 1: that the box is that of an end."""
    trust: Float32Array
    """Under 1 if no level shows the box at a size that the network knows well."""


@dataclass(frozen=True)
class FaceMap:
    levels: list[MapLevel]
    """From the coarsest. The finer ones may cover only a part of the picture."""

    @classmethod
    def of(cls, network: Inference, picture: Picture, area: SearchArea, likely_ends: Boxes) -> Self:
        whole = area.part
        height, width = picture[whole].shape[:2]
        zoom = min(math.sqrt(_FIRST_LEVEL_PIXELS / (width * height)), _MOST_ZOOM)
        levels = [MapLevel.of(network, picture, zoom, whole)]
        while min(width, height) * levels[0].zoom > _LAST_LEVEL_SIDE_PX:
            levels.insert(0, MapLevel.of(network, picture, levels[0].zoom / 2, whole))
        while 1.4 * zoom <= _MOST_ZOOM and (part := _unresolved(levels[-1], area, likely_ends)):
            affordable = math.sqrt(_MOST_LEVEL_PIXELS / max(picture[part].size / 3, 1))
            if affordable < 1.4 * zoom:
                break
            zoom = min(2 * zoom, _MOST_ZOOM, affordable)
            levels.append(MapLevel.of(network, picture, zoom, part))
        return cls(levels)

    def proposals(self) -> Boxes:
        found = [(level, level.peaks(_LEAST_PEAK)) for level in self.levels]
        return np.concatenate([boxes[level.trust(sizes(boxes)) > 0.1] for level, boxes in found])

    def faces(self) -> tuple[Float32Array, float]:
        """The chance of a cut face in each cell of the area, and a cell's side in its pixels.

        It is the mean of the finest levels that cover a place, since each has whims of its own.
        """
        first, finest = self.levels[0], self.levels[-1]
        size = (np.array(first.planes.shape[1::-1]) * finest.zoom / first.zoom).astype(int)
        faces = np.zeros(size[::-1], np.float32)
        for level in self.levels:
            scale = finest.zoom / level.zoom
            shift = (level.corner - first.corner) * finest.zoom / CELL_PX + (scale - 1) / 2
            planes = np.dstack([level.planes[..., FACE], np.ones_like(level.planes[..., FACE])])
            face, shown = cv2.split(
                cv2.warpAffine(planes, np.c_[scale * np.eye(2), shift], size.tolist())
            )
            faces += (face - shown * faces) * (1 if level is first else 0.6)
        return faces, CELL_PX / finest.zoom

    def read(self, boxes: Boxes) -> MapReading:
        """The cells in the middle of a box vote for it, if their own boxes agree with it."""
        count, size = len(boxes), sizes(boxes)
        points = (centres(boxes)[:, None] + _PROBES * boxes[:, None, 2:]).reshape(-1, 2)
        asked = boxes.repeat(len(_PROBES), axis=0)
        trust, scores = np.zeros((2, count), np.float32)
        weights, drawn = np.full(count, 1e-3, np.float32), 1e-3 * boxes
        for level in self.levels:
            cells, inside = level.cells_at(points)
            own = level.boxes_at(cells)
            agreement = np.clip((paired_overlaps(own, asked) - 0.35) / 0.2, 0, 1)
            votes = level.planes[cells[:, 1], cells[:, 0], CENTRE] * agreement
            votes = votes.reshape(count, len(_PROBES))
            level_trust = level.trust(size) * inside.reshape(votes.shape).any(axis=1)
            trust += level_trust
            scores += level_trust * np.sort(votes)[:, -3:].mean(axis=1)
            votes = level_trust[:, None] * votes**2
            weights += votes.sum(axis=1)
            drawn += (votes[..., None] * own.reshape(*votes.shape, 4)).sum(axis=1)
        return MapReading(drawn / weights[:, None], scores / (trust + 1e-6), np.minimum(trust, 1))


def _unresolved(
    level: MapLevel, area: SearchArea, likely_ends: Boxes
) -> tuple[slice, slice] | None:
    """Rows and columns around the ends that are too small for this level."""
    boxes = np.concatenate([likely_ends, level.peaks(0.3)])
    small_px, fewest = (_SMALL_END_PX, 1) if level.zoom < 0.9 else (_TINY_END_PX, _FEWEST_TINY_ENDS)
    small = boxes[sizes(boxes) * level.zoom < small_px]
    small = small[area.holds(small)]
    if len(small) < fewest or area.least_px * level.zoom >= small_px:
        return None
    margin = 2 * _SMALL_END_PX / level.zoom
    left, top = np.maximum(centres(small).min(axis=0) - margin, 0).astype(int).tolist()
    right, bottom = (centres(small).max(axis=0) + margin).astype(int).tolist()
    return slice(top, bottom), slice(left, right)


def _run_in_tiles(network: Inference, pixels: Picture) -> Float32Array:
    """Tiles bound the memory. Each sees a margin of its neighbours, so that no seam shows."""
    height, width = pixels.shape[:2]
    padding = 0, -height % _STRIDE_PX, 0, -width % _STRIDE_PX
    padded = cv2.copyMakeBorder(pixels, *padding, cv2.BORDER_CONSTANT, value=PADDING_BGR)
    planes = np.empty((padded.shape[0] // CELL_PX, padded.shape[1] // CELL_PX, 6), np.float32)
    for top, left in product(range(0, height, _TILE_PX), range(0, width, _TILE_PX)):
        y, x, reach = (
            max(top - _TILE_MARGIN_PX, 0),
            max(left - _TILE_MARGIN_PX, 0),
            _TILE_PX + _TILE_MARGIN_PX,
        )
        tile = padded[y : top + reach, x : left + reach]
        output = network(tile.transpose(2, 0, 1)[None].astype(np.float32))[0].transpose(1, 2, 0)
        output = output[(top - y) // CELL_PX :, (left - x) // CELL_PX :]
        planes[top // CELL_PX :, left // CELL_PX :][: len(output), : output.shape[1]] = output
    return planes[: -(-height // CELL_PX), : -(-width // CELL_PX)]
