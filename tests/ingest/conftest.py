import asyncio
import shutil
import subprocess
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from millsight.config.settings import Settings
from millsight.events.base import Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.events.frames import CameraStatus
from millsight.ingest.service import run_cameras
from millsight.streams.state import State
from millsight.tracking.video.decoding import ArrivedClip, Videos
from millsight.vision.clips import START, Clip
from millsight.vision.pictures import decode_picture


class Pipeline:
    """Runs ingest for one camera, and keeps what it publishes."""

    def __init__(self, data_dir):
        self.data_dir = data_dir
        self.frames, self.statuses, self.problems = [], [], []
        self.clips, self._videos = [], Videos(State())
        self.room_for_frames = float("inf")

    async def publish(self, message):
        if message.topic == Topic.CAMERAS:
            self.statuses.append(message.parse(CameraStatus))
        else:
            await self.until(lambda: len(self.frames) < self.room_for_frames)
            self.frames += self._decoded(message) if message.value.startswith(START) else [message]

    def _decoded(self, message):
        """A clip's frames, as if each had come alone."""
        self.clips.append(message)
        headers, now = FrameHeaders.parse(message.headers), datetime.now(UTC)
        arrived = ArrivedClip(message.key, Clip.decode(message.value), headers, 0, now)
        for sent, frame, _ in self._videos.decode(arrived):
            if frame:
                png = cv2.imencode(".png", frame.picture)[1].tobytes()
                yield replace(message, value=png, headers=sent.headers.write())

    @property
    def headers(self):
        return [FrameHeaders.parse(frame.headers) for frame in self.frames]

    @property
    def names(self):
        return [headers.frame_id.split("@")[0] for headers in self.headers if not headers.refused]

    @property
    def pictures(self):
        return [decode_picture(frame.value) for frame in self.frames if frame.value]

    @property
    def refusals(self):
        return [(headers.load_id, headers.refused) for headers in self.headers if headers.refused]

    @property
    def states(self):
        return [status.state for status in self.statuses]

    @property
    def state(self):
        return self.statuses[-1].state if self.statuses else None

    def again(self):
        return Pipeline(self.data_dir)

    async def read(self, source, *, once=True, kind="conveyor", declared=(), camera=(), **sections):
        cameras = {"cam": {"source": str(source), "kind": kind, **dict(camera)}}
        settings = Settings(data_dir=self.data_dir, cameras=cameras, **sections)
        await run_cameras(
            settings, self, once=once, on_problem=self.problems.append, declared_loads=declared
        )
        return self

    @asynccontextmanager
    async def reading(self, source, *, once=False, **sections):
        self._task = asyncio.create_task(self.read(source, once=once, **sections))
        try:
            yield self
        finally:
            self._task.cancel()
            with suppress(asyncio.CancelledError):
                await self._task

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.01)


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline(tmp_path / "data")


@pytest.fixture
def shade():
    """A picture that can be told from others by its mean."""
    return lambda level: np.full((48, 64, 3), level, np.uint8)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """One as a factory makes it, and one that is right for 127.0.0.1 once it is trusted."""
    if not shutil.which("openssl"):
        pytest.skip("needs certificates: put openssl on the PATH")
    folder = tmp_path_factory.mktemp("certificates")

    def openssl(command):
        arguments = ["openssl", *command.split()]
        return subprocess.run(arguments, cwd=folder, check=True, capture_output=True, text=True)

    def make(name, request, signing):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        openssl(f"req {key} -subj /CN={name} -out {name}.csr {request}")
        openssl(f"x509 -req -in {name}.csr -key {name}.key -out {name}.pem {signing}")
        shown = openssl(f"x509 -in {name}.pem -noout -fingerprint -sha256").stdout
        files = {"file": folder / f"{name}.pem", "key": folder / f"{name}.key"}
        return SimpleNamespace(**files, sha256=shown.partition("=")[2].strip())

    return SimpleNamespace(
        factory=make("expired-factory", "", "-days 0"),
        mill=make("mill", "-addext subjectAltName=IP:127.0.0.1", "-days 2 -copy_extensions copy"),
    )
