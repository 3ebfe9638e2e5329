"""A plane from points or a length that a person measured and marked in a picture."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from millsight.config.calibration import KnownPoint, Lens, Stick
from millsight.errors import InputError
from millsight.vision.calibration.fitting import Fit, about_centre, fit_homography
from millsight.vision.calibration.lens import Floats, straighten
from millsight.vision.calibration.plane import Plane, project, unproject

MARKING_ERROR_PX = 0.5
MOST_MISS_PX, MOST_MISS_SHARE = 3.0, 0.005
"""A point may miss by so many pixels, or by that share of the points' span if that is more."""


def plane_from_stick(stick: Stick, lens: Lens | None) -> Plane:
    start, end = straighten([stick.from_px, stick.to_px], lens)
    length_px = float(np.linalg.norm(end - start))
    longer = Plane.scaled(stick.length_mm / (length_px + np.sqrt(2) * MARKING_ERROR_PX))
    plane = Plane.scaled(stick.length_mm / length_px, lens)
    return replace(plane, deviations=longer.homography[None])


def plane_from_points(points: Sequence[KnownPoint], lens: Lens | None) -> Plane:
    """Raises InputError when the points cannot be a view of one plane."""
    pixels = straighten([point.px for point in points], lens)
    fit = _fit(pixels, np.array([point.mm for point in points]))
    if fit is None:
        raise InputError(
            "the calibration points fix no plane: check that each pixel goes with its own "
            "millimetres, and that four of them have no three in a line"
        )
    misses_px = np.linalg.norm(fit.misses_px, axis=1)
    if misses_px.max() > max(MOST_MISS_PX, MOST_MISS_SHARE * np.ptp(pixels, axis=0).max()):
        raise InputError(
            f"the calibration points disagree by up to {misses_px.max():.0f} pixels, most at "
            f"point {misses_px.argmax() + 1}: measure them again, or calibrate the lens first"
        )
    return Plane(fit.homography, lens, fit.deviations)


def _fit(pixels: Floats, millimetres: Floats) -> Fit | None:
    if not (np.ptp(pixels, axis=0).all() and np.ptp(millimetres, axis=0).all()):
        return None
    from_px, from_mm = about_centre(pixels), about_centre(millimetres)
    first, _ = cv2.findHomography(project(from_px, pixels), project(from_mm, millimetres))
    if first is None or np.linalg.cond(first) > 1e6:
        return None
    return fit_homography(
        np.asarray(first, np.float64).ravel()[:8],
        lambda eight: np.linalg.inv(from_mm) @ np.append(eight, 1).reshape(3, 3) @ from_px,
        lambda homography: unproject(homography, millimetres) - pixels,
        MARKING_ERROR_PX,
        spare=pixels.size - 8,
    )
