"""Finds the pale blobs on a belt that the detector passed over, as it does some odd ends.

They get a score of 0, so that one counts only if it looks like wood and rides with the belt.
"""

import cv2
import numpy as np

from millsight.config.cameras import CameraSettings
from millsight.detector.outlines import fit_outlines
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture

SEARCH_SIDE_PX = 56
"""The picture is thinned until its shorter side is about this long."""
LEAST_SHARE = 0.15
"""Of that side: the least diameter of the circle that fits inside a blob."""
LEAST_CONTRAST = 45
BOX_OVER_CIRCLE = 1.12
MOST_BLOBS = 4
MOST_ENDS = 200
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def add_blobs(picture: Picture, ends: LogEnds, camera: CameraSettings) -> LogEnds:
    boxes = _find_blobs(picture, ends, camera) if len(ends) <= MOST_ENDS else []
    if not boxes:
        return ends
    blobs = fit_outlines(picture, boxes, np.zeros(len(boxes)))
    return ends.joined(blobs)


def _find_blobs(picture: Picture, ends: LogEnds, camera: CameraSettings) -> list[list[float]]:
    """Boxes around the peaks of the distance transform that no end of their size explains."""
    left, top, width, height = camera.region or (0, 0, picture.shape[1], picture.shape[0])
    step = max(min(width, height) // SEARCH_SIDE_PX, 1)
    reds = np.ascontiguousarray(picture[top : top + height : step, left : left + width : step, 2])
    if min(reds.shape) < 2:
        return []
    level, pale = cv2.threshold(reds, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    if cv2.mean(reds, pale)[0] - level < LEAST_CONTRAST / 2:
        return []
    # Pith and cracks must not split a face.
    pale = cv2.morphologyEx(pale, cv2.MORPH_CLOSE, _NEIGHBOURS)
    # With a dark border, a blob that the edge cuts is measured only by what shows.
    pale[[0, -1]] = pale[:, [0, -1]] = 0
    depths = cv2.distanceTransform(pale, cv2.DIST_L2, 3)
    # Only peaks, or the tip of a pear-shaped end would pass for another.
    depths[depths < cv2.dilate(depths, _NEIGHBOURS, iterations=2)] = 0
    least_px, greatest_px = camera.diameter_range_px or (0, np.inf)
    least_px = max(least_px / BOX_OVER_CIRCLE, LEAST_SHARE * min(reds.shape) * step)
    for x, y, major, *_ in ends.ellipses.tolist():
        if major > least_px:
            centre = round((x - left) / step), round((y - top) / step)
            cv2.circle(depths, centre, round(major / 2 / step), [0], cv2.FILLED)
    boxes = []
    for _ in range(MOST_BLOBS):
        _, depth, _, (column, row) = cv2.minMaxLoc(depths)
        if 2 * depth * step < least_px:
            break
        cv2.circle(depths, (column, row), round(1.5 * depth), [0], cv2.FILLED)
        if (side := 2 * depth * step * BOX_OVER_CIRCLE) <= greatest_px:
            boxes.append([left + column * step - side / 2, top + row * step - side / 2, side, side])
    return boxes
