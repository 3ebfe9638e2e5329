"""Manifests from CSV and JSON files."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from millsight.errors import InputError
from millsight.events.manifests import Manifest, as_typed
from millsight.manifests.merging import merge_rows
from millsight.manifests.rows import COLUMNS, ManifestRow, csv_cell, json_cell
from millsight.sheets.headings import match_headings
from millsight.sheets.reading import MAX_SHEET_BYTES, read_sheet, sheet_bytes

_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_JSON_SUFFIXES = (".json", *_JSON_LINES_SUFFIXES)
RawRow = tuple[str, Callable[[str], Any], list[str]]
"""Its place in the file, a reader of its cells by column, and all of its text."""


@dataclass(frozen=True)
class ManifestFile:
    manifests: list[Manifest]
    problems: list[str]
    """Each names its line. The other lines are in `manifests`."""


def read_manifests(path: Path, *, species_only: bool = False) -> ManifestFile:
    """Read a file, or every CSV and JSON file in a folder."""
    if not path.is_dir():
        return parse_manifests(sheet_bytes(path), str(path), species_only=species_only)
    found = ManifestFile([], [])
    for file in sorted(path.rglob("[!.~]*")):
        if file.suffix.lower() in (".csv", ".tsv", *_JSON_SUFFIXES):
            try:
                one = read_manifests(file, species_only=species_only)
            except InputError as error:
                one = ManifestFile([], [str(error)])
            except OSError as error:
                one = ManifestFile([], [f"{file}: {error.strerror}"])
            found.manifests.extend(one.manifests)
            found.problems.extend(one.problems)
    return found


def parse_manifests(data: bytes, name: str, *, species_only: bool = False) -> ManifestFile:
    """Raises InputError only when nothing in the file can be read.

    With `species_only`, a load's rows need not agree on anything else, and it is left out.
    """
    is_json = name.lower().endswith(_JSON_SUFFIXES)
    problems: list[str] = []
    loads: dict[str, list[ManifestRow]] = defaultdict(list)
    # Leaving out a row in silence would turn its species into undeclared wood.
    maybe_incomplete: set[str] = set()
    load_above = ""
    try:
        for place, cell, texts in _json_rows(data, name) if is_json else _csv_rows(data):
            row = ManifestRow.read(place, cell, problems.append)
            if species_only:
                row.details.clear()
            if row.load_id and row.species:
                loads[row.load_id.casefold()].append(row)
            else:
                # A species with no load may belong to the one above, as under merged cells.
                loads_meant = [load_above] if row.species else texts
                maybe_incomplete.update(as_typed(text).strip().casefold() for text in loads_meant)
            load_above = row.load_id or load_above
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if not loads and not problems:
        raise InputError(f"{name}: it declares no load")
    merged = [
        merge_rows(rows, problems.append, incomplete=load_id in maybe_incomplete)
        for load_id, rows in loads.items()
    ]
    return ManifestFile(list(filter(None, merged)), [f"{name}: {each}" for each in problems])


def _csv_rows(data: bytes) -> Iterator[RawRow]:
    for row in read_sheet(data, COLUMNS):
        # A supplier, too, may be called Total.
        if not (row.is_summary and row.is_blank("species")):
            yield f"line {row.line}", partial(csv_cell, row), row.cells


def _json_rows(data: bytes, name: str) -> Iterable[RawRow]:
    if len(data) > MAX_SHEET_BYTES:
        raise InputError(f"the file is over the limit of {MAX_SHEET_BYTES // 10**6} MB")
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        if name.lower().endswith(_JSON_LINES_SUFFIXES) or str(error).startswith("Extra data"):
            return _json_lines(data)
        raise InputError(f"not valid JSON: {error}") from None
    return (_json_row(f"entry {at}", entry) for at, entry in enumerate(_entries(content), 1))


def _entries(content: Any) -> list[Any]:
    """Of a list, one object, or an object that wraps a list."""
    if isinstance(content, dict):
        is_entry = any(each.column.required for each in match_headings(list(content), COLUMNS))
        lists = [value for value in content.values() if isinstance(value, list)]
        return lists[0] if len(lists) == 1 and not is_entry else [content]
    return content if isinstance(content, list) else [content]


def _json_lines(data: bytes) -> Iterator[RawRow]:
    for number, line in enumerate(data.splitlines(), 1):
        if line.strip():
            try:
                yield _json_row(f"line {number}", json.loads(line))
            except (ValueError, RecursionError):
                # The load that a broken line names must not pass for complete.
                yield f"line {number}", _refuse_cell, _values_in(line.decode(errors="replace"))


def _values_in(broken_json: str) -> list[str]:
    """Whatever may have been a whole number or a string."""
    values: list[str] = re.findall(r"\d+", broken_json)
    for between_quotes in re.split(r'(?<!\\)"', broken_json):
        with suppress(ValueError):
            values.append(json.loads(f'"{between_quotes}"'))
    return values


def _json_row(place: str, entry: Any) -> RawRow:
    keys = list(entry) if isinstance(entry, dict) else []
    cells = {
        heading.column.name: (entry[keys[heading.position]], heading.unit)
        for heading in match_headings(keys, COLUMNS)
    }
    return place, partial(json_cell, cells), [str(entry[key]) for key in keys]


def _refuse_cell(column: str) -> NoReturn:
    raise InputError("not valid JSON")
