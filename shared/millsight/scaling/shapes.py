"""From the diameters that were measured to those that a rule reads: taper and bark."""

from collections.abc import Mapping
from decimal import Decimal
from math import floor

from millsight.scaling.rules import LogShape, Position
from millsight.scaling.units import CM

# German trade deductions, both sides together: 1 cm, and 1 cm more above each of these
# over-bark mid diameters in whole cm.
BARK_STEPS_CM = {"spruce": (26, 50), "beech": (41,), "pine": (20, 36, 62)}

_ALONG: dict[Position, Decimal] = {"top": Decimal(0), "mid": Decimal("0.5"), "butt": Decimal(1)}


def complete_shape(
    measured: Mapping[Position, Decimal], length: Decimal, taper_cm_per_m: Decimal
) -> LogShape:
    """Two diameters give the log's own taper; with one, the given taper is assumed."""
    first, *others = (position for position in _ALONG if position in measured)
    if others:
        last = others[-1]
        growth = (measured[last] - measured[first]) / (_ALONG[last] - _ALONG[first])
    else:
        growth = taper_cm_per_m * CM * length
    top, mid, butt = (
        measured.get(position, max(measured[first] + growth * (along - _ALONG[first]), Decimal(0)))
        for position, along in _ALONG.items()
    )
    return LogShape(top, mid, butt, length)


def deduct_bark(log: LogShape, bark: str | Decimal) -> LogShape:
    """`bark` names a table, or is the metres to take off each diameter."""
    if isinstance(bark, str):
        bark = CM * (1 + sum(floor(log.mid / CM) > step for step in BARK_STEPS_CM[bark]))
    top, mid, butt = (max(diameter - bark, Decimal(0)) for diameter in log[:3])
    return LogShape(top, mid, butt, log.length)


def floor_mid(log: LogShape) -> LogShape:
    """German trade counts only whole centimetres of the mid diameter."""
    return log._replace(mid=floor(log.mid / CM) * CM)
