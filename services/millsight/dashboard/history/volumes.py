"""Wood by time, species and supplier. Gate and conveyor see the same wood, and are never added."""

import sqlite3
from bisect import bisect_right
from datetime import datetime

from pydantic import BaseModel

from millsight.dashboard.history.database import QUARTER_S, one
from millsight.dashboard.periods import Period, local_time
from millsight.events.base import CameraKind


class Wood(BaseModel):
    log_count: int = 0
    volume_m3: float = 0
    logs_without_volume: int = 0
    """These are in the count and not in the volume."""


class WoodInStep(Wood):
    start: datetime


class NamedWood(Wood):
    name: str | None
    """Null is an unknown species, or a load with no supplier."""


class Volumes(Wood):
    load_count: int
    by_time: list[WoodInStep]
    by_species: list[NamedWood]
    by_supplier: list[NamedWood]


_SUMS = """sum(log_count) AS log_count, total(coalesce(share_of_load_m3, volume_m3)) AS volume_m3,
    sum(iif(share_of_load_m3 IS NULL, logs_without_volume, 0)) AS logs_without_volume
    FROM tallies WHERE kind = ? AND quarter >= ? AND quarter < ?"""
_LARGEST_FIRST = "ORDER BY volume_m3 DESC, log_count DESC, name"


def volumes(db: sqlite3.Connection, kind: CameraKind, period: Period) -> Volumes:
    within = [kind, *(seconds // QUARTER_S for seconds in period.span)]
    starts = period.steps()
    sums = [[0, 0.0, 0] for _ in starts]
    for quarter, *wood in db.execute(
        f"SELECT quarter, {_SUMS} GROUP BY quarter", within
    ).fetchall():
        step = sums[bisect_right(starts, quarter * QUARTER_S) - 1]
        step[:] = step[0] + wood[0], step[1] + wood[1], step[2] + wood[2]
    species = db.execute(
        f"SELECT nullif(species, '') AS name, {_SUMS} GROUP BY species {_LARGEST_FIRST}", within
    ).fetchall()
    suppliers = db.execute(
        f"""SELECT supplier AS name, count(*) AS load_count, sum(log_count) AS log_count,
            total(volume_m3) AS volume_m3, sum(logs_without_volume) AS logs_without_volume
        FROM (SELECT load_id, {_SUMS} GROUP BY +load_id) LEFT JOIN manifests USING (load_id)
        GROUP BY supplier {_LARGEST_FIRST}""",
        within,
    ).fetchall()
    return Volumes(
        **{figure: sum(row[figure] for row in species) for figure in Wood.model_fields},
        load_count=sum(row["load_count"] for row in suppliers),
        by_time=[
            WoodInStep(
                start=local_time(start, period.zone),
                **dict(zip(Wood.model_fields, wood, strict=True)),
            )
            for start, wood in zip(starts, sums, strict=True)
        ],
        by_species=[NamedWood(**row) for row in species],
        by_supplier=[NamedWood(**row) for row in suppliers],
    )


def latest_wood_at(db: sqlite3.Connection) -> int | None:
    """When wood was last seen, to the quarter of an hour."""
    query = "SELECT max(quarter) FROM tallies WHERE kind = ?"
    quarters = [one(db, query, kind) or 0 for kind in ("truck", "conveyor")]
    return max(quarters) * QUARTER_S or None
