"""Live pages. However many browsers show a page, it is drawn once, and only when it may differ."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Hashable
from dataclasses import dataclass, field

from fastapi import HTTPException
from fastapi.sse import format_sse_event

CHECK_EVERY_S = 0.25
LEAST_REST_S = 0.9
# A page rests this many times as long as it took to draw: the sorting line shares this process.
REST_FACTOR = 100
KEEP_ALIVE_S = 15


@dataclass
class _Feed:
    viewers: int = 0
    version: Hashable = None
    event: bytes = b""
    rests_until: float = 0
    drawing: asyncio.Lock = field(default_factory=asyncio.Lock)


class Feeds:
    def __init__(self, is_stopped: Callable[[], bool]) -> None:
        self._is_stopped = is_stopped
        self._feeds: dict[str, _Feed] = {}

    async def follow(
        self, address: str, version: Callable[[], Hashable], draw: Callable[[], str]
    ) -> AsyncIterator[bytes]:
        """Server-sent events: the page as it is now, and then each time that it changes."""
        feed = self._feeds.setdefault(address, _Feed())
        feed.viewers += 1
        sent, sent_at = b"", 0.0
        try:
            while not self._is_stopped():
                # A browser connects anew after an edit, and must see it at once.
                if not sent or time.monotonic() >= feed.rests_until:
                    await _bring_up_to_date(feed, version, draw)
                if feed.event != sent:
                    sent, sent_at = feed.event, time.monotonic()
                    yield sent
                elif time.monotonic() - sent_at > KEEP_ALIVE_S:
                    sent_at = time.monotonic()
                    yield format_sse_event(comment="no change")
                # All browsers wake together, and so wake the event loop once.
                await asyncio.sleep(CHECK_EVERY_S - time.monotonic() % CHECK_EVERY_S)
        except HTTPException:
            return  # What the page showed has been deleted.
        finally:
            feed.viewers -= 1
            if not feed.viewers:
                del self._feeds[address]


async def _bring_up_to_date(
    feed: _Feed, version: Callable[[], Hashable], draw: Callable[[], str]
) -> None:
    async with feed.drawing:
        if (current := version()) == feed.version:
            return
        html, cost_s = await asyncio.to_thread(_timed, draw)
        feed.version, feed.event = current, format_sse_event(data_str=html, retry=2000)
        feed.rests_until = time.monotonic() + max(LEAST_REST_S, REST_FACTOR * cost_s)


def _timed(draw: Callable[[], str]) -> tuple[str, float]:
    started = time.thread_time()
    return draw(), time.thread_time() - started
