"""Every descriptor by name. A descriptor takes `Tiles` and returns a row for each tile."""

from collections.abc import Callable
from dataclasses import dataclass

from millsight.species.arrays import FloatArray
from millsight.species.descriptors import grain
from millsight.species.tiles import Tiles


@dataclass(frozen=True)
class Descriptor:
    length: int
    describe: Callable[[Tiles], FloatArray]


GRAIN = {
    "tones": Descriptor(35, grain.tones),
    "relative-tones": Descriptor(22, grain.relative_tones),
    "mean-colour": Descriptor(5, grain.mean_colour),
    "shape-moments": Descriptor(60, grain.shape_moments),
    "directions": Descriptor(36, grain.directions),
    "detail-colours": Descriptor(30, grain.detail_colours),
    "shape-covariance": Descriptor(171, grain.shape_covariance),
}
