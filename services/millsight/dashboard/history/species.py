"""What the history knows of species: how many logs were named, and what a model can learn from."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache, partial

from pydantic import BaseModel

from millsight.dashboard.history.database import QUARTER_S, one, parsed
from millsight.dashboard.history.deliveries import find_delivery
from millsight.dashboard.periods import Period, local_time
from millsight.events.corrections import DiscardFace, RemoveEnds, SetSpecies
from millsight.events.deliveries import Delivery
from millsight.events.logs import Log

LEAST_DIAMETER_PX = 64
"""A smaller end shows colour and no grain."""

_RECENT_LOGS = 40
_LEAST_FALL = 0.1
_DEVIATIONS = 3
_WEEK_S = 7 * 86400
_USABLE = f"""picture_id IN (SELECT id FROM pictures)
    AND json_extract(event, '$.diameter_px') >= {LEAST_DIAMETER_PX}
    AND NOT json_extract(event, '$.cut_by_edge')"""


class NamedShare(BaseModel):
    log_count: int = 0
    named_count: int = 0

    @property
    def share(self) -> float:
        return self.named_count / self.log_count

    def add(self, log_count: int, named_count: int) -> None:
        self.log_count += log_count
        self.named_count += named_count


class CameraNaming(BaseModel):
    camera_id: str
    days: dict[date, NamedShare]
    latest: NamedShare
    earlier: NamedShare
    has_fallen: bool


@dataclass(frozen=True)
class StoredLog:
    log: Log
    delivery: Delivery | None
    """None until its run of the conveyor has ended."""
    named_as: str | None
    """By a scaler, on its load's page or on the Species page, whichever was later."""


def naming_by_camera(db: sqlite3.Connection, period: Period) -> list[CameraNaming]:
    start, end = (seconds // QUARTER_S for seconds in period.span)
    query = """SELECT camera_id, quarter, log_count, named_count FROM naming_tallies
        WHERE quarter >= ? AND quarter < ? AND log_count > 0 ORDER BY quarter DESC"""
    by_camera = defaultdict(list)
    for camera_id, *tally in db.execute(query, [start, end]):
        by_camera[camera_id].append(tally)
    cameras = []
    for camera_id, tallies in sorted(by_camera.items()):
        days: dict[date, NamedShare] = defaultdict(NamedShare)
        latest, earlier = NamedShare(), NamedShare()
        for quarter, *counts in tallies:
            days[local_time(quarter * QUARTER_S, period.zone).date()].add(*counts)
            (latest if latest.log_count < _RECENT_LOGS else earlier).add(*counts)
        fallen = _has_fallen(latest, earlier)
        cameras.append(
            CameraNaming(
                camera_id=camera_id, days=days, latest=latest, earlier=earlier, has_fallen=fallen
            )
        )
    return cameras


def _has_fallen(latest: NamedShare, earlier: NamedShare) -> bool:
    """By enough to matter, and by more than chance."""
    if not earlier.log_count:
        return False
    pooled = (latest.named_count + earlier.named_count) / (latest.log_count + earlier.log_count)
    deviation = math.sqrt(pooled * (1 - pooled) * (1 / latest.log_count + 1 / earlier.log_count))
    return earlier.share - latest.share > max(_LEAST_FALL, _DEVIATIONS * deviation)


def recent_logs(db: sqlite3.Connection, most: int) -> list[StoredLog]:
    """Whole ends with a crop that shows grain, the latest first."""
    query = f"SELECT event FROM logs WHERE {_USABLE} ORDER BY at DESC LIMIT ?"
    return list(_with_records(db, parsed(db, Log, query, most)))


def named_logs(db: sqlite3.Connection, most: int) -> list[StoredLog]:
    """The same, of those that a scaler has named, however long ago."""
    query = f"""SELECT event FROM logs WHERE {_USABLE} AND id IN (
        SELECT log FROM species_names UNION
        SELECT named.value FROM deliveries, json_each(record, '$.corrections') AS correction,
            json_each(correction.value, '$.change.log_ids') AS named
        WHERE instr(record, '"set_species"')
            AND json_extract(correction.value, '$.change.action') = 'set_species'
    ) ORDER BY at DESC LIMIT ?"""
    return [each for each in _with_records(db, parsed(db, Log, query, most)) if each.named_as]


def find_logs(db: sqlite3.Connection, log_ids: Collection[str]) -> list[StoredLog]:
    query = f"SELECT event FROM logs WHERE id IN ({', '.join('?' * len(log_ids))})"
    return list(_with_records(db, parsed(db, Log, query, *log_ids)))


def store_names(
    db: sqlite3.Connection, log_ids: Sequence[str], species: str | None, by: str
) -> None:
    now = datetime.now(UTC).timestamp()
    statement = 'INSERT INTO species_names (log, at, species, "by") VALUES (?, ?, ?, ?)'
    db.executemany(statement, [(log_id, now, species, by) for log_id in log_ids])


def names_in_use(db: sqlite3.Connection) -> list[str]:
    """Those that scalers have given, then those on the latest manifests."""
    given = """SELECT species FROM species_names AS own WHERE species IS NOT NULL
        AND number = (SELECT max(number) FROM species_names WHERE log = own.log) GROUP BY species"""
    declared = """SELECT DISTINCT json_extract(entry.value, '$.species')
        FROM (SELECT event FROM loads ORDER BY at DESC LIMIT 100),
            json_each(event, '$.manifest.species') AS entry"""
    return [name for query in (given, declared) for (name,) in db.execute(query)]


def _with_records(db: sqlite3.Connection, logs: Sequence[Log]) -> Iterator[StoredLog]:
    """Less what a scaler has struck out: an end that is no log, a wrong photo or a void load."""
    deliveries: dict[str, Delivery | None] = {}
    find = cache(partial(find_delivery, db))
    latest = "SELECT at, species FROM species_names WHERE log = ? ORDER BY number DESC LIMIT 1"
    for log in logs:
        if log.face_id not in deliveries:
            deliveries[log.face_id] = find(_delivery_id(db, log) or "")
        delivery, is_removed, is_discarded = deliveries[log.face_id], False, False
        named_at, name = db.execute(latest, [log.id]).fetchone() or (0, None)
        for correction in delivery.corrections if delivery else ():
            match correction.change:
                case SetSpecies(log_ids=ids, species=species) if log.id in ids:
                    name = species if correction.at.timestamp() > named_at else name
                case RemoveEnds(log_ids=ids, action=action) if log.id in ids:
                    is_removed = action == "remove"
                case DiscardFace(face_id=log.face_id, action=action):
                    is_discarded = action == "discard_face"
        is_void = delivery and delivery.status(log.kind) == "void"
        if not (is_removed or is_discarded or is_void):
            yield StoredLog(log, delivery, name)


def _delivery_id(db: sqlite3.Connection, log: Log) -> str | None:
    """By its face, since a label may be used again or changed."""
    query = "SELECT delivery FROM runs JOIN loads ON loads.id = load WHERE face_id = ?1"
    values: list[object] = [log.face_id]
    if log.kind == "truck":
        query = f"""SELECT delivery FROM loads WHERE at BETWEEN ?2 - {_WEEK_S} AND ?2 + {_WEEK_S}
            AND instr(event, '"face_id":' || json_quote(?1))"""
        values.append(log.seen_at.timestamp())
    found: str | None = one(db, query, *values)
    return found
