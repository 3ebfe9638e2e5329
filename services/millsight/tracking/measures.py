"""One log's size, from its readings in several frames."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from millsight.events.frames import SeenEnd
from millsight.tracking.looks import Floats


class Reading(NamedTuple):
    """One end in one frame. Millimetres are 0 where the frame has no calibration."""

    diameter_px: float
    diameter_mm: float
    least_mm: float
    greatest_mm: float
    score: float
    under_bark: float
    cut_by_edge: float


class Size(TypedDict):
    """The fields of a `MeasuredLog` that come from its readings."""

    score: float
    diameter_px: float
    diameter_mm: float | None
    least_diameter_mm: float | None
    greatest_diameter_mm: float | None
    under_bark: bool
    cut_by_edge: bool


def readings_of(seen: Sequence[SeenEnd]) -> Floats:
    """A row for each end, with the fields of `Reading` as columns."""
    rows = [
        (
            end.diameter_px,
            end.diameter_mm or 0,
            end.least_diameter_mm or 0,
            end.greatest_diameter_mm or 0,
            end.score,
            end.under_bark,
            end.cut_by_edge,
        )
        for end in seen
    ]
    return np.array(rows, np.float32).reshape(len(rows), len(Reading._fields))


def size_from(readings: Sequence[Reading]) -> Size:
    """Medians, so that one bad outline changes nothing."""
    middle = readings[0] if len(readings) == 1 else _middle(readings)
    return Size(
        score=round(middle.score, 4),
        diameter_px=round(middle.diameter_px, 2),
        diameter_mm=round(middle.diameter_mm, 1) or None,
        least_diameter_mm=round(middle.least_mm, 1) or None,
        greatest_diameter_mm=round(middle.greatest_mm, 1) or None,
        under_bark=bool(middle.under_bark),
        cut_by_edge=bool(middle.cut_by_edge),
    )


def _middle(readings: Sequence[Reading]) -> Reading:
    usable = [reading for reading in readings if not reading.cut_by_edge] or readings
    usable = [reading for reading in usable if reading.diameter_mm] or usable
    # A median across the two sides of the bark would be a diameter of neither.
    under_bark = [reading for reading in usable if reading.under_bark]
    alike = (
        under_bark
        if 2 * len(under_bark) >= len(usable)
        else [r for r in usable if not r.under_bark]
    )
    half = len(alike) // 2
    columns = map(sorted, zip(*alike, strict=True))
    return Reading._make([(column[half] + column[~half]) / 2 for column in columns])
