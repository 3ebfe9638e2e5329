"""CSV files of any length, read a little at a time so that memory stays flat."""

import sqlite3
from collections.abc import Iterator, Sequence
from datetime import tzinfo

from millsight.dashboard.history.database import History
from millsight.dashboard.history.loads import LoadCase, gate_ends
from millsight.dashboard.history.search import LoadFilter
from millsight.dashboard.periods import local_time
from millsight.events.deliveries import LoadEnd
from millsight.events.loads import Load
from millsight.sheets.writing import csv_lines

ROWS_AT_A_TIME = 1000
LOADS_AT_A_TIME = 10


def _from_event(*fields: str) -> dict[str, str]:
    return {field.split(".")[-1]: f"json_extract(event, '$.{field}')" for field in fields}


def _columns(*names: str) -> dict[str, str]:
    return {name: name for name in names}


_LOADS = _columns(
    *("load_id", "kind", "supplier", "document", "log_count", "volume_m3", "basis"),
    *("main_species", "verdict", "open_alerts", "edited"),
    *("id", "revision", "status", "needs_review", "culled_volume_m3"),
)
_BASIS = ("rule", "length_m", "length_source", "bark", "end_seen")
_OF_RUN = "FROM runs WHERE runs.face_id = logs.face_id"
_LOGS = (
    _columns("id", "load_id", "kind", "face_id", "species", "diameter_mm")
    | {
        "load_id": f"""coalesce(
            (SELECT load_id FROM loads WHERE id = (SELECT load {_OF_RUN})), load_id)""",
        "volume_m3": "coalesce(share_of_load_m3, volume_m3)",
    }
    | _from_event("camera_id", "stack", "least_diameter_mm", "greatest_diameter_mm")
    | {
        field: f"""coalesce((SELECT json_extract(basis, '$.{field}') {_OF_RUN}),
            json_extract(event, '$.volume_basis.{field}'))"""
        for field in _BASIS
    }
    | {"load_event_id": f"(SELECT load {_OF_RUN})"}
)
_ONLY_AT_GATE = ("number", "diameter_class", "grade", "culled_volume_m3")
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
        return self._csv("load_summaries", "arrived_at, id", _LOADS, condition, values)

    def conveyor_logs(self, span: tuple[int, int], event_id: str | None = None) -> Iterator[str]:
        """Those that count, of one load or of all. A run that has not ended counts as measured."""
        counts = f"coalesce((SELECT counted AND load = coalesce(?, load) {_OF_RUN}), ? IS NULL)"
        condition = f"kind = 'conveyor' AND {counts}"
        return self._csv("logs", "at, rowid", _LOGS, condition, [event_id, event_id], span)

    def gate_logs(self, span: tuple[int, int]) -> Iterator[str]:
        """Each log once, on the day of its load."""
        query = f"""SELECT at, id, event FROM loads WHERE (at, id) > (?, ?) AND at < ?
            AND kind = 'truck' ORDER BY at, id LIMIT {LOADS_AT_A_TIME}"""
        yield from csv_lines(["time", *_LOGS, *_ONLY_AT_GATE], [])
        last: Sequence[object] = (span[0], "")
        while True:
            with self._history.reading() as db:
                found = db.execute(query, [*last, span[1]]).fetchall()
                loads = [(at, event, gate_ends(db, event_id)) for at, event_id, event in found]
            if not found:
                return
            last = found[-1][:2]
            for at, event, ends in loads:
                rows = _gate_rows(self._time(at), Load.model_validate_json(event), ends)
                yield "".join(list(csv_lines([], rows))[1:])

    def decisions(self, span: tuple[int, int]) -> Iterator[str]:
        return self._csv("decisions", "at, rowid", _DECISIONS, span=span)

    def alerts(self, span: tuple[int, int]) -> Iterator[str]:
        return self._csv("alert_states", "at, id", _ALERTS, span=span)

    def _time(self, seconds: float) -> str:
        return local_time(seconds, self._zone).isoformat(" ", "seconds")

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
            return self._time(row[0]), *row[2:]

        while True:
            with self._history.reading() as db:
                # Row by row: SQLite lets other threads have the interpreter at each step.
                _, *lines = csv_lines([], map(cells, db.execute(query, [*last, span[1], *values])))
            if not lines:
                return
            yield "".join(lines)


def _gate_rows(time: str, load: Load, ends: list[LoadEnd]) -> Iterator[list[object]]:
    cameras = {face.face_id: face.camera_id for face in load.faces}
    bases = {each.stack: dict(each.volume_basis or {}) for each in load.stacks}
    of_load = {"load_id": load.load_id, "kind": load.kind, "load_event_id": load.id}
    for end in ends:
        if end.counted:
            cells = dict.fromkeys(_BASIS) | bases.get(end.stack, {}) | of_load
            cells |= {"id": end.log_id, "camera_id": cameras.get(end.face_id)}
            if end.own_length_m:
                cells |= {"length_m": end.own_length_m, "length_source": "scaler"}
            names = (*_LOGS, *_ONLY_AT_GATE)
            yield [time, *(cells[name] if name in cells else getattr(end, name) for name in names)]


def ends_csv(case: LoadCase) -> str:
    fields = ("stack", "number", "log_id", "face_id", "diameter_mm", "diameter_px", "under_bark")
    later = ("counted", "volume_m3", "culled_volume_m3", "diameter_class", "grade")
    rows = (
        [
            case.load.load_id,
            *(getattr(end, field) for field in (*fields, "species")),
            _status(end),
            *(getattr(end, field) for field in later),
        ]
        for end in case.ends
    )
    return "".join(csv_lines(["load_id", *fields, "species", "status", *later], rows))


def _status(end: LoadEnd) -> str:
    if end.removed or end.added_by_edit:
        return "removed" if end.removed else "added"
    return "seen" if end.ellipse else "estimated"
