import base64
import hashlib
import logging
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.request import parse_http_list, parse_keqv_list

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY, generate_latest

from millsight.errors import UsageError
from millsight.ingest.web_cameras import split_parts
from millsight.telemetry import health
from millsight.vision.pictures import encode_jpeg

PICTURES = [encode_jpeg(np.full((48, 64, 3), level, np.uint8)) for level in range(0, 250, 5)]


def md5(text):
    return hashlib.md5(text.encode()).hexdigest()


class Camera(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        with suppress(ConnectionError):
            getattr(self, self.path[1:].split("?")[0])()

    def log_message(self, *_):
        pass

    def begin(self, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def stream(self, pictures=PICTURES[:3]):
        self.begin(content_type="multipart/x-mixed-replace; boundary=frame")
        for picture in pictures:
            self.wfile.write(
                b"--frame\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(picture), picture)
            )

    def glitch(self):
        self.stream([PICTURES[0], b"no picture", PICTURES[1]])

    def burst(self):
        self.stream(PICTURES)

    def stall(self):
        self.stream()
        self.server.over.wait()

    def trickle(self):
        self.stream([])
        while not self.server.over.wait(0.02):
            self.wfile.write(b" ")

    def snapshot(self):
        self.begin(content_type="image/jpeg")
        self.wfile.write(PICTURES[next(self.server.requests) % len(PICTURES)])

    def page(self):
        self.begin(content_type="text/html")

    def basic(self):
        if self.headers["authorization"] == "Basic " + base64.b64encode(b"admin:secret@").decode():
            return self.snapshot()
        return self.begin(401, www_authenticate='Basic realm="cam"')

    def odd_digest(self):
        self.begin(401, www_authenticate='Digest realm="cam", nonce="n1", qop="auth-int"')

    def digest(self):
        scheme, _, answer = self.headers.get("authorization", "").partition(" ")
        self.server.schemes.add(scheme)
        expected = md5(f"{md5('admin:cam:secret@')}:n1:{md5(f'GET:{self.path}')}")
        if scheme == "Digest" and parse_keqv_list(parse_http_list(answer))["response"] == expected:
            return self.snapshot()
        return self.begin(401, www_authenticate='Digest realm="cam", nonce="n1"')


@contextmanager
def serving(certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        scheme = "https" if certificate else "http"
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate.file, certificate.key)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.over, server.requests, server.schemes = threading.Event(), count(), set()
        server.paths = []
        server.at = lambda path, login="": (
            f"{scheme}://{login}127.0.0.1:{server.server_port}/{path}"
        )
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.over.set()
            server.shutdown()


@pytest.fixture
def camera():
    with serving() as server:
        yield server


async def test_an_mjpeg_stream_is_passed_on_untouched(pipeline, camera):
    await pipeline.read(camera.at("stream"))
    assert [frame.value for frame in pipeline.frames] == [*PICTURES[:3], b""]
    assert len({headers.frame_id for headers in pipeline.headers}) == 4
    assert not any(headers.read_at for headers in pipeline.headers)
    assert pipeline.problems == []


@pytest.mark.parametrize("path", ["snapshot", "basic", "digest"])
async def test_snapshots_are_asked_for_again_and_again(pipeline, camera, path):
    address = camera.at(path, "admin:secret%40@")
    async with pipeline.reading(address, ingest={"snapshot_interval_s": 0.01}):
        await pipeline.until(lambda: len({frame.value for frame in pipeline.frames}) >= 3)
    assert set(pipeline.states) == {"streaming"}
    assert "Basic" not in camera.schemes


async def test_a_camera_that_upsets_its_library_stops_no_other(pipeline, camera):
    await pipeline.read(camera.at("odd_digest", "admin:secret@"))
    assert pipeline.problems == ["camera cam: it cannot be read (NotImplementedError)"]


async def test_a_factory_certificate_is_trusted_by_its_fingerprint(pipeline, certificates):
    as_pasted = certificates.factory.sha256.lower().replace(":", " ")
    with serving(certificates.factory) as camera:
        address = camera.at("digest", "admin:secret%40@")
        await pipeline.read(address, camera={"certificate_sha256": as_pasted})
    assert (len(pipeline.pictures), pipeline.problems) == (1, [])


async def test_a_certificate_that_the_system_trusts_needs_no_setting(
    pipeline, certificates, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates.mill.file))
    with serving(certificates.mill) as camera:
        await pipeline.read(camera.at("snapshot"))
        misnamed = await pipeline.again().read(
            camera.at("snapshot").replace("127.0.0.1", "localhost")
        )
    assert (len(pipeline.pictures), pipeline.problems) == (1, [])
    assert "not trusted" in misnamed.problems[0]


@pytest.mark.parametrize("pinned", [None, "AB" * 32])
async def test_an_unverified_camera_is_sent_nothing(pipeline, certificates, pinned):
    with serving(certificates.factory) as camera:
        address = camera.at("basic", "admin:secret%40@")
        await pipeline.read(address, camera={"certificate_sha256": pinned})
    assert camera.paths == []
    assert certificates.factory.sha256 in pipeline.problems[0]
    assert "certificate_sha256" in pipeline.problems[0]


async def test_a_fingerprint_is_refused_where_nothing_could_check_it(pipeline, camera):
    with pytest.raises(UsageError, match="https:// or rtsps://"):
        await pipeline.read(camera.at("snapshot"), camera={"certificate_sha256": "AB" * 32})


async def test_once_takes_one_snapshot(pipeline, camera):
    await pipeline.read(camera.at("snapshot"))
    assert [frame.value for frame in pipeline.frames] == [PICTURES[0], b""]


async def test_the_stream_goes_on_after_a_bad_picture(pipeline, camera):
    await pipeline.read(camera.at("glitch"))
    assert [frame.value for frame in pipeline.frames] == [*PICTURES[:2], b""]
    [problem] = pipeline.problems
    assert problem.startswith("camera cam: not a readable")


async def test_the_oldest_frames_are_shed_and_counted(pipeline, camera, monkeypatch):
    monkeypatch.setattr("millsight.ingest.backlog.LONGEST_WAIT_S", 0)

    def shed():
        labels = {"camera": "cam", "outcome": "shed"}
        return REGISTRY.get_sample_value("millsight_ingest_frames_total", labels) or 0

    before = shed()
    pipeline.room_for_frames = 0
    async with pipeline.reading(camera.at("burst"), once=True):
        await pipeline.until(lambda: shed() - before >= len(PICTURES) - 4)
        pipeline.room_for_frames = len(PICTURES)
        await pipeline.until(lambda: "finished" in pipeline.states)
    assert pipeline.frames[-2].value == PICTURES[-1]
    assert len(pipeline.pictures) + pipeline.statuses[-1].shed_frames == len(PICTURES)


async def test_a_camera_that_stalls_is_connected_afresh(pipeline, camera):
    async with pipeline.reading(camera.at("stall"), ingest={"timeout_s": 0.3}):
        await pipeline.until(lambda: pipeline.states.count("streaming") >= 2)
    assert ("reconnecting", "no picture for 0.3 s") in {
        (s.state, s.detail) for s in pipeline.statuses
    }


@pytest.mark.parametrize(
    ("path", "timeout_s", "cause"),
    [
        ("trickle", 0.2, "no picture for 0.2 s"),
        ("page", 30, "it sends text/html"),
        ("basic", 30, "it answered 401 Unauthorized"),
        ("digest", 30, "it answered 401 Unauthorized"),
    ],
)
async def test_a_failure_shows_its_cause_and_no_password(
    pipeline, camera, caplog, capsys, path, timeout_s, cause
):
    caplog.set_level(logging.DEBUG)
    address = camera.at(f"{path}?pwd=secret", "admin:secret@")
    await pipeline.read(address, ingest={"timeout_s": timeout_s})
    assert cause in pipeline.problems[0]
    assert cause in health.problems()["camera cam"]
    seen = pipeline.problems, pipeline.statuses, generate_latest(), caplog.text, capsys.readouterr()
    assert "secret" not in str(seen)


@given(
    declared=st.sampled_from(["frame", "--frame"]),
    dashes=st.sampled_from([b"--", b"----"]),
    newline=st.sampled_from([b"\r\n", b"\n"]),
    with_length=st.booleans(),
    chunk_size=st.integers(1, 900),
)
def test_parts_are_found_however_a_camera_writes_them(
    declared, dashes, newline, with_length, chunk_size
):
    bodies = [b"\xff\xd8\r\n\r\n--fram\xff\xd9", b"no end marker\n-", *PICTURES[:2]]
    lines = []
    for body in bodies:
        length = [b"content-length:%d" % len(body)] if with_length else []
        lines += [dashes + b"frame", b"Content-Type: image/jpeg", *length, b"", body]
    stream = newline.join([*lines, dashes + b"frame--"])
    chunks = (stream[at : at + chunk_size] for at in range(0, len(stream), chunk_size))
    assert list(split_parts(chunks, declared)) == bodies
