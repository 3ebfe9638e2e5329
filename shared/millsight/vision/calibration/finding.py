"""Which plane a picture is measured in."""

from millsight.config.calibration import Calibration
from millsight.vision.calibration.plane import Plane
from millsight.vision.pictures import Picture


def find_plane(
    picture: Picture,
    mm_per_px: float | None,
    calibration: Calibration | None,
    marker_mm: float | None = None,
) -> Plane | None:
    return Plane.scaled(mm_per_px) if mm_per_px else None
