"""The plane of the log ends as one picture sees it: lens, perspective, and diameters in it."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self, TypeAlias

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from millsight.config.calibration import Lens
from millsight.vision.kernels import kernel, subroutine

Float64Array: TypeAlias = NDArray[np.float64]

# OpenCV's default of five steps leaves pixels of error in the corners of a wide lens.
_UNTIL_SETTLED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)


def straighten(points_px: ArrayLike, lens: Lens | None) -> Float64Array:
    """Where points of shape (..., 2) would be through a lens with no distortion."""
    points = np.asarray(points_px, np.float64)
    if lens is None or not points.size:
        return points
    (focal_x, focal_y), (centre_x, centre_y) = lens.focal_px, lens.centre_px
    camera = np.array([[focal_x, 0, centre_x], [0, focal_y, centre_y], [0, 0, 1]])
    straight = cv2.undistortImagePoints(
        points.reshape(-1, 1, 2), camera, np.array(lens.distortion), None, _UNTIL_SETTLED
    )
    return np.asarray(straight, np.float64).reshape(points.shape)


def project(homography: Float64Array, points: ArrayLike) -> Float64Array:
    """Map points of shape (..., 2). Those beyond the horizon become NaN."""
    mapped = np.asarray(points) @ homography[:, :2].T + homography[:, 2]
    return np.asarray(mapped[..., :2] / np.where(mapped[..., 2:] > 0, mapped[..., 2:], np.nan))


def unproject(homography: Float64Array, points: ArrayLike) -> Float64Array:
    return project(np.asarray(np.linalg.inv(homography), np.float64), points)


@dataclass(frozen=True, eq=False)
class Plane:
    homography: Float64Array
    """From straightened pixels to millimetres, with a positive divisor where the plane shows."""
    lens: Lens | None = None
    deviations: Float64Array = field(default_factory=lambda: np.empty((0, 3, 3)))
    """The homography, one standard error off in each independent way that its fit may be."""
    markers: Float64Array = field(default_factory=lambda: np.empty((0, 4, 2)))
    """The corners of the markers that it was fitted to."""

    @classmethod
    @lru_cache(maxsize=1024)
    def scaled(cls, mm_per_px: float, lens: Lens | None = None) -> Self:
        """A plane that faces the camera squarely."""
        return cls(np.diag([mm_per_px, mm_per_px, 1.0]), lens)

    def to_mm(self, points_px: ArrayLike) -> Float64Array:
        """Points of shape (..., 2), in the plane."""
        return project(self.homography, straighten(points_px, self.lens))

    def diameters_mm(self, ellipses: ArrayLike) -> Float64Array:
        """(n, 3): equal-area, least and greatest diameter of (n, 5) ellipses; NaN off the plane."""
        rims = rim_points(np.array(ellipses, np.float64).reshape(-1, 5))
        return mapped_diameters(straighten(rims, self.lens), self.homography)

    def scale_errors(self, points_px: ArrayLike) -> Float64Array:
        """The standard error of the scale at each of (n, 2) points, as a share of it."""
        return np.asarray(np.sqrt(np.square(self._scale_shifts(points_px)).sum(axis=0)))

    def scale_error(self, points_px: ArrayLike) -> float:
        """The standard error of the mean scale at these points, as a share of it."""
        shifts = self._scale_shifts(points_px)
        return float(np.linalg.norm(shifts.mean(axis=1))) if shifts.size else 0.0

    def _scale_shifts(self, points_px: ArrayLike) -> Float64Array:
        if not len(self.deviations):
            return np.empty((0, np.size(points_px) // 2))
        points = straighten(points_px, self.lens).reshape(-1, 2)
        homographies = np.concatenate([self.homography[None], self.deviations])
        divisors = homographies[:, 2, :2] @ points.T + homographies[:, 2, 2:]
        # A homography scales areas by its determinant over the cube of its divisor.
        log_areas = np.linalg.slogdet(homographies)[1][:, None] - 3 * np.log(divisors.clip(1e-12))
        return np.asarray((log_areas[1:] - log_areas[0]) / 2)


@kernel
def rim_points(ellipses: Float64Array) -> Float64Array:
    """(n, 4, 2): both ends of the greatest diameter, then both ends of the least."""
    points = np.empty((len(ellipses), 4, 2))
    for row in range(len(ellipses)):
        x, y, major, minor, degrees = ellipses[row]
        turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees))) / 2
        for point, axis in enumerate((major + 0j, -major + 0j, minor * 1j, minor * -1j)):
            points[row, point, 0] = x + (axis * turn).real
            points[row, point, 1] = y + (axis * turn).imag
    return points


@kernel
def mapped_diameters(rims: Float64Array, homography: Float64Array) -> Float64Array:
    """(n, 3): equal-area, least and greatest diameter; NaN for an ellipse beyond the horizon.

    With half-axes u and v and centre c, an ellipse's dual conic is uu' + vv' - cc', which a
    homography maps exactly. Across one end a lens is as good as linear, so four points fix it.
    """
    diameters = np.full((len(rims), 3), np.nan)
    for row in range(len(rims)):
        x, y = rims[row, :, 0], rims[row, :, 1]
        ux, uy, uw = _mapped(homography, (x[0] - x[1]) / 2, (y[0] - y[1]) / 2, 0.0)
        vx, vy, vw = _mapped(homography, (x[2] - x[3]) / 2, (y[2] - y[3]) / 2, 0.0)
        cx, cy, cw = _mapped(homography, sum(x) / 4, sum(y) / 4, 1.0)
        weight = cw * cw - uw * uw - vw * vw
        if cw <= 0 or weight <= 0:
            continue
        centre_x = (cx * cw - ux * uw - vx * vw) / weight
        centre_y = (cy * cw - uy * uw - vy * vw) / weight
        xx = (ux * ux + vx * vx - cx * cx) / weight + centre_x * centre_x
        yy = (uy * uy + vy * vy - cy * cy) / weight + centre_y * centre_y
        xy = (ux * uy + vx * vy - cx * cy) / weight + centre_x * centre_y
        mean, spread = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
        least, greatest = 2 * math.sqrt(max(mean - spread, 0)), 2 * math.sqrt(max(mean + spread, 0))
        diameters[row, 0] = math.sqrt(least * greatest)
        diameters[row, 1], diameters[row, 2] = least, greatest
    return diameters


@subroutine
def _mapped(homography: Float64Array, x: float, y: float, w: float) -> tuple[float, float, float]:
    first, second, third = homography[0], homography[1], homography[2]
    return (
        first[0] * x + first[1] * y + first[2] * w,
        second[0] * x + second[1] * y + second[2] * w,
        third[0] * x + third[1] * y + third[2] * w,
    )
