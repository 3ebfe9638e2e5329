"""CSV files of any length, read a little at a time so that memory stays flat."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo
from itertools import islice
from operator import attrgetter

from millsight.dashboard.history.alerts import AlertState
from millsight.dashboard.history.database import QUARTER_S, History
from millsight.dashboard.history.loads import LoadCase, gate_ends, stored_load
from millsight.dashboard.history.search import LoadFilter
from millsight.dashboard.history.statement import AMOUNTS, Statement
from millsight.dashboard.periods import local_time, span
from millsight.events.deliveries import LoadEnd
from millsight.events.loads import Load
from millsight.sheets.writing import csv_lines

ROWS_AT_A_TIME = 1000
ALWAYS = (0, 2**40)

Rows = Iterator[Sequence[object]]


def _from_event(*fields: str) -> dict[str, str]:
    return {field.split(".")[-1]: f"json_extract(event, '$.{field}')" for field in fields}


def _columns(*names: str) -> dict[str, str]:
    return {name: name for name in names}


_LOADS = _columns(
    *("load_id", "kind", "supplier", "document", "log_count", "volume_m3", "basis"),
    *("main_species", "verdict", "open_alerts", "edited"),
    *("id", "revision", "status", "needs_review", "culled_volume_m3", "confirmed_alerts", "plate"),
) | {"gross_m3": "round(volume_m3 + culled_volume_m3, 4)"}
_BASIS = ("rule", "length_m", "length_source", "bark", "end_seen")
# The numbered parameters are the columns of `_RUNS_OF_LOAD`.
_LOGS = (
    _columns("id", "load_id", "kind", "face_id", "species", "diameter_mm")
    | {"load_id": "?5", "volume_m3": "coalesce(share_of_load_m3, volume_m3)"}
    | _from_event("camera_id", "stack", "least_diameter_mm", "greatest_diameter_mm")
    | {
        field: f"""coalesce(
            json_extract(?3, '$.{field}'), json_extract(event, '$.volume_basis.{field}'))"""
        for field in _BASIS
    }
    | {"load_event_id": "?4", "supplier": "?6", "load_status": "?7"}
)
_GATE_LOGS = (*_LOGS, "number", "diameter_class", "grade", "culled_volume_m3")
_DECISIONS = _columns("bin", "latency_ms") | _from_event(
    "log_id", "camera_id", "load_id", "expired", "reason", "diameter_mm", "species"
)
_LAST_REVIEW = "FROM reviews WHERE alert = id ORDER BY number DESC LIMIT 1"
_ALERTS = (
    _columns("load_id", "state")
    | _from_event("supplier", "finding", "declared", "seen", "reason", "species_model")
    | {"note": f"(SELECT note {_LAST_REVIEW})", "reviewer": f"(SELECT name {_LAST_REVIEW})"}
    | {"reviewed_at": f"(SELECT at {_LAST_REVIEW})"}
)
_RUNS_OF_LOAD = """SELECT face_id, label, runs.basis, load, load_id, supplier, status
    FROM runs JOIN load_summaries ON id = load WHERE load = ? AND counted ORDER BY started_at"""
_UNFINISHED_RUNS = f"""SELECT part, load_id, NULL, load, load_id, NULL, NULL
    FROM load_tallies WHERE kind = 'conveyor' AND load IS NULL
        AND quarter >= ? / {QUARTER_S} AND quarter < ? / {QUARTER_S}
    GROUP BY part ORDER BY min(quarter)"""


class Exports:
    def __init__(self, history: History, zone: tzinfo | None) -> None:
        self._history = history
        self._zone = zone

    def loads(self, wanted: LoadFilter) -> Iterator[str]:
        return _csv(["time", *_LOADS], self._summaries(wanted, _LOADS))

    def logs(self, wanted: LoadFilter) -> Iterator[str]:
        """Those of the loads that match, so that both add up to the same."""
        loads = self._summaries(wanted, _columns("id"))
        if wanted.kind == "truck":
            return _csv(["time", *_GATE_LOGS], (r for each in loads for r in self._at_gate(*each)))
        return _csv(["time", *_LOGS], self._on_conveyor(wanted, loads))

    def logs_of_conveyor_load(self, event_id: str) -> Iterator[str]:
        return _csv(["time", *_LOGS], self._of_runs(_RUNS_OF_LOAD, [event_id]))

    def decisions(self, during: tuple[int, int]) -> Iterator[str]:
        rows = self._rows("decisions", "at, rowid", _DECISIONS, "true", [], during)
        return _csv(["time", *_DECISIONS], rows)

    def alerts(self, during: tuple[int, int], state: AlertState | None) -> Iterator[str]:
        condition = "state = coalesce(?, state)"
        rows = self._rows("alert_states", "at, id", _ALERTS, condition, [state], during)
        timed = ([*row, self._time(at) if isinstance(at, float) else None] for *row, at in rows)
        return _csv(["time", *_ALERTS], timed)

    def _summaries(self, wanted: LoadFilter, columns: dict[str, str]) -> Rows:
        condition, values = wanted.condition(self._zone)
        return self._rows("load_summaries", "arrived_at, id", columns, condition, values)

    def _at_gate(self, time: object, event_id: object) -> Rows:
        with self._history.reading() as db:
            load, ends = stored_load(db, str(event_id)), gate_ends(db, str(event_id))
        return ([time, *row] for row in (_gate_rows(load, ends) if load else ()))

    def _on_conveyor(self, wanted: LoadFilter, loads: Rows) -> Rows:
        for _, event_id in loads:
            yield from self._of_runs(_RUNS_OF_LOAD, [event_id])
        # A run that has not ended is in no load yet, and has only its logs' own times to go by.
        if not wanted.is_narrowed:
            during = span(wanted.first_day, wanted.last_day, self._zone)
            yield from self._of_runs(_UNFINISHED_RUNS, during, during)

    def _of_runs(
        self, query: str, values: Sequence[object], during: tuple[int, int] = ALWAYS
    ) -> Rows:
        with self._history.reading() as db:
            runs = db.execute(query, values).fetchall()
        for run in runs:
            condition = "(face_id, load_id, kind) = (?1, ?2, 'conveyor')"
            yield from self._rows("logs", "at, rowid", _LOGS, condition, run, during)

    def _time(self, seconds: float) -> str:
        return local_time(seconds, self._zone).isoformat(" ", "seconds")

    def _rows(
        self,
        table: str,
        order: str,
        columns: dict[str, str],
        condition: str,
        values: Sequence[object],
        during: tuple[int, int] = ALWAYS,
    ) -> Rows:
        """Each batch resumes behind the last, so a slow download holds no transaction open."""
        query = f"""SELECT {order}, {", ".join(columns.values())} FROM {table}
            WHERE {condition} AND ({order}) > (?, ?) AND {order.split(",")[0]} < ?
            ORDER BY {order} LIMIT {ROWS_AT_A_TIME}"""
        last: Sequence[object] = (during[0], -1)
        while True:
            with self._history.reading() as db:
                found = db.execute(query, [*values, *last, during[1]]).fetchall()
            yield from ((self._time(row[0]), *row[2:]) for row in found)
            if len(found) < ROWS_AT_A_TIME:
                return
            last = found[-1][:2]


def statement_csv(statement: Statement) -> Iterator[str]:
    of_line = ("species", "diameter_class", "grade", *AMOUNTS)
    cells = attrgetter(*of_line)
    rows = (
        (subtotal.supplier, subtotal.status, int(subtotal.needs_review), *cells(line))
        for subtotal in statement.subtotals
        for line in subtotal.lines
    )
    return _csv(["supplier", "status", "needs_review", *of_line], rows)


def ends_csv(case: LoadCase) -> Iterator[str]:
    fields = ("stack", "number", "log_id", "face_id", "diameter_mm", "diameter_px", "under_bark")
    later = ("counted", "volume_m3", "culled_volume_m3", "diameter_class", "grade", "bark_assumed")
    rows = (
        [
            case.load.load_id,
            *(getattr(end, field) for field in (*fields, "species")),
            _status(end),
            *(getattr(end, field) for field in later),
        ]
        for end in case.ends
    )
    return _csv(["load_id", *fields, "species", "status", *later], rows)


def _csv(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """In pieces of many lines, since each piece is handed from one thread to another."""
    lines = csv_lines(headings, rows)
    while piece := "".join(islice(lines, ROWS_AT_A_TIME)):
        yield piece


def _gate_rows(load: Load, ends: list[LoadEnd]) -> Rows:
    cameras = {face.face_id: face.camera_id for face in load.faces}
    bases = {each.stack: dict(each.volume_basis or {}) for each in load.stacks}
    of_load = {
        "load_id": load.load_id,
        "kind": load.kind,
        "load_event_id": load.id,
        "supplier": load.manifest and load.manifest.supplier,
        "load_status": load.status,
    }
    for end in ends:
        if end.counted:
            cells = dict.fromkeys(_BASIS) | bases.get(end.stack, {}) | of_load
            cells |= {"id": end.log_id, "camera_id": cameras.get(end.face_id)}
            if end.own_length_m:
                cells |= {"length_m": end.own_length_m, "length_source": "scaler"}
            yield [cells[name] if name in cells else getattr(end, name) for name in _GATE_LOGS]


def _status(end: LoadEnd) -> str:
    if end.removed or end.added_by_edit:
        return "removed" if end.removed else "added"
    return "seen" if end.ellipse else "estimated"
