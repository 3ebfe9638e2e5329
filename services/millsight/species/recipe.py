"""How a model turns a face into numbers. It is stored in the model."""

import itertools
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from millsight.events.base import Record
from millsight.species.arrays import Floats
from millsight.species.descriptors import DESCRIPTORS
from millsight.species.tiles import Tiles, cut_tiles
from millsight.species.wood import Face

MAX_GRID = 20
_LEAST_SIDE_PX = 32
_LEAST_TILE_PX = 8
_MOST_SIDE_PX = 8192
_MOST_SIDE_OVER_TYPICAL = 6


def _known(name: str) -> str:
    if name not in DESCRIPTORS:
        raise ValueError(f"this release has no descriptor {name!r}")
    return name


class Recipe(Record):
    descriptors: Annotated[tuple[Annotated[str, AfterValidator(_known)], ...], Field(min_length=1)]
    grid: Annotated[int, Field(ge=1, le=MAX_GRID)]
    """Tiles along each side."""
    overlap: bool
    typical_px: Annotated[float, Field(gt=0)]
    """The median size of the training pictures."""
    reduction: Annotated[int, Field(ge=1)] = 1
    """Pictures are shrunk by this before they are described."""

    @property
    def blocks(self) -> list[slice]:
        """Each descriptor's columns."""
        ends = itertools.accumulate(DESCRIPTORS[name].length for name in self.descriptors)
        return [slice(start, end) for start, end in itertools.pairwise([0, *ends])]

    def scale(self, face: Face) -> float:
        """A larger crop is a larger log; a larger close-up is the same view in more pixels."""
        resolution = 1 if face.is_crop else face.size_px / self.typical_px
        return 1 / (resolution * self.reduction)

    def cut(self, face: Face, scale: float) -> Tiles:
        most = min(_MOST_SIDE_OVER_TYPICAL * self.typical_px / self.reduction, _MOST_SIDE_PX)
        least = max(_LEAST_SIDE_PX, _LEAST_TILE_PX * self.grid)
        height, width = (
            round(max(min(side * scale, most), least)) for side in face.picture.shape[:2]
        )
        return cut_tiles(face, width, height, self.grid, overlap=self.overlap)

    def describe(self, tiles: Tiles) -> Floats:
        """(tiles, features)."""
        blocks = [DESCRIPTORS[name].describe(tiles) for name in self.descriptors]
        return np.hstack(blocks, dtype=np.float32)
