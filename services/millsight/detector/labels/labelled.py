"""One labelled picture, whichever format it came from."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict

Split = Literal["train", "valid", "test"]


class Label(NamedTuple):
    """One object, in pixels of the upright picture."""

    class_name: str
    box: tuple[float, float, float, float]

    @classmethod
    def around(cls, class_name: str, points: ArrayLike) -> Self:
        """The box of a polygon, or of two opposite corners."""
        corners = np.reshape(np.asarray(points, np.float64), (-1, 2))
        return cls(class_name, (*corners.min(axis=0).tolist(), *np.ptp(corners, axis=0).tolist()))

    @classmethod
    def of_ellipse(
        cls, class_name: str, centre: ArrayLike, diameters: ArrayLike, degrees: float = 0
    ) -> Self:
        across, down = np.asarray(diameters, np.float64) / 2
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        reach = np.hypot((across * cos, across * sin), (down * sin, down * cos))
        return cls.around(class_name, np.asarray(centre) + np.array([-reach, reach]))

    @classmethod
    def in_oriented_box(cls, class_name: str, corners: ArrayLike) -> Self:
        """The box of the ellipse inside four corners. That of the corners is up to 41% wider."""
        a, b, c, d = np.asarray(corners, np.float64)
        reach = np.hypot(b - a + c - d, d - a + c - b) / 4
        return cls.around(class_name, (a + b + c + d) / 4 + np.array([-reach, reach]))

    def turned(self, degrees: float) -> Self:
        """The end inside this box, once the box is turned about its centre."""
        x, y, width, height = self.box
        centre = x + width / 2, y + height / 2
        return (
            self.of_ellipse(self.class_name, centre, (width, height), degrees) if degrees else self
        )


@dataclass(frozen=True)
class PictureLabels:
    """What a label file says of one picture, before the picture is found."""

    file_name: str
    width: float | None
    height: float | None
    labels: Sequence[Label]
    complete: bool = True
    scene: str | None = None
    named_as_file: bool = False
    """The label file has the picture's name, which holds even if both were renamed."""


class JsonRecord(BaseModel):
    # Tools disagree on whether an id is a number or a string.
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


@dataclass(frozen=True)
class LabelledPicture:
    path: Path
    width: int
    height: int
    labels: Sequence[Label]
    complete: bool
    """Every end is labelled, so the rest of the picture may be learned as background."""
    scene: str
    """Pictures of one scene show the same logs, and belong on one side of a split."""
    split: Split | None = None
    """From a train, valid or test folder below the folder that was read."""

    @property
    def boxes(self) -> NDArray[np.float32]:
        """(n, 4): x, y, width and height."""
        return np.array([label.box for label in self.labels], np.float32).reshape(-1, 4)

    def keep_classes(self, names: set[str]) -> Self:
        kept = [label for label in self.labels if class_key(label.class_name) in names]
        return replace(self, labels=kept)


def class_key(name: str) -> str:
    """Some tools have the class typed anew for each shape."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def scene_from_name(picture: Path) -> str:
    """Roboflow names its altered copies of a photograph ORIGINAL.rf.HASH.jpg."""
    return picture.stem.partition(".rf.")[0]
