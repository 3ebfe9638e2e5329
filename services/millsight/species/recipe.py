"""How a model turns wood into numbers. It is stored in the model."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from millsight.events.base import Record
from millsight.species.arrays import FloatArray
from millsight.species.descriptors import GRAIN, Descriptor
from millsight.species.tiles import Tiles, cut_tiles
from millsight.species.wood import WoodRegion

MAX_GRID = 20
_LEAST_SIDE_PX = 32
_LEAST_TILE_PX = 8
_MOST_SIDE_PX = 8192
_MOST_SIDE_OVER_TYPICAL = 6


class Recipe(Record):
    catalogue: ClassVar[Mapping[str, Descriptor]] = GRAIN

    descriptors: Annotated[tuple[str, ...], Field(min_length=1)]
    grid: Annotated[int, Field(ge=1, le=MAX_GRID)]
    """Tiles along each side."""
    overlap: bool
    typical_px: Annotated[float, Field(gt=0)]
    """The median size of the training pictures."""
    reduction: Annotated[int, Field(ge=1)] = 1
    """Pictures are shrunk by this before they are described."""
    flat_field: bool = False

    @property
    def blocks(self) -> list[slice]:
        """Each descriptor's columns."""
        ends = itertools.accumulate(self.catalogue[name].length for name in self.descriptors)
        return [slice(start, end) for start, end in itertools.pairwise([0, *ends])]

    def scale(self, wood: WoodRegion) -> float:
        """A larger crop is a larger log; a larger close-up is the same view in more pixels."""
        resolution = 1 if wood.is_crop else wood.size_px / self.typical_px
        return 1 / (resolution * self.reduction)

    def cut(self, wood: WoodRegion, scale: float) -> Tiles:
        most = min(_MOST_SIDE_OVER_TYPICAL * self.typical_px / self.reduction, _MOST_SIDE_PX)
        least = max(_LEAST_SIDE_PX, _LEAST_TILE_PX * self.grid)
        height, width = (
            round(max(min(side * scale, most), least)) for side in wood.picture.shape[:2]
        )
        tiles = cut_tiles(wood, width, height, self.grid, overlap=self.overlap)
        return replace(tiles, flat_field=self.flat_field)

    def describe(self, tiles: Tiles) -> FloatArray:
        """(tiles, features)."""
        blocks = [self.catalogue[name].describe(tiles) for name in self.descriptors]
        return np.concatenate(blocks, axis=1, dtype=np.float32)
