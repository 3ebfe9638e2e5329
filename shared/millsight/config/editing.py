"""Changes to the settings file that keep what people wrote in it: comments, order and spelling."""

import json
import os
import re
import tomllib
from collections.abc import Mapping, MutableMapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import tomlkit
from tomlkit.items import AoT, Array, Comment, InlineTable, Item, Table, Whitespace

from millsight.config.calibration import Calibration
from millsight.config.sorting import SortRule
from millsight.errors import UsageError

TomlTable: TypeAlias = MutableMapping[str, Any]


def with_camera(text: str, camera_id: str, changes: Mapping[str, Any]) -> str:
    """The settings, with these values for the camera. None removes a setting."""
    try:
        return _with_camera(text, camera_id, changes, inline=False)
    except UsageError:
        # Among dotted keys, a table's heading would take in the keys that follow it.
        return _with_camera(text, camera_id, changes, inline=True)


def _with_camera(text: str, camera_id: str, changes: Mapping[str, Any], *, inline: bool) -> str:
    document = tomlkit.parse(text)
    cameras = _table(document, "cameras", holds_tables=True)
    if camera_id not in cameras:
        ending = _take_ending(cameras)
        is_inline = inline or isinstance(cameras, InlineTable)
        cameras[camera_id] = tomlkit.inline_table() if is_inline else tomlkit.table()
        _put_ending(cameras, ending)
    values = dict(changes)
    if isinstance(calibration := values.get("calibration"), Calibration):
        values["calibration"] = _calibration_table(calibration, inline=inline)
        if calibration.has_scale:
            values["mm_per_px"] = None
    _update(cameras[camera_id], values)
    return _as_text(document, text)


def without_camera(text: str, camera_id: str) -> str:
    document = tomlkit.parse(text)
    cameras = _table(document, "cameras", holds_tables=True)
    ending = "".join(item.as_string() for item in _take_ending(cameras.get(camera_id)))
    if isinstance(cameras.get(camera_id), Table) and "#" in ending:
        # Those comments head whatever comes next, so they go where the camera was.
        marker = tomlkit.table()
        cameras[camera_id] = marker
        marker["removed"] = os.urandom(8).hex()
        head, _, rest = tomlkit.dumps(document).partition(marker.as_string())
        before = head[: head.rstrip("\r\n").rfind("\n") + 1]
        return before + ending.lstrip("\r\n") + rest.lstrip("\r\n")
    cameras.pop(camera_id, None)
    return _as_text(document, text)


def with_plan(
    text: str, values: Mapping[str, Any], rules: Sequence[tuple[int | None, SortRule]]
) -> str:
    """The settings, with these `[sorting]` values and rules.

    Each rule comes with its number in the file, from 1, if it has one: its comments move with it.
    """
    is_first_moved = any(number == 1 for number, _ in rules[1:])
    rest, first_heading = _take_first_heading(text) if is_first_moved else (text, [])
    document = tomlkit.parse(rest)
    sorting = _table(document, "sorting")
    _update(sorting, values)
    key = _spelling(sorting, "rules")
    old = sorting.get(key, [])
    is_inline = isinstance(old, Array) or isinstance(sorting, InlineTable)
    endings = [_take_ending(table) for table in old] if isinstance(old, AoT) else []
    ending = endings[-1] if endings else _take_ending(sorting)
    tables: list[Any] = []
    for number, rule in rules:
        table = old[number - 1] if number else None
        if table is None:
            table = tomlkit.inline_table() if is_inline else tomlkit.table()
        before = SortRule.model_validate(table.unwrap()) if number else None
        wanted = rule.model_dump(exclude_defaults=True)
        changed = [n for n, value in rule if before is None or getattr(before, n) != value]
        _update(table, {name: wanted.get(name) for name in changed})
        if tables:
            # The comments above a rule are, to the parser, the end of the rule before.
            heading = endings[number - 2] if endings and number and number > 1 else []
            heading = first_heading if number == 1 else heading
            _put_ending(tables[-1], heading or [tomlkit.nl()])
        elif endings and number and number > 1:
            for comment in (item for item in endings[number - 2] if isinstance(item, Comment)):
                table.trivia.indent += comment.as_string()
        tables.append(table)
    parts = [item for name, item in document.body if name and name.key.casefold() == "sorting"]
    if isinstance(old, AoT) and tables:
        # Other tables may stand between the rules, which then come in several lists.
        *earlier, last = (part for part in parts if isinstance(part, Table) and key in part)
        for part in earlier:
            del part[key]
        last[key].body[:] = tables
    elif is_inline:
        sorting[key] = tomlkit.array().multiline(not isinstance(sorting, InlineTable))
        sorting[key].extend(tables)
    elif tables:
        sorting[key] = AoT(tables, parsed=True)
    else:
        sorting.pop(key, None)
    _put_ending(tables[-1] if tables and not is_inline else parts[0], ending)
    return _as_text(document, text)


def _take_first_heading(text: str) -> tuple[str, list[Item]]:
    """The text without the comments right above the first rule, and those comments.

    They head the whole plan, and stay, unless another rule has such comments too.
    """
    rule = r"^((?:#.*\n)*)\[\[sorting\.rules\]\]"
    found = list(re.finditer(rule, text, re.MULTILINE | re.IGNORECASE))
    if not (found and found[0][1] and any(each[1] for each in found[1:])):
        return text, []
    start, end = found[0].span(1)
    lines = [item for _, item in tomlkit.parse(found[0][1]).body]
    return text[:start] + text[end:], [tomlkit.nl(), *lines]


def write_text(path: Path, text: str, new_mode: int = 0o666) -> None:
    """A crash or a full disk leaves the old file whole."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.new")
    # The file may hold passwords, so the draft is never readable by more people than it is.
    draft.unlink(missing_ok=True)
    old = path.stat() if path.exists() else None
    draft.touch(mode=old.st_mode if old else new_mode)
    if old:
        # A service must still be able to read a file that root has changed.
        with suppress(PermissionError):
            os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(old.st_mode)
    with draft.open("wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _as_text(document: tomlkit.TOMLDocument, before: str) -> str:
    text = tomlkit.dumps(document)
    try:
        reads_back = _filled(tomllib.loads(text)) == _filled(document.unwrap())
    except tomllib.TOMLDecodeError:
        reads_back = False
    if not reads_back:
        raise UsageError("this change does not fit the way the settings file is laid out: edit it")
    return text.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in before else text


def _filled(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A `cameras` table with no camera left is not written."""
    return {name: value for name, value in settings.items() if value != {}}


def _spelling(table: TomlTable, name: str) -> str:
    return next((key for key in table if key.casefold() == name), name)


def _table(document: TomlTable, name: str, *, holds_tables: bool = False) -> TomlTable:
    key = _spelling(document, name)
    if key not in document:
        document[key] = tomlkit.table(is_super_table=holds_tables or None)
    table: TomlTable = document[key]
    return table


def _update(table: TomlTable, values: Mapping[str, Any]) -> None:
    ending = _take_ending(table)
    for name, value in values.items():
        key = _spelling(table, name)
        if value is None:
            table.pop(key, None)
        elif table.get(key) != (value := _plain(value)):
            table[key] = value
    _put_ending(table, ending)


def _plain(value: Any) -> Any:
    """As a person would write it: 150 and not 150.0."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return [_plain(each) for each in value] if type(value) in (list, tuple) else value


def _calibration_table(calibration: Calibration, *, inline: bool) -> TomlTable:
    table = calibration.model_dump(mode="json", exclude_none=True)
    if inline:
        in_one_line = tomlkit.inline_table()
        in_one_line.update(table)
        return in_one_line
    if calibration.points:
        rows = tomlkit.array().multiline(True)
        for point in table["points"]:
            px, mm = json.dumps(point["px"]), json.dumps(point["mm"])
            rows.append(tomlkit.value(f"{{ px = {px}, mm = {mm} }}"))
        table["points"] = rows
    return table


def _last_lines(table: object) -> list[tuple[Any, Item]]:
    """The body of the innermost table that this one ends with."""
    if isinstance(table, AoT):
        return _last_lines(table.body[-1]) if table.body else []
    if not isinstance(table, Table):
        return []
    body = table.value.body
    last = next((item for key, item in reversed(body) if key), None)
    return _last_lines(last) if isinstance(last, Table | AoT) and body[-1][1] is last else body


def _take_ending(table: object) -> list[Item]:
    """Remove the comments and blank lines that end a table: they belong to what follows it."""
    body, ending = _last_lines(table), list[Item]()
    while body and isinstance(body[-1][1], Comment | Whitespace):
        ending.insert(0, body.pop()[1])
    return ending


def _put_ending(table: object, ending: Sequence[Item]) -> None:
    if ending:
        _take_ending(table)
        _last_lines(table).extend((None, item) for item in ending)
