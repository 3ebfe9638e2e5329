"""The plane in which every marker is a square of the stated size, wherever it hangs."""

from collections.abc import Sequence

import numpy as np

from millsight.config.calibration import Lens
from millsight.vision.calibration.fitting import Fit, about_centre, fit_homography
from millsight.vision.calibration.lens import Floats, straighten
from millsight.vision.calibration.marker_edges import Marker
from millsight.vision.calibration.plane import Plane, project, unproject

LEAST_ERROR_PX = 0.02
FLATNESS = 0.0003
"""A printed marker is true to about this share of its side."""
MOST_MISS = 0.012
"""A marker that misses by more of its side has another size, or is not in the plane."""

_UNIT_SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2


def plane_from_markers(
    markers: Sequence[Marker], side_mm: float, lens: Lens | None
) -> Plane | None:
    """None when there are no markers, or when no clear majority of them agrees on a plane."""
    kept = list(markers)
    while kept:
        fit, misfits = _fit(kept, side_mm, lens)
        if fit and misfits.max() <= 1:
            return Plane(fit.homography, lens, fit.deviations, np.array([m.corners for m in kept]))
        if len(kept) - 1 < max(3, 0.75 * len(markers)):
            break
        # The odd one out pulls the plane to itself, so it need not be the one that misses most.
        others = [kept[:odd] + kept[odd + 1 :] for odd in range(len(kept))]
        kept = min(others, key=lambda rest: _fit(rest, side_mm, lens)[1].sum())
    return None


def _fit(markers: Sequence[Marker], side_mm: float, lens: Lens | None) -> tuple[Fit | None, Floats]:
    """The fit, and each marker's miss as a share of the most that is allowed."""
    corners = straighten([marker.corners for marker in markers], lens)
    sides_px = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).mean(axis=1)
    centred = about_centre(corners)
    mm_per_unit = side_mm / sides_px.mean() / centred[0, 0]

    def build(five: Floats) -> Floats:
        # Where the plane's origin lies and how it is turned change no length, so are left out.
        stretch_x, shear, stretch_y = mm_per_unit * five[:3]
        slanted = np.array([[stretch_x, shear, 0], [0, stretch_y, 0], [*five[3:], 1]])
        return np.asarray(slanted @ centred)

    def miss(homography: Floats) -> Floats:
        # The best position and turn of each square have a closed form in complex numbers.
        seen = project(homography, corners) @ (1, 1j)
        turns = np.exp(1j * np.angle(seen @ _UNIT_SQUARE.conj()))
        squares = seen.mean(axis=1, keepdims=True) + side_mm * turns[:, None] * _UNIT_SQUARE
        in_plane = np.stack([squares.real, squares.imag], axis=-1)
        return unproject(homography, in_plane) - corners

    errors_px = np.array([marker.error_px for marker in markers])
    error_px = max(LEAST_ERROR_PX, FLATNESS * sides_px.mean(), errors_px.mean())
    start = np.array([1.0, 0, 1, 0, 0])
    fit = fit_homography(start, build, miss, error_px, spare=5 * len(markers) - 5)
    if fit is None:
        return None, np.array([np.inf])
    misses_px = np.sqrt((fit.misses_px**2).reshape(len(markers), 4, 2).sum(axis=2).mean(axis=1))
    return fit, misses_px / (MOST_MISS * sides_px + 2 * errors_px)
