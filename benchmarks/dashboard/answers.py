"""How long each page, query and export takes."""

import resource
import statistics
import time
from datetime import UTC, datetime, timedelta

from benchmarks.dashboard.browsers import WATCHED
from benchmarks.dashboard.history import LARGE_LOAD, USUAL_LOAD
from tests.dashboard import mill

from millsight.events.base import derive_id
from millsight.streams.state import State

LAST_MONTH = f"{datetime.now(UTC).replace(day=1) - timedelta(1):%Y-%m}"
PATHS = [
    *WATCHED,
    f"/loads/{USUAL_LOAD}/ticket",
    f"/loads/{LARGE_LOAD}",
    f"/loads/{derive_id('load', 'conveyor', 'B-0')}",
    f"/alerts/{derive_id('alert', 'L-0')}",
    "/loads?q=supplier+7&status=suspect",
    "/loads?q=nothing",
    "/loads?kind=conveyor&offset=25000",
    "/api/volumes?kind=conveyor&days=31",
    "/api/loads?limit=1000",
    f"/api/loads/{LARGE_LOAD}",
    "/api/alerts?limit=1000",
    "/api/sorting",
    "/review",
    "/manifests",
    "/control",
    "/api/changes?since=40000",
    "/api/loads/L-7",
    "/loads?supplier=supplier+7",
    f"/statement?month={LAST_MONTH}",
    f"/statement?month={LAST_MONTH}&kind=conveyor",
    f"/statement?month={LAST_MONTH}&supplier=Supplier+7",
    f"/api/statement.csv?month={LAST_MONTH}",
    "/statement?first_day=2000-01-01",
    "/statement?first_day=2000-01-01&kind=conveyor",
    "/api/statement.csv?kind=conveyor",
]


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
