"""Pages, queries and exports with five million logs stored, and what open browsers cost.

One invented day goes through the real stage. The days before it are copies, made in SQL.
"""

import argparse
import asyncio
import multiprocessing
import random
import re
import resource
import socket
import sqlite3
import statistics
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from tests.dashboard import mill

from millsight.events.base import derive_id
from millsight.streams.state import State

LOADS_A_DAY = {"conveyor": 150, "truck": 100}
LOGS_A_LOAD = 100
BROWSERS = 20
EVENTS = {"accept": "text/event-stream"}
PICTURE = re.compile(r"/api/pictures/\w+")
LOGS_A_DAY = LOGS_A_LOAD * sum(LOADS_A_DAY.values())
SPECIES = [f"species {number}" for number in range(21)]
USUAL_LOAD, LARGE_LOAD = (derive_id("load", "truck", name) for name in ("L-0", "large"))
WATCHED = ["/", "/?days=30", "/cameras", "/sorting", "/loads", "/alerts", f"/loads/{USUAL_LOAD}"]
PATHS = [
    *WATCHED,
    f"/loads/{USUAL_LOAD}/ticket",
    f"/loads/{LARGE_LOAD}",
    f"/loads/{derive_id('load', 'conveyor', 'L-0')}",
    f"/alerts/{derive_id('alert', 'L-0')}",
    "/loads?q=supplier+7&status=suspect",
    "/loads?q=nothing",
    "/loads?kind=conveyor&offset=25000",
    "/api/volumes?kind=conveyor&days=31",
    "/api/loads?limit=1000",
    f"/api/loads/{LARGE_LOAD}",
    "/api/alerts?limit=1000",
    "/api/sorting",
]


def a_day(end: datetime) -> Iterator[object]:
    chance = random.Random(0)
    for kind, load_count in LOADS_A_DAY.items():
        for number in range(load_count):
            name, logs = f"L-{number}", []
            for index in range(1, LOGS_A_LOAD + 1):
                at = end - timedelta(days=(number + 1 - index / LOGS_A_LOAD) / load_count)
                wood = {"species": chance.choice(SPECIES), "diameter_mm": chance.uniform(150, 400)}
                logs.append(mill.log(name, index, kind, at, **wood))
            yield from (*logs, mill.load_of(logs), mill.manifest(name, f"Supplier {number % 40}"))
            suspect = kind == "truck" and number % 20 == 0
            yield mill.verdict(name, "suspect" if suspect else "consistent", kind)
            if suspect:
                yield mill.alert(name, logs[:24], logs[-1].seen_at)
            if kind == "conveyor":
                yield from (mill.decision(log, chance.randrange(12)) for log in logs)


def fill(folder: Path, log_count: int) -> None:
    dashboard, now = mill.Dashboard(folder), datetime.now(UTC)
    results = list(a_day(now))
    started = time.process_time()
    dashboard.feed(*results)
    print(f"storing: {len(results) / (time.process_time() - started):,.0f} results a CPU second")
    dashboard.close()
    with closing(sqlite3.connect(folder / "history.db", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        db.executescript("PRAGMA cache_size = -1000000; PRAGMA temp_store = MEMORY; BEGIN")
        # The triggers tally the copies of conveyor logs and of decisions.
        for table in ("loads", "load_summaries", "manifests", "verdicts", "alerts", "decisions"):
            copy_days(db, table, log_count // LOGS_A_DAY)
        copy_days(db, "tallies", log_count // LOGS_A_DAY, "kind = 'truck'")
        copy_days(db, "logs", log_count // LOGS_A_DAY)
        db.execute("COMMIT")
    dashboard = mill.Dashboard(folder)
    dashboard.feed(*mill.truck("large", 1000, at=now))
    dashboard.close()


def copy_days(db: sqlite3.Connection, table: str, days: int, condition: str = "true") -> None:
    moved = {name: f"{name} || '-' || :day" for name in ("id", "load_id")}
    moved |= {name: f"{name} - 86400 * :day" for name in ("at", "ended_at")}
    moved["quarter"] = "quarter - 96 * :day"
    columns = [moved.get(row[1], row[1]) for row in db.execute(f"PRAGMA table_info({table})")]
    db.execute(f"CREATE TEMP TABLE today AS SELECT * FROM {table} WHERE {condition}")
    copy = f"INSERT INTO {table} SELECT {', '.join(columns)} FROM today"
    db.executemany(copy, ({"day": day} for day in range(days - 1, 0, -1)))
    db.execute("DROP TABLE today")


def time_answers(dashboard: mill.Dashboard) -> None:
    """CPU time counts the client too, which is in this process."""

    def report(name: str, method: str, path: str, **request: object) -> None:
        waits, costs = [], []
        for _ in range(7):
            started, used = time.perf_counter(), time.process_time()
            dashboard.http.request(method, path, **request).raise_for_status()
            waits.append(1000 * (time.perf_counter() - started))
            costs.append(1000 * (time.process_time() - used))
        median_ms, cpu_ms = statistics.median(waits), statistics.median(costs)
        print(f"{name:48} {median_ms:7.1f} {max(waits):7.1f} {cpu_ms:7.1f}")

    print(f"{'ms':48} {'median':>7} {'worst':>7} {'CPU':>7}")
    for path in PATHS:
        report(path.replace(LARGE_LOAD, "(1,000 ends)"), "GET", path)
    change = {"action": "set_length", "stack": 1, "length_m": 5}
    report("an edit of 1,000 ends", "POST", f"/api/loads/{LARGE_LOAD}/edits", json=change)


def time_frames(dashboard: mill.Dashboard) -> None:
    frame, state, started = mill.received(mill.frame("belt")), State(), time.thread_time()
    for _ in range(10_000):
        dashboard.stage.apply(dashboard.stage.prepare(frame), state)
    print(f"a frame's result: {100 * (time.thread_time() - started):.0f} µs")


def time_export(dashboard: mill.Dashboard, days: int) -> None:
    def peak_mb() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000

    since = {"first_day": str(datetime.now(UTC).date() - timedelta(days))}
    before_mb, started, rows = peak_mb(), time.process_time(), -1
    with dashboard.http.stream("GET", "/api/logs.csv", params=since) as response:
        rows += sum(chunk.count(b"\n") for chunk in response.iter_raw())
    print(
        f"export: {rows:,} logs, {rows / (time.process_time() - started):,.0f} a CPU second; "
        f"peak memory {before_mb:.0f} MB before, {peak_mb():.0f} MB after"
    )


async def watch(url: str, paths: list[str], browser_count: int) -> None:
    """Do what open browsers do, until cancelled: follow a page each, and fetch its new pictures."""

    async def browser(client: httpx.AsyncClient, path: str) -> None:
        cached: set[str] = set()
        while True:
            with suppress(httpx.TransportError):
                async with client.stream("GET", path, headers=EVENTS) as events:
                    async for line in events.aiter_lines():
                        for picture in set(PICTURE.findall(line)) - cached:
                            cached.add(picture)
                            await client.get(picture)
            await asyncio.sleep(1)

    async with httpx.AsyncClient(base_url=url, timeout=None, trust_env=False) as client:
        await asyncio.gather(
            *(browser(client, paths[n % len(paths)]) for n in range(browser_count))
        )


def watch_for(url: str, seconds: float) -> None:
    with suppress(TimeoutError):
        asyncio.run(asyncio.wait_for(watch(url, WATCHED, BROWSERS), seconds))


def time_browsers(dashboard: mill.Dashboard) -> None:
    """The server's CPU while a camera sends 30 frames a second, with a log in every 15th."""

    def share_of_a_core() -> float:
        run, started, used = uuid.uuid4().hex, time.monotonic(), time.process_time()
        for tick in range(30):
            log, preview = (
                mill.log(run, 1, "conveyor", datetime.now(UTC), f"{tick}"),
                f"{run}{tick // 2}",
            )
            frames = [mill.frame("belt", preview), *[mill.frame("belt")] * 14]
            dashboard.feed(
                *frames, mill.picture(preview, "preview", "belt"), log, mill.decision(log)
            )
            time.sleep(0.5)
        return (time.process_time() - used) / (time.monotonic() - started)

    alone = share_of_a_core()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as browsers:
        browsers.submit(watch_for, dashboard.url, 0).result()
        browsers.submit(watch_for, dashboard.url, 22)
        time.sleep(4)
        watched = share_of_a_core()
    print(f"CPU: {alone:.1%} of a core with no browser, {watched:.1%} with {BROWSERS}")


async def time_sorting(folder: Path, inputs: Path, decisions: int) -> None:
    """The sorting benchmark on this history, without and with browsers."""
    from benchmarks import sorting_latency

    if not (inputs / "species.model").exists():
        sorting_latency.draw_inputs(inputs)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    for count in (0, BROWSERS):
        print(f"{count} browsers, ", end="")
        watching = asyncio.create_task(watch(f"http://127.0.0.1:{port}", WATCHED, count))
        # The history is shared, but neither run may meet the other's unfinished messages.
        with tempfile.TemporaryDirectory() as data_dir:
            await asyncio.to_thread(Path(data_dir, "history.db").symlink_to, folder / "history.db")
            options = ("--port", port, "--data-dir", data_dir)
            await sorting_latency.measure(inputs, decisions, None, *options)
        watching.cancel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=5_000_000, help="takes 1.6 kB of disk for each")
    parser.add_argument("--data-dir", type=Path, help="a new folder, to keep the history in")
    parser.add_argument("--export-days", type=int, default=20)
    parser.add_argument("--decisions", type=int, help="time this many of `run`'s instead")
    parser.add_argument("--inputs", type=Path, help="as for benchmarks.sorting_latency")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.data_dir or Path(scratch)).resolve()
        if not (folder / "history.db").exists():
            # In another process, so that its memory does not hide the export's.
            with ProcessPoolExecutor(1) as other:
                other.submit(fill, folder, options.logs).result()
        print(f"history: {(folder / 'history.db').stat().st_size / 1e9:.1f} GB")
        if options.decisions:
            inputs = (options.inputs or Path(scratch)).resolve()
            asyncio.run(time_sorting(folder, inputs, options.decisions))
            return
        with closing(mill.Dashboard(folder).serve()) as dashboard:
            dashboard.get("/api/cameras")
            time_export(dashboard, options.export_days)
            time_frames(dashboard)
            time_answers(dashboard)
            time_browsers(dashboard)


if __name__ == "__main__":
    main()
