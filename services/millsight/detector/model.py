"""A trained detector: the cascade that proposes ends, the network that checks them, and its file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from millsight.detector.boxes import Boxes, Scores
from millsight.detector.cascade import (
    SCREEN_DEPTH,
    SIFT_DEPTH,
    GROUP_TREES,
    Cascade,
    Forest,
)
from millsight.detector.channels import WINDOW_FEATURES
from millsight.detector.network import LAYERS, Network
from millsight.detector.pyramid import Pyramid
from millsight.detector.search import search
from millsight.detector.selection import probability, weigh_by_neighbours
from millsight.vision.archive import Archive, ArchiveFormat
from millsight.vision.pictures import Picture

SHIPPED_MODEL = Path(__file__).with_name("log-ends.model")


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
        boxes, log_odds = self.examine(picture, diameter_range_px)
        return boxes[log_odds > 0], probability(log_odds[log_odds > 0])

    def examine(
        self, picture: Picture, diameter_range_px: tuple[float, float] | None = None
    ) -> tuple[Boxes, Scores]:
        """Everything that may be an end, with its log odds."""
        pyramid = Pyramid(picture)
        candidates = self.cascade.propose(pyramid, *(diameter_range_px or (0, np.inf)))
        boxes, log_odds = search(self.network, pyramid, *candidates)
        return boxes, weigh_by_neighbours(boxes, log_odds)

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
    if not trees or trees % GROUP_TREES or features.max() >= WINDOW_FEATURES:
        raise archive.damaged(f"the {stage} forest does not fit the window")
    return Forest(
        features,
        archive.array(f"{stage}.thresholds", np.uint8, *features.shape),
        archive.array(f"{stage}.leaves", np.int8, trees, 2**depth),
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
