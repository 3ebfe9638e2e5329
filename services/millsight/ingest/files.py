"""Sends the frames of a folder, a picture or a video, waiting for the pipeline as it must."""

import asyncio
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import structlog

from millsight.config.settings import Settings
from millsight.errors import InputError
from millsight.events.base import derive_id
from millsight.ingest.feed import Feed
from millsight.ingest.folders import Folder
from millsight.ingest.frames import CameraError, FileFrames, Frame, Pause, end_of_source
from millsight.ingest.sent_files import SentFiles
from millsight.ingest.sources import LoadNames, printable
from millsight.ingest.videos import read_video
from millsight.vision.files import PICTURE_SUFFIXES

log = structlog.get_logger()

_RETRY_S = 1.0


async def send_files(
    feed: Feed, path: Path, settings: Settings, declared_loads: Collection[str], *, once: bool
) -> None:
    load_per_folder = settings.camera(feed.camera_id).load_per_folder
    loads = LoadNames(path, declared_loads, load_per_folder=load_per_folder)
    frames = _frames(feed, path, settings, loads, once=once)
    loop = asyncio.get_running_loop()
    # One thread, which owns the database connection and the decoder.
    reader = ThreadPoolExecutor(1, f"ingest-{feed.camera_id}")
    has_sent, problem = False, None
    try:
        await feed.report("streaming")
        while True:
            match await loop.run_in_executor(reader, next, frames, None):
                case Frame() as frame:
                    await feed.send(frame)
                    has_sent = True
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


def _frames(
    feed: Feed, path: Path, settings: Settings, loads: LoadNames, *, once: bool
) -> FileFrames:
    watched = path.is_dir() and not once
    # Frames that went to another broker or other topics have not been sent to these.
    destination = settings.streams.kafka or "", settings.streams.topic_prefix
    reading = derive_id(feed.camera_id, feed.kind, str(path.resolve()), watched, *destination)
    with closing(SentFiles(settings.data_dir / "ingest.sqlite", reading)) as sent:
        if sent.marks:
            log.info("going on where the last run stopped", camera=feed.camera_id)
        folder = Folder(path, sent, feed.limit_bytes, loads)
        if watched:
            log.info("watching for new pictures", camera=feed.camera_id)
            yield from folder.watch(settings.ingest.settle_s)
        elif path.is_dir() or path.suffix.lower() in PICTURE_SUFFIXES:
            yield from folder.read()
        else:
            yield from read_video(path, sent, feed.limit_bytes, loads.of(path.name))
        if sent.last_captured_at:
            yield end_of_source(sent.last_captured_at, recorded=True)
        sent.finish()
