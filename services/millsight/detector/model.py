"""A trained detector: a cascade that proposes ends, networks that check them, and its file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

import numpy as np
from pydantic import BaseModel

from millsight.detector.boxes import Boxes, Scores
from millsight.detector.hog.cascade import SMALLEST_END_PX, Cascade
from millsight.detector.hog.levels import WINDOW_FEATURES
from millsight.detector.hog.trees import GROUP_TREES, MAX_LEAF, SCREEN_DEPTH, SIFT_DEPTH, Forest
from millsight.detector.networks.fixed_point import MAX_BIAS, MAX_WEIGHT
from millsight.detector.networks.network import COARSE, FINE, Design, Network
from millsight.detector.networks.verification import Verifier
from millsight.detector.pyramid import Pyramid
from millsight.detector.rescoring import probability, select_ends
from millsight.vision.archive import Archive, ArchiveFormat
from millsight.vision.pictures import Picture

SHIPPED_MODEL = Path(__file__).with_name("log-ends.model")
_FINEST_LEVEL_UP_TO_PX = 21
_SMALL_END_PX = 29
"""An end under this size is a sign that there may be some which only the finest level finds."""
_SURE_LOG_ODDS = 1.5
_FEW_ENDS = 5


class Provenance(BaseModel):
    """What a model was made from."""

    seed: int
    pictures: int
    ends: int
    adapted: bool


FORMAT = ArchiveFormat("detector", 1, Provenance)
"""In the file, the coarse network is called "glance", and the fine one "scrutiny"."""


class EndFinder(Protocol):
    """What a `Detector` needs of a model, be it ours or the paper's."""

    def find(
        self, picture: Picture, diameter_range_px: tuple[float, float] | None = None
    ) -> tuple[Boxes, Scores]:
        """Everything that may be an end, with a score from 0 to 1."""

    def score_boxes(self, picture: Picture, boxes: Boxes) -> Scores:
        """For each box as it is given: the higher, the likelier that it holds an end."""


@dataclass(frozen=True)
class DetectorModel:
    cascade: Cascade
    coarse: Network
    fine: Network
    provenance: Provenance

    def find(
        self, picture: Picture, diameter_range_px: tuple[float, float] | None = None
    ) -> tuple[Boxes, Scores]:
        """Everything that may be an end, however unlikely, with a score from 0 to 1."""
        least_px, greatest_px = diameter_range_px or (0, np.inf)
        pyramid = Pyramid(picture)
        verifier = Verifier(self.coarse, self.fine, pyramid)
        # The finest level is half of all the work, so it waits for signs of small ends.
        finest_waits = least_px < _FINEST_LEVEL_UP_TO_PX < greatest_px
        first_px = _FINEST_LEVEL_UP_TO_PX if finest_waits else least_px
        candidates, cascade_odds = self.cascade.propose(pyramid, first_px, greatest_px)
        verifier.check(candidates, cascade_odds)
        if finest_waits and (part := _where_small_ends_may_be(verifier, pyramid)):
            small, cascade_odds = self.cascade.propose(Pyramid(picture[part]), 0, SMALLEST_END_PX)
            small[:, :2] += (part[1].start, part[0].start)
            verifier.check(small, cascade_odds)
        boxes, log_odds = select_ends(verifier.boxes, verifier.log_odds, candidates)
        return boxes, probability(log_odds)

    def score_boxes(self, picture: Picture, boxes: Boxes) -> Scores:
        return self.fine.check(Pyramid(picture), boxes)[1]

    def save(self, path: Path) -> None:
        arrays = {
            f"{stage}.{name}": array
            for stage, forest in vars(self.cascade).items()
            for name, array in forest._asdict().items()
        }
        arrays |= self.coarse.arrays("glance") | self.fine.arrays("scrutiny")
        FORMAT.write(path, self.provenance, arrays)

    @classmethod
    def load(cls, path: Path = SHIPPED_MODEL) -> Self:
        """Read a model, or raise InputError. Kernels trust the indices, so all are checked here."""
        archive = FORMAT.read(path)
        cascade = Cascade(
            _read_forest(archive, "screen", SCREEN_DEPTH), _read_forest(archive, "sift", SIFT_DEPTH)
        )
        coarse = read_network(archive, "glance", COARSE)
        return cls(cascade, coarse, read_network(archive, "scrutiny", FINE), archive.metadata)


def _where_small_ends_may_be(verifier: Verifier, pyramid: Pyramid) -> tuple[slice, slice] | None:
    """Rows and columns around the small ends found so far; everywhere, if few were found."""
    ends = verifier.boxes[verifier.log_odds > _SURE_LOG_ODDS]
    if len(ends) < _FEW_ENDS:
        return slice(0, pyramid.height), slice(0, pyramid.width)
    small = ends[ends[:, 2:].max(axis=1) < _SMALL_END_PX]
    if not len(small):
        return None
    left, top = np.maximum(small[:, :2].min(axis=0) - 2 * _SMALL_END_PX, 0).astype(int)
    right, bottom = (small[:, :2].max(axis=0) + 3 * _SMALL_END_PX).astype(int)
    return slice(top, bottom), slice(left, right)


def _read_forest(archive: Archive[Provenance], stage: str, depth: int) -> Forest:
    features = archive.array(f"{stage}.features", np.uint16, None, 2**depth - 1)
    trees = len(features)
    if not trees or trees % GROUP_TREES or features.max() >= WINDOW_FEATURES:
        raise archive.damaged(f"the {stage} forest does not fit the window")
    forest = Forest(
        features,
        archive.array(f"{stage}.thresholds", np.uint8, *features.shape),
        archive.array(f"{stage}.leaves", np.int8, trees, 2**depth),
        archive.array(f"{stage}.floors", np.int32, trees),
    )
    # A group's sum is held in 8 bits, and the forest's in 16.
    leaves, floors = (np.abs(part, dtype=np.int64) for part in (forest.leaves, forest.floors))
    if leaves.max() > MAX_LEAF or max(trees * MAX_LEAF, floors.max()) >= 2**15:
        raise archive.damaged(f"the {stage} forest's sums are out of range")
    return forest


def read_network(archive: Archive[Provenance], stage: str, design: Design) -> Network:
    weights, biases = [], []
    for index, layer in enumerate(design.layers):
        shape = layer.inputs, layer.outputs
        weights.append(archive.array(f"{stage}.weights.{index}", np.float32, *shape))
        biases.append(archive.array(f"{stage}.biases.{index}", np.float32, layer.outputs))
        if np.abs(weights[-1]).max() > MAX_WEIGHT or np.abs(biases[-1]).max() > MAX_BIAS:
            raise archive.damaged("the network's weights are out of range")
    return Network(design, weights, biases)
