"""From pixels to millimetres in the plane of the log ends."""

from millsight.vision.calibration.measuring import describe_ends, find_plane, why_no_plane
from millsight.vision.calibration.plane import Plane

__all__ = ["Plane", "describe_ends", "find_plane", "why_no_plane"]
