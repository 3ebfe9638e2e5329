"""Stands between FFmpeg and an RTSP camera, for three things that FFmpeg cannot be told to do.

It cannot check a certificate's fingerprint, or ask before it follows a redirect. And it holds each
H.264 or H.265 frame until the next begins, although RTP marks the last packet of a frame.
"""

import re
import selectors
import socket
import ssl
import struct
import threading
from contextlib import suppress

EMPTY_SLICES = {"h264": b"\x01\xc0\x3f" + 8 * b"\xff", "hevc": b"\x02\x01\x80\x7f" + 8 * b"\xff"}
"""Each seems to begin a picture, and names a parameter set that cannot exist."""

_CHUNK_BYTES = 2**18
_LONGEST_MESSAGE_BYTES = 2**17
_POLL_S = 0.2
_BLANK_LINE = re.compile(rb"\n\r*\n")
_LENGTH = re.compile(rb"^content-length:\s*(\d{1,9})", re.IGNORECASE | re.MULTILINE)
_LOCATION = re.compile(rb"^location:[ \t]*(\S*)", re.IGNORECASE | re.MULTILINE)
# RFC 2326, 10.12: a dollar sign, a channel and a length. Then the RTP header of RFC 3550, 5.1.
_FRAMING = struct.Struct("!cBH")
_RTP_HEADER = struct.Struct("!BBHII")
_RTP_VERSION_2, _MARKER = 0x80, 0x80
_RTCP_TYPES = range(192, 224)


class CameraReplies:
    """Reads what a camera sends, as it passes. No byte is ever held back."""

    def __init__(self) -> None:
        self.location: str | None = None
        """Where it redirects to."""
        self.empty_slice: bytes | None = None
        """Once set, this follows each frame, so that FFmpeg takes the next to have begun."""
        self._are_markers_true = True
        self._is_playing = False
        self._stamp: int | None = None
        self._was_marked = False
        self._unfinished = b""

    @property
    def ends_frames(self) -> bool:
        return self._are_markers_true and self.empty_slice is not None

    def pass_on(self, chunk: bytes) -> bytes:
        """What FFmpeg is to get for it. Nothing, if the connection must end."""
        if self._is_playing and not self._are_markers_true:
            return chunk
        data, passed = self._unfinished + chunk, len(self._unfinished)
        pieces, start = [], 0
        while (end := self._end_of_unit(data, start)) <= len(data):
            if data.startswith(b"$", start) and (added := self._after_packet(data, start, end)):
                pieces += [data[passed:end], added]
                passed = end
            start = end
        self._unfinished = data[start:]
        is_lost = len(self._unfinished) > _LONGEST_MESSAGE_BYTES
        self._are_markers_true &= not is_lost
        if not self._is_playing and (is_lost or self.location is not None):
            return b""
        return b"".join([*pieces, data[passed:]])

    def _end_of_unit(self, data: bytes, start: int) -> int:
        """Of the packet or RTSP message at `start`. Beyond the data if that is not yet whole."""
        if data.startswith(b"$", start):
            return start + _FRAMING.size + int.from_bytes(data[start + 2 : start + 4])
        if not (blank := _BLANK_LINE.search(data, start)):
            return len(data) + 1
        head = data[start : blank.start()].replace(b"\r", b"")
        if (location := _LOCATION.search(head)) and not head.startswith(b"RTSP/1.0 200"):
            self.location = location[1].decode(errors="replace")
        length = _LENGTH.search(head)
        return blank.end() + (int(length[1]) if length else 0)

    def _after_packet(self, data: bytes, start: int, end: int) -> bytes:
        if end - start < _FRAMING.size + _RTP_HEADER.size:
            return b""
        _, kind, number, stamp, source = _RTP_HEADER.unpack_from(data, start + _FRAMING.size)
        if kind in _RTCP_TYPES:
            return b""
        # Some cameras mark each slice, or their parameter sets, and some mark nothing.
        if self._is_playing and self._was_marked != (stamp != self._stamp):
            self._are_markers_true = False
        self._is_playing, self._stamp, self._was_marked = True, stamp, bool(kind & _MARKER)
        if not (self._was_marked and self._are_markers_true and self.empty_slice):
            return b""
        packet = _RTP_HEADER.pack(_RTP_VERSION_2, kind, number, stamp, source) + self.empty_slice
        return _FRAMING.pack(b"$", data[start + 1], len(packet)) + packet


class RtspTunnel:
    """Carries one plain RTSP connection from a loopback port to the camera."""

    def __init__(self, camera: socket.socket) -> None:
        self._camera = camera
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._closed = threading.Event()
        self.port: int = self._listener.getsockname()[1]
        self.replies = CameraReplies()
        threading.Thread(target=self._carry, name="rtsp", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _carry(self) -> None:
        # FFmpeg meets any failure here as the end of its connection.
        with suppress(OSError), self._camera, self._listener:
            self._listener.settimeout(self._camera.gettimeout())
            with self._listener.accept()[0] as client, selectors.DefaultSelector() as selector:
                self._listener.close()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                self._camera.setblocking(False)
                for each in (client, self._camera):
                    selector.register(each, selectors.EVENT_READ, each)
                while not self._closed.is_set():
                    for key, _ in selector.select(_POLL_S):
                        if not self._forward(key.data, client):
                            return

    def _forward(self, source: socket.socket, client: socket.socket) -> bool:
        """False at the connection's end."""
        try:
            chunk = source.recv(_CHUNK_BYTES)
        except ssl.SSLWantReadError:
            return True  # What TLS sends for its own purposes looks readable, but gives nothing.
        if source is client:
            self._camera.sendall(chunk)
        else:
            client.sendall(chunk := chunk and self.replies.pass_on(chunk))
        return bool(chunk)
