"""A picture with its ends outlined and numbered, for people to check."""

from collections.abc import Sequence

import cv2
import numpy as np

from millsight.config.calibration import Point
from millsight.events.doubts import Doubt
from millsight.events.frames import SeenEnd
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture

_WHOLE, _CUT_BY_EDGE = (80, 255, 80), (0, 200, 255)
_DOUBT, _SETTING = (255, 80, 255), (255, 220, 0)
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


def draw_settings(
    drawn: Picture, region: tuple[int, int, int, int] | None, line: tuple[Point, Point] | None
) -> None:
    """A camera's region and decision line, in blue."""
    if region:
        x, y, width, height = region
        _frame(drawn, (x, y, x + width, y + height), "region", _SETTING)
    if line:
        # The line decides along its whole length, not only between its two points.
        start, end = np.array(line)
        along = (end - start) / np.linalg.norm(end - start)
        middle = start + along * ((np.array(drawn.shape[1::-1]) / 2 - start) @ along)
        tips = (middle + np.outer((-1, 1), along) * max(drawn.shape)).clip(-1e6, 1e6)
        cv2.polylines(drawn, [tips.astype(np.int32)], False, _SETTING, _line_px(drawn), cv2.LINE_AA)


def draw_doubts(drawn: Picture, doubts: Sequence[Doubt]) -> None:
    """A magenta frame around each place, with the codes of the doubts about it."""
    for place in dict.fromkeys(doubt.box for doubt in doubts):
        codes = ", ".join(doubt.code for doubt in doubts if doubt.box == place)
        _frame(drawn, place or (0, 0, *drawn.shape[1::-1]), codes, _DOUBT)


def _frame(drawn: Picture, place: Sequence[float], name: str, colour: tuple[int, int, int]) -> None:
    line_px, (height, width) = _line_px(drawn), drawn.shape[:2]
    limits = np.array([width, height, width, height]) - line_px
    left, top, right, bottom = np.clip(place, line_px, limits).astype(int).tolist()
    cv2.rectangle(drawn, (left, top), (right, bottom), colour, line_px)
    (text_width, text_height), _ = cv2.getTextSize(name, _FONT, line_px / 4, 1)
    left = max(min(left, width - text_width), 0)
    cv2.rectangle(
        drawn, (left, top), (left + text_width, top + text_height + 2 * line_px), colour, cv2.FILLED
    )
    cv2.putText(
        drawn, name, (left, top + text_height), _FONT, line_px / 4, (0, 0, 0), 1, cv2.LINE_AA
    )


def _line_px(drawn: Picture) -> int:
    return max(round(max(drawn.shape) / 500), 2)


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
