"""What lists and charts read. It is copied from the loads, and derived afresh when they change."""

import sqlite3
from collections.abc import Iterable

from millsight.dashboard.history.database import QUARTER_S, QUARTERS_A_DAY, one, parsed
from millsight.dashboard.history.recording import TableRow
from millsight.dashboard.history.statement import store_assortments
from millsight.dashboard.names import name_key
from millsight.dashboard.wording import basis_in_words
from millsight.events.base import CameraKind
from millsight.events.loads import Load
from millsight.events.species import species_key

SUMS = "sum(log_count), total(volume_m3), sum(logs_without_volume)"
_OF_RUN = "load_id = :label AND kind = 'conveyor' AND face_id = :face_id"
_OF_LOAD = """(load_id, kind, face_id) IN (
    SELECT label, 'conveyor', face_id FROM runs WHERE load = :load AND counted)"""
_REDATED_S = 3600


class Tallies:
    """Notes what a transaction makes stale, and then brings it up to date all at once."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.deliveries: set[str] = set()
        self.loads: set[str] = set()
        self.quarters: set[tuple[CameraKind, int]] = set()
        self._runs: dict[tuple[str, str], int] = {}
        """By label and face: the first quarter that is stale."""

    def note_run(self, label: str, face_id: str, at: float = 0) -> None:
        quarter = int(at // QUARTER_S)
        self._runs[label, face_id] = min(quarter, self._runs.get((label, face_id), quarter))

    def update(self) -> bool:
        """Whether any load's page may have changed."""
        db = self._db
        for _, face_id in self._runs:
            if load_id := one(db, "SELECT load FROM runs WHERE face_id = ?", face_id):
                self.loads.add(load_id)
        for load_id in self.loads:
            for load in parsed(db, Load, "SELECT event FROM loads WHERE id = ?", load_id):
                self._tally_load(load)
                self.deliveries.add(load.delivery_id or "")
        for (label, face_id), quarter in self._runs.items():
            self._tally_run(label, face_id, quarter)
        query = "SELECT event FROM loads WHERE delivery = ?"
        loads = [load for each in self.deliveries for load in parsed(db, Load, query, each)]
        for load in loads:
            db.execute("DELETE FROM load_summaries WHERE id = ?", [load.id])
            _summary(db, load).store(db)
        self._roll_up()
        return bool(loads)

    def _tally_load(self, load: Load) -> None:
        db = self._db
        store_assortments(db, load)
        if load.kind == "conveyor":
            _share_among_logs(db, load)
            for label, face_id in db.execute(
                "SELECT label, face_id FROM runs WHERE load = ?", [load.id]
            ):
                self.note_run(label, face_id)
            return
        quarter = int(load.booked_at.timestamp() // QUARTER_S)
        self._note(
            db.execute("DELETE FROM tallies WHERE part = ? RETURNING quarter", [load.id]), "truck"
        )
        self.quarters.add(("truck", quarter))
        db.executemany(
            """INSERT INTO tallies VALUES (
                'truck', :quarter, :load, coalesce(:species, ''), :load, :load_id,
                :log_count, coalesce(:volume_m3, 0), :log_count * (:volume_m3 IS NULL)
            ) ON CONFLICT DO UPDATE SET
                log_count = log_count + excluded.log_count,
                volume_m3 = volume_m3 + excluded.volume_m3,
                logs_without_volume = logs_without_volume + excluded.logs_without_volume""",
            [
                dict(each, quarter=quarter, load=load.id, load_id=load.load_id)
                for each in load.assortments
            ],
        )

    def _tally_run(self, label: str, face_id: str, quarter: int) -> None:
        """A conveyor is tallied by the times of its logs, since its load may last a whole shift."""
        db, values = self._db, {"label": label, "face_id": face_id, "quarter": quarter}
        run = db.execute("SELECT * FROM runs WHERE face_id = ?", [face_id]).fetchone()
        stale = "DELETE FROM tallies WHERE part = :face_id AND quarter >= :quarter"
        self._note(db.execute(f"{stale} RETURNING quarter", values), "conveyor")
        if run and not run["counted"]:
            return
        if run:
            # A recording that has been copied since its first reading keeps its day.
            db.execute(
                f"""UPDATE logs SET at = min(max(at, :started_at), :ended_at) WHERE {_OF_RUN}
                AND at NOT BETWEEN :started_at - {_REDATED_S} AND :ended_at + {_REDATED_S}""",
                dict(run),
            )
        fresh = f"""INSERT INTO tallies
            SELECT kind, CAST(at / {QUARTER_S} AS INTEGER), face_id, coalesce(species, ''), :load,
                load_id, count(*), total(m3), count(*) - count(m3)
            FROM (SELECT kind, at, face_id, species, load_id,
                    coalesce(share_of_load_m3, volume_m3) AS m3
                FROM logs WHERE {_OF_RUN} AND at >= :quarter * {QUARTER_S})
            GROUP BY 2, 4 RETURNING quarter"""
        self._note(db.execute(fresh, values | {"load": run and run["load"]}), "conveyor")

    def _note(self, quarters: Iterable[sqlite3.Row], kind: CameraKind) -> None:
        self.quarters |= {(kind, quarter) for (quarter,) in quarters}

    def _roll_up(self) -> None:
        """A month of tallies is too many rows for a page to add up."""
        db, days = self._db, {(kind, quarter // QUARTERS_A_DAY) for kind, quarter in self.quarters}
        db.executemany("DELETE FROM load_tallies WHERE kind = ? AND quarter = ?", self.quarters)
        db.executemany(
            f"""INSERT INTO load_tallies SELECT kind, quarter, part, load, load_id, {SUMS}
            FROM tallies WHERE kind = ? AND quarter = ? GROUP BY part""",
            self.quarters,
        )
        db.executemany("DELETE FROM species_tallies WHERE kind = ? AND day = ?", days)
        db.executemany(
            f"""INSERT INTO species_tallies SELECT kind, ?2, species, {SUMS} FROM tallies
            WHERE kind = ?1 AND quarter >= ?2 * {QUARTERS_A_DAY}
                AND quarter < (?2 + 1) * {QUARTERS_A_DAY} GROUP BY species""",
            days,
        )


def _share_among_logs(db: sqlite3.Connection, load: Load) -> None:
    """A conveyor's load may know a better length than its logs did, so its volume is shared out."""
    values: dict[str, object] = {"load": load.id}
    log_count, with_volume, mean_m3, mean_square = db.execute(
        f"""SELECT count(*), count(volume_m3), avg(volume_m3), avg(diameter_mm * diameter_mm)
        FROM logs WHERE {_OF_LOAD}""",
        values,
    ).fetchone()
    by_volume = with_volume == log_count
    weight, mean = (
        ("volume_m3", mean_m3) if by_volume else ("diameter_mm * diameter_mm", mean_square)
    )
    is_whole = log_count == sum(face.log_count for face in load.faces if face.counted)
    factor = load.volume_m3 / (mean * log_count) if is_whole and mean and load.volume_m3 else None
    share = f"round(coalesce({weight}, :mean) * :factor, 8)"
    db.execute(
        f"UPDATE logs SET share_of_load_m3 = {share} "
        f"WHERE {_OF_LOAD} AND share_of_load_m3 IS NOT {share}",
        values | {"mean": mean, "factor": factor},
    )


def _summary(db: sqlite3.Connection, load: Load) -> TableRow:
    manifest, of_delivery = load.manifest, "WHERE delivery = ?"
    verdict = one(
        db,
        f"SELECT json_extract(event, '$.verdict') FROM verdicts {of_delivery} AND kind = ?",
        load.delivery_id,
        load.kind,
    )
    states = f"SELECT state, count(*) FROM alert_states {of_delivery} GROUP BY 1"
    alerts = dict(db.execute(states, [load.delivery_id]).fetchall())
    # The verdict comes by another topic, and may be a moment behind.
    if verdict == "consistent" and (load.needs_review or alerts.get("confirmed")):
        verdict = "inconclusive"
    papers = {name: getattr(manifest, name, None) for name in ("supplier", "document", "plate")}
    commonest = sorted(load.species_mix, key=lambda tally: -tally.log_count)
    seen = [tally.species for tally in commonest if tally.species]
    declared = [entry.species for entry in manifest.species] if manifest else []
    words = [load.load_id, *filter(None, papers.values()), *seen, *declared]
    copied = {"id", "revision", "load_id", "kind", "status", "log_count"}
    return TableRow(
        "load_summaries",
        load.model_dump(include=copied | {"volume_m3", "culled_volume_m3"})
        | papers
        | {f"{name}_key": name_key(value or "") for name, value in papers.items()}
        | {
            "arrived_at": load.booked_at.timestamp(),
            "ended_at": load.ended_at.timestamp(),
            "needs_review": load.needs_review,
            "basis": " / ".join(dict.fromkeys(map(basis_in_words, load.stacks))),
            "main_species": commonest[0].species if commonest else None,
            "verdict": verdict,
            "open_alerts": alerts.get("open", 0),
            "confirmed_alerts": alerts.get("confirmed", 0),
            "edited": load.correction_count > 0,
            "words": f" {species_key(' '.join(words))} ",
            "load_key": name_key(load.load_id),
            "species_keys": f"|{'|'.join(map(species_key, [*seen, *declared]))}|",
        },
    )
