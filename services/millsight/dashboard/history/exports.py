"""CSV files of any length, read a little at a time so that memory stays flat."""

import sqlite3
from collections.abc import Iterator, Sequence
from datetime import tzinfo

from millsight.dashboard.history.database import History
from millsight.dashboard.history.loads import LoadCase
from millsight.dashboard.history.search import LoadFilter
from millsight.dashboard.periods import local_time
from millsight.events.base import CameraKind
from millsight.sheets.writing import csv_lines

ROWS_AT_A_TIME = 1000


def _from_event(*fields: str) -> dict[str, str]:
    return {field.split(".")[-1]: f"json_extract(event, '$.{field}')" for field in fields}


def _columns(*names: str) -> dict[str, str]:
    return {name: name for name in names}


_LOADS = _columns(
    *("load_id", "kind", "supplier", "document", "log_count", "volume_m3", "basis"),
    *("main_species", "verdict", "open_alerts", "edited"),
)
_LOGS = (
    _columns("id", "load_id", "kind", "face_id", "species", "diameter_mm", "volume_m3")
    | _from_event("camera_id", "stack", "least_diameter_mm", "greatest_diameter_mm")
    | _from_event("volume_basis.rule", "volume_basis.length_m", "volume_basis.length_source")
    | _from_event("volume_basis.bark", "volume_basis.end_seen")
)
_DECISIONS = _columns("bin", "latency_ms") | _from_event(
    "log_id", "camera_id", "load_id", "expired", "reason", "diameter_mm", "species"
)
_ALERTS = (
    _columns("load_id", "state")
    | _from_event("supplier", "finding", "declared", "seen", "reason", "species_model")
    | {"note": "(SELECT note FROM reviews WHERE alert = id ORDER BY number DESC LIMIT 1)"}
)


class Exports:
    def __init__(self, history: History, zone: tzinfo | None) -> None:
        self._history = history
        self._zone = zone

    def loads(self, wanted: LoadFilter) -> Iterator[str]:
        condition, values = wanted.condition(self._zone)
        return self._csv("load_summaries", "ended_at, id", _LOADS, condition, values)

    def logs(self, kind: CameraKind, load_id: str | None, span: tuple[int, int]) -> Iterator[str]:
        condition = "kind = ? AND load_id = coalesce(?, load_id)"
        return self._csv("logs", "at, rowid", _LOGS, condition, [kind, load_id], span)

    def decisions(self, span: tuple[int, int]) -> Iterator[str]:
        return self._csv("decisions", "at, rowid", _DECISIONS, span=span)

    def alerts(self, span: tuple[int, int]) -> Iterator[str]:
        return self._csv("alert_states", "at, id", _ALERTS, span=span)

    def _csv(
        self,
        table: str,
        order: str,
        columns: dict[str, str],
        condition: str = "true",
        values: Sequence[object] = (),
        span: tuple[int, int] = (0, 2**40),
    ) -> Iterator[str]:
        """Each batch resumes behind the last, so a slow download holds no transaction open."""
        query = f"""SELECT {order}, {", ".join(columns.values())} FROM {table}
            WHERE ({order}) > (?, ?) AND {order.split(",")[0]} < ? AND {condition}
            ORDER BY {order} LIMIT {ROWS_AT_A_TIME}"""
        yield from csv_lines(["time", *columns], [])
        last: Sequence[object] = (span[0], -1)

        def cells(row: sqlite3.Row) -> Sequence[object]:
            nonlocal last
            last = row[:2]
            return local_time(row[0], self._zone).isoformat(" ", "seconds"), *row[2:]

        while True:
            with self._history.reading() as db:
                # Row by row: SQLite lets other threads have the interpreter at each step.
                _, *lines = csv_lines([], map(cells, db.execute(query, [*last, span[1], *values])))
            if not lines:
                return
            yield "".join(lines)


def ends_csv(case: LoadCase) -> str:
    faces = case.measured_faces
    fields = ("number", "log_id", "face_id", "diameter_mm", "diameter_px", "under_bark", "species")
    rows = (
        [
            case.load.load_id,
            faces[end.face_id].stack,
            *(getattr(end, field) for field in fields),
            "removed" if end.removed else "added" if end.added_by_edit else "seen",
        ]
        for end in case.ends
    )
    return "".join(csv_lines(["load_id", "stack", *fields, "status"], rows))
