"""Which plane a picture is measured in."""

from functools import lru_cache

from millsight.config.calibration import Calibration
from millsight.errors import InputError
from millsight.vision.calibration.marker_plane import plane_from_markers
from millsight.vision.calibration.markers import find_markers
from millsight.vision.calibration.plane import Plane
from millsight.vision.calibration.points import plane_from_points, plane_from_stick
from millsight.vision.pictures import Picture


def find_plane(
    picture: Picture,
    mm_per_px: float | None,
    calibration: Calibration | None,
    marker_mm: float | None = None,
) -> Plane | None:
    """`marker_mm` comes first, then `mm_per_px`, then the calibration's own scale.

    None when there is no scale, or the markers are hidden. Raises InputError for a calibration
    that cannot apply to this picture.
    """
    calibration = calibration or Calibration()
    height, width = picture.shape[:2]
    if calibration.picture_size and calibration.picture_size != (width, height):
        # Even in the same proportions it may be a crop of the sensor, and not the same view.
        raise InputError(
            f"the picture is {width} x {height} pixels but the calibration was made at "
            f"{calibration.picture_size[0]} x {calibration.picture_size[1]}: calibrate again"
        )
    if marker_mm := marker_mm or (None if mm_per_px else calibration.marker_mm):
        return plane_from_markers(find_markers(picture), marker_mm, calibration.lens)
    return Plane.scaled(mm_per_px, calibration.lens) if mm_per_px else fixed_plane(calibration)


@lru_cache(maxsize=1024)
def fixed_plane(calibration: Calibration) -> Plane | None:
    """The plane of a calibration by points or a stick, which is the same in every picture."""
    if calibration.points:
        return plane_from_points(calibration.points, calibration.lens)
    return plane_from_stick(calibration.stick, calibration.lens) if calibration.stick else None
