"""Where on a face the frames have looked, so that a newly seen end can be doubted."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millsight.tracking.frames import Window
from millsight.vision.reidentification.descriptors import Float32Array
from millsight.vision.reidentification.geometry import DIAMETER, Placement, Points, centres_of

Footprints: TypeAlias = NDArray[Any]

FOOTPRINT = np.dtype([("scale", "f8"), ("offset", "c16"), ("window", "f4", 4), ("frames", "i4")])


def depths_within(window: ArrayLike, points: Points) -> NDArray[np.float64]:
    """How far inside a window each point is; negative outside."""
    left, top, right, bottom = np.asarray(window).T
    across = np.minimum(points.real - left, right - points.real)
    return np.asarray(np.minimum(across, np.minimum(points.imag - top, bottom - points.imag)))


def with_frame(
    footprints: Footprints, placement: Placement, window: Window, tolerance_px: float
) -> Footprints:
    """Frames that hardly moved share a footprint, so a parked truck takes no memory."""
    apart_px = np.abs(footprints["offset"] - placement.offset)
    apart_px += np.abs(footprints["scale"] - placement.scale) * max(window)
    if len(apart_px) and apart_px.min() < tolerance_px:
        footprints["frames"][apart_px.argmin()] += 1
        return footprints
    return np.concatenate([footprints, np.array([(*placement, window, 1)], FOOTPRINT)])


def frames_showing(
    footprints: Footprints, spots: Float32Array, margins: Float32Array
) -> NDArray[np.int64]:
    """How many frames have had each spot of the face in sight, by a margin in its diameters."""
    points = (centres_of(spots)[:, None] - footprints["offset"]) / footprints["scale"]
    margins_px = (margins * spots[:, DIAMETER])[:, None] / footprints["scale"]
    shown = depths_within(footprints["window"], points) > margins_px
    return np.asarray(shown @ footprints["frames"])
