"""Reads every camera that has a source."""

import asyncio
import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import structlog

from millsight.config.settings import Settings
from millsight.errors import InputError
from millsight.events.base import derive_id
from millsight.ingest.feed import Feed
from millsight.ingest.files import FileReader
from millsight.ingest.folders import WatchedFolder, read_once
from millsight.ingest.frames import CameraError, FileFrames, Pause, SourceFrame, end_of_source
from millsight.ingest.live import LiveCamera
from millsight.ingest.rtsp import read_rtsp
from millsight.ingest.sent_files import SentFiles
from millsight.ingest.sources import LoadNames, check_addresses, is_address, printable
from millsight.ingest.web_cameras import read_web_camera
from millsight.streams.publisher import Publisher
from millsight.telemetry import health
from millsight.vision.files import is_picture_file, is_video_file

log = structlog.get_logger()

_RETRY_S = 1.0
_REFUSALS_NAMED = 5


async def run_cameras(
    settings: Settings,
    publisher: Publisher,
    *,
    once: bool,
    on_problem: Callable[[str], None],
    declared_loads: Collection[str] = (),
) -> None:
    """Publish frames until every source has ended, or until cancelled.

    Without `once`, folders are watched and cameras reconnect. What cannot be read is named to
    `on_problem`, and the rest goes on. A folder or video named as one of `declared_loads` is
    that load.
    """
    sources = {name: camera.source for name, camera in settings.cameras.items() if camera.source}
    # A wrong address stops us before any frame is sent.
    check_addresses(settings.cameras)
    try:
        async with asyncio.TaskGroup() as cameras:
            for camera_id, source in sources.items():
                feed = Feed(camera_id, settings, publisher, on_problem)
                cameras.create_task(_send_source(feed, source, settings, declared_loads, once=once))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def _send_source(
    feed: Feed, source: str, settings: Settings, declared_loads: Collection[str], *, once: bool
) -> None:
    if not is_address(source):
        await _send_files(feed, Path(source), settings, declared_loads, once=once)
        return
    read = read_rtsp if source.lower().startswith("rtsp") else partial(read_web_camera, once=once)
    certificate_sha256 = settings.camera(feed.camera_id).certificate_sha256
    connect = partial(read, source, certificate_sha256, settings.ingest, feed.limit_bytes)
    await LiveCamera(feed, connect).send_frames(once=once)


async def _send_files(
    feed: Feed, path: Path, settings: Settings, declared_loads: Collection[str], *, once: bool
) -> None:
    """Waits for the pipeline as it must: no frame of a file is shed."""
    load_per_folder = settings.camera(feed.camera_id).load_per_folder
    loads = LoadNames(path, declared_loads, load_per_folder=load_per_folder)
    frames = _file_frames(feed, path, settings, loads, once=once)
    loop = asyncio.get_running_loop()
    # One thread, which owns the database connection and the decoder.
    reader = ThreadPoolExecutor(1, f"ingest-{feed.camera_id}")
    has_sent, problem = False, None
    try:
        await feed.report("streaming")
        while True:
            match await loop.run_in_executor(reader, next, frames, None):
                case SourceFrame() as frame:
                    await feed.send(frame)
                    has_sent = has_sent or bool(frame.encoded)
                case InputError() as error:
                    feed.refuse(problem := printable(error))
                case CameraError() as error:
                    await feed.report("reconnecting", str(error))
                    await asyncio.sleep(_RETRY_S)
                case Pause(seconds):
                    await feed.report("streaming")
                    await asyncio.sleep(seconds)
                case None:
                    break
        await feed.report("finished", None if has_sent else problem)
    finally:
        await loop.run_in_executor(reader, frames.close)
        reader.shutdown()


def _file_frames(
    feed: Feed, path: Path, settings: Settings, loads: LoadNames, *, once: bool
) -> FileFrames:
    # A share may be mounted late, and a camera may make its folder with its first picture.
    may_appear = not (once or is_picture_file(path) or is_video_file(path))
    while may_appear and not os.access(path, os.F_OK):
        yield CameraError(f"the watched folder {printable(path)} is not there")
    watched = path.is_dir() and not once
    # Frames that went to another broker or other topics have not been sent to these.
    destination = settings.streams.kafka or "", settings.streams.topic_prefix
    key = derive_id(feed.camera_id, feed.kind, str(path.resolve()), watched, *destination)
    with closing(SentFiles(settings.data_dir / "ingest.sqlite", key)) as sent:
        if sent.marks:
            log.info("going on where the last run stopped", camera=feed.camera_id)
        reader = FileReader(path, feed.kind, loads, sent, feed.limit_bytes)
        if watched:
            log.info("watching for new pictures", camera=feed.camera_id)
            yield from _watch(feed.camera_id, WatchedFolder(reader, settings.ingest.settle_s))
        else:
            yield from read_once(reader)
        if sent.last_captured_at:
            yield end_of_source(sent.last_captured_at, recorded=True)
        sent.finish()


def _watch(camera_id: str, folder: WatchedFolder) -> FileFrames:
    """The files that were refused are a warning for as long as they lie there."""
    part = f"files of camera {camera_id}"
    for found in folder.frames():
        if isinstance(found, Pause) and (refusals := folder.refusals):
            more = len(refusals) - _REFUSALS_NAMED
            named = "; ".join(refusals[:_REFUSALS_NAMED])
            health.warn(
                part,
                f"these cannot be read. {named}" + (f"; and {more} more" if more > 0 else ""),
                "Copy each file again or remove it. Then review its load, which may lack logs.",
                camera_id=camera_id,
            )
        elif isinstance(found, Pause):
            health.clear(part)
        yield found
