"""How each result becomes a row. Storing one twice, or in another order, changes nothing."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from millsight.errors import InputError
from millsight.events.alerts import Alert, Verdict
from millsight.events.base import Topic
from millsight.events.decisions import Decision
from millsight.events.loads import Load
from millsight.events.logs import FaceEnd, Log
from millsight.events.manifests import Manifest
from millsight.streams.messages import Received

YEARS = range(1970, 2200)
LARGEST_FIGURE = 1e12
# A recording may be sorted again by a new plan. A replay that expired must not undo a bin.
_DECIDED_AGAIN = "(excluded.bin IS NOT NULL, excluded.at) > (bin IS NOT NULL, at)"


@dataclass(frozen=True, slots=True)
class Row:
    table: str
    values: dict[str, str | int | float | bytes | None]
    replaces_if: str | None = None
    """When this takes the place of a stored row with its key. By default, never."""

    def store(self, db: sqlite3.Connection) -> bool:
        """Whether the history changed."""
        columns, slots = ", ".join(self.values), ", ".join("?" * len(self.values))
        conflict = "NOTHING"
        if self.replaces_if:
            updates = ", ".join(f"{column} = excluded.{column}" for column in self.values)
            conflict = f"UPDATE SET {updates} WHERE {self.replaces_if}"
        statement = f"INSERT INTO {self.table} ({columns}) VALUES ({slots}) ON CONFLICT DO "
        return db.execute(statement + conflict, [*self.values.values()]).rowcount > 0


class Surplus(Row):
    """The end of a face. An earlier run of the same frames may have counted more logs on it."""

    def store(self, db: sqlite3.Connection) -> bool:
        statement = """DELETE FROM logs WHERE (load_id, kind, face_id) = (:load_id, :kind, :face_id)
            AND json_extract(event, '$.number') > :log_count"""
        return db.execute(statement, self.values).rowcount > 0


def row_of(message: Received) -> Row:
    """The row for a message of a stored topic, or InputError."""
    match message.topic:
        case Topic.PICTURES:
            at, role = _seconds(message.written_at), message.headers.get("role", "crop")
            return Row(
                "pictures", {"id": message.key, "at": at, "role": role, "jpeg": message.value}
            )
        case Topic.LOGS if message.headers.get("type") == "face_end":
            end = message.parse(FaceEnd)
            _check_sizes([end.log_count])
            return Surplus(
                "logs", end.model_dump(include={"load_id", "kind", "face_id", "log_count"})
            )
        case Topic.LOGS:
            log = message.parse(Log)
            columns = "id load_id kind face_id species diameter_mm volume_m3 picture_id"
            return _event_row("logs", log, log.seen_at, columns)
        case Topic.DECISIONS:
            decision = message.parse(Decision)
            columns = "id bin latency_ms"
            return _event_row("decisions", decision, decision.decided_at, columns, _DECIDED_AGAIN)
        case Topic.MANIFESTS:
            manifest, corrects = message.parse(Manifest), "excluded.at >= at"
            return _event_row(
                "manifests", manifest, message.written_at, "load_id supplier", corrects
            )
        case Topic.LOADS:
            load = message.parse(Load)
            # Refused now, or the summary of the load would fail the whole batch.
            _seconds(load.ended_at)
            _check_sizes([load.log_count, *(tally.log_count for tally in load.species_mix)])
            return _revised_row("loads", load, load.started_at, "kind")
        case Topic.VERDICTS:
            return _revised_row("verdicts", message.parse(Verdict), message.written_at, "kind")
        case _:
            alert = message.parse(Alert)
            return _revised_row("alerts", alert, alert.at, "status")


def _revised_row(table: str, event: Load | Verdict | Alert, at: datetime, column: str) -> Row:
    columns = f"id revision load_id {column}"
    newer = "excluded.revision >= revision AND excluded.event != event"
    return _event_row(table, event, at, columns, newer)


def _event_row(
    table: str,
    event: Log | Decision | Manifest | Load | Verdict | Alert,
    at: datetime,
    columns: str,
    replaces_if: str | None = None,
) -> Row:
    values = {column: getattr(event, column) for column in columns.split()}
    _check_sizes(values.values())
    values |= {"at": _seconds(at), "event": event.model_dump_json()}
    return Row(table, values, replaces_if)


def _check_sizes(values: Iterable[object]) -> None:
    for value in values:
        if isinstance(value, int | float) and abs(value) > LARGEST_FIGURE:
            raise InputError(f"the figure {value} is too large to be real")


def _seconds(moment: datetime) -> float:
    if moment.year not in YEARS:
        raise InputError(f"the time {moment.isoformat()} is not from {YEARS[0]} to {YEARS[-1]}")
    return moment.timestamp()
