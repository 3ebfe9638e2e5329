"""How the sorting line is doing."""

import json
import math
import sqlite3
from collections import Counter, defaultdict

from pydantic import BaseModel

from millsight.dashboard.history.database import one, parsed
from millsight.dashboard.periods import Period
from millsight.events.logs import Decision, Log

LATENCIES_READ = 1000
DECISIONS_SHOWN = 12
LOGS_TRIED = 1000
_CAMERA = "json_extract(event, '$.camera_id')"


class SortedLog(BaseModel):
    decision: Decision
    picture_id: str | None


class BinTally(BaseModel):
    camera_id: str
    bin: int
    logs_by_rule: dict[str, int]
    """By the name that each rule had when it sent them: the plan may change at any time."""

    @property
    def log_count(self) -> int:
        return sum(self.logs_by_rule.values())


class SortingLine(BaseModel):
    logs_by_bin: dict[int, int]
    rules_by_bin: dict[int, list[str]]
    bins: list[BinTally]
    """The same for each camera apart, since each belt has bins of its own."""
    expired_count: int
    """Those of a recording keep their bins, and are counted there too."""
    latencies_ms: list[float]
    """Of the period's last thousand decisions, oldest first."""
    median_latency_ms: float | None
    p99_latency_ms: float | None
    latest: list[SortedLog]


def sorting_cameras(db: sqlite3.Connection, period: Period) -> list[str]:
    query = f"SELECT DISTINCT {_CAMERA} FROM decisions WHERE at >= ? AND at < ?"
    return [name for (name,) in db.execute(query, period.span)]


def latest_belt_logs(db: sqlite3.Connection) -> list[Log]:
    query = "SELECT event FROM logs WHERE kind = 'conveyor' ORDER BY at DESC LIMIT ?"
    return parsed(db, Log, query, LOGS_TRIED)


def sorting_line(db: sqlite3.Connection, period: Period, camera: str | None = None) -> SortingLine:
    """Of one camera, or of all together."""
    start, end = period.span
    chosen = f"FROM decisions WHERE at >= ?1 AND at < ?2 AND (?3 IS NULL OR {_CAMERA} = ?3)"
    tallies = db.execute(
        f"""SELECT {_CAMERA}, bin, json_extract(event, '$.rule_name'),
        json_extract(event, '$.expired'), count(*) {chosen} GROUP BY 1, 2, 3, 4""",
        [start, end, camera],
    ).fetchall()
    by_camera: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    by_bin: dict[int, Counter[str]] = defaultdict(Counter)
    for camera_id, bin_number, rule, _, count in tallies:
        if bin_number is not None:
            by_camera[camera_id, bin_number][rule or "default"] += count
            by_bin[bin_number][rule or "default"] += count
    newest = f"{chosen} ORDER BY at DESC LIMIT ?4"
    # One row, not a thousand: each row fetched makes this thread compete for the interpreter.
    query = f"SELECT json_group_array(latency_ms) FROM (SELECT latency_ms {newest})"
    latencies = json.loads(one(db, query, start, end, camera, LATENCIES_READ))[::-1]
    latest = db.execute(
        f"""SELECT event, (
            SELECT pictures.id FROM logs JOIN pictures ON pictures.id = picture_id
            WHERE logs.id = json_extract(decisions.event, '$.log_id')
        ) {newest}""",
        [start, end, camera, DECISIONS_SHOWN],
    )
    return SortingLine(
        logs_by_bin={number: rules.total() for number, rules in by_bin.items()},
        rules_by_bin={number: sorted(rules) for number, rules in by_bin.items()},
        bins=[
            BinTally(camera_id=camera_id, bin=number, logs_by_rule=dict(rules.most_common()))
            for (camera_id, number), rules in by_camera.items()
        ],
        expired_count=sum(count for *_, expired, count in tallies if expired),
        latencies_ms=latencies,
        median_latency_ms=_quantile(latencies, 0.5),
        p99_latency_ms=_quantile(latencies, 0.99),
        latest=[
            SortedLog(decision=Decision.model_validate_json(event), picture_id=picture_id)
            for event, picture_id in latest
        ],
    )


def _quantile(values: list[float], share: float) -> float | None:
    return sorted(values)[math.ceil(share * len(values)) - 1] if values else None
