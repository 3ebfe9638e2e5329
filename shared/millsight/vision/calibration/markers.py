"""Finding ArUco markers, with their corners to a few hundredths of a pixel."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.vision.calibration.plane import Float64Array, project
from millsight.vision.pictures import Picture

DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
CELLS = 6
"""Along a side of the black square: four of code, and the border."""

_SQUARE = np.array([[0, 0], [CELLS, 0], [CELLS, CELLS], [0, CELLS]], np.float32) - CELLS / 2
_ALONG_EDGE = (0.2, 0.35, 0.5, 0.65, 0.8)
_LEAST_CONTRAST = 12
_LEAST_CLEAR_SHARE = 0.7
_MOST_ROUNDS = 4
_MOST_OUTLINE_SCATTER, _MOST_SCATTER = 0.06, 0.12
"""In cells. Gaps between logs can spell sixteen bits, but not with straight edges."""
LEAST_SIDE_PX = 18
MOST_MARKERS = 24


class Marker(NamedTuple):
    corners: Float64Array
    """(4, 2), clockwise."""
    error_px: float


class _CellEdges(NamedTuple):
    places: Float64Array
    """Points between a black and a white cell, in cells from the marker's centre."""
    normals: Float64Array
    """From black to white."""
    outer: NDArray[np.bool_]
    moves: Float64Array
    """How far each goes along its normal with each term of a homography, and with the spread."""


def marker_cells(marker_id: int) -> NDArray[np.uint8]:
    """One pixel a cell, with a white margin one cell wide."""
    cells = cv2.aruco.generateImageMarker(DICTIONARY, marker_id, CELLS)
    return np.pad(np.asarray(cells, np.uint8), 1, constant_values=255)


def side_px(corners: Float64Array) -> float:
    return float(np.sqrt(cv2.contourArea(corners.astype(np.float32))))


def refine_marker(grey: NDArray[np.uint8], marker_id: int, corners: Float64Array) -> Marker | None:
    """Fit the marker's own homography to its edges; None if they are not those of a marker.

    Glare and blur make white spread into black, which shrinks the outline and would enlarge
    every log. Inner edges move the other way, so the spread is fitted too, and drops out.
    """
    edges = _edges(marker_id)
    cell_px = side_px(corners) / CELLS
    # Inner cells are uneven in a marker drawn at a size that six does not divide.
    weights = np.where(edges.outer, 1, 0.01)
    to_picture = np.asarray(cv2.getPerspectiveTransform(_SQUARE, corners.astype(np.float32)), float)
    spread = 0.0
    for _ in range(_MOST_ROUNDS):
        offsets = _find_edges(grey, edges, to_picture, spread, cell_px)
        clear = np.isfinite(offsets)
        if min(clear[edges.outer].mean(), clear[~edges.outer].mean()) < _LEAST_CLEAR_SHARE:
            return None
        weighted = (weights[:, None] * edges.moves)[clear], (weights * offsets)[clear]
        change = np.linalg.lstsq(*weighted)[0]
        to_picture = to_picture @ (np.eye(3) + np.append(change[:8], 0).reshape(3, 3))
        spread = float(np.clip(spread + change[8], -0.25, 0.25))
        if np.abs(edges.moves @ change).max() * cell_px < 0.02:
            break
    misses = offsets - edges.moves @ change
    outline_scatter = float(np.nanstd(misses[edges.outer]))
    if outline_scatter > _MOST_OUTLINE_SCATTER or np.nanstd(misses) > _MOST_SCATTER:
        return None
    return Marker(project(to_picture, _SQUARE), outline_scatter * cell_px)


def _find_edges(
    grey: NDArray[np.uint8],
    edges: _CellEdges,
    to_picture: Float64Array,
    spread: float,
    cell_px: float,
) -> Float64Array:
    """How far along its normal each edge is from where it was expected; NaN where it is faint."""
    reach = min(0.5, max(0.25, 5 / cell_px))
    steps = np.linspace(-reach, reach, round(5 * reach * cell_px) + 5)
    # A probe is so short that its steps stay even in the picture.
    first, last = (
        project(to_picture, edges.places + (spread + end) * edges.normals) - 0.5
        for end in (-reach, reach)
    )
    x, y = np.linspace(first, last, len(steps), dtype=np.float32).transpose(2, 0, 1)
    levels = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    # Only rises count: beyond a narrow white margin the picture may fall dark again.
    rises = np.diff(np.maximum.accumulate(levels), axis=0).astype(np.float64)
    contrasts = rises.sum(axis=0)
    clear = contrasts > max(_LEAST_CONTRAST, np.median(contrasts) / 2)
    return np.asarray((steps[1:] + steps[:-1]) / 2 @ rises / np.where(clear, contrasts, np.nan))


@cache
def _edges(marker_id: int) -> _CellEdges:
    white = marker_cells(marker_id) / 255
    found = [
        ((column, row - 1 + along)[axes], (rise, 0)[axes])
        for cells, axes in ((white, slice(None)), (white.T, slice(None, None, -1)))
        for (row, column), rise in np.ndenumerate(np.diff(cells))
        if rise
        for along in _ALONG_EDGE
    ]
    from_corner, normals = np.array(found, np.float64).swapaxes(0, 1)
    places = from_corner - CELLS / 2
    (x, y), (across, down) = places.T, normals.T
    outward, one = x * across + y * down, np.ones(len(places))
    moves = np.column_stack(
        [x * across, y * across, across, x * down, y * down, down, -x * outward, -y * outward, one]
    )
    return _CellEdges(places, normals, (np.abs(places) == CELLS / 2).any(axis=1), moves)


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


def _rough_markers(grey: NDArray[np.uint8]) -> list[tuple[int, Float64Array]]:
    """One threshold at each of a few scales finds markers of any size."""
    options = cv2.aruco.DetectorParameters()
    options.adaptiveThreshWinSizeMin = options.adaptiveThreshWinSizeMax = 13
    # Or the outline of a narrow white margin is taken for the marker inside it.
    options.minMarkerDistanceRate = 0.04
    # Only the middle of a cell survives blur.
    options.perspectiveRemovePixelPerCell, options.perspectiveRemoveIgnoredMarginPerCell = 8, 0.25
    found: list[tuple[int, Float64Array]] = []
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
