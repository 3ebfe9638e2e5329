"""Live pages. However many browsers show a page, it is drawn once, and only when it may differ.

The sorting line may share this process. So pages are drawn one at a time, off the event loop, and
a browser costs nothing until there is something to send it.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import suppress

from fastapi import HTTPException
from fastapi.sse import format_sse_event

CHECK_EVERY_S = 0.25
LEAST_REST_S = 0.9
# A page rests this many times as long as it took to draw.
REST_FACTOR = 200
KEEP_ALIVE_S = 3
"""live.js takes a silence of three times this for a lost connection."""
# An event, since a script never hears of a comment.
_KEEP_ALIVE = format_sse_event(event="unchanged", data_str="-")


class _LivePage:
    """One address, and the browsers that show it."""

    def __init__(
        self,
        version: Callable[[], Hashable],
        draw: Callable[[], str],
        drawing: asyncio.Lock,
        is_stopped: Callable[[], bool],
    ) -> None:
        self._version = version
        self._draw = draw
        self._drawing = drawing
        self._drawn_version: Hashable = None
        self._rests_until = 0.0
        self._woke_viewers_at = time.monotonic()
        self.event = b""
        self.viewers: set[asyncio.Event] = set()
        self.watcher = asyncio.create_task(self._watch(is_stopped))

    async def bring_up_to_date(self) -> None:
        if self._version() == self._drawn_version:
            return
        async with self._drawing:
            if (version := self._version()) == self._drawn_version:
                return
            event, cost_s = await asyncio.to_thread(self._draw_event)
        self._drawn_version = version
        self._rests_until = time.monotonic() + max(LEAST_REST_S, REST_FACTOR * cost_s)
        if event != self.event:
            self.event = event
            self.wake_viewers()

    def _draw_event(self) -> tuple[bytes, float]:
        started = time.thread_time()
        return format_sse_event(data_str=self._draw(), retry=2000), time.thread_time() - started

    async def _watch(self, is_stopped: Callable[[], bool]) -> None:
        try:
            with suppress(HTTPException):  # What the page showed has been deleted.
                while not is_stopped():
                    if time.monotonic() >= self._rests_until:
                        await self.bring_up_to_date()
                    if time.monotonic() - self._woke_viewers_at > KEEP_ALIVE_S:
                        self.wake_viewers()
                    # All feeds wake together, and so wake the event loop once.
                    await asyncio.sleep(CHECK_EVERY_S - time.monotonic() % CHECK_EVERY_S)
        finally:
            self.wake_viewers()

    def wake_viewers(self) -> None:
        self._woke_viewers_at = time.monotonic()
        for woken in self.viewers:
            woken.set()


class Feeds:
    def __init__(self, is_stopped: Callable[[], bool]) -> None:
        self._is_stopped = is_stopped
        self._feeds: dict[str, _LivePage] = {}
        self._drawing = asyncio.Lock()

    def check_viewers(self) -> None:
        """Somebody's session has ended. Without this, their feeds end at the next keep-alive."""
        for feed in self._feeds.values():
            feed.wake_viewers()

    async def follow(
        self,
        address: str,
        version: Callable[[], Hashable],
        draw: Callable[[], str],
        is_admitted: Callable[[], bool],
    ) -> AsyncIterator[bytes]:
        """Server-sent events: the page now, and each time that it changes, while `is_admitted`."""
        if address not in self._feeds:
            self._feeds[address] = _LivePage(version, draw, self._drawing, self._is_stopped)
        feed, woken, sent = self._feeds[address], asyncio.Event(), b""
        feed.viewers.add(woken)
        try:
            with suppress(HTTPException):
                # A browser connects anew after an edit, and must see it at once.
                await feed.bring_up_to_date()
            while feed.event and not feed.watcher.done() and is_admitted():
                woken.clear()
                yield _KEEP_ALIVE if feed.event == sent else (sent := feed.event)
                await woken.wait()
        finally:
            feed.viewers.remove(woken)
            if not feed.viewers:
                feed.watcher.cancel()
                del self._feeds[address]
