"""A scaler's tally sheet: a row for each log, or for several logs of one size."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import compress, pairwise

from millsight.errors import InputError
from millsight.scaling.hand_measured import ScaledLog, ScalingMethod
from millsight.scaling.rules import POSITIONS, RULES, Position
from millsight.scaling.tally_totals import RowKind, classify_rows
from millsight.scaling.units import METRES_IN, metres
from millsight.sheets.headings import Column, UnreadColumn, fold, names_a_total, words
from millsight.sheets.numbers import UNITS
from millsight.sheets.reading import Row, SheetTable, listed, read_tables
from millsight.sheets.vocabulary import COUNTS, LENGTHS, QUANTITIES, phrases

_DIAMETERS = phrases("""
    diameter, dia, diam, d, ø, dib, durchmesser, diamètre, diámetro, diametro, läpimitta,
    średnica, průměr, диаметр, 直径, 径級, 径
""")
_LEAST_TAG_NUMBER = 1000
"""A column with no smaller number holds tags or dates, and no counts."""
_LONGEST_CHANCE_RUN = 7
"""Counts may run 1, 2, 3 for so long. A longer run numbers the rows."""
_HEAD_IT_COUNT = "may hold the number of logs: head it count"


def _diameter(name: str, aliases: str) -> Column:
    places = (name, *phrases(aliases))
    pairs = ((place, word) for place in places for word in _DIAMETERS)
    joined = (spelling for a, b in pairs for spelling in (f"{a} {b}", f"{b} {a}"))
    return Column(name, (*places, *joined), numeric=True)


COLUMNS = (
    _diameter("top", "small end, top end, sed, zopf, topp, latva, fin bout, 末口"),
    _diameter("mid", "middle, mitte, mitten, mitt, médian, 中央"),
    _diameter("butt", "large end, big end, butt end, led, tyvi, gros bout, 元口"),
    Column("diameter", (*_DIAMETERS, "log diameter"), numeric=True),
    Column("length", (*LENGTHS, "l"), required=True, numeric=True),
    Column("count", COUNTS + QUANTITIES, numeric=True),
    Column(
        "log",
        phrases("log id, id, log no, log nr, log number, log #, tag, tag no, tag number"),
        loose_aliases=phrases("stamm, stamm nr, stock, stock nr, tukki, grume, troza, бревно"),
    ),
    Column("rule"),
)


@dataclass(frozen=True)
class TallyLine:
    sheet: str
    """Empty unless a workbook has several."""
    line: int
    log: str
    count: int
    rule: str
    each: ScaledLog

    @property
    def volume(self) -> Decimal:
        return self.count * self.each.volume


@dataclass(frozen=True)
class SheetOptions:
    diameter_unit: str | None = None
    """For numbers that have no unit in their cell or heading."""
    length_unit: str | None = None
    ignored_columns: Collection[str] = ()
    """Headings that the user says hold no count or size."""


def scale_sheet(
    content: bytes, method: ScalingMethod, options: SheetOptions, note: Callable[[str], None]
) -> Iterator[TallyLine | InputError]:
    """Each row's volume or fault. A fault of the whole sheet is raised.

    `note` is told of every sheet, column and unlabelled total that is passed over.
    """
    tables = read_tables(content, COLUMNS, note)
    classified = [(table, list(classify_rows(table))) for table in tables]
    for table, kinds in classified:
        _check_columns(table, kinds, options, note)
    for table, kinds in classified:
        totals = []
        for row, kind in zip(table.rows(), kinds, strict=True):
            if kind is RowKind.TOTAL:
                totals += [] if any(map(names_a_total, row.cells)) else [row.line]
            elif kind is RowKind.UNCLEAR:
                yield row.error(
                    "this may be a total of the rows above, and is left out; "
                    "label it Total, or name it as the other logs are in a column headed log"
                )
            else:
                if kind is RowKind.AVERAGE_LOG:
                    note(
                        f"{_where(table)}line {row.line} is scaled as a log, but has the mean "
                        "sizes of those above; if it is their average, label it so"
                    )
                try:
                    yield _scale_row(row, method, options)
                except InputError as error:
                    yield error
        if totals:
            note(f"{_where(table)}lines passed over as totals or remarks: {listed(totals)}")


def _check_columns(
    table: SheetTable, kinds: list[RowKind], options: SheetOptions, note: Callable[[str], None]
) -> None:
    if table.headings.keys().isdisjoint((*POSITIONS, "diameter")):
        raise InputError(
            f"{_where(table)}no column is headed top, mid, butt or diameter; "
            f"the headings are {listed(filter(None, table.heading_cells))}"
        )
    are_logs = (kind in (RowKind.LOG, RowKind.AVERAGE_LOG) for kind in kinds)
    unread = table.unread_columns(compress(table.rows(), are_logs))
    ignored = set(map(fold, options.ignored_columns))
    for column in unread:
        if fold(column.heading) not in ignored and (risk := _risk(column, table)):
            raise InputError(
                f"{_where(table)}the column {column.heading!r} {risk}, "
                "or pass it over with --ignore-column"
            )
    if unread:
        note(f"{_where(table)}columns passed over: {listed(each.heading for each in unread)}")


def _risk(column: UnreadColumn, table: SheetTable) -> str | None:
    """How a column that is not understood could change the total, and what to do."""
    if {UNITS.get(cell.casefold()) for cell in column.cells} <= METRES_IN.keys() and any(
        len(cell) > 1 for cell in column.cells
    ):
        return "holds units: put them in the headings or beside the numbers"
    if "count" not in table.headings and not any(cell.strip("|/ ") for cell in column.cells):
        return _HEAD_IT_COUNT if max(map(len, column.cells)) > 1 else None
    if column.is_descriptive or not column.numbers:
        return None
    unit = column.unit or column.numbers[0].unit
    # "D1" and "Top 2" are further diameters.
    plain = UnreadColumn(" ".join(word.rstrip("0123456789") for word in words(column.heading)), [])
    if unit in ("mm", "cm", "in") or plain.mentions((*_DIAMETERS, *POSITIONS)):
        is_copy = column.mentions(LENGTHS) or (fold(column.heading) in map(fold, _DIAMETERS))
        return None if is_copy else "may hold a diameter: head it top, mid or butt"
    counts = [number.value for number in column.numbers]
    if unit not in (None, "pcs") or any(n % 1 for n in counts):
        return None
    if "count" in table.headings:
        is_rival = fold(column.heading) in map(fold, COUNTS)
        return "is a second number of logs: keep only one of the two" if is_rival else None
    numbers_the_rows = len(counts) > 1 and all(b == a + 1 for a, b in pairwise(counts))
    is_serial = numbers_the_rows and (
        len(counts) > _LONGEST_CHANCE_RUN or column.heading == table.heading_cells[0]
    )
    if is_serial or set(counts) == {1} or min(counts) >= _LEAST_TAG_NUMBER:
        return None
    return _HEAD_IT_COUNT


def _where(table: SheetTable) -> str:
    return f"sheet {table.sheet!r}: " if table.sheet else ""


def _scale_row(row: Row, method: ScalingMethod, options: SheetOptions) -> TallyLine:
    if (rule := row.text("rule").casefold() or method.rule) not in RULES:
        raise row.error(f"name one of the rules {', '.join(RULES)}, in a rule column or by --rule")
    diameters_m: dict[Position, Decimal] = {
        position: size
        for position in POSITIONS
        if (size := _metres(row, position, options.diameter_unit)) is not None
    }
    if (diameter_m := _metres(row, "diameter", options.diameter_unit)) is not None:
        position, *others = RULES[rule].reads
        if others or position in diameters_m:
            raise row.error("say where the diameter was taken: head it top, mid or butt")
        diameters_m[position] = diameter_m
    if (length_m := _metres(row, "length", options.length_unit)) is None:
        raise row.error("the length is missing")
    if row.is_merged_copy("count"):
        raise row.error("the count is merged with that above; give each row its own")
    count, unit = row.quantity("count") or (Decimal(1), None)
    if unit not in (None, "pcs") or not 0 <= count <= 1_000_000 or count % 1:
        raise row.error(f"the count {row.text('count')!r} is not a whole number up to a million")
    try:
        each = replace(method, rule=rule).scale(diameters_m, length_m)
    except InputError as error:
        raise row.error(error) from None
    return TallyLine(row.table.sheet, row.line, row.text("log"), int(count), rule, each)


def _metres(row: Row, name: str, usual_unit: str | None) -> Decimal | None:
    if (quantity := row.quantity(name)) is None:
        return None
    try:
        return metres(quantity._replace(unit=quantity.unit or usual_unit))
    except InputError as error:
        raise row.error(f"{name} {error}; put it in the cell or the heading") from None
