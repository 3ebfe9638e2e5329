"""A dashboard with a real server, and results to feed it with."""

import asyncio
import csv
import io
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import groupby

import httpx
import uvicorn
from PIL import ExifTags, Image
from pydantic import Field

from millsight.app.commissioning import Commissioning
from millsight.app.live_settings import LiveSettings
from millsight.app.species.background import BackgroundTrainer
from millsight.config.scaling import ScalingSettings
from millsight.config.settings import Settings
from millsight.dashboard.app import create_app
from millsight.dashboard.stage import DashboardStage
from millsight.events.alerts import Alert, Verdict
from millsight.events.base import Topic, derive_id
from millsight.events.frames import Ellipse, FrameResult, SeenEnd
from millsight.events.loads import Load
from millsight.events.logs import Decision, FaceEnd, Log
from millsight.events.manifests import Manifest
from millsight.scaling.logs import log_volume
from millsight.simulator.stacks import draw_stack
from millsight.streams.messages import Message, Received
from millsight.streams.state import State
from millsight.vision.pictures import encode_jpeg
from millsight.volume.stage import VolumeStage

NOON = datetime(2026, 6, 15, 12, tzinfo=UTC)
MM_PER_PX = 4.0
WIDTH, HEIGHT = 1000, 500


class Volume:
    def __init__(self, settings=None):
        self.stage, self.state = VolumeStage(settings or Settings()), State()

    def take(self, result, written_at=None):
        return list(self.stage.apply(self.stage.prepare(received(result, written_at)), self.state))

    def with_revisions(self, results, written_at=None):
        """What the dashboard reads of these. A finished load stands for the ends of its faces."""
        for result in results:
            for each in result.inputs if isinstance(result, Finished) else ():
                yield from self.take(each, written_at)
            if not isinstance(result, Finished):
                message = result if isinstance(result, Message) else Message.of(result)
                if message.topic in (Topic.MANIFESTS, Topic.CORRECTIONS):
                    yield from self.take(message, written_at)
                else:
                    yield message


class Finished(Load):
    inputs: list = Field(exclude=True)


class PromptServer(uvicorn.Server):
    """Its parent looks only ten times a second whether it should stop."""

    async def main_loop(self):
        while not self.should_exit:  # noqa: ASYNC110
            await asyncio.sleep(0.01)


class Dashboard:
    """The stage behind a volume stage, and on demand its pages. It is their publisher too."""

    def __init__(self, folder, settings=(), **dashboard):
        given = {"data_dir": folder, "dashboard": {"time_zone": "UTC", **dashboard}}
        self.stage = DashboardStage(Settings.model_validate(given | dict(settings)))
        self.volume = Volume(self.stage.settings)
        self.live = LiveSettings(self.stage.settings)
        self.commissioning, self.trainer = Commissioning(self.live), BackgroundTrainer(self.live)
        self.published = []
        self._turn = threading.RLock()
        self._server = None

    async def publish(self, message):
        self.published.append(message)
        if message.topic == Topic.CORRECTIONS:
            self.feed(message)

    def apply(self, *results, written_at=None):
        with self._turn:
            for message in self.volume.with_revisions(results, written_at):
                prepared = self.stage.prepare(received(message, written_at))
                self.apply(*self.stage.apply(prepared, State()))

    def feed(self, *results, written_at=None):
        with self._turn:
            self.apply(*results, written_at=written_at)
            self.stage.flush()

    def serve(self):
        app = self.app = create_app(self.stage, self, self.trainer, self.commissioning)
        self.accounts = app.state.site.accounts
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._server = PromptServer(uvicorn.Config(app, log_config=None, ws="none"))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        self._clients = []
        self.http = self.client()
        return self

    def client(self, role=None):
        """With a role, it has a token named "the ROLE". Tokens do not make others sign in."""
        token = role and self.accounts.add_token(f"the {role}", role)
        headers = {"authorization": f"Bearer {token}"} if token else {}
        options = {"timeout": 60, "trust_env": False, "verify": False}
        self._clients.append(httpx.Client(base_url=self.url, headers=headers, **options))
        return self._clients[-1]

    def get(self, path, **query):
        return self.http.get(path, params=query or None).raise_for_status()

    def close(self):
        # On a thread of its own, because Playwright keeps an event loop running on this one.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, self.stage.stop()).result()
        if self._server:
            for client in self._clients:
                client.close()
            self._server.should_exit = True
            self._thread.join()
            self.stage.history.close()


def received(result, written_at=None):
    message = result if isinstance(result, Message) else Message.of(result)
    fields = (message.topic, message.key, message.value, message.headers)
    return Received(*fields, partition=0, offset=0, written_at=written_at or datetime.now(UTC))


@contextmanager
def following(client, path):
    """Each version of a live page, until its feed ends."""
    with client.stream("GET", path, headers={"accept": "text/event-stream"}) as response:
        lines = response.raise_for_status().iter_lines()
        events = ("\n".join(event) for _, event in groupby(lines, bool))
        yield (event for event in events if "<html" in event)


def rows(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def edit(dashboard, load, status=200, **change):
    response = dashboard.http.post(f"/api/loads/{load.id}/edits", json=change)
    assert response.status_code == status, response.text
    return response.json()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited a minute"
        time.sleep(0.01)


@cache
def some_jpeg():
    return encode_jpeg(draw_stack(1, 3, (40, 60)).picture)


def picture(picture_id, role="crop", camera_id="gate", jpeg=None):
    headers = {"role": role, "camera_id": camera_id}
    return Message(Topic.PICTURES, picture_id, jpeg or some_jpeg(), headers)


def log(load_id, number, kind="truck", at=NOON, face="front", length_m=4.0, **fields):
    """Ends lie in rows of ten, 100 px apart, and are 300 mm across unless told otherwise."""
    diameter_mm = fields.get("diameter_mm", 300.0)
    size = (diameter_mm or 300) / MM_PER_PX
    row, column = divmod(number - 1, 10)
    volume_m3, basis = log_volume(diameter_mm, True, length_m, "camera", "mixed", ScalingSettings())
    log_id = derive_id(kind, load_id, face, number)
    defaults = {
        "id": log_id,
        "camera_id": "gate" if kind == "truck" else "belt",
        "face_id": derive_id(kind, load_id, face),
        "frame_id": "frame-1",
        "ellipse": Ellipse(
            x=50 + 100 * column, y=50 + 100 * row, major=size, minor=size, angle_deg=0
        ),
        "diameter_px": size,
        "diameter_mm": diameter_mm,
        "volume_m3": volume_m3,
        "species": "spruce",
        "species_confidence": 0.9,
        "picture_id": log_id,
    }
    return Log(
        **defaults | fields,
        kind=kind,
        load_id=load_id,
        number=number,
        seen_at=at,
        read_at=at,
        frame_count=1,
        score=0.9,
        under_bark=True,
        volume_basis=basis,
    )


def logs(load_id, count, **fields):
    return [log(load_id, number, **fields) for number in range(1, count + 1)]


def face_end(its_logs, **fields):
    last = its_logs[-1]
    usual = {"log_count": len(its_logs), "ends_load": True, "closed_by": "load_end"}
    end = FaceEnd(
        **last.model_dump(include={"camera_id", "kind", "load_id", "stack", "face_id"}),
        **usual | fields,
        id=derive_id(last.face_id, "end"),
        started_at=its_logs[0].seen_at,
        ended_at=last.seen_at,
    )
    return Message.of(end, topic=Topic.LOGS)


def load_of(its_logs, size=(WIDTH, HEIGHT), **fields):
    """The load that these logs alone make."""
    faces, inputs = {}, []
    for one in its_logs:
        faces.setdefault(one.face_id, []).append(one)
    for face_id, shown in faces.items():
        picture_id = face_id if shown[0].kind == "truck" else None
        shown_as = {"picture_id": picture_id, "width": size[0], "height": size[1]}
        inputs += [*shown, face_end(shown, **shown_as | fields)]
    volume = Volume()
    *_, load, _ = (message for each in inputs for message in volume.take(each))
    return Finished(**dict(load.parse(Load)), inputs=inputs)


def truck(load_id, count=10, **fields):
    """The load first, then all else that the stages send of it."""
    its_logs = logs(load_id, count, **fields)
    crops = [picture(one.picture_id) for one in its_logs]
    load = load_of(its_logs)
    return [load, *its_logs, *crops, picture(its_logs[0].face_id, "face")]


def manifest(load_id, supplier="North Wood", species="spruce", **fields):
    return Manifest(load_id=load_id, supplier=supplier, species=species, **fields)


def verdict(load_id, found="consistent", kind="truck", revision=1):
    reason = f"The logs are {found}."
    event_id = derive_id("verdict", kind, load_id)
    return Verdict(
        id=event_id, revision=revision, load_id=load_id, kind=kind, verdict=found, reason=reason
    )


def alert(load_id, evidence=(), at=NOON, **fields):
    defaults = {
        "id": derive_id("alert", load_id),
        "finding": "undeclared_species",
        "reason": "About 40% of the logs are not of a declared species.",
        "declared": "oak",
        "seen": "6 oak, 4 spruce",
    }
    return Alert(**defaults | fields, load_id=load_id, at=at, log_ids=[one.id for one in evidence])


def decision(of_log, to_bin=1, latency_ms=40.0):
    return Decision(
        **of_log.model_dump(include={"camera_id", "load_id", "diameter_mm", "species"}),
        id=derive_id("decision", of_log.id),
        log_id=of_log.id,
        bin=to_bin,
        reason="too late" if to_bin is None else f"rule {to_bin}",
        rule_name=f"class {to_bin}" if to_bin else None,
        deadline_ms=500,
        expired=to_bin is None,
        decided_at=of_log.seen_at + timedelta(milliseconds=latency_ms),
        latency_ms=latency_ms,
    )


def frame(camera_id, picture_id=None, end_count=2, kind="conveyor", **fields):
    shared = {"ellipse", "diameter_px", "diameter_mm", "score", "under_bark", "cut_by_edge"}
    ends = [
        SeenEnd(box=(0, 0, 1, 1), **one.model_dump(include=shared)) for one in logs("", end_count)
    ]
    defaults = {"frame_id": "frame-1", "width": WIDTH, "height": HEIGHT, "logs": ends}
    return FrameResult(
        **defaults | fields,
        id=derive_id(camera_id, picture_id or ""),
        camera_id=camera_id,
        kind=kind,
        captured_at=NOON,
        picture_id=picture_id,
    )


def phone_photo():
    """Stored lying down; upright, it is 400 wide and 600 high."""
    exif, file = Image.Exif(), io.BytesIO()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Model: "a phone"})
    Image.linear_gradient("L").resize((600, 400)).convert("RGB").save(file, "JPEG", exif=exif)
    return file.getvalue()
