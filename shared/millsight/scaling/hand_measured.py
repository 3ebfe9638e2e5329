"""The volume of a log whose diameters and length a person gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from millsight.errors import InputError
from millsight.scaling.rules import RULES, Position
from millsight.scaling.shapes import complete_shape, deduct_bark, floor_mid
from millsight.scaling.units import MM

# Wide of any real log, yet narrow enough to catch most mistaken units.
DIAMETER_RANGE_M = (Decimal("0.005"), Decimal(5))
LENGTH_RANGE_M = (Decimal("0.1"), Decimal(100))


@dataclass(frozen=True)
class ScaledLog:
    volume: Decimal
    length_m: Decimal
    measured: tuple[Position, ...]
    estimated: tuple[Position, ...]
    """The diameters that the rule reads and that had to come from taper."""


@dataclass(frozen=True)
class ScalingMethod:
    rule: str
    taper_cm_per_m: Decimal = Decimal(1)
    bark: str | Decimal | None = None
    """A table or the metres to deduct; with None, diameters are taken to be under bark."""
    floor_mid_diameter: bool = False

    def scale(self, diameters_m: Mapping[Position, Decimal], length_m: Decimal) -> ScaledLog:
        """Raises InputError for sizes that no log has, or that the rule does not cover."""
        _check(diameters_m, length_m)
        rule = RULES[self.rule]
        shape = complete_shape(diameters_m, length_m, self.taper_cm_per_m)
        if self.bark:
            shape = deduct_bark(shape, self.bark)
        if not all(getattr(shape, position) for position in rule.reads):
            raise InputError("taper and bark leave this log no diameter")
        volume = rule.volume(floor_mid(shape) if self.floor_mid_diameter else shape)
        estimated = tuple(position for position in rule.reads if position not in diameters_m)
        return ScaledLog(volume, length_m, tuple(diameters_m), estimated)


def _check(diameters_m: Mapping[Position, Decimal], length_m: Decimal) -> None:
    if not diameters_m:
        raise InputError("a top, mid or butt diameter is needed")
    sizes = [
        (f"{position} diameter", size, DIAMETER_RANGE_M) for position, size in diameters_m.items()
    ]
    for name, size, (least, most) in [*sizes, ("length", length_m, LENGTH_RANGE_M)]:
        if not least <= size <= most:
            raise InputError(
                f"a {name} of {float(size):g} m is not from {least} to {most} m; check its unit"
            )
    top, butt = diameters_m.get("top"), diameters_m.get("butt")
    if top and butt and top > butt:
        raise InputError(
            f"the top ({float(top / MM):g} mm) is the small end, "
            f"yet is thicker than the butt ({float(butt / MM):g} mm)"
        )
