"""Binds the sort plan to the logs topic, the decisions topic and the PLC."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack, closing
from datetime import UTC, datetime
from math import inf

from prometheus_client import Counter, Gauge, Histogram

from millsight.config.settings import Settings
from millsight.events.base import Topic
from millsight.events.logs import Decision, Log
from millsight.sorting.deciding import CameraClock, decide, elapsed_ms, is_recorded
from millsight.sorting.decision_store import DecisionStore
from millsight.sorting.plan import SortPlan
from millsight.sorting.plc.server import PlcServer, line_cameras
from millsight.sorting.review import review_plan
from millsight.streams.messages import Message, Received
from millsight.streams.stage import Stage, State
from millsight.telemetry import health

KnownSpecies = Callable[[], Sequence[str] | None]
"""Gives those of the model in use, if there is one."""

_MODEL_POLL_S = 5.0
_SILENT_CAMERA_S = 60.0
"""A clock's problem is forgotten after this long with no log to judge it by."""

LATENCY = Histogram(
    "millsight_decision_latency_seconds",
    "From capture to decision",
    buckets=(0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 10),
)
DEADLINE_MISSES = Counter("millsight_deadline_misses", "Decisions that were made too late")
SORTED_LOGS = Counter("millsight_sorted_logs", "Logs that were given a bin", ["bin"])
CLOCK_SKEW = Gauge(
    "millsight_clock_skew_seconds", "How far at least a camera's clock is ahead", ["camera"]
)


class SortingStage(Stage[Log | None]):
    name = "sorting"
    inputs = (Topic.LOGS,)
    holds_up_sorting = True

    def __init__(self, settings: Settings, known_species: KnownSpecies = lambda: None) -> None:
        self.plan = SortPlan.of(settings)
        self.plc: PlcServer | None = None
        self._settings = settings
        self._known_species = known_species
        self._clocks: dict[str, CameraClock] = defaultdict(CameraClock)
        self._opened = AsyncExitStack()

    async def start(self) -> None:
        self._review()
        async with AsyncExitStack() as opened:
            store_file = self._settings.data_dir / "sorting.sqlite"
            self._store = opened.enter_context(closing(DecisionStore(store_file)))
            if plc := self._settings.sorting.plc:
                cameras = line_cameras(self._settings)
                self.plc = PlcServer(plc, cameras, self._store, lambda: self.plan)
                await self.plc.start()
                opened.push_async_callback(self.plc.stop)
            opened.callback(asyncio.create_task(self._review_for_new_models()).cancel)
            self._opened = opened.pop_all()

    async def stop(self) -> None:
        await self._opened.aclose()

    def reconfigure(self, settings: Settings) -> None:
        self._settings, self.plan = settings, SortPlan.of(settings)
        self._review()

    def prepare(self, message: Received) -> Log | None:
        if message.headers.get("type") == "face_end":
            return None
        log = message.parse(Log)
        return log if log.kind == "conveyor" else None

    def apply(self, prepared: Log | None, state: State) -> Iterable[Message]:
        self._beat()
        return [Message.of(self._sort(prepared), urgent=True)] if prepared else ()

    def tick(self, now: datetime, state: State) -> Iterable[Message]:
        self._beat()
        return ()

    def _beat(self) -> None:
        # Not on a timer: the heartbeat must stop when this stage hangs, stands by or has no broker.
        if self.plc:
            self.plc.beat()

    def _sort(self, log: Log) -> Decision:
        earlier, earlier_read_at = self._store.earlier(log.id) or (None, None)
        if earlier and earlier_read_at == log.read_at.timestamp():
            return earlier
        now, now_s = datetime.now(UTC), time.monotonic()
        decision = decide(log, self.plan, now, self._skew_ms(log, now))
        self._store.record(decision, log.read_at)
        # A recording that is read again gets the plan of today, but nothing may happen twice.
        if not earlier:
            if self.plc:
                self.plc.offer(decision, now_s)
            _count(decision)
        return decision

    def _skew_ms(self, log: Log, now: datetime) -> float:
        clock = self._clocks[log.camera_id]
        clock.observe(elapsed_ms(log.read_at, now))
        label = log.camera_id if log.camera_id in self._settings.cameras else "other"
        CLOCK_SKEW.labels(label).set(clock.ahead_ms / 1000)
        part = f"sorting {log.camera_id}"
        # A recording that is read slowly is no fault, and no later log would clear the report.
        max_delay_ms = inf if is_recorded(log) else self.plan.deadline_ms
        if problem := clock.problem(self._settings.sorting.max_clock_skew_ms, max_delay_ms):
            remedy = (
                "Keep the cameras' computer and this one on NTP. If the clocks are right, set each "
                "camera's region, or add cores."
            )
            health.report(part, problem, remedy, camera_id=log.camera_id, lasts_s=_SILENT_CAMERA_S)
        else:
            health.clear(part)
        return clock.ahead_ms

    async def _review_for_new_models(self) -> None:
        reviewed_for = self._known_species()
        while True:
            await asyncio.sleep(_MODEL_POLL_S)
            if (known := await asyncio.to_thread(self._known_species)) != reviewed_for:
                reviewed_for = known
                await asyncio.to_thread(self._review)

    def _review(self) -> None:
        if findings := review_plan(self._settings, self._known_species()):
            remedy = "Look over the rules on the Sorting page. Logs are still sorted by them."
            health.warn("sort plan", ". ".join(findings), remedy)
        else:
            health.clear("sort plan")


def _count(decision: Decision) -> None:
    LATENCY.observe(decision.latency_ms / 1000)
    if decision.expired:
        DEADLINE_MISSES.inc()
    if decision.bin is not None:
        SORTED_LOGS.labels(decision.bin).inc()
