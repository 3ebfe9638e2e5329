"""One connection to an HTTP camera, which streams MJPEG or answers with snapshots."""

import logging
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from email.message import Message
from functools import partial

import httpx

from millsight.config.ingest import IngestSettings
from millsight.ingest.clocks import backdated
from millsight.ingest.frames import CameraError, LiveFrame, LiveFrames, as_frame
from millsight.ingest.sources import camera_addresses
from millsight.ingest.tls import CameraTrust

# httpx logs the address of every request.
logging.getLogger("httpx").setLevel(logging.WARNING)

_MAX_PICTURE_BYTES = 128 * 2**20
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_LENGTH = re.compile(rb"^content-length:\s*(\d{1,12})\b", re.IGNORECASE | re.MULTILINE)


def read_web_camera(
    address: str,
    certificate_sha256: str | None,
    settings: IngestSettings,
    limit_bytes: int,
    *,
    once: bool,
) -> LiveFrames:
    """Frames until the camera ends its stream, or CameraError. `once` takes one snapshot."""
    try:
        # A proxy that is meant for the internet must not be sent a camera's password.
        with httpx.Client(
            timeout=settings.timeout_s,
            follow_redirects=True,
            trust_env=False,
            transport=_PinnedTransport(httpx.URL(address).host, CameraTrust(certificate_sha256)),
        ) as client:
            for content, captured_at in _pictures(client, httpx.URL(address), settings, once=once):
                yield LiveFrame(captured_at, partial(as_frame, content, limit_bytes))
    except httpx.TimeoutException:
        raise CameraError.silent(settings.timeout_s) from None
    except httpx.NetworkError as error:
        raise CameraError(str(error) or "the connection was lost") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        # These may quote the address.
        raise CameraError(f"the request failed ({type(error).__name__})") from None


class _PinnedTransport(httpx.HTTPTransport):
    """Connects only to the IP addresses that were checked, also after a redirect."""

    def __init__(self, camera_host: str, trust: CameraTrust) -> None:
        super().__init__(verify=trust, trust_env=False)
        self._camera_host = camera_host
        self._addresses: dict[str, list[str]] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        host = request.url.raw_host.decode()
        if host not in self._addresses:
            is_own = request.url.host == self._camera_host
            try:
                self._addresses[host] = camera_addresses(host, may_be_link_local=is_own)
            except OSError as error:
                raise CameraError(error.strerror) from None
        addresses = self._addresses[host]
        while len(addresses) > 1:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return self._send_to(addresses[0], host, request)
            del addresses[0]
        return self._send_to(addresses[0], host, request)

    def _send_to(self, address: str, host: str, request: httpx.Request) -> httpx.Response:
        url = request.url.copy_with(host=address)
        extensions = {**request.extensions, "sni_hostname": host}
        return super().handle_request(
            httpx.Request(request.method, url, headers=request.headers, extensions=extensions)
        )


def _pictures(
    client: httpx.Client, url: httpx.URL, settings: IngestSettings, *, once: bool
) -> Iterator[tuple[bytes, datetime]]:
    while True:
        asked_at, asked_s = datetime.now(UTC), time.monotonic()
        with closing(_request(client, url)) as response:
            kind = Message()
            kind["content-type"] = response.headers.get("content-type", "image/jpeg")
            chunks = _Chunks(response, settings.timeout_s)
            if boundary := kind.get_boundary():
                for content, taken_s in backdated(_arrivals(chunks, boundary)):
                    yield content, datetime.fromtimestamp(taken_s, UTC)
                return
            if kind.get_content_maintype() in ("text", "video"):
                raise CameraError(f"it sends {kind.get_content_type()}, not MJPEG or a picture")
            yield b"".join(chunks), asked_at
        if once:
            return
        time.sleep(max(0, asked_s + settings.snapshot_interval_s - time.monotonic()))


def _arrivals(chunks: "_Chunks", boundary: str) -> Iterator[tuple[bytes, float]]:
    for content in split_parts(chunks, boundary):
        yield content, time.time()
        chunks.next_picture()


def _request(client: httpx.Client, url: httpx.URL) -> httpx.Response:
    """Ask first without the password: a camera that offers Digest then never gets it in clear."""
    request = client.build_request("GET", url.copy_with(username=None, password=None))
    response = client.send(request, stream=True)
    if response.status_code == httpx.codes.UNAUTHORIZED and url.userinfo:
        response.close()
        digest = "digest" in response.headers.get("www-authenticate", "").lower()
        client.auth = (httpx.DigestAuth if digest else httpx.BasicAuth)(url.username, url.password)
        response = client.send(request, stream=True)
    if not response.is_success:
        response.close()
        status = response.status_code
        raise CameraError(f"it answered {status} {httpx.codes.get_reason_phrase(status)}")
    return response


class _Chunks:
    """A response's bytes, within limits: the socket's own timeout lets a trickle go on for ever."""

    def __init__(self, response: httpx.Response, timeout_s: float) -> None:
        self._response = response
        self._timeout_s = timeout_s
        self.next_picture()

    def next_picture(self) -> None:
        self._due_s = time.monotonic() + self._timeout_s
        self._size_bytes = 0

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._response.iter_bytes():
            self._size_bytes += len(chunk)
            if self._size_bytes > _MAX_PICTURE_BYTES:
                raise CameraError(f"a picture has more than {_MAX_PICTURE_BYTES:,} bytes")
            if time.monotonic() > self._due_s:
                raise CameraError.silent(self._timeout_s)
            yield chunk


def split_parts(chunks: Iterable[bytes], boundary: str) -> Iterator[bytes]:
    """The body of each part: at once if it states its length, or else at the next boundary.

    Cameras disagree on whether the declared boundary has its two dashes, and on line endings,
    which is why a strict MIME parser will not do.
    """
    delimiter = re.compile(re.escape(b"--" + boundary.lstrip("-").encode()))
    buffer = _ByteBuffer(iter(chunks))
    try:
        buffer.until(re.compile(re.escape(boundary.lstrip("-").encode())))
        while True:
            length = _LENGTH.search(buffer.until(_BLANK_LINE))
            if length:
                yield buffer.take(int(length[1]))
            elif body := _without_line_end(buffer.until(delimiter)):
                yield body
    except EOFError:
        return


def _without_line_end(body: bytes) -> bytes:
    """Only the boundary's own: a JPEG with no end marker may end in any byte."""
    return (
        body.rstrip(b"-").removesuffix(b"\n").removesuffix(b"\r") if body.strip(b"\r\n-") else b""
    )


class _ByteBuffer:
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._held = bytearray()

    def take(self, count: int) -> bytes:
        while len(self._held) < count:
            self._fill()
        taken = bytes(self._held[:count])
        del self._held[:count]
        return taken

    def until(self, pattern: re.Pattern[bytes]) -> bytes:
        searched = 0
        while not (found := pattern.search(self._held, searched)):
            searched = max(0, len(self._held) - len(pattern.pattern))
            self._fill()
        return self.take(found.end())[: found.start()]

    def _fill(self) -> None:
        chunk = next(self._chunks, None)
        if chunk is None:
            raise EOFError
        self._held += chunk
