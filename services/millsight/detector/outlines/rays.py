"""The rays along which an end is examined.

An oval is the image of the unit circle: (x, y) + [[xx, xy], [yx, yy]] @ (cos, sin). Radii are
measured in that frame, so that an end of any size, seen from any side, is near a circle of radius 1.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]

RAYS = 32
ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
COS, SIN = np.cos(ANGLES).astype(np.float32), np.sin(ANGLES).astype(np.float32)

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


class Oval(NamedTuple):
    x: float
    y: float
    xx: float
    xy: float
    yx: float
    yy: float


@kernel
def radius_px(oval: Oval) -> float:
    return float(np.sqrt(abs(oval.xx * oval.yy - oval.xy * oval.yx)))


@kernel
def point_on(oval: Oval, ray: int, radius: float) -> tuple[float, float]:
    return (
        oval.x + radius * (oval.xx * COS[ray] + oval.xy * SIN[ray]),
        oval.y + radius * (oval.yx * COS[ray] + oval.yy * SIN[ray]),
    )
