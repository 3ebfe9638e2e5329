"""Taking lens distortion out of points."""

from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from millsight.config.calibration import Lens

Floats: TypeAlias = NDArray[np.float64]

# OpenCV's default of five steps leaves pixels of error in the corners of a wide lens.
_UNTIL_SETTLED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)


def straighten(points_px: ArrayLike, lens: Lens | None) -> Floats:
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
