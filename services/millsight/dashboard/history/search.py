"""The list of loads."""

import sqlite3
from datetime import datetime, tzinfo
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field

from millsight.dashboard.periods import Day, span
from millsight.events.base import CameraKind
from millsight.events.species import species_key

T = TypeVar("T")
Blankable = Annotated[T | None, BeforeValidator(lambda value: value or None)]
"""A form sends its empty fields too."""

Status = Literal[
    "alert",
    "suspect",
    "consistent",
    "inconclusive",
    "edited",
    "no_volume",
    "needs_review",
    "approved",
    "void",
]
_CONDITIONS: dict[Status, str] = {
    "alert": "open_alerts",
    "suspect": "verdict = 'suspect'",
    "consistent": "verdict = 'consistent'",
    "inconclusive": "verdict = 'inconclusive'",
    "edited": "edited",
    "no_volume": "volume_m3 IS NULL",
    "needs_review": "needs_review",
    "approved": "status = 'approved'",
    "void": "status = 'void'",
}


class LoadFilter(BaseModel):
    kind: CameraKind = Field("truck", description="The gate (truck) or the conveyor; never both.")
    q: str = Field("", max_length=200, description="Words of its id, supplier, document, species.")
    status: Blankable[Status] = None
    first_day: Blankable[Day] = None
    last_day: Blankable[Day] = None

    def condition(self, zone: tzinfo | None) -> tuple[str, list[object]]:
        words = species_key(self.q).split()
        parts = [
            "kind = ? AND arrived_at >= ? AND arrived_at < ?",
            *["instr(words, ?)"] * len(words),
        ]
        if self.status:
            parts.append(_CONDITIONS[self.status])
        if self.status != "void":
            parts.append("status != 'void'")
        return " AND ".join(parts), [self.kind, *span(self.first_day, self.last_day, zone), *words]


class LoadQuery(LoadFilter):
    limit: int = Field(50, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)


class LoadSummary(BaseModel):
    id: str
    load_id: str
    kind: CameraKind
    revision: int
    status: Literal["open", "approved", "void"]
    needs_review: bool
    arrived_at: datetime
    ended_at: datetime
    supplier: str | None
    document: str | None
    log_count: int
    volume_m3: float | None
    culled_volume_m3: float
    basis: str
    main_species: str | None
    verdict: str | None
    open_alerts: int
    confirmed_alerts: int
    edited: bool


class FoundLoads(BaseModel):
    """The totals are of all the loads that match, not only of those listed."""

    load_count: int
    log_count: int
    volume_m3: float
    loads_without_volume: int
    loads_to_review: int
    volume_to_review_m3: float
    """The part of `volume_m3` that is in doubt."""
    loads: list[LoadSummary]


def find_loads(db: sqlite3.Connection, query: LoadQuery, zone: tzinfo | None) -> FoundLoads:
    condition, values = query.condition(zone)
    totals = db.execute(
        f"""SELECT count(*) AS load_count, total(log_count) AS log_count,
            total(volume_m3) AS volume_m3, count(*) - count(volume_m3) AS loads_without_volume,
            total(needs_review) AS loads_to_review,
            total(needs_review * volume_m3) AS volume_to_review_m3
        FROM load_summaries WHERE {condition}""",
        values,
    ).fetchone()
    limit = max(0, min(query.limit, totals["load_count"] - query.offset))
    rows = db.execute(
        f"""SELECT * FROM load_summaries WHERE {condition}
        ORDER BY arrived_at DESC, id DESC LIMIT ? OFFSET ?""",
        [*values, limit, query.offset],
    )
    return FoundLoads(**totals, loads=[LoadSummary(**row) for row in rows])


def latest_loads(db: sqlite3.Connection, count: int) -> list[LoadSummary]:
    """Of both kinds, each on its own."""
    query = "SELECT * FROM load_summaries WHERE status != 'void' ORDER BY arrived_at DESC LIMIT ?"
    rows = db.execute(query, [count])
    return [LoadSummary(**row) for row in rows]
