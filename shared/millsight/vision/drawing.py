"""A picture with its ends outlined and numbered, for people to check."""

from collections.abc import Sequence

import cv2
import numpy as np

from millsight.events.frames import SeenEnd
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture

_WHOLE, _CUT_BY_EDGE = (80, 255, 80), (0, 200, 255)
_SUBPIXEL_BITS = 4
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_ROOM_FOR_DETAILS_PX = 50


def draw_ends(picture: Picture, ends: LogEnds, seen: Sequence[SeenEnd]) -> Picture:
    """Numbers count from 1 in the order of `seen`. Ends that the edge cuts are amber."""
    drawn = picture.copy()
    contours = np.round((ends.contours - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    for contour, end in zip(contours, seen, strict=True):
        colour = _CUT_BY_EDGE if end.cut_by_edge else _WHOLE
        line_px = max(1, round(end.diameter_px / 60))
        cv2.polylines(drawn, [contour], True, colour, line_px, cv2.LINE_AA, _SUBPIXEL_BITS)
    for number, end in enumerate(seen, 1):
        details = [end.diameter_mm and f"{end.diameter_mm:.0f} mm", end.species]
        has_room = end.diameter_px >= _ROOM_FOR_DETAILS_PX
        _label(drawn, end, [str(number), *(str(line) for line in details if line and has_room)])
    return drawn


def _label(drawn: Picture, end: SeenEnd, lines: Sequence[str]) -> None:
    x, y, width, height = end.box
    scale = min(max(end.diameter_px / 180, 0.3), 3)
    for row, line in enumerate(lines):
        (text_width, text_height), _ = cv2.getTextSize(line, _FONT, scale, 1)
        left = round(x + (width - text_width) / 2)
        base = round(y + height / 2 + (1.4 * (row - (len(lines) - 1) / 2) + 0.5) * text_height)
        plate = drawn[
            max(base - text_height, 0) : base + 2, max(left - 1, 0) : left + text_width + 1
        ]
        plate //= 2
        cv2.putText(drawn, line, (left, base), _FONT, scale, (255, 255, 255), 1, cv2.LINE_AA)
