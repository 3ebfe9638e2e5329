"""A whole site on a real transport, with its pages, and wood to bring to it."""

import asyncio
import csv
import io
import json
import threading
import uuid
import zlib
from concurrent.futures import wait
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

import httpx
import numpy as np
import uvicorn

from millsight.app.commissioning import Commissioning
from millsight.app.live_settings import LiveSettings
from millsight.app.sources import PacedPublisher, feed_cameras, from_files
from millsight.app.species.background import BackgroundTrainer
from millsight.app.stages import build_stage
from millsight.config.settings import Settings
from millsight.dashboard.app import create_app
from millsight.events.base import Topic, derive_id
from millsight.events.frames import Ellipse
from millsight.events.logs import FaceEnd, Log
from millsight.simulator.stacks import draw_stack
from millsight.streams.messages import Message
from millsight.streams.opening import choose_transport
from millsight.streams.pipeline import Pipeline
from millsight.vision.reidentification.signature import Signature

MORNING = datetime(2026, 6, 15, 8, tzinfo=UTC)
RECORD_KEEPERS = ("volume", "fraud", "dashboard")


class Site:
    """It runs on a thread of its own, so that tests can be plain functions."""

    def __init__(self, folder, kafka=None):
        streams = {"kafka": kafka, "topic_prefix": f"t{uuid.uuid4().hex[:8]}.", "partitions": 2}
        self._usual = {
            "data_dir": folder,
            "streams": streams,
            "dashboard": {"time_zone": "UTC"},
            "cameras": {name: {"log_length_m": 4} for name in ("gate", "rear", "belt")},
        }
        self._server = None
        self.sent = []
        """All that the stages have sent."""
        self._loop, self._running = asyncio.new_event_loop(), None
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def start(self, stages=RECORD_KEEPERS, **changes):
        """Or restart."""
        self.stop()
        self.settings = Settings.model_validate(self._usual | changes)
        self._run(self._start([build_stage(name, self.settings) for name in stages]))
        return self

    def serve(self, listener):
        """For a browser, until the next stop. The socket can be used again."""
        self._server = uvicorn.Server(uvicorn.Config(self.app, log_config=None, ws="none"))
        serving = self._server.serve([listener.dup()])
        self._serving = asyncio.run_coroutine_threadsafe(serving, self._loop)

    def stop(self):
        if self._running:
            self._run(self._stop())
        if self._server:
            self._server.should_exit = True
            self._serving.result(timeout=300)
            self._server = None

    def close(self):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def send(self, *events):
        """Each of a list after the one before, and all of them to the end."""
        self._run(self._send(events))

    def send_file(self, *manifests):
        self.send(*from_files(manifests))

    def read(self, camera_id, source):
        camera = self.settings.camera(camera_id).model_copy(update={"source": str(source)})
        settings = self.settings.model_copy(update={"cameras": {camera_id: camera}})
        self._run(feed_cameras(self._pipeline, LiveSettings(settings), once=True, on_problem=print))
        self.send()

    def request(self, method, path, **options):
        return self._run(self._http.request(method, path, **options))

    def get(self, path, **query):
        return self.request("GET", path, params=query or None).raise_for_status()

    def rows(self, path, **query):
        return list(
            csv.DictReader(io.StringIO(self.get(path, **query).content.decode("utf-8-sig")))
        )

    def upload_manifests(self, text):
        self.request("POST", "/api/manifests", files={"file": ("m.csv", text)}).raise_for_status()
        self.send()

    def correct(self, load, **change):
        """The load's case, once the fraud check has heard of it too."""
        answer = self.request("POST", f"/api/loads/{load['id']}/edits", json=change)
        assert answer.status_code == 200, answer.text
        self.send()
        return answer.json()

    def refusal(self, load, **change):
        answer = self.request("POST", f"/api/loads/{load['id']}/edits", json=change)
        assert answer.status_code == 422, answer.text
        return answer.json()["detail"]

    def latest(self, topic):
        """As a program that keeps the highest revision of each id has them."""
        events = [json.loads(each.value) for each in list(self.sent) if each.topic == topic]
        kept = dict.fromkeys(event["id"] for event in events)
        return list(
            (kept | {e["id"]: e for e in sorted(events, key=lambda e: e["revision"])}).values()
        )

    def loads(self, label):
        return [
            load
            for load in self.latest(Topic.LOADS)
            if load["load_id"] == label and load["status"] != "void"
        ]

    def alerts(self, label, finding):
        return [
            alert
            for alert in self.latest(Topic.ALERTS)
            if (alert["load_id"], alert["finding"]) == (label, finding)
        ]

    def case(self, load):
        return self.get(f"/api/loads/{load['id']}").json()

    def check_agreement(self):
        """The topic, the pages and every export give each load the same figures."""
        assert not [each.headers for each in self.sent if each.topic == Topic.DEAD_LETTERS]
        loads = [load for load in self.latest(Topic.LOADS) if load["status"] != "void"]
        for kind in {load["kind"] for load in loads}:
            own = {load["id"]: load for load in loads if load["kind"] == kind}
            listed = self.get("/api/loads", kind=kind, limit=1000).json()["loads"]
            exported, logs = (self.rows(f"/api/{n}.csv", kind=kind) for n in ("loads", "logs"))
            figures = {key: _figures(load) for key, load in own.items()}
            assert {each["id"]: _figures(each) for each in listed} == figures
            assert {each["id"]: _figures(each) for each in exported} == figures
            lines = self.rows("/api/statement.csv", kind=kind)
            assert _added(map(_figures, lines)) == _added(figures.values())
            assert len(logs) == sum(load["log_count"] for load in own.values())
            for key, load in own.items():
                volumes = [float(r["volume_m3"] or 0) for r in logs if r["load_event_id"] == key]
                assert (len(volumes), round(sum(volumes), 4)) == figures[key], load["load_id"]
            for day in {load["arrived_at"][:10] for load in own.values()}:
                then = [figures[key] for key in own if own[key]["arrived_at"].startswith(day)]
                total = self.get("/api/volumes", kind=kind, day=day).json()
                assert _figures(total) == _added(then)

    def _run(self, work):
        result = asyncio.run_coroutine_threadsafe(work, self._loop)
        for _ in range(600):
            if wait([result], 0.5).done:
                break
            if (running := self._running) and running.done():
                running.result()  # A stage has failed, and the work would wait for ever.
        return result.result(timeout=0)

    async def _start(self, stages):
        transport, ready = choose_transport(self.settings), asyncio.Event()
        self._pipeline = Pipeline(
            transport, stages, self.settings.streams, threads=1, on_output=self.sent.append
        )
        self._stopping, has_pages = asyncio.Event(), stages[-1].name == "dashboard"
        live = LiveSettings(stages[-1].settings) if has_pages else None
        self.app = has_pages and create_app(
            stages[-1], PacedPublisher(self._pipeline), BackgroundTrainer(live), Commissioning(live)
        )
        app = httpx.ASGITransport(self.app)

        async def host():
            async with AsyncExitStack() as stack:
                stack.callback(ready.set)
                client = httpx.AsyncClient(transport=app, base_url="http://localhost")
                self._http = await stack.enter_async_context(client)
                await stack.enter_async_context(self._pipeline.running())
                ready.set()
                await self._stopping.wait()

        self._running = asyncio.create_task(host())
        await ready.wait()
        if self._running.done():
            await self._stop()

    async def _stop(self):
        self._stopping.set()
        running, self._running = self._running, None
        await running

    async def _send(self, events):
        for each in events:
            batch = each if isinstance(each, list) else [each]
            receipts = await asyncio.gather(*(self._pipeline.publish(_message(e)) for e in batch))
            for receipt in receipts:
                await self._pipeline.applied(receipt)
        await self._pipeline.drain()


def _message(event):
    if isinstance(event, Message):
        return event
    return Message.of(event, topic=Topic.LOGS if isinstance(event, FaceEnd) else None)


def _added(figures):
    figures = list(figures)
    return sum(count for count, _ in figures), round(sum(m3 for _, m3 in figures), 4)


def _figures(load):
    return int(load["log_count"]), round(float(load["volume_m3"] or 0), 4)


@dataclass(frozen=True)
class Wood:
    """A drawn stack as a perfect detector would see it."""

    name: str
    size: tuple[int, int]
    signature: Signature

    @property
    def diameters_px(self):
        return [round(float(size), 1) for size in self.signature.spots[:, 2]]

    def part(self, rows):
        rows = [int(row) for row in rows]
        return Wood(f"{self.name} {rows}", self.size, self.signature.select(rows))

    def from_behind(self):
        """The layout is mirrored, and the grain is that of other ends."""
        spots = self.signature.spots.copy()
        spots[:, 0] = self.size[0] - spots[:, 0]
        grain = wood(10**6, len(spots)).signature.descriptors
        return Wood(f"{self.name} back", self.size, Signature(spots, grain))

    def face(self, label, *, photo="", camera_id="gate", mm_per_px=5.0, at=MORNING, **fields):
        """Its logs and its end. The same photo under the same label gives the same ids."""
        face_id = derive_id(self.name, photo, camera_id, label or "")
        where = {
            "camera_id": camera_id,
            "kind": fields.pop("kind", "truck"),
            "load_id": label or f"{camera_id}-{face_id[:12]}",
            "stack": fields.pop("stack", 1),
            "face_id": face_id,
        }
        logs = [
            Log(
                **where,
                id=derive_id(face_id, number),
                number=number,
                seen_at=at,
                read_at=at,
                frame_id=face_id,
                frame_count=1,
                score=1,
                ellipse=Ellipse(x=x, y=y, major=size, minor=size, angle_deg=0),
                diameter_px=size,
                diameter_mm=round(size * mm_per_px, 1),
                under_bark=True,
                cut_by_edge=number <= fields.get("cut_count", 0),
            )
            for number, ((x, y, *_), size) in enumerate(
                zip(self.signature.spots.tolist(), self.diameters_px, strict=True), 1
            )
        ]
        usual = {
            "ends_load": True,
            "closed_by": "load_end",
            "fingerprints": [zlib.crc32(f"{self.name} {photo}".encode())],
            "signature": self.signature.to_bytes() if where["kind"] == "truck" else None,
        }
        end = FaceEnd(
            **where,
            **usual | fields,
            id=derive_id(face_id, "end"),
            load_id_given=label is not None,
            started_at=at,
            ended_at=at + timedelta(seconds=5),
            log_count=len(logs),
            picture_id=face_id,
            width=self.size[0],
            height=self.size[1],
        )
        return [*logs, end]

    def volume_m3(self, mm_per_px=5.0, length_m=4.0):
        return sum(np.pi / 4 * (px * mm_per_px / 1000) ** 2 * length_m for px in self.diameters_px)


@cache
def wood(seed, log_count=30):
    scene = draw_stack(seed, log_count, (36, 70))
    signature = Signature.of(scene.picture, scene.log_ends())
    return Wood(f"{seed} {log_count}", scene.picture.shape[1::-1], signature)
