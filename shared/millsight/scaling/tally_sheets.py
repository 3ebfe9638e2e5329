"""A scaler's tally sheet: a row for each log, or for several logs of one size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from millsight.errors import InputError
from millsight.scaling.hand_measured import Method, ScaledLog
from millsight.scaling.rules import POSITIONS, RULES, Position
from millsight.scaling.units import metres
from millsight.sheets.reading import Column, Row, read_sheet

_DIAMETER_FORMS = ("{}", "{} diameter", "{} dia", "{} diam", "{} d", "{} ø", "diameter {}", "d {}")
_COUNTS = ("pieces", "pcs", "quantity", "qty", "logs", "log count", "number of logs", "no of logs")


def _diameter(name: str, *aliases: str) -> Column:
    spellings = (form.format(word) for word in (name, *aliases) for form in _DIAMETER_FORMS)
    return Column(name, tuple(spellings), numeric=True)


COLUMNS = (
    _diameter("top", "small end", "top end", "sed"),
    _diameter("mid", "middle"),
    _diameter("butt", "large end", "butt end", "led"),
    Column("diameter", ("dia", "diam", "d", "ø", "dib"), numeric=True),
    Column("length", ("log length", "len", "l"), required=True, numeric=True),
    Column("count", _COUNTS, numeric=True),
    Column("log", ("log id", "id", "log no", "log number", "tag")),
    Column("rule"),
)


@dataclass(frozen=True)
class TallyLine:
    line: int
    log: str
    count: int
    rule: str
    each: ScaledLog

    @property
    def volume(self) -> Decimal:
        return self.count * self.each.volume


@dataclass(frozen=True)
class SheetUnits:
    """For numbers that have no unit in their cell or heading."""

    diameter: str | None = None
    length: str | None = None


def scale_sheet(
    content: bytes, method: Method, units: SheetUnits
) -> Iterator[TallyLine | InputError]:
    """Each row's volume or fault. A fault of the whole sheet is raised."""
    for row in read_sheet(content, COLUMNS):
        if not any(row.has(name) for name in (*POSITIONS, "diameter")):
            raise InputError("no column is headed top, mid, butt or diameter")
        if not row.is_summary:
            try:
                yield _scale_row(row, method, units)
            except InputError as error:
                yield error


def _scale_row(row: Row, method: Method, units: SheetUnits) -> TallyLine:
    if (rule := row.text("rule").casefold() or method.rule) not in RULES:
        raise row.error(f"name one of the rules {', '.join(RULES)}, in a rule column or by --rule")
    diameters_m: dict[Position, Decimal] = {
        position: size
        for position in POSITIONS
        if (size := _metres(row, position, units.diameter)) is not None
    }
    if (diameter_m := _metres(row, "diameter", units.diameter)) is not None:
        position, *others = RULES[rule].reads
        if others or position in diameters_m:
            raise row.error("say where the diameter was taken: head it top, mid or butt")
        diameters_m[position] = diameter_m
    if (length_m := _metres(row, "length", units.length)) is None:
        raise row.error("the length is missing")
    count, unit = row.quantity("count") or (Decimal(1), None)
    if unit or not 0 <= count <= 1_000_000 or count % 1:
        raise row.error(f"the count {row.text('count')!r} is not a whole number up to a million")
    try:
        each = replace(method, rule=rule).scale(diameters_m, length_m)
    except InputError as error:
        raise row.error(error) from None
    return TallyLine(row.line, row.text("log"), int(count), rule, each)


def _metres(row: Row, name: str, usual_unit: str | None) -> Decimal | None:
    if (quantity := row.quantity(name)) is None:
        return None
    try:
        return metres(quantity._replace(unit=quantity.unit or usual_unit))
    except InputError as error:
        raise row.error(f"{name} {error}; put it in the cell or the heading") from None
