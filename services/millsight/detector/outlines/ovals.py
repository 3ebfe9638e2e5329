"""The oval of an end, the rays along which it is examined, and ovals fitted to what they find.

An oval is the image of the unit circle: (x, y) + [[xx, xy], [yx, yy]] @ (cos, sin). Radii are
measured in that frame, where an end of any size, seen from any side, is near a circle of radius 1.
"""

from typing import NamedTuple

import numpy as np

from millsight.detector.boxes import Float32Array
from millsight.vision.kernels import inlined, subroutine

f32 = np.float32

RAYS = 32
ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
COS, SIN = np.cos(ANGLES).astype(np.float32), np.sin(ANGLES).astype(np.float32)


class Oval(NamedTuple):
    x: float
    y: float
    xx: float
    xy: float
    yx: float
    yy: float


@subroutine
def radius_px(oval: Oval) -> float:
    return float(np.sqrt(abs(oval.xx * oval.yy - oval.xy * oval.yx)))


@inlined
def point_on(oval: Oval, ray: int, radius: float) -> tuple[float, float]:
    return (
        oval.x + radius * (oval.xx * COS[ray] + oval.xy * SIN[ray]),
        oval.y + radius * (oval.yx * COS[ray] + oval.yy * SIN[ray]),
    )


@subroutine
def place_of_greatest(values: Float32Array) -> int:
    """NumPy's `argmax` and `max` are slow to compile."""
    place, greatest = 0, values[0]
    for i in range(len(values)):
        place = i if values[i] > greatest else place
        greatest = max(greatest, values[i])
    return place


# Size, shift and squash: to first order, every ellipse near the unit circle.
WAVES = np.array(
    [np.ones(RAYS), np.cos(ANGLES), np.sin(ANGLES), np.cos(2 * ANGLES), np.sin(2 * ANGLES)], "f4"
)
TERMS = len(WAVES)
# In rays' worth of evidence: how firmly an unseen side keeps the guide's place and shape.
KEEP_PLACE = 0.04
KEEP_SHAPE = 1.0


@subroutine
def fit_waves(
    radii: Float32Array, evidence: Float32Array, smooth: Float32Array, system: Float32Array
) -> None:
    """Fit `smooth` to the radii by least squares, weighted by the evidence for each."""
    for i in range(TERMS):
        for j in range(i, TERMS):
            total = f32(0)
            for ray in range(RAYS):
                total += evidence[ray] * WAVES[i, ray] * WAVES[j, ray]
            system[i, j] = system[j, i] = total
        system[i, i] += KEEP_PLACE if i < 3 else KEEP_SHAPE
        total = f32(0)
        for ray in range(RAYS):
            total += evidence[ray] * WAVES[i, ray] * (radii[ray] - f32(1))
        system[i, TERMS] = total
    _solve(system)
    smooth[:] = 1
    for i in range(TERMS):
        for ray in range(RAYS):
            smooth[ray] += system[i, TERMS] * WAVES[i, ray]


@subroutine
def _solve(system: Float32Array) -> None:
    """Gauss-Jordan in place, with the answer in the last column: LAPACK costs more to call."""
    for i in range(TERMS):
        inverse = f32(1) / system[i, i]
        for j in range(TERMS + 1):
            system[i, j] *= inverse
        for other in range(TERMS):
            factor = system[other, i] * f32(other != i)
            for j in range(TERMS + 1):
                system[other, j] -= factor * system[i, j]


@subroutine
def oval_through(oval: Oval, radii: Float32Array) -> Oval:
    """The oval with the area, centroid and second moments of the shape that the radii trace."""
    area = u = v = uu = uv = 0.0
    for ray in range(RAYS):
        square = radii[ray] * radii[ray]
        area += square
        u += square * radii[ray] * WAVES[1, ray]
        v += square * radii[ray] * WAVES[2, ray]
        uu += square * square * WAVES[3, ray]
        uv += square * square * WAVES[4, ray]
    size = np.sqrt(area / RAYS)
    u, v = u * 2 / 3 / area, v * 2 / 3 / area
    # The part of the covariance that differs from a circle's, in units of a circle's.
    stretch = (uu / area - 2 * (u * u - v * v)) / (size * size)
    shear = (uv / area - 4 * u * v) / (size * size)
    # The square root of the covariance, with a determinant of size squared.
    diagonal = 1 + np.sqrt(1 + stretch * stretch + shear * shear)
    scale = size / np.sqrt(2 * diagonal)
    a, b, d = scale * (diagonal + stretch), scale * shear, scale * (diagonal - stretch)
    return Oval(
        oval.x + oval.xx * u + oval.xy * v,
        oval.y + oval.yx * u + oval.yy * v,
        oval.xx * a + oval.xy * b,
        oval.xx * b + oval.xy * d,
        oval.yx * a + oval.yy * b,
        oval.yx * b + oval.yy * d,
    )


@subroutine
def describe_oval(oval: Oval) -> tuple[float, float, float, float, float]:
    """Centre, greatest and least diameter, and the degrees of the greatest."""
    wide, tall = oval.xx**2 + oval.xy**2, oval.yx**2 + oval.yy**2
    skew = oval.xx * oval.yx + oval.xy * oval.yy
    mean, spread = (wide + tall) / 2, np.hypot((wide - tall) / 2, skew)
    degrees = np.degrees(np.arctan2(2 * skew, wide - tall) / 2) % 180
    return oval.x, oval.y, 2 * np.sqrt(mean + spread), 2 * np.sqrt(max(mean - spread, 0)), degrees


@subroutine
def enclosing_box(
    oval: Oval, radii: Float32Array, margin: float
) -> tuple[float, float, float, float]:
    left, top = right, bottom = oval.x, oval.y
    for ray in range(RAYS):
        x, y = point_on(oval, ray, radii[ray] + margin)
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    return left, top, right - left, bottom - top
