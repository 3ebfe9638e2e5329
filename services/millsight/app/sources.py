"""What feeds a hosted pipeline, and how far a camera may run ahead of the detector."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterable, Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import structlog

from millsight.config.loading import load_settings
from millsight.config.settings import Settings
from millsight.events.base import Topic, derive_id
from millsight.events.deliveries import FROM_FILE
from millsight.events.frame_headers import FrameHeaders
from millsight.events.manifests import Manifest
from millsight.manifests.files import ManifestWatcher
from millsight.streams.messages import Message
from millsight.streams.pipeline import Pipeline
from millsight.streams.transport import Receipt

CONVEYOR_FRAMES_AHEAD = 8
CONVEYOR_SECONDS_AHEAD = 0.15
"""Past either, a live camera had better shed frames than have every decision expire."""
TRUCK_FRAMES_AHEAD = 32
MANIFEST_POLL_S = 2.0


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
            now = time.monotonic()
            in_line.append((receipt, now))
            while len(in_line) > self._frames_ahead(message) or (
                is_live_belt and in_line and now - in_line[0][1] > CONVEYOR_SECONDS_AHEAD
            ):
                await pipeline.applied(in_line.popleft()[0])
        return receipt

    def _frames_ahead(self, frame: Message) -> int:
        threads = self._pipeline.threads
        if _is_recorded(frame) and "video" in frame.headers:
            # One thread takes a video's frames in turn, and a message may hold several.
            return 1
        if _is_recorded(frame):
            # A recording's deadlines start when a frame is read: just enough to keep busy.
            return threads
        return max(threads, CONVEYOR_FRAMES_AHEAD if frame.urgent else TRUCK_FRAMES_AHEAD)


def _is_recorded(frame: Message) -> bool:
    return "read_at" in frame.headers


async def feed_messages(pipeline: Pipeline, messages: AsyncIterable[Message]) -> None:
    """Publish what a source yields, asking it for more only when there is room."""
    publisher = PacedPublisher(pipeline)
    async for message in messages:
        receipt = await publisher.publish(message)
        if message.topic != Topic.FRAMES:
            # A manifest is known before the frames that follow it.
            await pipeline.applied(receipt)


async def feed_cameras(
    pipeline: Pipeline,
    settings: Settings,
    manifests: Sequence[Manifest] = (),
    *,
    once: bool,
    on_problem: Callable[[str], None],
    watcher: ManifestWatcher | None = None,
) -> None:
    """Publish the manifests, then the cameras' frames and the manifests that `watcher` finds."""
    from millsight.ingest.service import run_cameras

    receipts = [await pipeline.publish(message) for message in from_files(manifests)]
    for receipt in receipts:
        await pipeline.applied(receipt)
    cameras = run_cameras(
        settings,
        PacedPublisher(pipeline),
        once=once,
        on_problem=on_problem,
        declared_loads={manifest.load_id for manifest in manifests},
    )
    if watcher is None:
        await cameras
        return
    tasks = [asyncio.create_task(job) for job in (cameras, _feed_manifests(pipeline, watcher))]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _feed_manifests(pipeline: Pipeline, watcher: ManifestWatcher) -> None:
    log = structlog.get_logger()
    while True:
        await asyncio.sleep(MANIFEST_POLL_S)
        found = await asyncio.to_thread(watcher.read_changes)
        for problem in found.problems:
            log.error("part of a manifest file is not read", problem=problem)
        for note in found.notes:
            log.warning("manifests", note=note)
        for message in from_files(found.manifests):
            await pipeline.publish(message)


def from_files(manifests: Sequence[Manifest]) -> Iterator[Message]:
    """Marked, so that files which say what they said before undo no correction made since."""
    said: dict[str, list[str]] = defaultdict(list)
    for manifest in manifests:
        said[manifest.load_id].append(manifest.id)
    for manifest in manifests:
        message, ids = Message.of(manifest), said[manifest.load_id]
        digest = f"{derive_id(*ids)} {ids[-1]}"
        yield replace(message, headers={**message.headers, FROM_FILE: digest})


def camera_overrides(sources: list[str], kind: str | None, config: Path | None) -> dict[str, Any]:
    """A source that is named like a camera of the settings takes that camera's other settings."""
    from millsight.ingest.sources import is_address, name_sources

    cameras = load_settings(config).cameras
    if not sources:
        return {name: {"kind": kind} for name in cameras} if kind else {}
    return {
        name: {
            "kind": kind,
            "source": source if is_address(source) else str(Path(source).absolute()),
        }
        for name, source in name_sources(sources, cameras).items()
    }
