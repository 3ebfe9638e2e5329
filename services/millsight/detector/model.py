"""A trained detector: the cascade that proposes ends, the network that checks them, and its file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from millsight.detector.boxes import Boxes, Scores, clip_boxes, suppress
from millsight.detector.cascade import (
    SCREEN_DEPTH,
    SIFT_DEPTH,
    SIFT_GROUP,
    Cascade,
    Forest,
    end_sizes,
)
from millsight.detector.channels import WINDOW_FEATURES
from millsight.detector.network import LAYERS, Network
from millsight.detector.pyramid import Pyramid
from millsight.detector.selection import probability, weigh_by_neighbours
from millsight.vision.archive import Archive, ArchiveFormat
from millsight.vision.pictures import Picture

SHIPPED_MODEL = Path(__file__).with_name("log-ends.model")
_WORTH_A_SECOND_LOOK = -2.5


class Provenance(BaseModel):
    """What a model was made from."""

    seed: int
    pictures: int
    ends: int
    adapted: bool


FORMAT = ArchiveFormat("detector", 1, Provenance)


@dataclass(frozen=True)
class DetectorModel:
    cascade: Cascade
    network: Network
    provenance: Provenance

    def find(
        self, picture: Picture, diameter_range_px: tuple[float, float] | None = None
    ) -> tuple[Boxes, Scores]:
        """The boxes of the ends, and how likely each is."""
        pyramid = Pyramid(picture)
        boxes, log_odds = self.examine(pyramid, self.candidates(pyramid, diameter_range_px))
        log_odds = weigh_by_neighbours(boxes, log_odds)
        return boxes[log_odds > 0], probability(log_odds[log_odds > 0])

    def candidates(
        self, pyramid: Pyramid, diameter_range_px: tuple[float, float] | None = None
    ) -> Boxes:
        width, height = pyramid.width, pyramid.height
        least, greatest = diameter_range_px or (0, np.inf)
        largest = min(greatest, 1.3 * min(width, height))
        boxes, _ = self.cascade.propose(pyramid, end_sizes(least, largest))
        boxes = clip_boxes(boxes, width, height)
        if least <= max(width, height) <= 1.5 * largest:
            # An end that fills the frame has no surroundings for the forests to go by.
            boxes = np.concatenate([boxes, np.array([[0, 0, width, height]], np.float32)])
        return boxes

    def examine(self, pyramid: Pyramid, candidates: Boxes) -> tuple[Boxes, Scores]:
        """Centre each promising candidate on its end and judge it there; keep one box an end."""
        boxes, log_odds = self.network.check(pyramid, candidates)
        promising = log_odds > _WORTH_A_SECOND_LOOK
        boxes, log_odds = boxes[promising], log_odds[promising]
        boxes, log_odds = self.network.check(pyramid, boxes[suppress(boxes, log_odds, 0.5)])
        best = suppress(boxes, log_odds, 0.35, 0.7)
        return boxes[best], log_odds[best]

    def save(self, path: Path) -> None:
        arrays = {
            f"{stage}.{name}": array
            for stage, forest in asdict(self.cascade).items()
            for name, array in forest.items()
        }
        for name, layers in asdict(self.network).items():
            arrays |= {f"{name}.{index}": array for index, array in enumerate(layers)}
        FORMAT.write(path, self.provenance, arrays)

    @classmethod
    def load(cls, path: Path = SHIPPED_MODEL) -> Self:
        """Read a model, or raise InputError. Kernels trust the indices, so all are checked here."""
        archive = FORMAT.read(path)
        cascade = Cascade(
            _read_forest(archive, "screen", SCREEN_DEPTH), _read_forest(archive, "sift", SIFT_DEPTH)
        )
        return cls(cascade, _read_network(archive), archive.metadata)


def _read_forest(archive: Archive[Provenance], stage: str, depth: int) -> Forest:
    features = archive.array(f"{stage}.features", np.uint16, None, 2**depth - 1)
    trees = len(features)
    if not trees or trees % SIFT_GROUP or features.max() >= WINDOW_FEATURES:
        raise archive.damaged(f"the {stage} forest does not fit the window")
    return Forest(
        features,
        archive.array(f"{stage}.thresholds", np.uint8, *features.shape),
        archive.array(f"{stage}.leaves", np.int16, trees, 2**depth),
        archive.array(f"{stage}.floors", np.int32, trees),
    )


def _read_network(archive: Archive[Provenance]) -> Network:
    network = Network([], [])
    for index, layer in enumerate(LAYERS):
        weights = archive.array(f"weights.{index}", np.float32, layer.inputs, layer.outputs)
        biases = archive.array(f"biases.{index}", np.float32, layer.outputs)
        # Within this bound no sum can overflow, so every box that follows is finite.
        if max(np.abs(weights).max(), np.abs(biases).max()) > 100:
            raise archive.damaged("the network's weights are out of range")
        network.weights.append(weights)
        network.biases.append(biases)
    return network
