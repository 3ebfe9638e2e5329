"""The one reader of the tables that users write: finds the headings, and gives the rows."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from millsight.errors import InputError
from millsight.sheets.headings import Column, Heading, UnreadColumn, match_headings, with_units
from millsight.sheets.numbers import (
    Quantity,
    StoredCell,
    decimal_mark_shown,
    is_stored_number,
    parse_quantity,
)

MAX_SHEET_BYTES = 20_000_000
MAX_TITLE_ROWS = 50
SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SEPARATORS = ",;\t|"
# Spreadsheets separate with semicolons where the comma is the decimal mark.
_USUAL_DECIMAL_MARK = {",": ".", ";": ","}
_MOST_LISTED = 12

_Lines = Callable[[], Iterable[tuple[int, list[str]]]]
"""Gives the filled rows with their numbers, anew on each call."""


class _HeadingRow(NamedTuple):
    line: int
    cells: list[str]
    headings: list[Heading]
    lines: _Lines
    separator: str


class SheetTable:
    """A CSV file, or one sheet of a workbook. A fault of the whole table is raised at once."""

    def __init__(self, found: _HeadingRow, columns: Sequence[Column], sheet: str = "") -> None:
        self.sheet = sheet
        """Its name, if the workbook has several."""
        self.heading_cells = found.cells
        self._lines, self._heading_line = found.lines, found.line
        self.headings = self._check_headings(found.headings, columns)
        for line, cells in islice(self._body(), 1):
            if completed := with_units(self.headings, cells):
                self.headings, self._heading_line = completed, line

        numeric = [heading for heading in self.headings.values() if heading.column.numeric]
        numbers: set[str] = set()
        self.padded = True
        """Whether empty cells beyond the headings are harmless, and no sign of a split number."""
        for _, cells in self._body():
            typed = (_cell(cells, heading.position) for heading in numeric)
            numbers.update(text for text in typed if not isinstance(text, StoredCell))
            self.padded &= found.separator != "," or len(cells) > len(found.cells)
        marks = {mark for number in numbers if (mark := decimal_mark_shown(number))}
        self.mark_is_proven = len(marks) == 1
        usual_mark = None if marks else _USUAL_DECIMAL_MARK.get(found.separator)
        self.decimal_mark = min(marks) if self.mark_is_proven else usual_mark

    def rows(self) -> Iterator["Row"]:
        return (Row(line, cells, self) for line, cells in self._body())

    def place(self, line: int) -> str:
        return f"sheet {self.sheet!r}, line {line}" if self.sheet else f"line {line}"

    def unread_columns(self, rows: Iterable["Row"]) -> list[UnreadColumn]:
        """The other columns that hold anything in these rows."""
        read = {heading.position for heading in self.headings.values()}
        columns = {
            at: UnreadColumn(heading or f"column {at + 1}", [])
            for at, heading in enumerate(self.heading_cells)
            if at not in read
        }
        for row in rows if columns else ():
            for at, cell in enumerate(row.cells):
                if cell and at in columns:
                    columns[at].cells.append(cell)
        return [column for column in columns.values() if column.cells]

    def _body(self) -> Iterator[tuple[int, list[str]]]:
        for line, cells in self._lines():
            # Sheets that were pasted together repeat their headings.
            if line > self._heading_line and cells != self.heading_cells:
                yield line, cells

    def _check_headings(
        self, found: list[Heading], columns: Sequence[Column]
    ) -> dict[str, Heading]:
        place = self.place(self._heading_line)
        headings: dict[str, Heading] = {}
        for heading in found:
            column = heading.column
            first = headings.setdefault(column.name, heading)
            if first != heading and (column.numeric or column.required or not heading.rank):
                one, other = (self.heading_cells[each.position] for each in (first, heading))
                raise InputError(
                    f"{place}: {one!r} and {other!r} both head {column.name}; rename one"
                )
        if missing := _missing(found, columns):
            raise InputError(
                f"{place}: no column is headed {' or '.join(missing)}; "
                f"the headings are {listed(filter(None, self.heading_cells))}"
            )
        return headings


@dataclass(frozen=True, slots=True)
class Row:
    """A bad cell raises InputError when it is read, so that the other rows are not lost."""

    line: int
    cells: list[str]
    table: SheetTable = field(repr=False)

    @property
    def place(self) -> str:
        return self.table.place(self.line)

    def has(self, name: str) -> bool:
        """Whether the sheet has this column."""
        return name in self.table.headings

    def cell(self, name: str) -> str:
        """As `text`, but even from a row whose cells are out of place."""
        heading = self.table.headings.get(name)
        return _cell(self.cells, heading.position) if heading else ""

    def text(self, name: str) -> str:
        """Empty when the cell is blank or the sheet has no such column."""
        width = len(self.table.heading_cells)
        if len(self.cells) > width and (any(self.cells[width:]) or not self.table.padded):
            raise self.error(
                f"it has {len(self.cells)} cells under {width} headings; "
                "put quotes around a value that holds the separator"
            )
        return str(self.cell(name))

    def is_merged_copy(self, name: str) -> bool:
        """Whether the cell is one with that above it."""
        cell = self.cell(name)
        return isinstance(cell, StoredCell) and cell.is_merged_copy

    def quantity(self, name: str) -> Quantity | None:
        """The number, with the unit of its cell or else of its heading; None when blank."""
        if not (self.has(name) and (text := self.text(name))):
            return None
        heading_unit = self.table.headings[name].unit
        if is_stored_number(self.cell(name)):
            # A cell that shows 70% holds 0.7.
            mark, heading_unit = ".", None if heading_unit == "%" else heading_unit
        else:
            mark = self.table.decimal_mark or ""
        try:
            value, unit = parse_quantity(text, mark or None, self.table.mark_is_proven)
        except InputError as error:
            raise self.error(f"{name} {error}") from None
        return Quantity(value, unit or heading_unit)

    def error(self, cause: object) -> InputError:
        return InputError(f"{self.place}: {cause}")


def sheet_bytes(path: Path) -> bytes:
    """Read no more of a file than `read_tables` needs to accept or refuse it."""
    with path.open("rb") as file:
        return file.read(MAX_SHEET_BYTES + 1)


def read_sheet(content: bytes, columns: Sequence[Column]) -> Iterator[Row]:
    """The rows of a plain list, in which other columns and sheets are of no concern."""
    tables = read_tables(content, columns, note=lambda _: None)
    return chain.from_iterable(table.rows() for table in tables)


def read_tables(
    content: bytes, columns: Sequence[Column], note: Callable[[str], None]
) -> list[SheetTable]:
    """A CSV file's table, or each of a workbook's. `note` is told of sheets that are left out."""
    if len(content) > MAX_SHEET_BYTES:
        raise InputError(f"the sheet is over the limit of {MAX_SHEET_BYTES // 10**6} MB")
    if content.startswith(_WORKBOOK_SIGNATURES):
        return _workbook_tables(content, columns, note)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError('the file is not UTF-8 text; save it as "CSV UTF-8" or .xlsx') from None
    candidates = (
        row
        for separator in _SEPARATORS
        for row in _heading_rows(partial(_csv_lines, text, separator), columns, separator)
    )
    return [SheetTable(_best(candidates, columns), columns)]


def listed(names: Iterable[object]) -> str:
    """For a message: the first few, with text in quotes."""
    every = list(names)
    shown = (repr(name[:40] if isinstance(name, str) else name) for name in every[:_MOST_LISTED])
    more = len(every) - _MOST_LISTED
    return ", ".join(shown) + (f" and {more} more" if more > 0 else "")


def _workbook_tables(
    content: bytes, columns: Sequence[Column], note: Callable[[str], None]
) -> list[SheetTable]:
    from millsight.sheets.workbooks import read_workbook

    sheets = [sheet for sheet in read_workbook(content) if sheet.rows]
    rows = {
        sheet.name: list(_heading_rows(partial(iter, sheet.rows), columns, ""))
        for sheet in sheets
        if not sheet.hidden
    }
    best = {name: _best(found, columns) for name, found in rows.items() if found}
    usable = {name: row for name, row in best.items() if not _missing(row.headings, columns)}
    # One heading alone may be a word on a cover sheet.
    usable = {name: row for name, row in usable.items() if len(row.headings) > 1} or usable
    if not usable:
        return [SheetTable(_best(best.values(), columns), columns)]
    for sheet in sheets:
        if sheet.name not in usable:
            why = "it is hidden" if sheet.hidden else "it lacks the headings"
            note(f"the sheet {sheet.name!r} is passed over: {why}")
    if len(usable) > 1:
        note(f"the sheets {listed(usable)} are read together")
    return [
        SheetTable(row, columns, name if len(usable) > 1 else "") for name, row in usable.items()
    ]


def _csv_lines(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # Strict, because a quote that is never closed would swallow the rows after it.
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: not valid CSV ({error}); check its quotes") from None


def _heading_rows(
    lines: _Lines, columns: Sequence[Column], separator: str
) -> Iterator[_HeadingRow]:
    # Quoted cells are often invalid under a separator that is not the sheet's.
    with suppress(InputError):
        for line, cells in islice(lines(), MAX_TITLE_ROWS):
            if headings := match_headings(cells, columns):
                yield _HeadingRow(line, cells, headings, lines, separator)


def _best(rows: Iterable[_HeadingRow], columns: Sequence[Column]) -> _HeadingRow:
    """The first that names the most columns, of those that name the required ones."""

    def merit(row: _HeadingRow) -> tuple[bool, int]:
        return not _missing(row.headings, columns), len({each.column for each in row.headings})

    if best := max(rows, key=merit, default=None):
        return best
    names = ", ".join(column.name for column in columns)
    raise InputError(f"no row of headings was found; the columns are {names}")


def _missing(headings: list[Heading], columns: Sequence[Column]) -> list[str]:
    found = {heading.column for heading in headings}
    return [column.name for column in columns if column.required and column not in found]


def _cell(cells: list[str], position: int) -> str:
    return cells[position] if position < len(cells) else ""
