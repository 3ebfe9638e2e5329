"""Which plane a picture is measured in, and the millimetres of its ends."""

from functools import lru_cache

import numpy as np
from pydantic import TypeAdapter

from millsight.config.calibration import Calibration
from millsight.errors import InputError
from millsight.events.frames import SeenEnd
from millsight.vision.calibration.fitting import (
    plane_from_markers,
    plane_from_points,
    plane_from_stick,
)
from millsight.vision.calibration.markers import LEAST_SIDE_PX, find_markers
from millsight.vision.calibration.plane import Plane
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture

MAX_SCALE_ERROR = 0.05
"""Far from one small marker the scale is a guess; beyond this standard error none is given."""

_SEEN_ENDS = TypeAdapter(list[SeenEnd])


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


def why_no_plane(picture: Picture) -> str:
    """For a picture whose markers gave no plane: the cause, and what to do."""
    found = len(find_markers(picture))
    if len(find_markers(np.ascontiguousarray(picture[:, ::-1]))) > found:
        return "the markers are mirrored: turn off the camera's mirror or flip setting"
    if found:
        return (
            f"the {found} markers that were found differ in size, or do not lie in one plane: "
            "print them all at one size, and hang them flat on the log ends"
        )
    return (
        "no markers were found: they must be those of `calibrate print-markers` (DICT_4X4_50), "
        f"whole, with their white margin, and at least {LEAST_SIDE_PX} pixels wide"
    )


@lru_cache(maxsize=1024)
def fixed_plane(calibration: Calibration) -> Plane | None:
    """The plane of a calibration by points or a stick, which is the same in every picture."""
    if calibration.points:
        return plane_from_points(calibration.points, calibration.lens)
    return plane_from_stick(calibration.stick, calibration.lens) if calibration.stick else None


def describe_ends(
    ends: LogEnds, plane: Plane | None, *, pale_bark: bool | None = None
) -> list[SeenEnd]:
    """Millimetres are null with no plane, and for an end where the plane is not known.

    An outline follows the pale cut face. Where it finds no ring of bark, the bark is thin, dark or
    gone, and the wood is still what it measures, unless the bark is pale too. No picture tells
    that from a debarked log, so with no word on `pale_bark` the end is marked as assumed.
    """
    sizes_mm = np.full((len(ends), 3), np.nan)
    if plane is not None and len(ends):
        trusted = plane.scale_errors(ends.ellipses[:, :2]) <= MAX_SCALE_ERROR
        sizes_mm[trusted] = plane.diameters_mm(ends.ellipses[trusted])
    pixels = np.column_stack([ends.diameters_px, ends.ellipses, ends.boxes]).astype(np.float64)
    rows = zip(
        pixels.round(2).tolist(),
        np.where(np.isnan(sizes_mm), np.array(None), sizes_mm.round(1)).tolist(),
        ends.scores.astype(np.float64).round(4).tolist(),
        (ends.under_bark | (not pale_bark)).tolist(),
        (~ends.under_bark & (pale_bark is None)).tolist(),
        ends.cut_by_edge.tolist(),
        strict=True,
    )
    return _SEEN_ENDS.validate_python(
        {
            "box": box,
            "score": score,
            "ellipse": {"x": x, "y": y, "major": major, "minor": minor, "angle_deg": angle},
            "diameter_px": diameter_px,
            "diameter_mm": size_mm[0],
            "least_diameter_mm": size_mm[1],
            "greatest_diameter_mm": size_mm[2],
            "under_bark": under,
            "bark_assumed": assumed,
            "cut_by_edge": cut,
        }
        for (
            diameter_px,
            x,
            y,
            major,
            minor,
            angle,
            *box,
        ), size_mm, score, under, assumed, cut in rows
    )
