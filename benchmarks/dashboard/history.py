"""A large history. One invented day goes through the real stage; earlier days are copies of it."""

import random
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.dashboard import mill

from millsight.dashboard.history.tallies import Tallies
from millsight.events.base import derive_id

LOADS_A_DAY = {"conveyor": 150, "truck": 100}
LOGS_A_LOAD = 100
LOGS_A_DAY = LOGS_A_LOAD * sum(LOADS_A_DAY.values())
SPECIES = [f"species {number}" for number in range(21)]
COPIED = (
    *("deliveries", "loads", "revisions", "load_ends", "runs", "logs", "decisions"),
    *("verdicts", "alerts", "load_summaries", "load_assortments", "tallies", "controlled_logs"),
)
USUAL_LOAD, LARGE_LOAD = (derive_id("load", "truck", name) for name in ("L-0", "large"))


def a_day(end: datetime) -> Iterator[object]:
    chance = random.Random(0)
    for kind, load_count in LOADS_A_DAY.items():
        for number in range(load_count):
            name, logs = f"{'L' if kind == 'truck' else 'B'}-{number}", []
            for index in range(1, LOGS_A_LOAD + 1):
                at = end - timedelta(days=(number + 1 - index / LOGS_A_LOAD) / load_count)
                wood = {"species": chance.choice(SPECIES), "diameter_mm": chance.uniform(150, 400)}
                logs.append(mill.log(name, index, kind, at, **wood))
            yield from (mill.manifest(name, f"Supplier {number % 40}"), *logs, mill.load_of(logs))
            suspect = kind == "truck" and number % 20 == 0
            yield mill.verdict(name, "suspect" if suspect else "consistent", kind)
            if suspect:
                yield mill.alert(name, logs[:24], logs[-1].seen_at)
            if kind == "conveyor":
                yield from (mill.decision(log, chance.randrange(12)) for log in logs)


def fill(folder: Path, log_count: int) -> None:
    dashboard, now = mill.Dashboard(folder), datetime.now(UTC)
    results = list(dashboard.volume.with_revisions(a_day(now)))
    started = time.process_time()
    dashboard.feed(*results)
    print(f"storing: {len(results) / (time.process_time() - started):,.0f} results a CPU second")
    readings = [{"number": number, "diameter_mm": 275} for number in range(1, 6)]
    dashboard.serve()
    for number in range(0, LOADS_A_DAY["truck"], 20):
        dashboard.http.post(
            f"/api/loads/L-{number}/calipers", json={"readings": readings}
        ).raise_for_status()
    dashboard.close()
    with closing(sqlite3.connect(folder / "history.db", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        db.executescript("PRAGMA cache_size = -1000000; PRAGMA temp_store = MEMORY; BEGIN")
        for table in COPIED:
            copy_days(db, table, log_count // LOGS_A_DAY)
        tallies = Tallies(db)
        tallies.quarters = set(db.execute("SELECT DISTINCT kind, quarter FROM tallies"))
        tallies.update()
        db.execute("COMMIT")
    dashboard = mill.Dashboard(folder)
    dashboard.feed(*mill.truck("large", 1000, at=now))
    dashboard.close()


def copy_days(db: sqlite3.Connection, table: str, days: int) -> None:
    names = ("id", "load_id", "load", "delivery", "part", "face_id", "label", "load_key")
    moved = {name: f"{name} || '-' || :day" for name in names} | {"sequence": "NULL"}
    times = ("at", "arrived_at", "started_at", "ended_at")
    moved |= {name: f"{name} - 86400 * :day" for name in times}
    moved["quarter"] = "quarter - 96 * :day"
    columns = [moved.get(row[1], row[1]) for row in db.execute(f"PRAGMA table_info({table})")]
    db.execute(f"CREATE TEMP TABLE today AS SELECT * FROM {table}")
    copy = f"INSERT INTO {table} SELECT {', '.join(columns)} FROM today"
    db.executemany(copy, ({"day": day} for day in range(days - 1, 0, -1)))
    db.execute("DROP TABLE today")
