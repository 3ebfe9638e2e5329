"""A picture to learn from, with the boxes of its ends."""

from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, Float32Array, boxes_around, centres, clip_boxes
from millsight.vision.pictures import Picture


def no_boxes() -> Boxes:
    return np.empty((0, 4), np.float32)


@dataclass(frozen=True)
class TrainingScene:
    picture: Picture
    ends: Boxes = field(default_factory=no_boxes)
    ignored: Boxes = field(default_factory=no_boxes)
    """Ends that are mostly hidden or unconfirmed: neither finding nor missing one is a mistake."""
    complete: bool = True
    """Whatever has no box is background."""
    exact: bool = False
    """The boxes were drawn with the picture, so none is missing."""
    weight: float = 1
    """How often it is shown, against other photographs of its kind."""
    outlines: Float32Array = field(default_factory=lambda: np.empty((0, 1, 2), np.float32))
    """(n, points, 2): around the wood of some of the ends, in no order."""

    def warped(self, matrix: NDArray[np.float64], width: int, height: int) -> Self:
        """The scene through an affine map. Beyond the picture lies black."""
        picture, linear = self.picture, matrix[:, :2]
        scale = np.sqrt(abs(np.linalg.det(linear)))
        while scale < 0.6:
            # Pixel i of the halved picture is centred on pixel 2i, a shift of half a pixel.
            picture, scale = np.asarray(cv2.pyrDown(picture)), 2 * scale
        halving = scale / np.sqrt(abs(np.linalg.det(linear)))
        # OpenCV puts a pixel's centre at whole coordinates; boxes put its corner there.
        shift = matrix[:, 2] + linear.sum(axis=1) / 2 - 0.5
        picture = np.asarray(
            cv2.warpAffine(picture, np.c_[linear * halving, shift], (width, height))
        )

        def moved(boxes: Boxes) -> tuple[Boxes, Float32Array]:
            # An end is an ellipse, so its box does not grow as a rectangle's would on turning.
            sides = np.sqrt(boxes[:, 2:] ** 2 @ linear.T**2)
            whole = boxes_around(centres(boxes) @ linear.T + matrix[:, 2], sides)
            seen = clip_boxes(whole, width, height)
            return seen, seen[:, 2:].prod(axis=1) / whole[:, 2:].prod(axis=1)

        ends, end_shares = moved(self.ends)
        ignored, ignored_shares = moved(self.ignored)
        clear = (end_shares > 0.45) & (ends[:, 2:].max(axis=1) >= 13)
        slivers = ends[~clear & (end_shares > 0.08)]
        ignored = np.concatenate([ignored[ignored_shares > 0.08], slivers])
        outlines = (self.outlines @ linear.T + matrix[:, 2]).astype(np.float32)
        return replace(self, picture=picture, ends=ends[clear], ignored=ignored, outlines=outlines)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(
    rng: np.random.Generator, width: int, height: int, across: int, down: int | None = None
) -> Float32Array:
    """Noise of about unit strength, with so many features across and down."""
    coarse = rng.standard_normal((down or across, across), np.float32)
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC))
