"""Finding the ArUco markers in a picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.vision.calibration.lens import Floats
from millsight.vision.calibration.marker_edges import DICTIONARY, Marker, refine_marker, side_px
from millsight.vision.pictures import Picture

LEAST_SIDE_PX = 18
MOST_MARKERS = 24


def find_markers(picture: Picture) -> list[Marker]:
    """The largest markers, each of which may have any id, even another's."""
    grey = np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8)
    markers: list[Marker] = []
    for marker_id, corners in sorted(_rough_markers(grey), key=lambda rough: -side_px(rough[1])):
        centre = corners.mean(axis=0)
        gaps = [np.linalg.norm(centre - other.corners.mean(axis=0)) for other in markers]
        is_new = min(gaps, default=np.inf) > side_px(corners) / 2
        if is_new and (marker := refine_marker(grey, marker_id, corners)):
            markers.append(marker)
        if len(markers) == MOST_MARKERS:
            break
    return markers


def _rough_markers(grey: NDArray[np.uint8]) -> list[tuple[int, Floats]]:
    """One threshold at each of a few scales finds markers of any size."""
    options = cv2.aruco.DetectorParameters()
    options.adaptiveThreshWinSizeMin = options.adaptiveThreshWinSizeMax = 13
    # Or the outline of a narrow white margin is taken for the marker inside it.
    options.minMarkerDistanceRate = 0.04
    # Only the middle of a cell survives blur.
    options.perspectiveRemovePixelPerCell, options.perspectiveRemoveIgnoredMarginPerCell = 8, 0.25
    found: list[tuple[int, Floats]] = []
    level, shrink = grey, 1
    while min(level.shape) > 4 * LEAST_SIDE_PX:
        options.minMarkerPerimeterRate = 3.2 * LEAST_SIDE_PX / max(level.shape)
        corners, ids, _ = cv2.aruco.ArucoDetector(DICTIONARY, options).detectMarkers(level)
        if ids is not None:
            in_picture = (np.array(corners, np.float64).reshape(-1, 4, 2) + 0.5) * shrink
            found += zip(map(int, ids.ravel()), in_picture, strict=True)
        smaller = cv2.resize(level, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
        level, shrink = np.asarray(smaller, np.uint8), shrink * 3
    return found
