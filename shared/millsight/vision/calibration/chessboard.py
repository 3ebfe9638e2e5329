"""Measuring a lens from pictures of a chessboard."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.config.calibration import Lens
from millsight.errors import InputError
from millsight.vision.pictures import Picture

LEAST_BOARDS = 6
LEAST_COVERAGE = 0.5
"""Of the picture, by all the boards together: beyond them the distortion is a guess."""
MOST_MISS_SHARE = 0.001
"""Of the picture's longer side."""
_SEARCH_SIDE_PX = 1600


class LensFit(NamedTuple):
    lens: Lens
    miss_px: float
    coverage: float


def find_board(picture: Picture, inner_corners: tuple[int, int]) -> NDArray[np.float32] | None:
    """The corners where four squares meet, row by row; None unless the whole board shows."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    shrink = min(1.0, _SEARCH_SIDE_PX / max(grey.shape))
    small = cv2.resize(grey, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    found, corners = cv2.findChessboardCornersSB(small, inner_corners)
    if not found:
        return None
    rough = np.asarray((corners.reshape(-1, 2) + 0.5) / shrink - 0.5, np.float32)
    reach_px = max(2, round(np.linalg.norm(np.diff(rough, axis=0), axis=1).min() / 4))
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.001)
    # OpenCV puts a pixel's centre on whole numbers, and we its corner.
    return np.asarray(cv2.cornerSubPix(grey, rough, (reach_px, reach_px), (-1, -1), until) + 0.5)


def fit_lens(
    boards: Sequence[NDArray[np.float32]],
    inner_corners: tuple[int, int],
    picture_size: tuple[int, int],
) -> LensFit:
    """Raises InputError when the pictures do not settle the distortion."""
    if len(boards) < LEAST_BOARDS:
        raise InputError(
            f"the whole board shows in {len(boards)} pictures, and {LEAST_BOARDS} are needed; "
            "check that the number of squares is right"
        )
    coverage = cv2.contourArea(cv2.convexHull(np.concatenate(boards))) / np.prod(picture_size)
    if coverage < LEAST_COVERAGE:
        raise InputError(
            f"the boards reach over {coverage:.0%} of the picture, and {LEAST_COVERAGE:.0%} is "
            "needed: add pictures with the board in each corner"
        )
    columns, rows = inner_corners
    grid = np.array([(x, y, 0) for y in range(rows) for x in range(columns)], np.float32)
    # The third radial term swings wildly in the corners, where boards seldom reach.
    miss_px, camera, distortion, _, _ = cv2.calibrateCamera(
        [grid] * len(boards), boards, picture_size, np.eye(3), np.zeros(5), flags=cv2.CALIB_FIX_K3
    )
    if not miss_px <= MOST_MISS_SHARE * max(picture_size):
        raise InputError(
            f"the corners miss the best lens by {miss_px:.1f} pixels: "
            "keep the board flat and still, and do not zoom"
        )
    (focal_x, _, centre_x), (_, focal_y, centre_y), _ = camera.round(2).tolist()
    lens = Lens(
        focal_px=(focal_x, focal_y),
        centre_px=(centre_x, centre_y),
        distortion=distortion.ravel().round(7).tolist(),
    )
    return LensFit(lens, float(miss_px), float(coverage))
