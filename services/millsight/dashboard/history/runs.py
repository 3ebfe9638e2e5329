"""A conveyor's runs: which load each is in, and what a second reading does to their bins."""

import json
import sqlite3
from collections.abc import Iterable, Sequence

from millsight.dashboard.history.database import one, parsed
from millsight.dashboard.history.recording import TableRow
from millsight.events.base import derive_id
from millsight.events.loads import Face, Load, Stack
from millsight.events.logs import FaceEnd, Log

_LISTED = "IN (SELECT value FROM json_each(?))"


def store_runs(db: sqlite3.Connection, event_id: str, runs: Iterable[FaceEnd]) -> None:
    """The load as it stands says which count: an approved one keeps those that it had."""
    for load in parsed(db, Load, "SELECT event FROM loads WHERE id = ?", event_id):
        for run in runs:
            values = {
                "face_id": run.face_id,
                "load": load.id,
                "label": run.load_id,
                "counted": False,
                "started_at": run.started_at.timestamp(),
                "ended_at": run.ended_at.timestamp(),
            }
            TableRow("runs", values, "load = excluded.load").store(db)
        db.execute("UPDATE runs SET counted = false WHERE load = ?", [load.id])
        db.executemany(
            "UPDATE runs SET counted = true, load = ?, basis = ? WHERE face_id = ?",
            [
                (load.id, _basis_of_run(stack, face), face.face_id)
                for stack in load.stacks
                for face in stack.faces
                if face.counted
            ],
        )


def _basis_of_run(stack: Stack, run: Face) -> str | None:
    length = {"length_m": run.length_m, "length_source": run.length_source}
    basis = stack.volume_basis
    return basis.model_copy(update=length).model_dump_json() if basis else None


def replace_decisions(
    db: sqlite3.Connection, replaced: Iterable[FaceEnd], runs: Sequence[FaceEnd]
) -> None:
    """The logs of a run that was read again have been sorted again, under other ids."""
    dropping = f"DELETE FROM decisions WHERE id {_LISTED} RETURNING at"
    times = [at for (at,) in db.execute(dropping, [json.dumps(_decision_ids(db, replaced))])]
    again = [run for run in runs if run.reading and run.reading == runs[-1].reading]
    face_ids = json.dumps([run.face_id for run in again])
    known = one(db, f"SELECT min(first_sorted_at) FROM runs WHERE face_id {_LISTED}", face_ids)
    if first_sorted_at := known or min(times, default=None):
        dating = f"UPDATE runs SET first_sorted_at = ? WHERE face_id {_LISTED}"
        db.execute(dating, [first_sorted_at, face_ids])
        keep_first_day(db, _decision_ids(db, again))


def keep_first_day(db: sqlite3.Connection, decision_ids: Sequence[object]) -> None:
    """Those of a second reading are booked when those of the first were."""
    db.execute(
        f"""UPDATE decisions SET at = first_sorted_at FROM logs JOIN runs USING (face_id)
        WHERE decisions.id {_LISTED} AND logs.id = json_extract(decisions.event, '$.log_id')
        AND first_sorted_at IS NOT NULL""",
        [json.dumps(decision_ids)],
    )


def _decision_ids(db: sqlite3.Connection, runs: Iterable[FaceEnd]) -> list[str]:
    return [derive_id("decision", log.id) for run in runs for log in logs_of(db, run)]


def logs_of(db: sqlite3.Connection, face: FaceEnd) -> list[Log]:
    query = "SELECT event FROM logs WHERE load_id = ? AND kind = ? AND face_id = ?"
    return parsed(db, Log, query, face.load_id, face.kind, face.face_id)
