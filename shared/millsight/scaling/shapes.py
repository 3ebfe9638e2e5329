"""From the diameters that were measured to those that a rule reads: taper and bark."""

from collections.abc import Mapping
from decimal import Decimal
from math import floor

from millsight.scaling.rules import LogShape, Position
from millsight.scaling.units import CM

# German trade deductions, both sides together: 1 cm, and 1 cm more above each of these
# over-bark mid diameters in whole cm.
BARK_STEPS_CM = {"spruce": (26, 50), "beech": (41,), "pine": (20, 36, 62)}

_NOTHING = Decimal(0)


def complete_shape(
    measured: Mapping[Position, Decimal], length: Decimal, taper_cm_per_m: Decimal
) -> LogShape:
    """Two diameters give the log's own taper; with one, the given taper is assumed."""
    top, mid, butt = measured.get("top"), measured.get("mid"), measured.get("butt")
    half_growth = taper_cm_per_m * CM * length / 2
    if mid is None:
        if top is not None and butt is not None:
            half_growth = (butt - top) / 2
        mid = measured["butt"] - half_growth if top is None else top + half_growth
    elif top is not None:
        half_growth = mid - top
    elif butt is not None:
        half_growth = butt - mid
    top = mid - half_growth if top is None else top
    butt = mid + half_growth if butt is None else butt
    return LogShape(max(top, _NOTHING), max(mid, _NOTHING), max(butt, _NOTHING), length)


def deduct_bark(log: LogShape, bark: str | Decimal) -> LogShape:
    """`bark` names a table, or is the metres to take off each diameter."""
    if isinstance(bark, str):
        bark = CM * (1 + sum(floor(log.mid / CM) > step for step in BARK_STEPS_CM[bark]))
    top, mid, butt = (max(diameter - bark, _NOTHING) for diameter in log[:3])
    return log._replace(top=top, mid=mid, butt=butt)


def floor_mid(log: LogShape) -> LogShape:
    """German trade counts only whole centimetres of the mid diameter."""
    return log._replace(mid=floor(log.mid / CM) * CM)
