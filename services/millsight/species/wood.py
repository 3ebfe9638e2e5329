"""The part of a picture that shows wood: all of a close-up, or the cut face of a crop."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from millsight.species.arrays import FloatArray, Uint8Array
from millsight.vision.pictures import Picture

_BLACK = 10
"""Compression lifts the black around a crop to about this."""
_LEAST_BLACK_SHARE = 0.04
_SURVEY_PX = 100
_INSIDE_BARK = 0.93
"""The rim holds bark, and belt wherever the outline is slightly off."""


@dataclass(frozen=True)
class WoodRegion:
    picture: Picture
    outline: FloatArray | None = None
    """(points, 2): convex, as shares of the width and height. None for a close-up."""

    @property
    def size_px(self) -> float:
        """The diameter of a crop, or the side of a square as large as a close-up."""
        return math.sqrt(self.picture.shape[0] * self.picture.shape[1])

    @property
    def is_crop(self) -> bool:
        return self.outline is not None

    def mask(self, width: int, height: int) -> Uint8Array:
        """1 where the picture, scaled to this size, shows wood."""
        if self.outline is None:
            return np.ones((height, width), np.uint8)
        mask = np.zeros((height, width), np.uint8)
        sixteenths = (self.outline * (width, height) - 0.5) * 16
        cv2.fillConvexPoly(mask, sixteenths.astype(np.int32), 1, shift=4)
        return mask


def find_wood(picture: Picture) -> WoodRegion:
    """Tell a crop from a close-up by the black around it, and trim it to its cut wood."""
    if all(max(picture[y, x].tolist()) > _BLACK for y in (0, -1) for x in (0, -1)):
        return WoodRegion(picture)
    step = max(1, min(picture.shape[:2]) // _SURVEY_PX)
    hull = _lit_hull(picture, step)
    if hull is None:
        return WoodRegion(picture)
    if step > 1 and np.ptp(hull, axis=0).min() < step * _SURVEY_PX / 2:
        # A small end on a wide black ground needs a finer survey.
        return find_wood(_trim(picture, hull, 3 * step)[0])
    picture, outline = _trim(picture, hull, step / 2)
    if cv2.contourArea(outline.astype(np.float32)) > 1 - _LEAST_BLACK_SHARE:
        return WoodRegion(picture)
    return WoodRegion(picture, 0.5 + (outline - 0.5) * _INSIDE_BARK)


def _trim(picture: Picture, hull: FloatArray, margin: float) -> tuple[Picture, FloatArray]:
    """The picture around a hull, and the hull as shares of its width and height."""
    left, top = (max(int(least - margin), 0) for least in hull.min(axis=0).tolist())
    right, bottom = (math.ceil(most + margin) for most in hull.max(axis=0).tolist())
    trimmed = picture[top:bottom, left:right]
    return trimmed, (hull - (left, top)) / trimmed.shape[1::-1]


def _lit_hull(picture: Picture, step: int) -> FloatArray | None:
    """The hull of all that is not black, so that pores and cracks stay inside it."""
    size = (picture.shape[1] // step, picture.shape[0] // step)
    whole_steps = picture[: size[1] * step, : size[0] * step]
    survey = cv2.resize(whole_steps, size, interpolation=cv2.INTER_NEAREST_EXACT)
    black = cv2.inRange(survey, (0, 0, 0), (_BLACK,) * 3)
    # A vote among neighbours drops the specks that compression scatters beside an edge.
    blackness = cv2.blur(black, (5, 5), borderType=cv2.BORDER_REPLICATE)
    lit = (blackness < 128).view(np.uint8)
    contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    return np.asarray((cv2.convexHull(np.vstack(contours))[:, 0] + 0.5) * step)
