"""Wood by time, species and supplier. Gate and conveyor see the same wood, and are never added."""

import json
import math
import sqlite3
from bisect import bisect_right
from datetime import datetime
from typing import Self

from pydantic import BaseModel

from millsight.dashboard.history.database import QUARTER_S, one
from millsight.dashboard.periods import Period, local_time
from millsight.events.base import CameraKind


class Wood(BaseModel):
    log_count: int = 0
    volume_m3: float = 0
    logs_without_volume: int = 0
    """These are in the count and not in the volume."""

    def add(self, log_count: int, volume_m3: float, logs_without_volume: int) -> Self:
        self.log_count += log_count
        self.volume_m3 = round(self.volume_m3 + volume_m3, 6)
        self.logs_without_volume += logs_without_volume
        return self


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


# Both queries read their rows in the order of an index: sorting a month of them is too slow.
_SUMS = """sum(log_count) AS log_count, total(coalesce(share_of_load_m3, volume_m3)) AS volume_m3,
    sum(iif(share_of_load_m3 IS NULL, logs_without_volume, 0)) AS logs_without_volume
    FROM tallies WHERE kind = :kind AND quarter >= :start AND quarter < :end"""
_SUMS_OF_SUMS = "sum(log_count), total(volume_m3), sum(logs_without_volume)"

_BY_TIME_AND_SUPPLIER = f"""
    WITH parts AS MATERIALIZED (SELECT quarter, load_id, {_SUMS} GROUP BY quarter, load_id)
    SELECT 'time', (quarter * {QUARTER_S} - :origin) / :step * :step + :origin, 0, {_SUMS_OF_SUMS}
    FROM parts GROUP BY 2
    UNION ALL
    SELECT 'supplier', supplier, count(DISTINCT load_id), {_SUMS_OF_SUMS}
    FROM parts LEFT JOIN manifests USING (load_id) GROUP BY supplier"""

_NEXT_SPECIES = "SELECT min(species) FROM tallies WHERE kind = :kind AND species > name"
_BY_SPECIES = f"""
    WITH RECURSIVE names (name) AS (
        SELECT '' UNION ALL SELECT ({_NEXT_SPECIES}) FROM names WHERE name IS NOT NULL
    )
    SELECT nullif(name, ''), (
        SELECT json_array(log_count, volume_m3, logs_without_volume)
        FROM (SELECT {_SUMS} AND species = name) WHERE log_count
    ) FROM names"""


def volumes(db: sqlite3.Connection, kind: CameraKind, period: Period) -> Volumes:
    start, end = period.span
    starts = period.steps()
    # Hours, unless the clocks change by less than that within the period.
    step_s = math.gcd(3600, *(each - start for each in starts))
    within = {"kind": kind, "start": start // QUARTER_S, "end": end // QUARTER_S}
    rows = db.execute(_BY_TIME_AND_SUPPLIER, within | {"origin": start, "step": step_s}).fetchall()
    by_time = [WoodInStep(start=local_time(each, period.zone)) for each in starts]
    total = Volumes(
        load_count=sum(row[2] for row in rows), by_time=by_time, by_species=[], by_supplier=[]
    )
    for grouping, key, _, *sums in rows:
        if grouping == "time":
            by_time[bisect_right(starts, key) - 1].add(*sums)
            total.add(*sums)
        else:
            total.by_supplier.append(NamedWood(name=key).add(*sums))
    for name, sums in db.execute(_BY_SPECIES, within).fetchall():
        if sums:
            total.by_species.append(NamedWood(name=name).add(*json.loads(sums)))
    for parts in (total.by_species, total.by_supplier):
        parts.sort(key=lambda part: (part.volume_m3, part.log_count), reverse=True)
    return total


def latest_wood_at(db: sqlite3.Connection) -> int | None:
    """When wood was last seen, to the quarter of an hour."""
    query = "SELECT max(quarter) FROM tallies WHERE kind = ?"
    quarters = [one(db, query, kind) or 0 for kind in ("truck", "conveyor")]
    return max(quarters) * QUARTER_S or None
