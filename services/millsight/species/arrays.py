"""Names for the arrays that this package passes about."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.integer[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]
Uint8Array: TypeAlias = NDArray[np.uint8]


def squared_distances(
    points: FloatArray, others: FloatArray, squared_lengths: FloatArray | None = None
) -> FloatArray:
    """From each of `points` (..., dimensions) to each row of `others`."""
    squares = points.reshape(-1, others.shape[1]) @ others.T
    squares = squares.reshape(*points.shape[:-1], len(others))
    squares *= -2
    squares += np.vecdot(others, others) if squared_lengths is None else squared_lengths
    squares += np.vecdot(points, points)[..., None]
    return np.asarray(np.maximum(squares, 0, out=squares))
