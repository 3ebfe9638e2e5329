"""How far a camera may run ahead of the detector. While it is held up, a live one sheds frames."""

import asyncio
import math
import time
from collections import defaultdict, deque
from contextlib import aclosing, suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from millsight.errors import InputError
from millsight.events.base import Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.events.frames import FrameResult
from millsight.streams.messages import Message, Received
from millsight.streams.pipeline import Pipeline
from millsight.streams.transport import Interrupted, Receipt

if TYPE_CHECKING:
    from millsight.streams.kafka.transport import KafkaTransport

CONVEYOR_FRAMES_AHEAD = 8
CONVEYOR_SECONDS_AHEAD = 0.15
"""Past either, a live camera had better shed frames than have every decision expire."""
TRUCK_FRAMES_AHEAD = 32

DISTANT_FRAMES_AHEAD = 6
"""A decoder gives a frame's result only once it has the next few."""
DISTANT_SECONDS_AHEAD = 0.35
"""A frame's result comes back through Kafka in a batch, so it is always a little late."""
AWAY_S = 1.0
"""A detector that gives no result for this long is restarting, and Kafka keeps its frames."""
MOST_AWAY_S = 20.0
CATCHING_UP = 0.5
"""Seconds of that backlog that it must then make up in each second, or frames are shed."""
RETRY_S = 2.0
"""A camera that is held up sends one message this often, in case the others were lost."""
_LOOK_AGAIN_S = 0.02
_MOST_REORDERING = timedelta(seconds=1)


class PacedPublisher:
    """After a frame, waits while too many of its camera's are not yet applied."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._in_line: dict[str, deque[tuple[Receipt, float]]] = defaultdict(deque)

    async def publish(self, message: Message) -> Receipt:
        is_notice = message.topic == Topic.FRAMES and not message.value
        if is_notice and FrameHeaders.parse(message.headers).is_call:
            return (await self._pipeline.broadcast(message))[0]
        # A live conveyor would shed more frames in a slow disk write than a crash could lose.
        is_live_belt = message.urgent and not _is_recorded(message)
        pipeline = self._pipeline
        receipt = await (pipeline.hand_over if is_live_belt else pipeline.publish)(message)
        if message.topic == Topic.FRAMES:
            in_line = self._in_line[message.key]
            in_line.append((receipt, time.monotonic()))
            while len(in_line) > self._frames_ahead(message) or (
                is_live_belt
                and in_line
                and time.monotonic() - in_line[0][1] > CONVEYOR_SECONDS_AHEAD
            ):
                await pipeline.applied(in_line.popleft()[0])
        return receipt

    def _frames_ahead(self, frame: Message) -> int:
        threads = self._pipeline.threads
        if _is_recorded(frame):
            # A recording's deadlines start when a frame is read: just enough to keep busy.
            # One thread takes a video's frames in turn, and a message may hold several.
            return 1 if "video" in frame.headers else threads
        return max(threads, CONVEYOR_FRAMES_AHEAD if frame.urgent else TRUCK_FRAMES_AHEAD)


class DistantLag:
    """One camera's messages that have had no result. Times in seconds are monotonic."""

    def __init__(self) -> None:
        self._unanswered: deque[tuple[datetime, float]] = deque()
        self._answered_s = -math.inf
        self._allowed_s = 0.0

    def note_sent(self, captured_at: datetime, now_s: float) -> None:
        # Once the clock has been set back, no result would seem to answer the earlier frames.
        if self._unanswered and captured_at < self._unanswered[-1][0] - _MOST_REORDERING:
            self._unanswered.clear()
        self._unanswered.append((captured_at, now_s))

    def note_result(self, captured_at: datetime, now_s: float) -> None:
        while self._unanswered and self._unanswered[0][0] <= captured_at:
            self._unanswered.popleft()
        made_up_s = CATCHING_UP * min(now_s - self._answered_s, AWAY_S)
        self._allowed_s, self._answered_s = max(self._allowed_s - made_up_s, 0), now_s

    def is_behind(self, most_frames: int, now_s: float) -> bool:
        if len(self._unanswered) <= most_frames:
            return False
        lag_s = now_s - self._unanswered[0][1]
        if min(lag_s, now_s - self._answered_s) > AWAY_S:
            self._allowed_s = min(lag_s + AWAY_S, MOST_AWAY_S)
        return lag_s > DISTANT_SECONDS_AHEAD + self._allowed_s


class DistantPublisher:
    """The same for live frames whose detector is another process, going by its results."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._lags: dict[str, DistantLag] = defaultdict(DistantLag)

    async def publish(self, message: Message) -> Receipt:
        receipt = await self._pipeline.publish(message)
        if message.topic == Topic.FRAMES and message.value and not _is_recorded(message):
            lag, sent_s = self._lags[message.key], time.monotonic()
            lag.note_sent(datetime.fromisoformat(message.headers["captured_at"]), sent_s)
            most = DISTANT_FRAMES_AHEAD if message.urgent else TRUCK_FRAMES_AHEAD
            while lag.is_behind(most, now_s := time.monotonic()) and now_s < sent_s + RETRY_S:  # noqa: ASYNC110
                await asyncio.sleep(_LOOK_AGAIN_S)
        return receipt

    async def follow(self, transport: "KafkaTransport") -> None:
        """Runs until it is cancelled."""
        while True:
            with suppress(Interrupted):
                async with aclosing(transport.follow(Topic.DETECTIONS)) as messages:
                    async for message in messages:
                        self._note_result(message)
            await asyncio.sleep(RETRY_S)

    def _note_result(self, message: Received) -> None:
        if lag := self._lags.get(message.key):
            with suppress(InputError):
                lag.note_result(message.parse(FrameResult).captured_at, time.monotonic())


def _is_recorded(frame: Message) -> bool:
    return "read_at" in frame.headers
