"""How each result becomes a row. Storing one twice, or in another order, changes nothing."""

import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from millsight.errors import InputError
from millsight.events.alerts import Alert, Verdict
from millsight.events.base import Topic, derive_id
from millsight.events.deliveries import MOST_LOGS, YEARS, Revision
from millsight.events.loads import Load
from millsight.events.logs import Decision, FaceEnd, Log
from millsight.streams.messages import Received

LARGEST_FIGURE = 1e12
# A recording may be sorted again by a new plan. A replay that expired must not undo a bin.
_DECIDED_AGAIN = """
    (excluded.bin IS NOT NULL, julianday(json_extract(excluded.event, '$.decided_at')))
    > (bin IS NOT NULL, julianday(json_extract(event, '$.decided_at')))"""
_KEEP_THEIR_TIME = ("logs", "decisions")
"""A recording that is read again on a later day stays on the first."""


@dataclass(frozen=True, slots=True)
class TableRow:
    table: str
    values: Mapping[str, Any]
    replaces_if: str | None = None
    """When this takes the place of a stored row with its key. By default, never."""

    def store(self, db: sqlite3.Connection) -> bool:
        """Whether the history changed."""
        columns, slots = ", ".join(self.values), ", ".join("?" * len(self.values))
        conflict = "NOTHING"
        if self.replaces_if:
            replaced = [c for c in self.values if c != "at" or self.table not in _KEEP_THEIR_TIME]
            updates = ", ".join(f"{column} = excluded.{column}" for column in replaced)
            conflict = f"UPDATE SET {updates} WHERE {self.replaces_if}"
        statement = f"INSERT INTO {self.table} ({columns}) VALUES ({slots}) ON CONFLICT DO "
        return db.execute(statement + conflict, [*self.values.values()]).rowcount > 0


class SurplusLogs(TableRow):
    """Deletes the logs that an earlier run of the same frames counted beyond a face's end."""

    def store(self, db: sqlite3.Connection) -> bool:
        statement = """DELETE FROM logs WHERE (load_id, kind, face_id) = (:load_id, :kind, :face_id)
            AND json_extract(event, '$.number') > :log_count"""
        return db.execute(statement, self.values).rowcount > 0


def row_of(message: Received) -> TableRow | None:
    """The row, if any, for a message of a stored topic. Raises InputError for a bad one."""
    match message.topic:
        case Topic.PICTURES:
            at, role = _seconds(message.written_at), message.headers.get("role", "crop")
            return TableRow(
                "pictures", {"id": message.key, "at": at, "role": role, "jpeg": message.value}
            )
        case Topic.LOGS if message.headers.get("type") == "face_end":
            end = message.parse(FaceEnd)
            _check_sizes([end.log_count])
            return SurplusLogs(
                "logs", end.model_dump(include={"load_id", "kind", "face_id", "log_count"})
            )
        case Topic.LOGS:
            log = message.parse(Log)
            columns = "id load_id kind face_id species diameter_mm volume_m3 picture_id"
            return _event_row("logs", log, log.seen_at, columns, "excluded.event != event")
        case Topic.DECISIONS:
            decision = message.parse(Decision)
            columns = "id bin latency_ms"
            return _event_row("decisions", decision, decision.decided_at, columns, _DECIDED_AGAIN)
        case Topic.LOADS:
            # A load comes with its delivery's revision, unless the first release sent it.
            if (load := _checked_load(message.parse(Load))).delivery_id:
                return None
            row = _event_row("loads", load, load.started_at, "id revision load_id kind")
            unadopted = {"delivery": None, "edited": None}
            return TableRow("loads", {**row.values, **unadopted}, "excluded.revision > revision")
        case Topic.VERDICTS:
            return _revised_row("verdicts", message.parse(Verdict), message.written_at, "kind")
        case _:
            alert = message.parse(Alert)
            return _revised_row("alerts", alert, alert.at, "status")


def checked_revision(message: Received) -> Revision:
    """Refused now, or it would fail the whole batch."""
    revision = message.parse(Revision)
    delivery = revision.delivery
    _check_sizes([delivery.version])
    for moment in (revision.at, delivery.news_at):
        _seconds(moment)
    for revised in revision.loads:
        if _checked_load(revised.load).kind not in delivery.loads:
            raise InputError("the load is not in its delivery's record")
    return revision


def _checked_load(load: Load) -> Load:
    for moment in (load.started_at, load.ended_at, load.booked_at):
        _seconds(moment)
    counts = [face.log_count for face in load.faces]
    if not all(0 <= count <= MOST_LOGS for count in counts):
        raise InputError("a face's count is too large to be real")
    parts = (value for part in load.assortments for _, value in part)
    _check_sizes([load.revision, load.log_count, load.volume_m3, *parts])
    return load


def _revised_row(table: str, event: Verdict | Alert, at: datetime, column: str) -> TableRow:
    row = _event_row(table, event, at, f"id revision load_id {column}")
    delivery = {"delivery": event.delivery_id or derive_id("delivery", event.load_id)}
    newer = "excluded.revision >= revision AND excluded.event != event"
    return TableRow(table, {**row.values, **delivery}, newer)


def _event_row(
    table: str,
    event: Log | Decision | Load | Verdict | Alert,
    at: datetime,
    columns: str,
    replaces_if: str | None = None,
) -> TableRow:
    values = {column: getattr(event, column) for column in columns.split()}
    _check_sizes(values.values())
    values |= {"at": _seconds(at), "event": event.model_dump_json()}
    return TableRow(table, values, replaces_if)


def _check_sizes(values: Iterable[object]) -> None:
    for value in values:
        if isinstance(value, int | float) and abs(value) > LARGEST_FIGURE:
            raise InputError(f"the figure {value} is too large to be real")


def _seconds(moment: datetime) -> float:
    if moment.year not in YEARS:
        raise InputError(f"the time {moment.isoformat()} is not from {YEARS[0]} to {YEARS[-1]}")
    return moment.timestamp()
