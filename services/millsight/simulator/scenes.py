"""A picture together with the exact truth about its log ends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture

CONTOUR_POINTS = 96


@dataclass(frozen=True)
class TrueEnd:
    number: int
    """The same for one log in every frame."""
    species: str | None
    wood: NDArray[np.float32]
    """The boundary under the bark, as (points, 2)."""
    bark: NDArray[np.float32]
    """The outer boundary, which is `wood` again on a debarked log."""

    @property
    def centre(self) -> NDArray[np.float32]:
        return np.asarray(self.wood.mean(axis=0))

    @property
    def box(self) -> NDArray[np.float32]:
        return np.concatenate([self.bark.min(axis=0), np.ptp(self.bark, axis=0)])

    def diameter_px(self, *, under_bark: bool = True) -> float:
        area = cv2.contourArea(self.wood if under_bark else self.bark)
        return float(2 * np.sqrt(area / np.pi))

    def moved(self, x: float, y: float) -> Self:
        shift = np.array([x, y], np.float32)
        return replace(self, wood=self.wood + shift, bark=self.bark + shift)

    def projected(self, homography: NDArray[np.float64]) -> Self:
        wood, bark = cv2.perspectiveTransform(np.stack([self.wood, self.bark]), homography)
        return replace(self, wood=wood, bark=bark)


@dataclass(frozen=True)
class Scene:
    picture: Picture
    ends: Sequence[TrueEnd]

    @classmethod
    def showing(cls, picture: Picture, ends: Sequence[TrueEnd]) -> Self:
        """Leave out the ends whose centres lie outside the picture."""
        size = picture.shape[1::-1]
        return cls(picture, [end for end in ends if np.all((end.centre > 0) & (end.centre < size))])

    def window(self, x: int, y: int, width: int, height: int) -> Self:
        part = self.picture[y : y + height, x : x + width].copy()
        return self.showing(part, [end.moved(-x, -y) for end in self.ends])

    def tilted(self, degrees: float) -> Self:
        """The same face from a camera that stands this far to one side of square."""
        height, width = self.picture.shape[:2]
        focal_px, angle = 1.2 * max(width, height), np.radians(degrees)
        # The camera steps back, so that the nearer side stays in the picture.
        distance = focal_px + abs(np.sin(angle)) * width / 2
        camera = np.array([[focal_px, 0, width / 2], [0, focal_px, height / 2], [0, 0, 1]])
        pose = np.array([[np.cos(angle), 0, 0], [0, 1, 0], [np.sin(angle), 0, distance]])
        homography = camera @ pose @ _shift(-width / 2, -height / 2)
        # OpenCV puts a pixel's centre on whole numbers; our truth puts its corner there.
        on_centres = _shift(-0.5, -0.5) @ homography @ _shift(0.5, 0.5)
        picture = cv2.warpPerspective(
            self.picture, on_centres, (width, height), borderValue=(70, 80, 85)
        )
        return self.showing(np.asarray(picture), [end.projected(homography) for end in self.ends])

    def log_ends(self) -> LogEnds:
        """What a perfect detector would report, in the order of `ends`."""
        count = len(self.ends)
        boxes = np.array([end.box for end in self.ends], np.float32).reshape(count, 4)
        far_corners = boxes[:, :2] + boxes[:, 2:]
        outside = (boxes[:, :2] < 0) | (far_corners > self.picture.shape[1::-1])
        contours = np.array([end.wood for end in self.ends], np.float32)
        return LogEnds(
            boxes=boxes,
            scores=np.ones(count, np.float32),
            contours=contours.reshape(count, CONTOUR_POINTS, 2),
            ellipses=np.array([_ellipse(end) for end in self.ends], np.float32).reshape(count, 5),
            under_bark=np.ones(count, bool),
            cut_by_edge=np.asarray(outside.any(axis=1)),
        )


def _shift(x: float, y: float) -> NDArray[np.float64]:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def _ellipse(end: TrueEnd) -> tuple[float, ...]:
    (x, y), (least, greatest), degrees = cv2.fitEllipse(end.wood)
    to_true_area = end.diameter_px() / np.sqrt(least * greatest)
    return x, y, greatest * to_true_area, least * to_true_area, (degrees + 90) % 180
