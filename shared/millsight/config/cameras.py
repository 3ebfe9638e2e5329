"""One camera."""

from pydantic import PositiveFloat

from millsight.config.calibration import Calibration
from millsight.config.section import Section
from millsight.events.base import CameraKind, EndSeen


class CameraSettings(Section):
    """A `[cameras.NAME]` table. The defaults are an uncalibrated conveyor camera."""

    kind: CameraKind = "conveyor"
    source: str | None = None
    region: tuple[int, int, int, int] | None = None
    """x, y, width and height of the part of the picture that logs pass through."""
    diameter_range_px: tuple[PositiveFloat, PositiveFloat] | None = None
    mm_per_px: PositiveFloat | None = None
    calibration: Calibration | None = None
    log_length_m: PositiveFloat | None = None
    end_seen: EndSeen = "mixed"
    distance_tolerance: float = 0.0
    """How far the distance to the ends may vary, as a share of it: 0.5 m at 5 m is 0.1."""
