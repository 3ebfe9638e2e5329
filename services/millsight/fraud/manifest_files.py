"""Manifests from CSV and JSON files."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from millsight.errors import InputError
from millsight.events.manifests import Manifest
from millsight.fraud.manifest_rows import COLUMNS, ManifestRow, csv_cell, json_cell, merge_rows
from millsight.sheets.headings import match_headings
from millsight.sheets.reading import MAX_SHEET_BYTES, read_sheet, sheet_bytes

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
Cells = Callable[[str], Any]


@dataclass(frozen=True)
class ManifestFile:
    manifests: list[Manifest]
    problems: list[str]
    """Each names its line. The other lines are in `manifests`."""


def read_manifests(path: Path) -> ManifestFile:
    """Read a file, or every CSV and JSON file in a folder."""
    if not path.is_dir():
        return parse_manifests(sheet_bytes(path), str(path))
    found = ManifestFile([], [])
    for file in sorted(path.rglob("[!.~]*")):
        if file.suffix.lower() in (".csv", ".tsv", *_JSON_SUFFIXES):
            try:
                one = read_manifests(file)
            except InputError as error:
                one = ManifestFile([], [str(error)])
            found.manifests.extend(one.manifests)
            found.problems.extend(one.problems)
    return found


def parse_manifests(data: bytes, name: str) -> ManifestFile:
    """Raises InputError only when nothing in the file can be read."""
    is_json = name.lower().endswith(_JSON_SUFFIXES)
    problems: list[str] = []
    loads: dict[str, list[ManifestRow]] = defaultdict(list)
    load_id = None
    try:
        for place, cells in _json_rows(data) if is_json else _csv_rows(data):
            row = ManifestRow.read(place, cells, problems.append)
            # A row with no load may continue the one above, as merged cells do.
            load_id = row.load_id or load_id
            if load_id:
                loads[load_id].append(row)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if not loads and not problems:
        raise InputError(f"{name}: it declares no load")
    merged = [merge_rows(rows, problems.append) for rows in loads.values()]
    return ManifestFile(list(filter(None, merged)), [f"{name}: {each}" for each in problems])


def _csv_rows(data: bytes) -> Iterator[tuple[str, Cells]]:
    for row in read_sheet(data, COLUMNS):
        yield f"line {row.line}", partial(csv_cell, row)


def _json_rows(data: bytes) -> Iterator[tuple[str, Cells]]:
    for number, entry in enumerate(_json_entries(data), 1):
        keys = list(entry) if isinstance(entry, dict) else []
        cells = {
            heading.column.name: (entry[keys[heading.position]], heading.unit)
            for heading in match_headings(keys, COLUMNS)
        }
        yield f"entry {number}", partial(json_cell, cells)


def _json_entries(data: bytes) -> list[Any]:
    """A list, one object, an object with a list of `manifests`, or one object a line."""
    if len(data) > MAX_SHEET_BYTES:
        raise InputError(f"the file is over the limit of {MAX_SHEET_BYTES // 10**6} MB")
    try:
        try:
            content = json.loads(data)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            content = [json.loads(line) for line in data.splitlines() if line.strip()]
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None
    entries = content.get("manifests", content) if isinstance(content, dict) else content
    return entries if isinstance(entries, list) else [entries]
