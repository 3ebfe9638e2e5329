"""The paper's detector: a window that slides over every scale, and a forest that votes on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from millsight.detector.boxes import Boxes, Scores, boxes_around
from millsight.detector.suppression import suppress
from millsight.papers.detector.descriptor import WINDOW_BLOCKS, HogSetting, Views, describe_blocks
from millsight.papers.detector.forest import RandomForest
from millsight.vision.archive import ArchiveFormat
from millsight.vision.pictures import Picture

SMALLEST_END_PX = 16
SCALE_STEP = 2**0.25
STRIDES_PER_CELL = 2
# Memory is bounded by working through a scale in tiles of this many windows a side.
TILE_WINDOWS = 192
MAJORITY = 0.5
MAX_IOU = 0.3
MAX_COVERED = 0.6


class _Metadata(BaseModel):
    window_px: Literal[32, 48, 64]
    bins: Literal[8, 9]


PAPER_FORMAT = ArchiveFormat("paper detector", 1, _Metadata)


@dataclass(frozen=True)
class PaperModel:
    setting: HogSetting
    forest: RandomForest

    @classmethod
    def load(cls, path: Path) -> Self:
        archive = PAPER_FORMAT.read(path)
        setting = HogSetting(archive.metadata.window_px, archive.metadata.bins)
        features = archive.array("features", np.int32, None)
        forest = RandomForest(
            archive.array("roots", np.int32, None),
            features,
            archive.array("values", np.float32, len(features)),
            archive.array("children", np.int32, len(features), 2),
        )
        if not forest.is_sound(setting.length):
            raise archive.damaged("its trees lead nowhere")
        return cls(setting, forest)

    def save(self, path: Path) -> None:
        PAPER_FORMAT.write(
            path, _Metadata.model_validate(self.setting._asdict()), vars(self.forest)
        )

    def score_boxes(self, picture: Picture, boxes: Boxes) -> Scores:
        return self.forest.vote(Views(picture, self.setting).describe(boxes))

    def find(
        self, picture: Picture, diameter_range_px: tuple[float, float] | None = None
    ) -> tuple[Boxes, Scores]:
        """Square boxes, best first, and the share of the trees that voted for each."""
        height, width = picture.shape[:2]
        least_px, greatest_px = diameter_range_px or (0, np.inf)
        views = Views(picture, self.setting)
        hits = [(np.empty((0, 4), np.float32), np.empty(0, np.float32))]
        end_px = max(least_px, SMALLEST_END_PX)
        while end_px < min(greatest_px, height, width) * SCALE_STEP:
            hits += self._slide(views, end_px, width, height)
            end_px *= SCALE_STEP
        boxes, scores = (np.concatenate(part) for part in zip(*hits, strict=True))
        best = suppress(boxes, scores, MAX_IOU, MAX_COVERED)
        return boxes[best], scores[best]

    def _slide(
        self, views: Views, end_px: float, width: int, height: int
    ) -> Iterator[tuple[Boxes, Scores]]:
        """Centre a window on every stride of the picture, and yield each tile's hits."""
        window_px, zoom = self.setting.window_px, views.zoom(end_px)
        stride_px = self.setting.cell_px // STRIDES_PER_CELL
        counts = (np.array([width, height]) * zoom / stride_px).astype(int) + 1
        for first in product(*(range(0, count, TILE_WINDOWS) for count in counts)):
            tile = np.minimum(counts - first, TILE_WINDOWS)
            left, top = (np.array(first) * stride_px - window_px / 2) / zoom
            view = views.cut(left, top, zoom, *((tile - 1) * stride_px + window_px))
            blocks = describe_blocks(view, self.setting, stride_px)
            index = np.arange(blocks.size).reshape(blocks.shape)
            in_window = slice(0, WINDOW_BLOCKS * STRIDES_PER_CELL, STRIDES_PER_CELL)
            starts, offsets = index[: tile[1], : tile[0], 0], index[in_window, in_window]
            shares = self.forest.vote_at(blocks.ravel(), starts.ravel(), offsets.ravel(), MAJORITY)
            won = shares > MAJORITY
            middles = (np.argwhere(won.reshape(starts.shape))[:, ::-1] + first) * stride_px / zoom
            yield boxes_around(middles, np.full(middles.shape, end_px)), shares[won]
