"""What feeds a hosted pipeline."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterable, Callable, Coroutine, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import structlog

from millsight.app.live_settings import LiveSettings
from millsight.app.pacing import DistantPublisher, PacedPublisher
from millsight.config.loading import load_settings
from millsight.events.base import Topic
from millsight.events.deliveries import FROM_FILE
from millsight.events.manifests import Manifest
from millsight.manifests.files import ManifestWatcher
from millsight.streams.messages import Message
from millsight.streams.pipeline import Pipeline
from millsight.streams.publisher import publish_all
from millsight.streams.waiting import wait_for

MANIFEST_POLL_S = 2.0
MANIFESTS_FIRST_S = 1.0
"""A service's cameras wait no longer for the manifests: their logs would pass unseen."""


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
    live: LiveSettings,
    manifests: Sequence[Manifest] = (),
    *,
    once: bool,
    on_problem: Callable[[str], None],
    watcher: ManifestWatcher | None = None,
) -> None:
    """Publish the manifests, then the cameras' frames and the manifests that `watcher` finds."""
    from millsight.app.live_cameras import follow_cameras
    from millsight.ingest.service import run_cameras

    read = partial(
        run_cameras,
        publisher=PacedPublisher(pipeline),
        once=once,
        on_problem=on_problem,
        declared_loads={manifest.load_id for manifest in manifests},
    )
    declared = asyncio.Event()

    async def declare() -> None:
        for receipt in await publish_all(pipeline.publish, from_files(manifests)):
            await pipeline.applied(receipt)
        declared.set()
        if watcher:
            await _feed_manifests(pipeline, watcher)

    async def watch() -> None:
        await (declared.wait() if once else wait_for(declared, MANIFESTS_FIRST_S))
        await (read(live.current) if once else follow_cameras(live, read))

    await _together(declare(), watch())


async def feed_distant_detector(
    pipeline: Pipeline, live: LiveSettings, on_problem: Callable[[str], None]
) -> None:
    """The cameras' frames, for `serve ingest`."""
    from millsight.app.live_cameras import follow_cameras
    from millsight.ingest.service import run_cameras
    from millsight.streams.kafka.transport import KafkaTransport

    assert isinstance(pipeline.transport, KafkaTransport)
    publisher = DistantPublisher(pipeline)
    read = partial(run_cameras, publisher=publisher, once=False, on_problem=on_problem)
    await _together(follow_cameras(live, read), publisher.follow(pipeline.transport))


async def _together(*jobs: Coroutine[None, None, None]) -> None:
    tasks = [asyncio.create_task(job) for job in jobs]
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
        await publish_all(pipeline.publish, from_files(found.manifests))


def from_files(manifests: Sequence[Manifest]) -> Iterator[Message]:
    """Marked, so that files which say what they said before undo no correction made since."""
    said: dict[str, list[str]] = defaultdict(list)
    for manifest in manifests:
        said[manifest.load_id].append(manifest.id)
    for manifest in manifests:
        message, ids = Message.of(manifest), " ".join(said[manifest.load_id])
        yield replace(message, headers={**message.headers, FROM_FILE: ids})


def camera_overrides(sources: list[str], kind: str | None, config: Path | None) -> dict[str, Any]:
    """A source that is named like a camera of the settings takes that camera's other settings."""
    from millsight.ingest.sources import is_address, name_sources

    cameras = load_settings(config if config and config.exists() else None).cameras
    if not sources:
        return {name: {"kind": kind} for name in cameras} if kind else {}
    return {
        name: {
            "kind": kind,
            "source": source if is_address(source) else str(Path(source).absolute()),
        }
        for name, source in name_sources(sources, cameras).items()
    }
