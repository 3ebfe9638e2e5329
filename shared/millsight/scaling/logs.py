"""The volume of a log of which a camera saw one end."""

from decimal import Context
from typing import Literal, TypeAlias

from millsight.config.scaling import ScalingSettings
from millsight.events.base import EndSeen
from millsight.events.loads import LengthSource
from millsight.events.logs import VolumeBasis
from millsight.scaling.rules import RULES, LogShape
from millsight.scaling.shapes import complete_shape, deduct_bark, floor_mid
from millsight.scaling.units import CM, MM, exact

Axes: TypeAlias = tuple[float | None, float | None]
"""The least and the greatest diameter of an end, where they are known."""

_NINE_DIGITS = Context(prec=9)
"""A root to the default 28 digits takes longer than all the rest of a volume."""


def log_volume(
    diameter_mm: float | None,
    under_bark: bool,
    length_m: float | None,
    length_source: LengthSource,
    end_seen: EndSeen,
    settings: ScalingSettings,
    axes_mm: Axes = (None, None),
    *,
    bark_assumed: bool = False,
) -> tuple[float, VolumeBasis] | tuple[None, None]:
    """Cubic metres and what they rest on; nothing without both a diameter and a length."""
    if diameter_mm is None or length_m is None:
        return None, None
    shape = shape_from_end(diameter_mm, under_bark, length_m, end_seen, settings, axes_mm)
    basis = VolumeBasis(
        rule=cubic_rule(settings),
        length_m=length_m,
        length_source=length_source,
        bark=bark_basis(float(under_bark), settings),
        bark_assumed=bark_assumed,
        end_seen=end_seen,
    )
    return round(cubic_metres(shape, settings), 6), basis


def bark_basis(
    under_bark_share: float, settings: ScalingSettings
) -> Literal["under", "over", "deducted", "partly under"]:
    if under_bark_share == 1:
        return "under"
    if settings.bark:
        return "deducted"
    return "partly under" if under_bark_share else "over"


def cubic_rule(settings: ScalingSettings) -> str:
    """Board feet and Hoppus feet are not solid wood, so they never become cubic metres."""
    return settings.rule if RULES[settings.rule].unit == "m3" else "smalian"


def cubic_metres(shape: LogShape, settings: ScalingSettings) -> float:
    return float(RULES[cubic_rule(settings)].volume(shape))


def shape_from_end(
    diameter_mm: float,
    under_bark: bool,
    length_m: float,
    end_seen: EndSeen,
    settings: ScalingSettings,
    axes_mm: Axes = (None, None),
) -> LogShape:
    diameter, length = exact(diameter_mm) * MM, exact(length_m)
    taper = exact(settings.taper_cm_per_m)
    if end_seen == "mixed":
        # Tops and butts lie this far either side of the mid diameter, so the mean of their
        # squares exceeds its square by this squared. Smalian then equals end area x length.
        offset = min(taper * CM * length / 2, diameter / 2)
        mid = (diameter**2 - offset**2).sqrt(_NINE_DIGITS)
        shape = LogShape(mid - offset, mid, mid + offset, length)
    else:
        shape = complete_shape({end_seen: diameter}, length, taper)
    least_mm, greatest_mm = axes_mm
    if least_mm and greatest_mm:
        narrower, wider = diameter - exact(least_mm) * MM, exact(greatest_mm) * MM - diameter
        shape = shape._replace(narrower=narrower, wider=wider)
    if (bark := settings.bark) and not under_bark:
        shape = deduct_bark(shape, bark if isinstance(bark, str) else exact(bark) * MM)
    return floor_mid(shape) if settings.floor_mid_diameter else shape
