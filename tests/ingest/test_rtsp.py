"""Against MediaMTX on loopback."""

import re
import signal
import socketserver
import ssl
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from prometheus_client import generate_latest
from tests.support.rtsp_camera import RtspCamera, host_of, listening

from millsight.telemetry import health
from millsight.vision.clips import Clip
from millsight.vision.video import PacketDecoder

SHADES = np.arange(20, 240, 8)


@pytest.fixture
def camera(tmp_path, certificates):
    camera = RtspCamera(tmp_path, [np.full((48, 64, 3), 120, np.uint8)], certificates.factory)
    camera.switch_on()
    yield camera
    camera.switch_off()


async def more_frames(pipeline):
    wanted = len(pipeline.frames) + 8
    await pipeline.until(lambda: len(pipeline.frames) >= wanted and pipeline.state == "streaming")


async def test_frames_arrive_in_order_with_the_time_of_capture(pipeline, camera):
    started_s = time.time()
    async with pipeline.reading(camera.address):
        await more_frames(pipeline)
    assert [picture.mean() for picture in pipeline.pictures[:8]] == pytest.approx([120] * 8, abs=3)
    times_s = [headers.captured_at.timestamp() for headers in pipeline.headers]
    assert times_s == sorted(set(times_s))
    assert started_s - 1 < times_s[0] < times_s[-1] < time.time()
    assert "secret" not in str([frame.headers for frame in pipeline.frames])


@contextmanager
def filming_shades(folder, **encoding):
    camera = RtspCamera(folder, [np.full((64, 64, 3), n, np.uint8) for n in SHADES], **encoding)
    camera.switch_on()
    try:
        yield camera
    finally:
        camera.switch_off()


def shades_of(pictures):
    return [int(np.abs(SHADES - picture.mean()).argmin()) for picture in pictures]


def follow_each_other(shades):
    return set(np.diff(shades) % len(SHADES)) == {1}


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
async def test_a_frame_does_not_wait_for_the_next(pipeline, tmp_path, codec):
    with filming_shades(tmp_path, codec=codec) as camera:
        async with pipeline.reading(camera.address, ingest={"timeout_s": 100}):
            await more_frames(pipeline)
            await more_frames(pipeline)
            camera.most_filmed = last = camera.filmed + 5
            await pipeline.until(lambda: camera.filmed == last)
            await pipeline.until(
                lambda: shades_of(pipeline.pictures[-1:]) == [(last - 1) % len(SHADES)]
            )
    packets = [packet for clip in pipeline.clips for packet in Clip.decode(clip.value).packets]
    # A loaded machine sheds frames, but decodes them all.
    decoder = PacketDecoder(Clip.decode(pipeline.clips[0].value).format, waits_after_damage=True)
    frames = [frame for packet in packets[:8] for _, frame in decoder.decode(packet)]
    assert follow_each_other(shades_of(frame.picture for frame in frames))


async def test_frames_that_are_sent_out_of_order_are_shown_in_order(pipeline, tmp_path):
    with filming_shades(tmp_path, tune="psnr", preset="medium", g="12", bf="2") as camera:
        async with pipeline.reading(camera.address):
            await more_frames(pipeline)
            await more_frames(pipeline)
    assert set(np.diff(shades_of(pipeline.pictures)) % len(SHADES)) <= set(range(1, 20))


@pytest.mark.parametrize("secure", [False, True])
async def test_a_camera_that_stops_without_closing_times_out_and_comes_back(
    pipeline, camera, certificates, secure
):
    address = camera.secure_address if secure else camera.address
    trust = {"certificate_sha256": certificates.factory.sha256 if secure else None}
    async with pipeline.reading(address, camera=trust, ingest={"timeout_s": 1}):
        await more_frames(pipeline)
        camera.server.send_signal(signal.SIGSTOP)
        await pipeline.until(lambda: "camera cam" in health.problems())
        # The problem's cause changes with the next attempt to connect, but statuses stay.
        await pipeline.until(lambda: "no picture for 1 s" in [s.detail for s in pipeline.statuses])
        camera.server.send_signal(signal.SIGCONT)
        await more_frames(pipeline)
        await pipeline.until(lambda: "camera cam" not in health.problems())


async def test_a_camera_that_restarts_is_found_again(pipeline, camera):
    async with pipeline.reading(camera.address):
        await more_frames(pipeline)
        camera.switch_off()
        await pipeline.until(lambda: pipeline.state == "reconnecting")
        camera.switch_on()
        await more_frames(pipeline)
    assert not any(headers.closes for headers in pipeline.headers)


async def test_a_wrong_password_is_reported_but_never_shown(pipeline, camera, capfd):
    async with pipeline.reading(f"rtsp://admin:secret-typo@{camera.host}/belt?pwd=secret"):
        await pipeline.until(lambda: "401" in str(pipeline.statuses))
    assert "secret" not in str([pipeline.statuses, generate_latest(), capfd.readouterr()])


async def test_rtsps_names_the_fingerprint_to_trust(pipeline, camera, certificates):
    remedy = f'set certificate_sha256 = "{certificates.factory.sha256}"'
    async with pipeline.reading(camera.secure_address):
        await pipeline.until(lambda: any(remedy in str(each.detail) for each in pipeline.statuses))
    assert pipeline.frames == []


@contextmanager
def answering(answer, certificate=None):
    """A server that gives each request this answer. Yields its host, and the lines it was sent."""
    lines = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                for line in self.rfile:
                    lines.append(line)
                    if line.startswith(b"CSeq"):
                        sequence = line
                    elif line == b"\r\n":
                        self.wfile.write(answer.encode() + b"\r\n" + sequence + line)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate.file, certificate.key)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield host_of(server.socket), lines
        finally:
            server.shutdown()


def challenge(*algorithms):
    offer = 'WWW-Authenticate: Digest realm="cam", nonce="n1", algorithm="{}"'
    return "\r\n".join(["RTSP/1.0 401 Unauthorized", *map(offer.format, algorithms)])


@pytest.mark.parametrize(
    ("login", "algorithms", "remedy"),
    [
        ("admin:secret@", ["SHA-256"], "SHA-256 digest.*to MD5"),
        ("admin:secret@", ["MD5", "SHA-256"], "SHA-256 digest.*to MD5"),
        ("admin:secret@", ["MD5"], "check the user name and the password"),
        ("", ["MD5"], "give its login"),
    ],
)
async def test_a_refused_login_comes_with_its_remedy(pipeline, login, algorithms, remedy):
    with answering(challenge(*algorithms)) as (host, _):
        await pipeline.read(f"rtsp://{login}{host}/belt")
    assert re.search(f"401.*{remedy}", pipeline.problems[0])


@pytest.mark.parametrize("scheme", ["rtsp", "rtsps"])
async def test_a_server_that_says_nothing_is_named_as_silent(pipeline, scheme):
    with listening() as silent:
        await pipeline.read(f"{scheme}://{host_of(silent)}/belt", ingest={"timeout_s": 0.3})
    assert "did not answer within 0.3 s: check that RTSP is switched on" in pipeline.problems[0]


async def test_a_web_server_is_named_as_no_rtsp_server(pipeline):
    with answering("HTTP/1.1 400 Bad Request") as (host, _):
        await pipeline.read(f"rtsp://{host}/belt", ingest={"timeout_s": 0.5})
    assert "this is its port" in pipeline.problems[0]


@pytest.mark.parametrize("pinned", [None, "AB" * 32])
async def test_an_unverified_camera_is_sent_nothing(pipeline, certificates, pinned):
    with answering(challenge("MD5"), certificates.factory) as (host, lines):
        await pipeline.read(f"rtsps://admin:secret@{host}/", camera={"certificate_sha256": pinned})
    assert lines == []
    assert certificates.factory.sha256 in pipeline.problems[0]


async def test_the_login_does_not_follow_a_redirect_away_from_tls(pipeline, certificates):
    trust = {"certificate_sha256": certificates.factory.sha256}
    with answering(challenge("MD5")) as (other, lines):
        redirect = f"RTSP/1.0 302 Found\r\nLocation: rtsp://{other}/belt"
        with answering(redirect, certificates.factory) as (host, _):
            await pipeline.read(f"rtsps://admin:secret@{host}/belt", camera=trust)
    assert lines == []
    assert "it redirects" in pipeline.problems[0]


async def test_a_redirect_is_followed_with_the_login_on_the_same_host(pipeline, camera):
    with answering(f"RTSP/1.0 302 Found\r\nLocation: rtsp://{camera.host}/belt") as (host, _):
        async with pipeline.reading(camera.address.replace(camera.host, host)):
            await more_frames(pipeline)
    assert pipeline.pictures[0].mean() == pytest.approx(120, abs=3)


async def test_the_login_does_not_follow_a_redirect_to_another_host(pipeline):
    with answering(challenge("MD5")) as (other, lines):
        elsewhere = other.replace("127.0.0.1", "localhost")
        with answering(f"RTSP/1.0 302 Found\r\nLocation: rtsp://{elsewhere}/belt") as (host, _):
            await pipeline.read(f"rtsp://admin:secret@{host}/belt")
    assert lines
    assert not any(line.lower().startswith(b"authorization") for line in lines)


async def test_a_redirect_to_an_address_that_is_off_limits_is_refused(pipeline, monkeypatch):
    monkeypatch.setattr("millsight.ingest.sources.is_off_limits", lambda _: True)
    with (
        answering(challenge("MD5")) as (other, lines),
        answering(f"RTSP/1.0 302 Found\r\nLocation: rtsp://{other}/belt") as (host, _),
    ):
        await pipeline.read(f"rtsp://{host}/belt")
    assert lines == []
    assert "no camera may have" in pipeline.problems[0]
