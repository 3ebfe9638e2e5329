"""One connection to an RTSP camera."""

import re
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from typing import NamedTuple, get_args
from urllib.parse import urlsplit

import av
from av.container import InputContainer

from millsight.config.ingest import IngestSettings
from millsight.errors import InputError, UsageError
from millsight.ingest.clocks import CaptureClock
from millsight.ingest.frames import (
    CameraError,
    LiveFrame,
    LiveFrames,
    LivePacket,
    as_frame,
    never_before,
)
from millsight.ingest.rtsp_tunnel import EMPTY_SLICES, CameraReplies, RtspTunnel
from millsight.ingest.sources import camera_addresses, host_of
from millsight.ingest.tls import CameraTrust
from millsight.ingest.videos import FrameEncoder, holds_plain_jpegs, video_format, video_stream
from millsight.vision.clips import Codec, Packet, PacketLabel

_OPTIONS = {
    # UDP loses packets in a burst, and the decoder paints over the holes.
    "rtsp_transport": "tcp",
    # Sound that went on would hide from the timeout that the picture had stopped.
    "allowed_media_types": "video",
    "fpsprobesize": "0",
    "analyzeduration": "100000",
}
_LONGEST_KEY_FRAME_GAP_S = 30
_LONGEST_HEAD_BYTES = 8192
_PORTS = {"rtsp": 554, "rtsps": 322}
_SHA_DIGEST = re.compile(
    rb'^www-authenticate:.*algorithm="?(SHA-[\d-]+)', re.IGNORECASE | re.MULTILINE
)
_CHECK_THE_PORT = (
    "check that RTSP is switched on, that this is its port, and whether it needs rtsps://"
)
_MOST_REDIRECTS = 3
_NO_WHOLE_PICTURE = "the stream goes on, but holds no whole picture"


def read_rtsp(
    address: str, certificate_sha256: str | None, settings: IngestSettings, limit_bytes: int
) -> LiveFrames:
    """Frames until the camera ends the stream, or CameraError. rtsps may never redirect."""
    try:
        camera = _RtspCamera(address, certificate_sha256, settings.timeout_s)
        with camera.open(_MOST_REDIRECTS) as (container, replies):
            stream = video_stream(container)
            packets = _timed_packets(container, stream, replies, settings.timeout_s)
            if stream.codec_context.name in get_args(Codec):
                yield from _as_they_are(packets, stream)
            else:
                yield from _as_jpegs(packets, stream, limit_bytes)
    except av.ExitError:
        raise CameraError.silent(settings.timeout_s) from None
    except (av.FFmpegError, OSError) as error:
        # The error as a whole quotes the address.
        raise CameraError(error.strerror) from None
    except InputError as error:
        raise CameraError(error) from None


class _RtspCamera:
    """Opens a camera's stream, or says why it cannot: FFmpeg's own errors seldom do."""

    def __init__(
        self,
        address: str,
        certificate_sha256: str | None,
        timeout_s: float,
        *,
        is_redirected: bool = False,
    ) -> None:
        self._address = urlsplit(address)
        self._login, _, self._host = self._address.netloc.rpartition("@")
        self._path = address.partition(self._address.netloc)[2]
        self._certificate_sha256 = certificate_sha256
        self._timeout_s = timeout_s
        self._is_redirected = is_redirected

    @contextmanager
    def open(self, most_redirects: int) -> Iterator[tuple[InputContainer, CameraReplies]]:
        try:
            connection = self._connect()
        except TimeoutError:
            raise self._no_answer() from None
        with closing(RtspTunnel(connection)) as tunnel:
            try:
                container = self._open_at(f"127.0.0.1:{tunnel.port}")
            except (av.FFmpegError, CameraError):
                if (location := tunnel.replies.location) is None:
                    raise
            else:
                with container:
                    yield container, tunnel.replies
                return
        if not most_redirects or self._address.scheme != "rtsp":
            raise CameraError("it redirects: give the address that it leads to")
        with self._redirected(location).open(most_redirects - 1) as opened:
            yield opened

    def _redirected(self, location: str) -> "_RtspCamera":
        """The login goes along only to another port or path of the same host."""
        try:
            host_of(location)
        except UsageError:
            raise CameraError("it redirects to no RTSP address") from None
        there = urlsplit(location)
        if there.scheme not in _PORTS:
            raise CameraError("it redirects to no RTSP address")
        if self._login and there.hostname == self._address.hostname and not there.username:
            location = there._replace(netloc=f"{self._login}@{there.netloc}").geturl()
        return _RtspCamera(location, None, self._timeout_s, is_redirected=True)

    def _open_at(self, host: str) -> InputContainer:
        address = f"rtsp://{self._login}{'@' if self._login else ''}{host}{self._path}"
        asked_s = time.monotonic()
        try:
            return av.open(
                address, options=_OPTIONS, timeout=self._timeout_s, metadata_errors="replace"
            )
        except av.HTTPUnauthorizedError:
            raise CameraError(f"it answered 401 Unauthorized: {self._login_remedy()}") from None
        except (av.InvalidDataError, EOFError, av.ExitError, ConnectionResetError):
            if time.monotonic() - asked_s >= self._timeout_s:
                raise self._no_answer() from None
            raise CameraError(f"it does not answer in RTSP: {_CHECK_THE_PORT}") from None

    def _no_answer(self) -> CameraError:
        return CameraError(f"it did not answer within {self._timeout_s:g} s: {_CHECK_THE_PORT}")

    def _login_remedy(self) -> str:
        if not self._login:
            return "give its login in Set-up, or in the address as USER:PASSWORD@HOST"
        if digest := _SHA_DIGEST.search(self._login_challenge()):
            return (
                f"it asks for a {digest[1].decode().upper()} digest, which millsight cannot give "
                "over RTSP. Set the camera's RTSP digest algorithm to MD5 alone"
            )
        return "check the user name and the password"

    def _login_challenge(self) -> bytes:
        """The head of its answer to a request with no login, or what came of that."""
        request = f"DESCRIBE {self._address.scheme}://{self._host}{self._path} RTSP/1.0"
        answer = b""
        with suppress(OSError), self._connect() as connection:
            connection.sendall(f"{request}\r\nCSeq: 1\r\n\r\n".encode())
            with connection.makefile("rb") as lines:
                while (line := lines.readline(_LONGEST_HEAD_BYTES - len(answer))).strip():
                    answer += line
        return answer

    def _connect(self) -> socket.socket:
        host, scheme = self._address.hostname, self._address.scheme
        port = self._address.port or _PORTS[scheme]
        addresses = camera_addresses(host or "", may_be_link_local=not self._is_redirected)
        connection = _first_to_answer(addresses, port, self._timeout_s)
        if scheme == "rtsp":
            return connection
        with connection:
            trust = CameraTrust(self._certificate_sha256)
            return trust.wrap_socket(connection, server_hostname=host)


def _first_to_answer(addresses: list[str], port: int, timeout_s: float) -> socket.socket:
    for address in addresses[:-1]:
        with suppress(OSError):
            return socket.create_connection((address, port), timeout_s)
    return socket.create_connection((addresses[-1], port), timeout_s)


class _TimedPacket(NamedTuple):
    packet: "av.Packet[av.VideoStream]"
    captured_at: datetime


def _timed_packets(
    container: InputContainer, stream: av.VideoStream, replies: CameraReplies, timeout_s: float
) -> Iterator[_TimedPacket]:
    codec, clock = stream.codec_context.name, CaptureClock()
    empty_slice, asked_s, last = EMPTY_SLICES.get(codec), time.time(), None
    is_reordered = stream.codec_context.has_b_frames
    for packet in container.demux(stream):
        sent_s = arrived_s = time.time()
        if arrived_s - asked_s >= timeout_s:
            # What FFmpeg gives when its wait has run out is the frame that it was holding back.
            raise CameraError.silent(timeout_s)
        if empty_slice and packet.size < 2 * len(empty_slice) and empty_slice in bytes(packet):
            continue
        clock.is_one_frame_late = not (codec == "mjpeg" or replies.ends_frames)
        shown_later_s = 0.0
        if packet.dts is not None and packet.pts is not None:
            stamp_s = float(packet.dts * packet.time_base)
            clock.observe(stamp_s, arrived_s, arrived_s - asked_s)
            sent_s = min(clock.captured_s(stamp_s), arrived_s)
            shown_later_s = float((packet.pts - packet.dts) * packet.time_base)
        # By a key frame, a camera has shown whether its markers can be trusted. Frames that are
        # sent out of order must wait anyway, and empty ones would confuse their times.
        is_reordered |= shown_later_s > 0
        if is_reordered or packet.is_keyframe:
            replies.empty_slice = None if is_reordered else empty_slice
        if arrived_s - sent_s > timeout_s:
            raise CameraError(f"the pictures have fallen over {timeout_s:g} s behind")
        if packet.size:
            last = never_before(last, datetime.fromtimestamp(sent_s, UTC))
            yield _TimedPacket(packet, last + timedelta(seconds=shown_later_s))
        asked_s = time.time()


def _as_they_are(packets: Iterable[_TimedPacket], stream: av.VideoStream) -> LiveFrames:
    opened_s, stream_id, numbers = time.monotonic(), "", count()
    clip_format = video_format(stream)
    for packet, captured_at in packets:
        if packet.is_keyframe:
            stream_id = stream_id or captured_at.isoformat()
        if stream_id:
            label = PacketLabel(
                number=next(numbers),
                frame_id=captured_at.isoformat(),
                captured_at=captured_at,
                is_key=packet.is_keyframe,
            )
            yield LivePacket(stream_id, clip_format, Packet(label, bytes(packet)))
        elif time.monotonic() - opened_s > _LONGEST_KEY_FRAME_GAP_S:
            raise CameraError(_NO_WHOLE_PICTURE)


def _as_jpegs(
    packets: Iterable[_TimedPacket], stream: av.VideoStream, limit_bytes: int
) -> LiveFrames:
    encoder, shown_s = FrameEncoder(stream, limit_bytes), time.monotonic()
    whole = are_plain_jpegs = False
    for packet, captured_at in packets:
        if are_plain_jpegs:
            yield LiveFrame(captured_at, partial(as_frame, bytes(packet), limit_bytes))
            continue
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            frames, whole = [], False
        for frame in frames:
            # Frames that build on a missing or damaged one are smeared until the next key frame.
            if whole := (whole or frame.key_frame) and not frame.is_corrupt:
                shown_s, is_mjpeg = time.monotonic(), stream.codec_context.name == "mjpeg"
                are_plain_jpegs = is_mjpeg and holds_plain_jpegs(stream, frame)
                yield LiveFrame(captured_at, partial(encoder.encode, frame))
        if time.monotonic() - shown_s > _LONGEST_KEY_FRAME_GAP_S:
            raise CameraError(_NO_WHOLE_PICTURE)
