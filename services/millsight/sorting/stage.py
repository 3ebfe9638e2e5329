"""Binds the sort plan to the logs topic, the decisions topic and the PLC."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack, closing
from datetime import UTC, datetime
from math import inf
from pathlib import Path

import structlog
from prometheus_client import Counter, Gauge, Histogram

from millsight.config.loading import load_settings
from millsight.config.settings import Settings
from millsight.errors import UsageError
from millsight.events.base import Topic
from millsight.events.decisions import Decision
from millsight.events.logs import Log
from millsight.sorting.deciding import CameraClock, decide, elapsed_ms, is_recorded
from millsight.sorting.decision_store import DecisionStore
from millsight.sorting.plan import SortPlan
from millsight.sorting.plc.server import PlcServer, line_cameras
from millsight.sorting.review import review_plan
from millsight.streams.messages import Message, Received
from millsight.streams.stage import Stage, State
from millsight.telemetry import health

logger = structlog.get_logger()

_PLAN_POLL_S = 0.5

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
PLAN_REFUSED = Gauge("millsight_sort_plan_refused", "1 while the settings file is invalid")


class PlanFile:
    """Notices a changed settings file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: bytes | None = None
        self._handled: bytes | None = None

    def changed_settings(self) -> Settings | None:
        """Look once. Gives each new version of the file once, or UsageError if it is invalid.

        A file that is half saved can be a valid plan with rules missing, so a version counts only
        when two looks in a row find it.
        """
        earlier, self._seen = self._seen, self._content()
        if self._seen != earlier or self._seen == self._handled:
            return None
        self._handled = self._seen
        if not self._seen.strip():
            raise UsageError(f"{self._path}: the file is missing, unreadable or empty")
        settings = load_settings(self._path)
        if self._content() != self._seen:
            self._handled = None
            return None
        return settings

    def _content(self) -> bytes:
        try:
            return self._path.read_bytes()
        except OSError:
            return b""


class SortingStage(Stage[Log | None]):
    name = "sorting"
    inputs = (Topic.LOGS,)
    holds_up_sorting = True

    def __init__(
        self,
        settings: Settings,
        settings_file: Path | None = None,
        known_species: Sequence[str] | None = None,
    ) -> None:
        """The plan follows `settings_file`. `known_species` are the model's, if there is one."""
        self.plan = SortPlan.of(settings)
        self.plc: PlcServer | None = None
        self._settings = settings
        self._plan_file = PlanFile(settings_file) if settings_file else None
        self._known_species = known_species
        self._clocks: dict[str, CameraClock] = defaultdict(CameraClock)
        self._opened = AsyncExitStack()

    async def start(self) -> None:
        self._review(self._settings)
        async with AsyncExitStack() as opened:
            store_file = self._settings.data_dir / "sorting.sqlite"
            self._store = opened.enter_context(closing(DecisionStore(store_file)))
            if plc := self._settings.sorting.plc:
                cameras = line_cameras(self._settings)
                self.plc = PlcServer(plc, cameras, self._store, lambda: self.plan)
                await self.plc.start()
                opened.push_async_callback(self.plc.stop)
            if self._plan_file:
                opened.callback(asyncio.create_task(self._follow(self._plan_file)).cancel)
            self._opened = opened.pop_all()

    async def stop(self) -> None:
        await self._opened.aclose()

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
            health.report(part, problem)
        else:
            health.clear(part)
        return clock.ahead_ms

    async def _follow(self, plan_file: PlanFile) -> None:
        while True:
            await asyncio.to_thread(self._reload, plan_file)
            await asyncio.sleep(_PLAN_POLL_S)

    def _reload(self, plan_file: PlanFile) -> None:
        try:
            settings = plan_file.changed_settings()
        except UsageError as error:
            # Not a matter for health: a supervisor would restart us, into the invalid file.
            PLAN_REFUSED.set(1)
            logger.error("the new sort plan is refused; the old one stays", problem=str(error))
            return
        if settings is None:
            return
        PLAN_REFUSED.set(0)
        if settings.sorting.plc != self._settings.sorting.plc:
            logger.warning("changes to [sorting.plc] wait for a restart")
        if (plan := SortPlan.of(settings)) != self.plan:
            self.plan = plan
            logger.info("a new sort plan is in force", rules=len(plan.rules))
            self._review(settings)

    def _review(self, settings: Settings) -> None:
        for finding in review_plan(settings, self._known_species):
            logger.warning("check the sort plan", finding=finding)


def _count(decision: Decision) -> None:
    LATENCY.observe(decision.latency_ms / 1000)
    if decision.expired:
        DEADLINE_MISSES.inc()
    if decision.bin is not None:
        SORTED_LOGS.labels(decision.bin).inc()
