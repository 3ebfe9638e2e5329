"""The manifests in one file: CSV, a workbook or JSON."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from typing import Any, NoReturn

from millsight.errors import InputError
from millsight.events.manifests import DeclaredField, Manifest, as_typed
from millsight.manifests.columns import COLUMNS, FIELDS, hidden_figures
from millsight.manifests.rows import (
    AMOUNTS,
    ManifestRow,
    json_cell,
    merge_rows,
    sheet_cell,
    starts_next_delivery,
)
from millsight.sheets.headings import UnreadColumn, match_headings, names_a_total
from millsight.sheets.reading import MAX_SHEET_BYTES, Row, SheetTable, listed, read_tables
from millsight.sheets.vocabulary import QUANTITIES

_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", *_JSON_LINES_SUFFIXES)


@dataclass(frozen=True)
class ManifestFile:
    manifests: list[Manifest] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What could not be read, by line or column. The rest is in `manifests`."""
    notes: list[str] = field(default_factory=list)
    """The columns, totals, sheets and files that were passed over."""


def parse_manifests(data: bytes, name: str, *, species_only: bool = False) -> ManifestFile:
    """Raises InputError only when nothing in the file can be read.

    With `species_only`, all but the species and the supplier is left out, and need not agree.
    """
    parser = _Parser(species_only)
    try:
        if name.lower().endswith(JSON_SUFFIXES):
            parser.take_json(_json_entries(data, name))
        else:
            for table in read_tables(data, COLUMNS, parser.notes.append):
                parser.take_table(table)
        manifests = parser.merge()
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    problems, notes = (
        [f"{name}: {text}" for text in each] for each in (parser.problems, parser.notes)
    )
    return ManifestFile(manifests, problems, notes)


class _Parser:
    def __init__(self, species_only: bool) -> None:
        self.problems: list[str] = []
        self.notes: list[str] = []
        self._species_only = species_only
        self._loads: dict[str, list[list[ManifestRow]]] = defaultdict(list)
        """The rows of each delivery under a label."""
        # Leaving out a row in silence would turn its species into undeclared wood.
        self._maybe_incomplete: set[str] = set()
        self._unreadable: dict[DeclaredField, None] = {}
        self._load_above = ""

    def take_table(self, table: SheetTable) -> None:
        count = table.headings.get("log_count")
        if count and not count.unit and "volume" not in table.headings:
            heading = UnreadColumn(table.heading_cells[count.position], [])
            if heading.mentions(QUANTITIES) and not heading.mentions(("logs", "log")):
                # Alone, "Quantity" may be logs or cubic metres.
                del table.headings["log_count"]
        rows, totals = _without_totals(table)
        if totals:
            self.notes.append(f"lines passed over as totals or remarks: {listed(totals)}")
        self._review(table.unread_columns(rows), table.headings)
        for row in rows:
            self._take(row.place, partial(sheet_cell, row), row.cells)

    def take_json(self, entries: Iterable[tuple[str, Any]]) -> None:
        unread: dict[str, list[str]] = defaultdict(list)
        found: set[str] = set()
        for place, entry in entries:
            if isinstance(entry, bytes):
                # The load that a broken line names must not pass for complete.
                self._take(place, _refuse_cell, _values_in(entry.decode(errors="replace")))
                continue
            keys = list(entry) if isinstance(entry, dict) else []
            headings = {each.column.name: each for each in match_headings(keys, COLUMNS)}
            cells = {
                name: (entry[keys[each.position]], each.unit) for name, each in headings.items()
            }
            found |= cells.keys()
            read = {keys[each.position] for each in headings.values()}
            for key in keys:
                if key not in read and key not in Manifest.model_fields and entry[key] is not None:
                    unread[key].append(str(entry[key]))
            self._take(place, partial(json_cell, cells), [str(entry[key]) for key in keys])
        self._review([UnreadColumn(key, cells) for key, cells in unread.items()], found)

    def merge(self) -> list[Manifest]:
        if not self._loads and not self.problems:
            raise InputError("it declares no load")
        return [
            merge_rows(
                rows,
                self.problems.append,
                incomplete=load_id in self._maybe_incomplete,
                unreadable=self._unreadable,
            )
            for load_id, deliveries in self._loads.items()
            for rows in deliveries
        ]

    def _take(self, place: str, cell: Callable[[str], Any], texts: list[str]) -> None:
        row = ManifestRow.read(place, cell, self.problems.append)
        if self._species_only:
            kept = ("species", "supplier")
            row.details = {name: row.details[name] for name in kept if name in row.details}
        if row.load_id:
            deliveries = self._loads[row.load_id.casefold()]
            follows = row.load_id.casefold() == self._load_above.casefold()
            if not deliveries or starts_next_delivery(row, deliveries[-1], follows=follows):
                deliveries.append([])
            deliveries[-1].append(row)
            self._load_above = row.load_id
        else:
            # A row with no load may belong to the one above, as under merged cells.
            was_read = row.species or any(row.details.get(FIELDS[name]) for name in AMOUNTS)
            loads_meant = [self._load_above] if was_read else texts
            self._maybe_incomplete.update(as_typed(text).strip().casefold() for text in loads_meant)

    def _review(self, unread: list[UnreadColumn], found: Collection[str]) -> None:
        harmless = []
        for column in unread:
            if not self._species_only and (names := hidden_figures(column, found)):
                self._unreadable |= dict.fromkeys(FIELDS[name] for name in names)
                self.problems.append(
                    f"the column {column.heading!r} is not understood, and may hold the "
                    f"{' or '.join(names)}: head it so, or as a note if it does not"
                )
            else:
                harmless.append(column.heading)
        if harmless:
            self.notes.append(f"columns passed over: {listed(harmless)}")


def _without_totals(table: SheetTable) -> tuple[list[Row], list[int]]:
    """The rows that declare something, and the lines of remarks and unlabelled totals."""
    rows, totals = [], []
    loads: set[str] = set()
    # For each amount: its sum over the file, since the last total, and over the present load.
    sums = {name: [Decimal(0)] * 3 for name in AMOUNTS}
    load_above = ""
    for row in table.rows():
        load, species = row.cell("load_id"), row.cell("species")
        amounts = _amounts(row)
        # A supplier, too, may be called Total, so a label alone does not tell.
        declares_nothing = not species and (not load or (row.has("species") and load in loads))
        adds_up = amounts and all(value in sums[name] for name, value in amounts.items())
        has_numbered_loads = len(loads) > 1 and _has_digit(load_above)
        if (
            # "Taxus media" is no mean.
            (names_a_total(species) and (adds_up or names_a_total(species.split()[0])))
            or (not species and names_a_total(load))
            or (not species and adds_up and has_numbered_loads and not _has_digit(load))
            # A remark or a signature, which would pass for a load.
            or (load and len(table.headings) > 1 and sum(map(bool, row.cells)) == 1)
            or (declares_nothing and (adds_up or any(map(names_a_total, row.cells))))
        ):
            totals += [] if any(map(names_a_total, row.cells)) else [row.line]
            for each in sums.values():
                each[1] = Decimal(0)
            continue
        rows.append(row)
        loads.add(load)
        for name, (whole, group, of_load) in sums.items():
            value = amounts.get(name, Decimal(0))
            sums[name] = [
                whole + value,
                group + value,
                value + (of_load if load == load_above else 0),
            ]
        load_above = load
    return rows, totals


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _amounts(row: Row) -> dict[str, Decimal]:
    amounts = {}
    for name in AMOUNTS:
        with suppress(InputError):
            if not row.is_merged_copy(name) and (quantity := row.quantity(name)):
                amounts[name] = quantity.value
    return amounts


def _json_entries(data: bytes, name: str) -> Iterable[tuple[str, Any]]:
    """Each with its place. One that is not valid JSON stays bytes."""
    if len(data) > MAX_SHEET_BYTES:
        raise InputError(f"the file is over the limit of {MAX_SHEET_BYTES // 10**6} MB")
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        if name.lower().endswith(_JSON_LINES_SUFFIXES) or str(error).startswith("Extra data"):
            return _json_lines(data)
        raise InputError(f"not valid JSON: {error}") from None
    return ((f"entry {at}", entry) for at, entry in enumerate(_entries(content), 1))


def _entries(content: Any) -> list[Any]:
    """Of a list, one object, or an object that wraps a list."""
    if isinstance(content, dict):
        is_entry = any(each.column.required for each in match_headings(list(content), COLUMNS))
        lists = [value for value in content.values() if isinstance(value, list)]
        return lists[0] if len(lists) == 1 and not is_entry else [content]
    return content if isinstance(content, list) else [content]


def _json_lines(data: bytes) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(data.splitlines(), 1):
        if line.strip():
            try:
                yield f"line {number}", json.loads(line)
            except (ValueError, RecursionError):
                yield f"line {number}", line


def _values_in(broken_json: str) -> list[str]:
    """Whatever may have been a whole number or a string."""
    values: list[str] = re.findall(r"\d+", broken_json)
    for between_quotes in re.split(r'(?<!\\)"', broken_json):
        with suppress(ValueError):
            values.append(json.loads(f'"{between_quotes}"'))
    return values


def _refuse_cell(column: str) -> NoReturn:
    raise InputError("not valid JSON")
