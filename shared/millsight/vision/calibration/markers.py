"""Finding ArUco markers, and their corners to a few hundredths of a pixel."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.vision.calibration.lens import Floats
from millsight.vision.calibration.plane import project
from millsight.vision.pictures import Picture

DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
CELLS = 6
"""Along a side of the black square: four of code, and the border."""
LEAST_SIDE_PX = 18
MOST_MARKERS = 24

_SQUARE = np.array([[0, 0], [CELLS, 0], [CELLS, CELLS], [0, CELLS]], np.float32)
_ALONG_EDGE = (0.2, 0.35, 0.5, 0.65, 0.8)
_LEAST_CONTRAST = 12


class Marker(NamedTuple):
    corners: Floats
    """(4, 2), clockwise."""
    error_px: float


def marker_cells(marker_id: int) -> NDArray[np.uint8]:
    """One pixel a cell, with a white margin one cell wide."""
    cells = cv2.aruco.generateImageMarker(DICTIONARY, marker_id, CELLS)
    return np.pad(np.asarray(cells, np.uint8), 1, constant_values=255)


def find_markers(picture: Picture) -> list[Marker]:
    """The largest markers, each of which may have any id, even another's."""
    grey = np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8)
    markers: list[Marker] = []
    for marker_id, corners in sorted(_rough_markers(grey), key=lambda rough: -_side_px(rough[1])):
        centre = corners.mean(axis=0)
        gaps = [np.linalg.norm(centre - other.corners.mean(axis=0)) for other in markers]
        is_new = min(gaps, default=np.inf) > _side_px(corners) / 2
        if is_new and (marker := _refine(grey, marker_id, corners)):
            markers.append(marker)
        if len(markers) == MOST_MARKERS:
            break
    return markers


def _side_px(corners: Floats) -> float:
    return float(np.sqrt(cv2.contourArea(corners.astype(np.float32))))


def _rough_markers(grey: NDArray[np.uint8]) -> list[tuple[int, Floats]]:
    """One threshold at each of a few scales finds more than OpenCV's three at one, and sooner."""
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
            found += zip(ids.ravel().tolist(), in_picture, strict=True)
        smaller = cv2.resize(level, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
        level, shrink = np.asarray(smaller, np.uint8), shrink * 3
    return found


def _refine(grey: NDArray[np.uint8], marker_id: int, corners: Floats) -> Marker | None:
    """Fit the marker's own homography to every edge between a black and a white cell.

    Glare and blur make white spread into black, which shrinks the outline and would enlarge
    every log. Inner edges move the other way, so the spread is fitted too, and drops out.
    """
    places, normals = _edges(marker_id)
    cell_px = _side_px(corners) / CELLS
    reach = min(0.5, max(0.25, 5 / cell_px))
    steps = np.linspace(-reach, reach, round(5 * reach * cell_px) + 5)
    probes = places[:, None] + steps[:, None] * normals[:, None]
    # How each edge moves along its normal under a small homography of the marker.
    (x, y), (across, down) = (places / CELLS - 0.5).T, normals.T
    outward, one = x * across + y * down, np.ones(len(places))
    moves = np.column_stack(
        [x * across, y * across, across, x * down, y * down, down, -x * outward, -y * outward, one]
    )
    outer = ((places == 0) | (places == CELLS)).any(axis=1)
    # Inner cells are uneven in a marker drawn at a size that six does not divide.
    weights = np.where(outer, 1, 0.01)
    to_picture = np.asarray(cv2.getPerspectiveTransform(_SQUARE, corners.astype(np.float32)))
    from_cells = np.array([[1 / CELLS, 0, -0.5], [0, 1 / CELLS, -0.5], [0, 0, 1]])
    spread = 0.0
    for _ in range(4):
        spots = project(to_picture, probes + spread * normals[:, None]).astype(np.float32) - 0.5
        # Only rises count: beyond a narrow white margin the picture may fall dark again.
        rises = np.diff(np.maximum.accumulate(_sample(grey, spots), axis=1))
        contrasts = rises.sum(axis=1)
        clear = contrasts > max(_LEAST_CONTRAST, np.median(contrasts) / 2)
        if min(clear[outer].mean(), clear[~outer].mean()) < 0.7:
            return None
        offsets = rises[clear] @ (steps[1:] + steps[:-1]) / 2 / contrasts[clear]
        change = np.linalg.lstsq(weights[clear, None] * moves[clear], weights[clear] * offsets)[0]
        nudge = np.eye(3) + np.append(change[:8] / CELLS, 0).reshape(3, 3)
        to_picture = to_picture @ np.linalg.inv(from_cells) @ nudge @ from_cells
        spread = float(np.clip(spread + change[8], -0.25, 0.25))
    misses = offsets - moves[clear] @ change
    outline_scatter = float(np.std(misses[outer[clear]]))
    # Sixteen bits are few, and gaps between logs can spell a marker, but not with straight edges.
    if outline_scatter > 0.06 or np.std(misses) > 0.12:
        return None
    return Marker(project(to_picture, _SQUARE.astype(np.float64)), outline_scatter * cell_px)


def _sample(grey: NDArray[np.uint8], spots: NDArray[np.float32]) -> Floats:
    from_corner = np.nan_to_num(spots)
    return np.asarray(
        cv2.remap(
            grey,
            from_corner[..., 0],
            from_corner[..., 1],
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        ),
        np.float64,
    )


def _edges(marker_id: int) -> tuple[Floats, Floats]:
    """Points on the edges of the pattern, in cells, and their normals from black to white."""
    white = marker_cells(marker_id) / 255
    places, normals = [], []
    for cells, axes in ((white, slice(None)), (white.T, slice(None, None, -1))):
        for (row, column), rise in np.ndenumerate(np.diff(cells)):
            for along in _ALONG_EDGE if rise else ():
                places.append((column, row - 1 + along)[axes])
                normals.append((rise, 0)[axes])
    return np.array(places, np.float64), np.array(normals, np.float64)
