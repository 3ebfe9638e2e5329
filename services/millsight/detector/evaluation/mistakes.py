"""Draws what a detector got wrong."""

import cv2
import numpy as np

from millsight.detector.evaluation.matching import Matching
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture

# Blue, green and red; these three stay apart for people who confuse red with green.
FOUND = (255, 255, 0)
FALSE = (255, 0, 255)
MISSED = (0, 255, 255)


def draw_mistakes(picture: Picture, ends: LogEnds, matching: Matching) -> Picture:
    """A thin outline for each hit, a thick one for each false end, and a box for each miss."""
    drawn = picture.copy()
    line_px = max(1, round(max(picture.shape) / 1200))
    for rows, colour, thickness in ((matching.hits, FOUND, 1), (matching.false, FALSE, 3)):
        contours = list(ends.contours[rows].astype(np.int32))
        cv2.polylines(drawn, contours, True, colour, thickness * line_px, cv2.LINE_AA)
    for x, y, width, height in matching.missed.round().astype(int).tolist():
        cv2.rectangle(drawn, (x, y), (x + width, y + height), MISSED, 2 * line_px)
    for line, (text, colour) in enumerate(
        [
            (f"{len(matching.hits)} found", FOUND),
            (f"{len(matching.false)} false", FALSE),
            (f"{len(matching.missed)} missed", MISSED),
        ]
    ):
        top = 20 * line * line_px
        cv2.rectangle(drawn, (0, top), (110 * line_px, top + 20 * line_px), (0, 0, 0), cv2.FILLED)
        corner = (4 * line_px, top + 15 * line_px)
        cv2.putText(drawn, text, corner, cv2.FONT_HERSHEY_SIMPLEX, line_px / 2, colour, line_px)
    return drawn
