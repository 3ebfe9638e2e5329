"""A marker's corners to a few hundredths of a pixel, from all the edges of its pattern."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.vision.calibration.lens import Floats
from millsight.vision.calibration.plane import project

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


class Marker(NamedTuple):
    corners: Floats
    """(4, 2), clockwise."""
    error_px: float


class _Edges(NamedTuple):
    places: Floats
    """Points between a black and a white cell, in cells from the marker's centre."""
    normals: Floats
    """From black to white."""
    outer: NDArray[np.bool_]
    moves: Floats
    """How far each goes along its normal with each term of a homography, and with the spread."""


def marker_cells(marker_id: int) -> NDArray[np.uint8]:
    """One pixel a cell, with a white margin one cell wide."""
    cells = cv2.aruco.generateImageMarker(DICTIONARY, marker_id, CELLS)
    return np.pad(np.asarray(cells, np.uint8), 1, constant_values=255)


def side_px(corners: Floats) -> float:
    return float(np.sqrt(cv2.contourArea(corners.astype(np.float32))))


def refine_marker(grey: NDArray[np.uint8], marker_id: int, corners: Floats) -> Marker | None:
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
    grey: NDArray[np.uint8], edges: _Edges, to_picture: Floats, spread: float, cell_px: float
) -> Floats:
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
def _edges(marker_id: int) -> _Edges:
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
    return _Edges(places, normals, (np.abs(places) == CELLS / 2).any(axis=1), moves)
