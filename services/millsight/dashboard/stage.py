"""Fills the history, and the live view of the cameras, from the result topics."""

import asyncio
import math
import sqlite3
from collections import Counter, deque
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from prometheus_client import Gauge
from pydantic import BaseModel

from millsight.config.settings import Settings
from millsight.dashboard.cameras import LiveCameras
from millsight.dashboard.history.alerts import confirmations
from millsight.dashboard.history.control import adopted_tolerances
from millsight.dashboard.history.database import History, one
from millsight.dashboard.history.deliveries import (
    find_delivery,
    holds_what_it_lacks,
    next_handover,
    store_revision,
    with_measurements,
)
from millsight.dashboard.history.pictures import make_room
from millsight.dashboard.history.recording import TableRow, checked_revision, row_of
from millsight.dashboard.history.retention import delete_expired
from millsight.dashboard.history.runs import keep_first_day
from millsight.dashboard.history.tallies import Tallies
from millsight.dashboard.history.upgrading import upgrade_some
from millsight.dashboard.uploads import MOST_PHOTOS
from millsight.events.base import Topic
from millsight.events.deliveries import UPLOAD_CAMERA, Answer, Handover, Recall, Revision
from millsight.events.frames import CameraStatus, FrameResult
from millsight.streams.messages import Message, Received
from millsight.streams.stage import Stage, State
from millsight.telemetry import health

PICTURE_BYTES = Gauge("millsight_history_picture_bytes", "Size of the pictures in the history")

ROWS_IN_A_BATCH = 500
HANDOVERS_A_TICK = 8
CLEAN_UP_EVERY = timedelta(minutes=15)


def history_path(settings: Settings) -> Path:
    file = "simulated-history.db" if settings.dashboard.simulated else "history.db"
    return settings.data_dir / file


class _HandedOver(BaseModel):
    before_row: int = 2**62
    """The deliveries from this row on have been handed over."""


class DashboardStage(Stage[Callable[[], None]]):
    """The history is nearly all its state, so `prepare` simply says what `apply` is to do."""

    name = "dashboard"
    inputs = (
        Topic.DETECTIONS,
        Topic.LOGS,
        Topic.DECISIONS,
        Topic.DELIVERIES,
        Topic.LOADS,
        Topic.VERDICTS,
        Topic.ALERTS,
        Topic.PICTURES,
        Topic.CAMERAS,
    )

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.history = History(history_path(settings))
        self.cameras = LiveCameras(settings.cameras)
        self.uploads: deque[FrameResult] = deque(maxlen=2 * MOST_PHOTOS)
        """What the detector made of the latest uploaded photos."""
        self.awaited: dict[str, Callable[[Answer], object]] = {}
        """By a correction's id: what to call once the history has its outcome."""
        self.changes: Counter[str] = Counter()
        """How often each table has changed. A live page is drawn again when one of its own has."""
        self.stopped = False
        self._unwritten: list[TableRow | Revision] = []
        self._unsent: list[Handover] = []
        self._clean_up_at: datetime | None = None
        self._upgrade()

    async def stop(self) -> None:
        self.stopped = True
        await asyncio.to_thread(self.history.close)

    def reconfigure(self, settings: Settings) -> None:
        self.settings = settings
        self.cameras.reconfigure(settings.cameras)
        self.changes["settings"] += 1

    def prepare(self, message: Received) -> Callable[[], None]:
        match message.topic:
            case Topic.DETECTIONS if message.key == UPLOAD_CAMERA:
                return partial(self.uploads.append, message.parse(FrameResult))
            case Topic.DETECTIONS:
                frame = message.parse(FrameResult)
                return partial(self.cameras.note_frame, frame, message.written_at)
            case Topic.CAMERAS:
                return partial(self.cameras.note_status, message.parse(CameraStatus))
            case Topic.PICTURES if message.headers.get("role") == "preview":
                camera_id = message.headers.get("camera_id", UPLOAD_CAMERA)
                if camera_id == UPLOAD_CAMERA:
                    return _nothing
                return partial(self.cameras.note_preview, camera_id, message.key, message.value)
            case Topic.DELIVERIES if message.headers.get("type") == "answer":
                return partial(self._answer, message.parse(Answer))
            case Topic.DELIVERIES if message.headers.get("type") == "recall":
                return partial(self._send_back, message.parse(Recall))
            case Topic.DELIVERIES:
                return partial(self._take_revision, checked_revision(message))
        row = row_of(message)
        return partial(self._unwritten.append, row) if row else _nothing

    def apply(self, prepared: Callable[[], None], state: State) -> Iterable[Message]:
        prepared()
        if len(self._unwritten) >= ROWS_IN_A_BATCH:
            self.flush()
        unsent, self._unsent = self._unsent, []
        return map(Message.of, unsent)

    def tick(self, now: datetime, state: State) -> Iterable[Message]:
        self.flush()
        if self._clean_up_at is None or now >= self._clean_up_at:
            with self.history.writing() as db:
                finished = delete_expired(db, self.settings.dashboard, now)
            self._clean_up_at = now + CLEAN_UP_EVERY if finished else None
        return self._hand_over(now, state, HANDOVERS_A_TICK)

    def finish(self, state: State) -> Iterable[Message]:
        return self._hand_over(datetime.now(UTC), state, math.inf)

    def flush(self) -> None:
        """One transaction for the batch. If it fails, the batch is still here to try again."""
        if not self._unwritten:
            return
        rows = [each for each in self._unwritten if isinstance(each, TableRow)]
        with self.history.writing() as db:
            tallies = Tallies(db)
            stored = [row for row in rows if row.table != "pictures" and row.store(db)]
            if any(row.table == "loads" for row in stored):
                while not upgrade_some(db, self.settings.scaling, tallies):
                    pass
            for revision in (each for each in self._unwritten if isinstance(each, Revision)):
                store_revision(db, revision, tallies)
            keep_first_day(db, [row.values["id"] for row in stored if row.table == "decisions"])
            # Last, so that the alerts of this batch already protect their evidence.
            stored += self._store_pictures(db, rows)
            for row in stored:
                _note_stale(row, tallies)
            changed = {row.table for row in stored}
            if tallies.update() or any(row.values.get("role") == "face" for row in stored):
                changed.add("loads")
            if len(rows) < len(self._unwritten):
                changed |= {"deliveries", "decisions"}
            PICTURE_BYTES.set(one(db, "SELECT picture_bytes FROM site"))
        self._unwritten.clear()
        self.changes.update(changed)

    def _upgrade(self) -> None:
        finished = False
        while not finished:
            with self.history.writing() as db:
                tallies = Tallies(db)
                finished = upgrade_some(db, self.settings.scaling, tallies)
                tallies.update()

    def _take_revision(self, revision: Revision) -> None:
        """One that lacks what only the history has is not stored: it is sent what it lacks."""
        with self.history.reading() as db:
            if holds_what_it_lacks(db, revision.delivery) and (
                stored := find_delivery(db, revision.delivery.id)
            ):
                recent = [with_measurements(db, stored)]
                self._unsent.append(Handover(id=revision.id, recent=recent, older=[]))
            else:
                self._unwritten.append(revision)

    def _send_back(self, recall: Recall) -> None:
        self.flush()
        with self.history.reading() as db:
            stored = filter(None, (find_delivery(db, each) for each in recall.delivery_ids))
            recent = [with_measurements(db, delivery) for delivery in stored]
        self._unsent.append(Handover(id=recall.id, recent=recent, older=[], answers=recall))

    def _answer(self, answer: Answer) -> None:
        if tell := self.awaited.get(answer.id):
            self.flush()
            tell(answer)

    def _hand_over(self, now: datetime, state: State, most: float) -> list[Message]:
        """Once for each stream: after an upgrade, or a move to Kafka, it knows less than we do."""
        progress = state.get("handover", _HandedOver)
        if progress and not progress.before_row:
            return []
        remember = timedelta(days=self.settings.scaling.remember_days)
        with self.history.reading() as db:
            decided = [] if progress else [*confirmations(db), *adopted_tolerances(db)]
            before_row, handovers = (progress or _HandedOver()).before_row, list[Handover]()
            while before_row and len(handovers) < most:
                handover, before_row = next_handover(db, before_row, now, remember) or (None, 0)
                handovers += [handover] if handover else []
        state.put("handover", _HandedOver(before_row=before_row))
        return [Message.of(event) for event in (*decided, *handovers)]

    def _store_pictures(self, db: sqlite3.Connection, rows: list[TableRow]) -> list[TableRow]:
        budget_bytes = int(self.settings.dashboard.picture_budget_gb * 1e9)
        stored = []
        for row in rows:
            jpeg, known = row.values.get("jpeg"), "SELECT 1 FROM pictures WHERE id = ?"
            if not isinstance(jpeg, bytes) or one(db, known, row.values["id"]):
                continue
            if problem := make_room(db, self.settings.data_dir, budget_bytes, len(jpeg)):
                health.report("history", problem, "Make room: until then, loads get no pictures.")
                break
            health.clear("history")
            row.store(db)
            stored.append(row)
        return stored


def _note_stale(row: TableRow, tallies: Tallies) -> None:
    values = row.values
    if row.table == "logs" and values["kind"] == "conveyor":
        at = float(values.get("at") or 0)
        tallies.note_run(str(values["load_id"]), str(values["face_id"]), at)
    elif delivery_id := values.get("delivery"):
        tallies.deliveries.add(str(delivery_id))


def _nothing() -> None:
    pass
