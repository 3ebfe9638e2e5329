"""The list of loads."""

import sqlite3
from datetime import datetime, tzinfo
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from millsight.dashboard.history.database import one
from millsight.dashboard.names import name_key
from millsight.dashboard.periods import Day, span
from millsight.events.base import CameraKind
from millsight.events.species import species_key

T = TypeVar("T")
Blankable = Annotated[T | None, BeforeValidator(lambda value: value or None)]
"""A form sends its empty fields too."""

NOT_GIVEN = "-"
_BROAD = {"kind", "first_day", "last_day"}

Status = Literal[
    "alert",
    "suspect",
    "consistent",
    "inconclusive",
    "edited",
    "no_volume",
    "needs_review",
    "ready",
    "held",
    "open",
    "approved",
    "void",
]
_IS_CLEAR = "NOT (needs_review OR open_alerts OR confirmed_alerts) AND volume_m3 IS NOT NULL"
_CONDITIONS: dict[Status, str] = {
    "alert": "open_alerts",
    "suspect": "verdict = 'suspect'",
    "consistent": "verdict = 'consistent'",
    "inconclusive": "verdict = 'inconclusive'",
    "edited": "edited",
    "no_volume": "volume_m3 IS NULL",
    "needs_review": "needs_review",
    "ready": f"status = 'open' AND {_IS_CLEAR}",
    "held": f"status = 'open' AND NOT ({_IS_CLEAR})",
    "open": "status = 'open'",
    "approved": "status = 'approved'",
    "void": "status = 'void'",
}


class LoadFilter(BaseModel):
    kind: CameraKind = Field("truck", description="The gate (truck) or the conveyor; never both.")
    q: str = Field("", max_length=200, description="Words of any of the next five.")
    load_id: str = Field("", max_length=200, description="The whole of it, in any case.")
    supplier: str = Field("", max_length=200, description="Likewise; `-` for none.")
    document: str = Field("", max_length=200)
    plate: str = Field("", max_length=200)
    species: str = Field("", max_length=200, description="Seen or declared.")
    status: Blankable[Status] = Field(
        None, description="An open load is held by a doubt, an alert or no volume; or else ready."
    )
    first_day: Blankable[Day] = Field(None, description="Of its arrival, on the mill's clock.")
    last_day: Blankable[Day] = None

    @model_validator(mode="after")
    def _check_days(self) -> Self:
        if self.first_day and self.last_day and self.first_day > self.last_day:
            raise ValueError("the first day is after the last")
        return self

    @property
    def is_narrowed(self) -> bool:
        """By more than its kind and days."""
        return any(getattr(self, name) for name in LoadFilter.model_fields.keys() - _BROAD)

    def condition(self, zone: tzinfo | None) -> tuple[str, list[object]]:
        """On `load_summaries`."""
        parts = ["kind = ? AND arrived_at >= ? AND arrived_at < ?"]
        values: list[object] = [self.kind, *span(self.first_day, self.last_day, zone)]
        for column, name in {
            "load_key": self.load_id,
            "supplier_key": self.supplier,
            "document_key": self.document,
            "plate_key": self.plate,
        }.items():
            if key := name_key(name):
                parts.append(f"{column} = ?")
                values.append("" if key == NOT_GIVEN and column != "load_key" else key)
        if species := species_key(self.species):
            parts.append("instr(species_keys, ?)")
            values.append(f"|{species}|")
        if words := species_key(self.q).split():
            # A supplier's name means that supplier, whoever else has its words.
            parts.append(
                f"""iif(EXISTS (SELECT * FROM load_summaries WHERE supplier_key = ?),
                    supplier_key = ?, {" AND ".join(["instr(words, ?)"] * len(words))})"""
            )
            values += [name_key(self.q)] * 2
            # The B of "Supplier B" is no part of "birch", nor the 7 of "Yard 7" one of 17.
            values += [
                f" {word} " if len(words) > 1 and (len(word) == 1 or word.isdigit()) else word
                for word in words
            ]
        if self.status:
            parts.append(_CONDITIONS[self.status])
        if self.status != "void":
            parts.append("status != 'void'")
        return " AND ".join(parts), values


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
    plate: str | None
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


def find_loads(
    db: sqlite3.Connection, query: LoadQuery, zone: tzinfo | None, *, oldest_first: bool = False
) -> FoundLoads:
    condition, values = query.condition(zone)
    totals = db.execute(
        f"""SELECT count(*) AS load_count, total(log_count) AS log_count,
            round(total(volume_m3), 4) AS volume_m3,
            count(*) - count(volume_m3) AS loads_without_volume,
            total(needs_review) AS loads_to_review,
            round(total(needs_review * volume_m3), 4) AS volume_to_review_m3
        FROM load_summaries WHERE {condition}""",
        values,
    ).fetchone()
    limit = max(0, min(query.limit, totals["load_count"] - query.offset))
    order = "arrived_at, id" if oldest_first else "arrived_at DESC, id DESC"
    rows = db.execute(
        f"""SELECT * FROM load_summaries WHERE {condition}
        ORDER BY {order} LIMIT ? OFFSET ?""",
        [*values, limit, query.offset],
    )
    return FoundLoads(**totals, loads=[LoadSummary(**row) for row in rows])


def latest_loads(db: sqlite3.Connection, count: int) -> list[LoadSummary]:
    """Of both kinds, each on its own."""
    query = "SELECT * FROM load_summaries WHERE status != 'void' ORDER BY arrived_at DESC LIMIT ?"
    rows = db.execute(query, [count])
    return [LoadSummary(**row) for row in rows]


def supplier_names(db: sqlite3.Connection) -> list[str]:
    """One spelling of each. It leaps along the index from one to the next."""
    rows = db.execute(
        """WITH RECURSIVE keys (key) AS (
            SELECT '' UNION ALL
            SELECT (SELECT min(supplier_key) FROM load_summaries WHERE supplier_key > key)
            FROM keys WHERE key IS NOT NULL)
        SELECT (SELECT supplier FROM load_summaries WHERE supplier_key = key LIMIT 1)
        FROM keys WHERE key != ''"""
    )
    return [name for (name,) in rows]


def usual_kind(db: sqlite3.Connection) -> CameraKind:
    """The gate, but for a mill that has only a conveyor."""
    at_gate = one(db, "SELECT 1 FROM tallies WHERE kind = 'truck'")
    return "truck" if at_gate or not one(db, "SELECT 1 FROM tallies") else "conveyor"
