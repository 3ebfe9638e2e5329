"""How the sorting line is doing."""

import json
import math
import sqlite3

from pydantic import BaseModel

from millsight.dashboard.history.database import one
from millsight.dashboard.periods import Period
from millsight.events.decisions import Decision

LATENCIES_READ = 1000
DECISIONS_SHOWN = 12


class SortedLog(BaseModel):
    decision: Decision
    picture_id: str | None


class SortingLine(BaseModel):
    logs_by_bin: dict[int, int]
    rules_by_bin: dict[int, list[str]]
    """The rules that sent the last thousand logs there. The plan itself may change at any time."""
    expired_count: int
    latencies_ms: list[float]
    """Of the period's last thousand decisions, oldest first."""
    median_latency_ms: float | None
    p99_latency_ms: float | None
    latest: list[SortedLog]


def sorting_line(db: sqlite3.Connection, period: Period) -> SortingLine:
    start, end = period.span
    bins = db.execute(
        "SELECT bin, count(*) FROM decisions WHERE at >= ? AND at < ? GROUP BY bin", [start, end]
    )
    logs_by_bin = dict(bins.fetchall())
    newest = "FROM decisions WHERE at >= ? AND at < ? ORDER BY at DESC LIMIT ?"
    # One row, not a thousand: each row fetched makes this thread compete for the interpreter.
    query = f"SELECT json_group_array(latency_ms) FROM (SELECT latency_ms {newest})"
    latencies = json.loads(one(db, query, start, end, LATENCIES_READ))[::-1]
    rules_by_bin: dict[int, list[str]] = {}
    for bin_number, rule in db.execute(
        f"""SELECT DISTINCT bin, coalesce(json_extract(event, '$.rule_name'), 'default')
        FROM (SELECT bin, event {newest}) WHERE bin IS NOT NULL ORDER BY 2""",
        [start, end, LATENCIES_READ],
    ):
        rules_by_bin.setdefault(bin_number, []).append(rule)
    latest = db.execute(
        f"""SELECT event, (
            SELECT pictures.id FROM logs JOIN pictures ON pictures.id = picture_id
            WHERE logs.id = json_extract(decisions.event, '$.log_id')
        ) {newest}""",
        [start, end, DECISIONS_SHOWN],
    )
    return SortingLine(
        expired_count=logs_by_bin.pop(None, 0),
        logs_by_bin=logs_by_bin,
        rules_by_bin=rules_by_bin,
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
