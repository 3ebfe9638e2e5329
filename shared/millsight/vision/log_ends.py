"""The log ends of one picture, as arrays."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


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

    @property
    def diameters_px(self) -> NDArray[np.float32]:
        """Diameters of the circles of equal area."""
        return np.asarray(np.sqrt(self.ellipses[:, 2] * self.ellipses[:, 3]))

    def __len__(self) -> int:
        return len(self.scores)

    def select(self, rows: ArrayLike) -> Self:
        """The ends at these indices, or where this mask is true."""
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))
