"""The log ends of one picture, as arrays."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millsight.events.doubts import Doubt, DoubtCode

_FEWEST_FOR_SLANT = 4
_ARRAYS = "boxes", "scores", "contours", "ellipses", "under_bark", "cut_by_edge"


@dataclass(frozen=True)
class LogEnds:
    """Row i of each array is end i. Pixel (0, 0) covers 0 to 1 on both axes."""

    boxes: NDArray[np.float32]
    """(n, 4): x, y, width and height, enclosing the bark."""
    scores: NDArray[np.float32]
    """(n,): from 0 to 1."""
    contours: NDArray[np.float32]
    """(n, points, 2): x and y around the measured boundary."""
    ellipses: NDArray[np.float32]
    """(n, 5): x, y, greatest diameter, least diameter, and degrees from +x towards +y."""
    under_bark: NDArray[np.bool_]
    """(n,): the measured boundary is that of the wood, not of the bark."""
    cut_by_edge: NDArray[np.bool_]
    """(n,): part of the end lies outside the picture."""
    doubts: tuple[Doubt, ...] = ()
    """Why the count may be wrong. Only the second look raises them."""
    count_tolerance: float = 0.0
    """The share by which missed and false ends may change the ends' area, 19 times in 20."""

    @property
    def diameters_px(self) -> NDArray[np.float32]:
        """Diameters of the circles of equal area."""
        return np.asarray(np.sqrt(self.ellipses[:, 2] * self.ellipses[:, 3]))

    @property
    def slant_deg(self) -> float | None:
        """Oval logs lie every way, so only a flattening that several ends share is a slant."""
        if len(self) < _FEWEST_FOR_SLANT:
            return None
        _, _, greatest, least, angle_deg = self.ellipses.T
        flattening = np.log(greatest / np.maximum(least, 1)) * np.exp(2j * np.radians(angle_deg))
        return math.degrees(math.acos(math.exp(-abs(flattening.mean()))))

    def __len__(self) -> int:
        return len(self.scores)

    def select(self, rows: ArrayLike | slice) -> Self:
        """The ends at these indices, or where this mask is true."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})

    def joined(self, other: Self) -> Self:
        """These ends, and then the other's."""
        parts = {name: [getattr(self, name), getattr(other, name)] for name in _ARRAYS}
        arrays: dict[str, Any] = {name: np.concatenate(both) for name, both in parts.items()}
        return replace(self, **arrays)


def extent_of(boxes: NDArray[np.float32]) -> tuple[float, float, float, float]:
    """Left, top, right and bottom of some boxes, in whole pixels."""
    left, top = np.floor(boxes[:, :2].min(axis=0)).tolist()
    right, bottom = np.ceil((boxes[:, :2] + boxes[:, 2:]).max(axis=0)).tolist()
    return left, top, right, bottom


def cut_off_doubt(cut_boxes: NDArray[np.float32], log_count: int) -> Doubt | None:
    """One cut end may be the stack's last, or a close-up. More mean that the stack goes on."""
    if len(cut_boxes) < 2:
        return None
    message = (
        f"The picture's edge cuts {len(cut_boxes)} of the {log_count} ends, so the stack may go on "
        "beyond it. Step back, or add an overlapping photo."
    )
    return Doubt(code=DoubtCode.CUT_OFF, message=message, box=extent_of(cut_boxes))
