"""Fitting the plane to a stick, to measured points or to markers, with how far it may be off."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from millsight.config.calibration import KnownPoint, Lens, Stick
from millsight.errors import InputError
from millsight.vision.calibration.markers import Marker
from millsight.vision.calibration.plane import Float64Array, Plane, project, straighten, unproject

_STEP = 1e-6
_MOST_ROUNDS = 20
MARKING_ERROR_PX = 0.5
MOST_MISS_PX, MOST_MISS_SHARE = 3.0, 0.005
"""A point may miss by so many pixels, or by that share of the points' span if that is more."""
LEAST_ERROR_PX = 0.02
FLATNESS = 0.0003
"""A printed marker is true to about this share of its side."""
MOST_MISS = 0.012
"""A marker that misses by more of its side has another size, or is not in the plane."""

_UNIT_SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2


@dataclass(frozen=True)
class HomographyFit:
    homography: Float64Array
    misses_px: Float64Array
    """(points, 2): how far each point is from where the fit puts it."""
    deviations: Float64Array


def about_centre(points: Float64Array) -> Float64Array:
    """The similarity that brings these points to about unit size around the origin."""
    flat = points.reshape(-1, 2)
    (x, y), size = flat.mean(axis=0), float(flat.std(axis=0).max())
    return np.array([[1 / size, 0, -x / size], [0, 1 / size, -y / size], [0, 0, 1]])


def fit_homography(
    start: Float64Array,
    build: Callable[[Float64Array], Float64Array],
    miss: Callable[[Float64Array], Float64Array],
    least_error_px: float,
    spare: int,
) -> HomographyFit | None:
    """Gauss-Newton on parameters of about unit size; None when the points do not settle them.

    `build` makes a homography of the parameters, and `miss` gives its misses in pixels, of
    which `spare` are more than the fit needs. SciPy takes longer to import than this to run.
    """
    nudges = _STEP * np.eye(len(start))
    parameters = start
    for _ in range(_MOST_ROUNDS):
        misses = miss(build(parameters))
        slopes = np.array([miss(build(parameters + nudge)) - misses for nudge in nudges]) / _STEP
        if not np.isfinite(slopes).all():
            return None
        left, strengths, ways = np.linalg.svd(slopes.reshape(len(start), -1).T, full_matrices=False)
        if strengths[-1] < 1e-5 * strengths[0]:
            return None
        step = (misses.ravel() @ left / strengths) @ ways
        if np.abs(step).max() < 1e-5:
            # With few misses to spare, their scatter says little, so it only ever adds doubt.
            error_px = max(least_error_px, np.linalg.norm(misses) / np.sqrt(spare) if spare else 0)
            offsets = error_px * ways / strengths[:, None]
            deviations = np.array([build(parameters + offset) for offset in offsets])
            return HomographyFit(build(parameters), misses.reshape(-1, 2), deviations)
        parameters = parameters - step
    return None


def plane_from_stick(stick: Stick, lens: Lens | None) -> Plane:
    start, end = straighten([stick.from_px, stick.to_px], lens)
    length_px = float(np.linalg.norm(end - start))
    longer = Plane.scaled(stick.length_mm / (length_px + np.sqrt(2) * MARKING_ERROR_PX))
    plane = Plane.scaled(stick.length_mm / length_px, lens)
    return replace(plane, deviations=longer.homography[None])


def plane_from_points(points: Sequence[KnownPoint], lens: Lens | None) -> Plane:
    """Raises InputError when the points cannot be a view of one plane."""
    pixels = straighten([point.px for point in points], lens)
    fit = _fit_points(pixels, np.array([point.mm for point in points]))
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


def _fit_points(pixels: Float64Array, millimetres: Float64Array) -> HomographyFit | None:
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


def plane_from_markers(
    markers: Sequence[Marker], side_mm: float, lens: Lens | None
) -> Plane | None:
    """None when there are no markers, or when no clear majority of them agrees on a plane."""
    kept = list(markers)
    while kept:
        fit, misfits = _fit_markers(kept, side_mm, lens)
        if fit and misfits.max() <= 1:
            return Plane(fit.homography, lens, fit.deviations, np.array([m.corners for m in kept]))
        if len(kept) - 1 < max(3, 0.75 * len(markers)):
            break
        # The odd one out pulls the plane to itself, so it need not be the one that misses most.
        others = [kept[:odd] + kept[odd + 1 :] for odd in range(len(kept))]
        kept = min(others, key=lambda rest: _fit_markers(rest, side_mm, lens)[1].sum())
    return None


def _fit_markers(
    markers: Sequence[Marker], side_mm: float, lens: Lens | None
) -> tuple[HomographyFit | None, Float64Array]:
    """The fit, and each marker's miss as a share of the most that is allowed."""
    corners = straighten([marker.corners for marker in markers], lens)
    sides_px = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).mean(axis=1)
    centred = about_centre(corners)
    mm_per_unit = side_mm / sides_px.mean() / centred[0, 0]

    def build(five: Float64Array) -> Float64Array:
        # Where the plane's origin lies and how it is turned change no length, so are left out.
        stretch_x, shear, stretch_y = mm_per_unit * five[:3]
        slanted = np.array([[stretch_x, shear, 0], [0, stretch_y, 0], [*five[3:], 1]])
        return np.asarray(slanted @ centred)

    def miss(homography: Float64Array) -> Float64Array:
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
