"""Exact lengths. In floats 0.58 m is 57.999... cm, which a rule then floors a step too low."""

from decimal import Decimal

from millsight.errors import InputError
from millsight.sheets.numbers import Quantity

MM = Decimal("0.001")
CM = Decimal("0.01")
INCH = Decimal("0.0254")
FOOT = Decimal("0.3048")
METRES_IN = {"mm": MM, "cm": CM, "m": Decimal(1), "in": INCH, "ft": FOOT}


def metres(quantity: Quantity) -> Decimal:
    if quantity.unit not in METRES_IN:
        raise InputError(f"{quantity.value} needs a unit of length: {', '.join(METRES_IN)}")
    return quantity.value * METRES_IN[quantity.unit]


def exact(number: float) -> Decimal:
    """The decimal that a float was written as."""
    return Decimal(str(number))
