"""Wood by time, species and supplier. Gate and conveyor see the same wood, and are never added."""

import math
import sqlite3
from bisect import bisect_right
from datetime import datetime
from typing import Self

from pydantic import BaseModel

from millsight.dashboard.history.database import QUARTER_S, QUARTERS_A_DAY, one
from millsight.dashboard.history.tallies import SUMS
from millsight.dashboard.names import name_key, usual_spelling
from millsight.dashboard.periods import Period, local_time
from millsight.events.base import CameraKind


class WoodTotals(BaseModel):
    log_count: int = 0
    volume_m3: float = 0
    logs_without_volume: int = 0
    """These are in the count and not in the volume."""

    def add(self, log_count: int, volume_m3: float, logs_without_volume: int) -> Self:
        self.log_count += log_count
        self.volume_m3 = round(self.volume_m3 + volume_m3, 6)
        self.logs_without_volume += logs_without_volume
        return self


class WoodInStep(WoodTotals):
    start: datetime


class NamedWood(WoodTotals):
    name: str | None
    """Null is an unknown species, or a load with no supplier."""


class Volumes(WoodTotals):
    load_count: int
    loads_to_review: int = 0
    volume_to_review_m3: float = 0
    """Of the loads that have doubts. It is in `volume_m3` too."""
    by_time: list[WoodInStep]
    by_species: list[NamedWood]
    by_supplier: list[NamedWood]


HOUR_S, DAY_S = 3600, 86_400
_IN_PERIOD = "kind = :kind AND quarter >= :start AND quarter < :end"

_BY_TIME = f"""SELECT (quarter * {QUARTER_S} - :origin) / :step * :step + :origin, {SUMS}
    FROM load_tallies WHERE {_IN_PERIOD} GROUP BY 1"""
# A run that has not ended is in no load yet. It is taken for the latest delivery of its label.
_BY_SUPPLIER = f"""SELECT iif(load IS NULL,
        (SELECT supplier FROM deliveries WHERE load_id = tally.load_id ORDER BY at DESC LIMIT 1),
        (SELECT supplier FROM load_summaries WHERE id = load)
    ), count(DISTINCT coalesce(load, load_id)), {SUMS}
    FROM load_tallies AS tally WHERE {_IN_PERIOD} GROUP BY 1"""
_TO_REVIEW = """SELECT count(*), round(total(volume_m3), 4) FROM load_summaries
    WHERE needs_review AND kind = ? AND arrived_at >= ? AND arrived_at < ?"""
# Whole days of UTC are summed already. The hours before and after them are added one by one.
_TALLIES = "SELECT species, log_count, volume_m3, logs_without_volume FROM tallies"
_BY_SPECIES = f"""SELECT nullif(species, ''), {SUMS} FROM (
        SELECT species, log_count, volume_m3, logs_without_volume FROM species_tallies
        WHERE kind = :kind AND day >= :days_start / {QUARTERS_A_DAY}
            AND day < :days_end / {QUARTERS_A_DAY}
        UNION ALL {_TALLIES} WHERE kind = :kind AND quarter >= :start AND quarter < :days_start
        UNION ALL {_TALLIES} WHERE kind = :kind AND quarter >= :days_end AND quarter < :end
    ) GROUP BY species HAVING sum(log_count)"""


def volumes(db: sqlite3.Connection, kind: CameraKind, period: Period) -> Volumes:
    start, end = (seconds // QUARTER_S for seconds in period.span)
    days_start = min(end, math.ceil(start / QUARTERS_A_DAY) * QUARTERS_A_DAY)
    days_end = max(days_start, end - end % QUARTERS_A_DAY)
    within = {"kind": kind, "start": start, "end": end}
    steps = period.steps()
    # A whole day or hour, unless the clocks change within the period.
    step_s = math.gcd(DAY_S if period.days > 1 else HOUR_S, *(step - steps[0] for step in steps))

    by_time = [WoodInStep(start=local_time(step, period.zone)) for step in steps]
    total = Volumes(load_count=0, by_time=by_time, by_species=[], by_supplier=[])
    for at, *sums in db.execute(_BY_TIME, within | {"origin": steps[0], "step": step_s}):
        by_time[bisect_right(steps, at) - 1].add(*sums)
        total.add(*sums)
    suppliers: dict[str, NamedWood] = {}
    for supplier, load_count, *sums in db.execute(_BY_SUPPLIER, within):
        wood = suppliers.setdefault(name_key(supplier or ""), NamedWood(name=supplier)).add(*sums)
        wood.name = usual_spelling([wood.name, supplier])
        total.load_count += load_count
    total.by_supplier = list(suppliers.values())
    to_review = db.execute(_TO_REVIEW, [kind, *period.span]).fetchone()
    total.loads_to_review, total.volume_to_review_m3 = to_review
    whole_days = {"days_start": days_start, "days_end": days_end}
    for species, *sums in db.execute(_BY_SPECIES, within | whole_days):
        total.by_species.append(NamedWood(name=species).add(*sums))
    for parts in (total.by_species, total.by_supplier):
        parts.sort(key=lambda part: (part.volume_m3, part.log_count), reverse=True)
    return total


def latest_wood_at(db: sqlite3.Connection) -> int | None:
    """When wood was last seen, to the quarter of an hour."""
    query = "SELECT max(quarter) FROM tallies WHERE kind = ?"
    quarters = [one(db, query, kind) or 0 for kind in ("truck", "conveyor")]
    return max(quarters) * QUARTER_S or None
