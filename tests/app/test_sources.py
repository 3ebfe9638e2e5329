"""How far a camera may run ahead. The pipeline only notes what is asked of it."""

import asyncio

from tests.streams.stages import frame

from millsight.app import pacing
from millsight.app.live_settings import LiveSettings
from millsight.app.pacing import PacedPublisher
from millsight.app.sources import feed_cameras, feed_messages
from millsight.config.settings import Settings
from millsight.events.base import Topic
from millsight.events.manifests import Manifest
from millsight.streams.messages import Message


class NotingPipeline:
    threads = 2

    def __init__(self):
        self.steps = []

    async def publish(self, message):
        self.steps.append(f"store {message.value.decode()}")
        return message.value.decode()

    async def hand_over(self, message):
        self.steps.append(f"hand over {message.value.decode()}")
        return message.value.decode()

    async def applied(self, receipt):
        self.steps.append(f"await {receipt}")


async def test_a_recording_is_stored_and_not_read_ahead_of_the_workers():
    async def recording():
        yield Message(Topic.MANIFESTS, "load", b"manifest")
        for number in range(4):
            yield frame("a", b"%d" % number, urgent=True, read_at="now")

    pipeline = NotingPipeline()
    await feed_messages(pipeline, recording())
    assert pipeline.steps == [
        *("store manifest", "await manifest"),
        *("store 0", "store 1", "store 2", "await 0", "store 3", "await 1"),
    ]


async def test_a_live_conveyor_is_held_back_once_a_frame_has_waited_too_long(monkeypatch):
    class Clock:
        monotonic = iter([0, 0, 0.1, 0.1, 0.2, 0.2, 0.2]).__next__

    monkeypatch.setattr(pacing, "time", Clock)
    pipeline = NotingPipeline()
    publisher = PacedPublisher(pipeline)
    for number in range(3):
        await publisher.publish(frame("belt", b"%d" % number, urgent=True))
    assert pipeline.steps == ["hand over 0", "hand over 1", "hand over 2", "await 0"]


async def test_a_service_reads_its_cameras_while_manifests_are_still_applied(monkeypatch, tmp_path):
    class SlowPipeline(NotingPipeline):
        async def applied(self, receipt):
            await asyncio.Event().wait()

    async def read_cameras(settings, **_):
        reading.set()

    reading = asyncio.Event()
    monkeypatch.setattr("millsight.ingest.service.run_cameras", read_cameras)
    monkeypatch.setattr("millsight.app.sources.MANIFESTS_FIRST_S", 0)
    live = LiveSettings(Settings(cameras={"belt": {"source": str(tmp_path)}}))
    feeding = asyncio.create_task(
        feed_cameras(SlowPipeline(), live, [Manifest(load_id="L1")], once=False, on_problem=print)
    )
    await asyncio.wait_for(reading.wait(), 60)
    feeding.cancel()
    await asyncio.wait([feeding])
