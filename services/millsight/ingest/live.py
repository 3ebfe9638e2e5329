"""Sends a live camera's frames, shedding those that the pipeline has no time for."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import datetime

from millsight.errors import InputError
from millsight.ingest.backlog import Backlog
from millsight.ingest.feed import Feed
from millsight.ingest.frames import (
    CameraError,
    LiveFrame,
    LiveFrames,
    LivePacket,
    SourceFrame,
    clip_frame,
    end_of_source,
    never_before,
)
from millsight.vision.clips import Clip

_MOST_REFUSED_IN_A_ROW = 10
_FIRST_RETRY_S = 0.25
_SLOWEST_RETRY_S = 5.0
_STATUS_INTERVAL_S = 5.0


class LiveCamera:
    def __init__(self, feed: Feed, connect: Callable[[], LiveFrames]) -> None:
        self._feed = feed
        self._connect = connect
        self._last_captured_at: datetime | None = None
        self._retry_s = _FIRST_RETRY_S
        self._refused_in_a_row = 0

    async def send_frames(self, *, once: bool) -> None:
        """Reconnect for ever; or with `once`, end when the first connection does."""
        while True:
            problem = await self._send_connection()
            if once:
                break
            await self._feed.report("reconnecting", problem or "the camera ended the stream")
            await asyncio.sleep(self._retry_s)
            self._retry_s = min(2 * self._retry_s, _SLOWEST_RETRY_S)
        if self._last_captured_at:
            await self._feed.send(end_of_source(self._last_captured_at, recorded=False))
        else:
            problem = problem or "the camera sent no picture"
        if problem:
            self._feed.refuse(f"camera {self._feed.camera_id}: {problem}")
        await self._feed.report("finished", problem)

    async def _send_connection(self) -> str | None:
        """Returns what broke the connection, or None if the camera ended it."""
        reported_s = None
        with closing(
            _Reader(self._connect, Backlog(self._feed.shed, self._feed.limit_bytes))
        ) as reader:
            try:
                while frame := await reader.next_frame():
                    if not await self._send(frame):
                        continue
                    if reported_s is None or time.monotonic() - reported_s > _STATUS_INTERVAL_S:
                        await self._feed.report("streaming")
                        reported_s, self._retry_s = time.monotonic(), _FIRST_RETRY_S
            except CameraError as error:
                return str(error)
        return None

    async def _send(self, frame: LiveFrame | Clip) -> bool:
        if isinstance(frame, Clip):
            self._last_captured_at = max(packet.label.captured_at for packet in frame.packets)
            await self._feed.send(clip_frame(frame, recorded=False))
            return True
        self._last_captured_at = at = never_before(self._last_captured_at, frame.captured_at)
        try:
            encoded = await asyncio.to_thread(frame.encode)
        except InputError as error:
            self._feed.refuse(f"camera {self._feed.camera_id}: {error}")
            self._refused_in_a_row += 1
            if self._refused_in_a_row >= _MOST_REFUSED_IN_A_ROW:
                raise CameraError(error) from None
            return False
        self._refused_in_a_row = 0
        await self._feed.send(
            SourceFrame(at.isoformat(), at, encoded, recorded=False, is_video=True)
        )
        return True


class _Reader:
    """Drains one connection on a thread of its own."""

    def __init__(self, connect: Callable[[], LiveFrames], backlog: Backlog) -> None:
        self._loop = asyncio.get_running_loop()
        self._backlog = backlog
        self._changed = asyncio.Event()
        self._ended = False
        self._error: CameraError | None = None
        self._closed = threading.Event()
        # A daemon, so that a camera that hangs cannot hold up a shutdown.
        threading.Thread(target=self._read, args=[connect], name="camera", daemon=True).start()

    async def next_frame(self) -> LiveFrame | Clip | None:
        """The oldest that was kept; None, or the reader's error, after the last."""
        while not (taken := self._backlog.take()) and not self._ended:
            self._changed.clear()
            await self._changed.wait()
        if taken:
            return taken
        if self._error:
            raise self._error
        return None

    def close(self) -> None:
        self._closed.set()

    def _read(self, connect: Callable[[], LiveFrames]) -> None:
        failure = None
        try:
            with closing(connect()) as frames:
                for frame in frames:
                    if self._closed.is_set():
                        return
                    self._loop.call_soon_threadsafe(self._keep, frame)
        except CameraError as error:
            failure = error
        except Exception as error:
            # One odd camera must not stop the others, and a library's words may quote the address.
            failure = CameraError(f"it cannot be read ({type(error).__name__})")
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._end, failure)

    def _keep(self, frame: LiveFrame | LivePacket) -> None:
        self._backlog.add(frame)
        self._changed.set()

    def _end(self, error: CameraError | None) -> None:
        self._ended, self._error = True, error
        self._changed.set()
