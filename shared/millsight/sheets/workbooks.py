"""The cells of Excel and OpenDocument workbooks, as text."""

import io
import re
from datetime import datetime, time
from functools import reduce
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
    load_workbook,
)

from millsight.errors import InputError
from millsight.sheets.numbers import StoredCell

MAX_UNPACKED_BYTES = 100_000_000
MAX_CELLS = 5_000_000
"""Of the rectangle around a sheet's filled cells, all of which is held in memory."""

_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,7})"[^<>]*(?<!/)>')
# A workbook that a program wrote has formulas without results, which would read as empty cells.
_NO_RESULT = re.compile(
    rb'<c r="([A-Z]{1,3})([0-9]{1,7})"(?![^<>]*t="str")[^<>]*>'
    rb"<f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>"
)
_NOT_CALCULATED = "=formula not calculated; save it again"


class Worksheet(NamedTuple):
    name: str
    hidden: bool
    rows: list[tuple[int, list[str]]]
    """Those that hold anything, with their numbers."""


def read_workbook(content: bytes) -> list[Worksheet]:
    try:
        uncalculated = _inspect_archive(content) if content.startswith(b"PK") else set()
        with load_workbook(io.BytesIO(content)) as book:
            worksheets = []
            for about in book.sheets_metadata:
                if about.typ == SheetTypeEnum.WorkSheet:
                    try:
                        sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
                        merged = sheet.merged_cell_ranges
                    except MergedCellsNotSupported:
                        sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
                        merged = []
                    hidden = about.visible != SheetVisibleEnum.Visible
                    worksheets.append(
                        Worksheet(about.name, hidden, _rows(sheet, merged, uncalculated))
                    )
            return worksheets
    except PasswordError:
        raise InputError("the workbook has a password; save a copy without one") from None
    except (CalamineError, BadZipFile, ZlibError, EOFError, RuntimeError) as error:
        raise InputError(f"not a workbook that can be read ({error}); save it again") from None


def _inspect_archive(content: bytes) -> set[tuple[int, int]]:
    """Refuse what would not fit in memory. Gives the row and column of formulas with no result."""
    uncalculated: set[tuple[int, int]] = set()
    with ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"the workbook unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                xml = archive.read(name)
                columns, last_row = set(), b"0"
                for cell in _FILLED_CELL.finditer(xml):
                    columns.add(cell[1])
                    last_row = cell[2]
                _limit_cells(int(last_row), max(map(_column, columns), default=0) + 1)
                uncalculated |= {(int(row) - 1, _column(at)) for at, row in _NO_RESULT.findall(xml)}
    return uncalculated


def _column(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0) - 1


def _limit_cells(height: int, width: int) -> None:
    if height * width > MAX_CELLS:
        raise InputError(
            f"a sheet reaches row {height} and column {width}, over the limit of {MAX_CELLS:,} "
            "cells; delete stray cells far from the table"
        )


def _rows(
    sheet: CalamineSheet,
    merged: list[tuple[tuple[int, int], tuple[int, int]]],
    uncalculated: set[tuple[int, int]],
) -> list[tuple[int, list[str]]]:
    last_row, last_column = sheet.end or (0, 0)
    _limit_cells(last_row + 1, last_column + 1)
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[_text(value) for value in row] for row in values]
    filled = [at for at, row in enumerate(rows) if any(row)]
    for row, column in uncalculated:
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = rows[row][column] or _NOT_CALCULATED
    for (top, column), (bottom, _) in merged:
        for cells in rows[top + 1 : bottom + 1] if column <= last_column else ():
            cells[column] = StoredCell.below(rows[top][column])
    return [(at + 1, rows[at]) for at in filled]


def _text(value: object) -> str:
    match value:
        case bool():
            return str(value)
        case int() | float():
            # A spreadsheet shows 15 digits, so that 0.1 + 0.2 is 0.3.
            return StoredCell.number(f"{value:.0f}" if value % 1 == 0 else f"{value:.15g}")
        case datetime() if value.time() == time():
            return str(value.date())
        case CellError():
            return value.value
    return str(value).strip()
