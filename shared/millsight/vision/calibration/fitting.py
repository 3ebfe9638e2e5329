"""Fitting a homography by least squares, together with how far it may be off."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from millsight.vision.calibration.lens import Floats

_STEP = 1e-6
_MOST_ROUNDS = 20


@dataclass(frozen=True)
class Fit:
    homography: Floats
    misses_px: Floats
    """(points, 2): how far each point is from where the fit puts it."""
    deviations: Floats


def about_centre(points: Floats) -> Floats:
    """The similarity that brings these points to about unit size around the origin."""
    flat = points.reshape(-1, 2)
    (x, y), size = flat.mean(axis=0), float(flat.std(axis=0).max())
    return np.array([[1 / size, 0, -x / size], [0, 1 / size, -y / size], [0, 0, 1]])


def fit_homography(
    start: Floats,
    build: Callable[[Floats], Floats],
    miss: Callable[[Floats], Floats],
    least_error_px: float,
    spare: int,
) -> Fit | None:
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
            return Fit(build(parameters), misses.reshape(-1, 2), deviations)
        parameters = parameters - step
    return None
