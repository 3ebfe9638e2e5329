"""A small network that tells a log's end from the other things that are found on a belt."""

from functools import cache
from pathlib import Path

from millsight.detector.boxes import Boxes, Float32Array, Scores, boxes_around
from millsight.detector.model import Provenance, read_network
from millsight.detector.networks.fixed_point import Layer
from millsight.detector.networks.network import Design, Network
from millsight.detector.networks.products import LANES
from millsight.detector.pyramid import Pyramid
from millsight.vision.archive import ArchiveFormat
from millsight.vision.pictures import Picture
from millsight.vision.reidentification.geometry import DIAMETER, Y

SHIPPED_CLASSIFIER = Path(__file__).with_name("clutter.model")
FORMAT = ArchiveFormat("belt classifier", 1, Provenance)
DESIGN = Design(
    end_px=30,
    layers=(
        Layer(side=40, channels=3, window=4, stride=2, outputs=32),
        Layer(side=19, channels=32, window=3, stride=2, outputs=32),
        Layer(side=9, channels=32, window=3, stride=2, outputs=48),
        Layer(side=4, channels=48, window=3, stride=1, outputs=64),
        Layer(side=2, channels=64, window=2, stride=1, outputs=64),
        Layer(side=1, channels=64, window=1, stride=1, outputs=LANES),
    ),
)
"""It sees an end larger than the detector's networks do, and so sees its rim and its grain."""
_ROW_STEP = 32
"""A multiple of the pyramid's pixels, so that they are those of the whole picture."""


def log_odds_of_ends(picture: Picture, spots: Float32Array) -> Scores:
    """Only the rows around the ends are reduced: that is most of the cost."""
    boxes = squares_around(spots)
    top = int(max((spots[:, Y] - 0.8 * spots[:, DIAMETER]).min(), 0)) // _ROW_STEP * _ROW_STEP
    top = min(top, (len(picture) - 1) // _ROW_STEP * _ROW_STEP)
    bottom = max(int((spots[:, Y] + 0.8 * spots[:, DIAMETER]).max()), top) + _ROW_STEP
    boxes[:, 1] -= top
    return _shipped().check(Pyramid(picture[top:bottom]), boxes)[1]


def squares_around(spots: Float32Array) -> Boxes:
    return boxes_around(spots[:, :DIAMETER], spots[:, [DIAMETER, DIAMETER]])


def save_classifier(network: Network, provenance: Provenance, path: Path) -> None:
    FORMAT.write(path, provenance, network.arrays("network"))


@cache
def _shipped() -> Network:
    return read_network(FORMAT.read(SHIPPED_CLASSIFIER), "network", DESIGN)
