"""What each supplier delivered in a period, by species, diameter class and grade.

A busy month has 300,000 assortments, more than SQL adds up in the time that a page has. So those
of each load are stored as one array, and NumPy adds the arrays.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import date, timedelta, tzinfo
from itertools import groupby
from operator import attrgetter
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from millsight.dashboard.history.database import one
from millsight.dashboard.history.recording import TableRow
from millsight.dashboard.history.search import Blankable, LoadFilter
from millsight.dashboard.names import name_key, usual_spelling
from millsight.dashboard.periods import Day, Month
from millsight.events.base import CameraKind
from millsight.events.loads import Assortment, Load
from millsight.events.species import species_key

_PACKED = np.dtype(
    [
        ("assortment", "<i4"),  # its number in the table `assortments`
        ("log_count", "<f4"),
        ("culled_log_count", "<f4"),
        ("logs_without_volume", "<f4"),
        ("culled_volume_m3", "<f8"),
        ("volume_m3", "<f8"),
    ]
)


class StatementQuery(BaseModel):
    kind: CameraKind = Field("truck", description="The gate (truck) or the conveyor; never both.")
    month: Blankable[Month] = Field(None, description="Such as 2026-06, in place of the days.")
    first_day: Blankable[Day] = None
    last_day: Blankable[Day] = None
    supplier: str = Field("", max_length=200, description="Its whole name, in any case.")

    @model_validator(mode="after")
    def _days_of_the_month(self) -> Self:
        if self.month:
            if self.first_day or self.last_day:
                raise ValueError("give a month or days, not both")
            self.first_day = date.fromisoformat(f"{self.month}-01")
            self.last_day = (self.first_day + timedelta(31)).replace(day=1) - timedelta(1)
            self.month = None
        _ = self.loads
        return self

    @property
    def loads(self) -> LoadFilter:
        return LoadFilter(**self.model_dump(exclude={"month"}))


@dataclass(slots=True)
class Amounts:
    log_count: int = 0
    culled_log_count: int = 0
    """These are in `log_count`."""
    logs_without_volume: int = 0
    """These are in `log_count`, and in no volume."""
    gross_m3: float = 0.0
    """Solid wood, with the culled logs."""
    culled_volume_m3: float = 0.0
    volume_m3: float = 0.0
    """Net."""


@dataclass(slots=True)
class StatementLine(Amounts):
    species: str | None = None
    diameter_class: str | None = None
    grade: str | None = None


@dataclass(slots=True, kw_only=True)
class Subtotal(Amounts):
    """Of one supplier's loads that are approved, that are open, or that need review."""

    supplier: str | None
    status: Literal["approved", "open"]
    needs_review: bool
    load_count: int
    lines: list[StatementLine]


@dataclass
class Statement:
    approved: Amounts
    open: Amounts
    subtotals: list[Subtotal]

    def by_supplier(self) -> dict[str | None, list[Subtotal]]:
        return {name: list(its) for name, its in groupby(self.subtotals, lambda s: s.supplier)}


AMOUNTS = [field.name for field in fields(Amounts)]


class _Named(NamedTuple):
    number: int
    species: str | None
    diameter_class: str | None
    grade: str | None


def store_assortments(db: sqlite3.Connection, load: Load) -> None:
    rows = [
        (
            _number_of(db, each),
            each.log_count,
            each.culled_log_count,
            each.log_count if each.volume_m3 is None else 0,
            each.culled_volume_m3,
            each.volume_m3 or 0.0,
        )
        for each in load.assortments
    ]
    supplier = load.manifest.supplier if load.manifest else None
    values = {
        "load": load.id,
        "kind": load.kind,
        "arrived_at": load.booked_at.timestamp(),
        "status": load.status,
        "needs_review": load.needs_review,
        "supplier": supplier,
        "supplier_key": name_key(supplier or ""),
        "packed": np.array(rows, _PACKED).tobytes(),
    }
    TableRow("load_assortments", values, "true").store(db)


def statement(
    db: sqlite3.Connection, wanted: LoadFilter, zone: tzinfo | None, class_names: Sequence[str]
) -> Statement:
    """Of a kind, some days and perhaps a supplier. Classes come in the order of `class_names`."""
    condition, values = wanted.condition(zone)
    spellings, arrays = defaultdict(list), defaultdict(list)
    for key, supplier, status, needs_review, packed in db.execute(
        f"""SELECT supplier_key, supplier, status, needs_review, packed
        FROM load_assortments WHERE {condition}""",
        values,
    ):
        spellings[key].append(supplier)
        arrays[not key, key, status, needs_review].append(packed)
    names, subtotals = _assortments(db, class_names), []
    for (_, key, status, needs_review), of_loads in sorted(arrays.items()):
        lines = _summed(of_loads, names)
        subtotals.append(
            Subtotal(
                **_total(lines),
                supplier=usual_spelling(spellings[key]),
                status=status,
                needs_review=bool(needs_review),
                load_count=len(of_loads),
                lines=lines,
            )
        )
    approved, still_open = (
        Amounts(**_total([each for each in subtotals if each.status == status]))
        for status in ("approved", "open")
    )
    return Statement(approved, still_open, subtotals)


def _number_of(db: sqlite3.Connection, each: Assortment) -> int:
    """A species or grade that a scaler typed in another case is the same one."""
    key = species_key(each.species or ""), each.diameter_class or "", name_key(each.grade or "")
    known = (
        "SELECT number FROM assortments WHERE (species_key, diameter_class, grade_key) = (?,?,?)"
    )
    new = "INSERT INTO assortments VALUES (NULL, ?, ?, ?, ?, ?) RETURNING number"
    return int(one(db, known, *key) or one(db, new, *key, each.species, each.grade))


def _assortments(db: sqlite3.Connection, class_names: Sequence[str]) -> list[_Named]:
    places = {name: place for place, name in enumerate(class_names)}

    def order(row: sqlite3.Row) -> tuple[bool, str, int, str, str]:
        species, size = row["species_key"], row["diameter_class"]
        return not species, species, places.get(size, len(places)), size, row["grade_key"]

    return [
        _Named(row["number"], row["species"], row["diameter_class"] or None, row["grade"])
        for row in sorted(db.execute("SELECT * FROM assortments"), key=order)
    ]


def _summed(arrays: Iterable[bytes], names: Sequence[_Named]) -> list[StatementLine]:
    """A line for each assortment that has logs."""
    rows = np.frombuffer(b"".join(arrays), _PACKED)
    numbers, order = rows["assortment"].astype(np.intp), [name.number for name in names]
    logs, culled, unmeasured, culled_m3, net_m3 = (
        np.bincount(numbers, rows[field], max(order, default=0) + 1)[order]
        for field in (_PACKED.names or ())[1:]
    )
    found = np.flatnonzero(logs)
    counts = [each[found].astype(int).tolist() for each in (logs, culled, unmeasured)]
    volumes = [each[found].round(4).tolist() for each in (culled_m3 + net_m3, culled_m3, net_m3)]
    return [
        StatementLine(*amounts, *names[row][1:])
        for row, *amounts in zip(found.tolist(), *counts, *volumes, strict=True)
    ]


def _total(parts: Sequence[Amounts]) -> dict[str, Any]:
    return {name: round(sum(map(attrgetter(name), parts)), 4) for name in AMOUNTS}
