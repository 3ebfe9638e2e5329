"""A picture with the calibration drawn on it, for a person to check against a tape."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from millsight.vision.calibration.measuring import MAX_SCALE_ERROR
from millsight.vision.calibration.plane import Plane
from millsight.vision.pictures import Picture

_LONG_SIDE_PX = 1600
_GRID_STEPS_MM = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
_LEAST_SQUARE_PX = 50
_GRID, _MARK = (0, 255, 255), (255, 0, 255)


class CheckPicture(NamedTuple):
    picture: Picture
    mm_per_px: float
    """The median over the picture."""
    measurable_share: float
    """Of the picture. The rest is darkened, and ends there get no diameter."""


def draw_check(
    picture: Picture, plane: Plane, marks_px: ArrayLike, *, has_scale: bool
) -> CheckPicture:
    """A square grid in the plane of the ends, and the numbered points that it came from."""
    zoom = min(1.0, _LONG_SIDE_PX / max(picture.shape))
    small = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    drawn = np.asarray(small, np.uint8)
    height, width = drawn.shape[:2]
    pixels = (np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1) + 0.5) / zoom
    in_plane = plane.to_mm(pixels)
    measurable = np.array([plane.scale_errors(row) <= MAX_SCALE_ERROR for row in pixels])
    measurable &= np.isfinite(in_plane[..., 0])
    unit_circles = np.pad(pixels[::20, ::20].reshape(-1, 2), ((0, 0), (0, 3)), constant_values=1)
    mm_per_px = float(np.nanmedian(plane.diameters_mm(unit_circles)[:, 0]))

    least_mm = _LEAST_SQUARE_PX * mm_per_px / zoom
    step_mm = next((step for step in _GRID_STEPS_MM if step >= least_mm), _GRID_STEPS_MM[-1])
    squares = np.floor(in_plane / step_mm)
    on_line = np.zeros((height, width), bool)
    on_line[1:] |= (squares[1:] != squares[:-1]).any(axis=2)
    on_line[:, 1:] |= (squares[:, 1:] != squares[:, :-1]).any(axis=2)
    drawn[on_line & measurable] = _GRID
    drawn[~measurable] //= 3
    for number, (x, y) in enumerate(np.rint(zoom * np.reshape(marks_px, (-1, 2))).astype(int), 1):
        cv2.drawMarker(drawn, (x, y), _MARK, cv2.MARKER_TILTED_CROSS, 12, 2)
        cv2.putText(drawn, str(number), (x + 8, y - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.6, _MARK, 2)
    legend = f"Grid squares: {step_mm} mm" if has_scale else "The lines bend as straight edges do"
    band = np.zeros((36, width, 3), np.uint8)
    cv2.putText(band, legend, (10, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.7, _GRID, 2)
    return CheckPicture(np.vstack([drawn, band]), mm_per_px, float(measurable.mean()))
