"""Numbers and their units, as people write them."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, Self

from millsight.errors import InputError

_SPELLINGS = {
    "mm": ("millimetre", "millimetres", "millimeter", "millimeters", "мм"),
    "cm": ("centimetre", "centimetres", "centimeter", "centimeters", "см"),
    "m": ("metre", "metres", "meter", "meters", "м"),
    "in": ("inch", "inches", '"', "”", "″"),
    "ft": ("foot", "feet", "'", "’", "′"),
    "m3": ("m³", "cbm", "fm", "m3ub", "m3fub", "m3sub", "м3", "м³"),
    "pcs": ("pc", "pieces", "logs", "st", "stk", "kpl", "szt", "шт", "本"),
    "kg": ("kgs", "кг"),
    "t": ("tonne", "tonnes"),
    "lb": ("lbs",),
    "%": ("percent", "pct"),
}
UNITS = {spelt: unit for unit, others in _SPELLINGS.items() for spelt in (unit, *others)}

_QUANTITY = re.compile(
    r"(?P<sign>[-+−]?)(?P<digits>[.,]?[0-9](?:[0-9.,'’\s]{0,30}[0-9])?)"
    r"(?P<exponent>e[-+]?[0-9]{1,2})?\s*(?P<unit>[^0-9\s.,]\S*?)?\.?"
)
# Japanese keyboards type digits and units at full width.
_FROM_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_WITH_MARK = {
    mark: re.compile(rf"([0-9]*|[1-9][0-9]{{0,2}}([{other}'’\s][0-9]{{3}})+)([{mark}][0-9]+)?")
    for mark, other in (".,", ",.")
}


class Quantity(NamedTuple):
    value: Decimal
    unit: str | None


class StoredCell(str):
    """A workbook's cell, of which more is known than its text."""

    __slots__ = ("is_merged_copy", "is_number")
    is_number: bool
    """Its point is a decimal mark, whatever the workbook's typed text uses."""
    is_merged_copy: bool

    @classmethod
    def number(cls, text: str) -> Self:
        cell = cls(text)
        cell.is_number, cell.is_merged_copy = True, False
        return cell

    @classmethod
    def below(cls, top: str) -> Self:
        """A lower row of a merged cell."""
        cell = cls(top)
        cell.is_number, cell.is_merged_copy = is_stored_number(top), True
        return cell


def is_stored_number(cell: str) -> bool:
    return isinstance(cell, StoredCell) and cell.is_number


def decimal_mark_shown(text: str) -> str | None:
    """The decimal mark that this number proves its writer to use: 4,5 does, 4,500 does not."""
    parts = _parts(text)
    marks = _possible_marks(parts["digits"]) if parts else ""
    return marks if len(marks) == 1 else None


@lru_cache(maxsize=4096)
def parse_quantity(text: str, decimal_mark: str | None = ".", grouping: bool = False) -> Quantity:
    """Read a number with an optional unit.

    Only numbers like 1,234 need the hints: the writer's decimal mark, if it is known, and
    whether it is so certain that the other mark can only group thousands.
    """
    parts = _parts(text)
    marks = _possible_marks(parts["digits"]) if parts else ""
    if not parts or not marks:
        raise InputError(f"{text[:40]!r} is not a number")
    if parts["unit"] and parts["unit"] not in UNITS:
        raise InputError(f"{text[:40]!r} has an unknown unit")
    digits, mark = parts["digits"], marks[0]
    if doubtful := _EITHER_WAY.fullmatch(digits):
        if decimal_mark is None or not (grouping or doubtful[1] == decimal_mark):
            whole, fraction = digits.split(doubtful[1])
            raise InputError(
                f"{digits!r} is ambiguous: write {whole}{fraction} for thousands, "
                f"or {digits}0 for decimals"
            )
        mark = decimal_mark
    plain = re.sub(f"[^0-9{mark}]", "", digits).replace(",", ".")
    sign = "-" if parts["sign"] in ("-", "−") else ""
    return Quantity(Decimal(sign + plain + (parts["exponent"] or "")), UNITS.get(parts["unit"]))


def _parts(text: str) -> re.Match[str] | None:
    return _QUANTITY.fullmatch(text.translate(_FROM_FULL_WIDTH).strip().casefold())


def _possible_marks(digits: str) -> str:
    return "".join(mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(digits))
