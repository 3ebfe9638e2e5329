"""Exact lengths. In floats 0.58 m is 57.999... cm, which a rule then floors a step too low."""

from decimal import Decimal

from millsight.errors import InputError, UsageError
from millsight.sheets.numbers import Quantity, parse_quantity

MM = Decimal("0.001")
CM = Decimal("0.01")
INCH = Decimal("0.0254")
FOOT = Decimal("0.3048")
METRES_IN = {"mm": MM, "cm": CM, "m": Decimal(1), "in": INCH, "ft": FOOT}


def metres(quantity: Quantity) -> Decimal:
    if quantity.unit not in METRES_IN:
        raise InputError(f"{quantity.value} needs a unit of length: {', '.join(METRES_IN)}")
    return quantity.value * METRES_IN[quantity.unit]


def length_option(option: str, text: str) -> Decimal:
    """The metres in an option's value, such as 25cm."""
    try:
        length = metres(parse_quantity(text))
    except InputError as error:
        raise UsageError(f"{option}: {error}") from None
    if length <= 0:
        raise UsageError(f"{option} must be more than 0")
    return length


def exact(number: float) -> Decimal:
    """The decimal that a float was written as."""
    return Decimal(str(number))
