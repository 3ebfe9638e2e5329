"""How sharp a face is, whatever its contrast."""

import math

import cv2

from millsight.species.tiles import Tiles, grey

_MIDDLE_PX = 512
_NOISE = 1.0


def sharpness(tiles: Tiles) -> float:
    """The strength of the finest detail over that of detail twice as coarse, as a logarithm."""
    middle = tuple(
        slice(cut := max(side - _MIDDLE_PX, 0) // 2, side - cut) for side in tiles.mask.shape
    )
    fine, mask = tiles.shared(grey)[middle], tiles.mask[middle]
    fine_detail, coarse_detail = (
        cv2.norm(cv2.Laplacian(level, cv2.CV_16S, ksize=3), cv2.NORM_L1, on_face)
        / max(cv2.countNonZero(on_face), 1)
        for level, on_face in ((fine, mask), (cv2.pyrDown(fine), mask[::2, ::2]))
    )
    return math.log((fine_detail + _NOISE) / (coarse_detail + 4 * _NOISE))
