"""Cameras on loopback that send at a steady rate, whether or not the reader keeps up."""

import asyncio
import json
import socket
import time
from bisect import bisect_right
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from fractions import Fraction
from itertools import cycle
from pathlib import Path
from typing import Any

import av
from tests.support.broker import free_ports


class Camera:
    stamp_error_s = 0.0
    """How much earlier than its sending ingest may stamp a frame."""

    def __init__(self, interval_s: float) -> None:
        self.interval_s = interval_s
        self.captured_s: list[float] = []

    def number_of(self, captured_at: str) -> int:
        """Of the frame that ingest stamped with this time, from 1."""
        stamp_s = datetime.fromisoformat(captured_at).timestamp()
        return bisect_right(self.captured_s, stamp_s + self.stamp_error_s)

    async def _paced(self, frames: Iterable[Any]) -> AsyncIterator[Any]:
        due_s = time.time()
        for frame in cycle(frames):
            await asyncio.sleep(due_s - time.time())
            self.captured_s.append(time.time())
            yield frame
            due_s += self.interval_s


class MjpegCamera(Camera):
    def __init__(self, files: Iterable[Path], interval_s: float) -> None:
        super().__init__(interval_s)
        self._pictures = [file.read_bytes() for file in sorted(files)]

    @asynccontextmanager
    async def streaming(self) -> AsyncIterator[str]:
        async with await asyncio.start_server(self._stream, "127.0.0.1", 0) as server:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"

    async def _stream(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(
            b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=b\r\n\r\n"
        )
        sending = asyncio.create_task(self._send(writer))
        with suppress(ConnectionError):
            await reader.read()
        sending.cancel()
        writer.close()

    async def _send(self, writer: asyncio.StreamWriter) -> None:
        async for picture in self._paced(self._pictures):
            writer.write(b"--b\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(picture), picture))


class RtspCamera(Camera):
    """Plays a video through MediaMTX, which must be on the PATH."""

    stamp_error_s = 0.015

    def __init__(self, video: Path, interval_s: float) -> None:
        super().__init__(interval_s)
        self._video = video

    @asynccontextmanager
    async def streaming(self) -> AsyncIterator[str]:
        host = f"127.0.0.1:{free_ports()}"
        settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
            "logLevel": "error",
            "rtspAddress": host,
            "rtspTransports": ["tcp"],
            "paths": {"belt": {}},
        }
        settings_file = self._video.with_name("mediamtx.yml")
        settings_file.write_text(json.dumps(settings))
        server = await asyncio.create_subprocess_exec("mediamtx", settings_file)
        await asyncio.sleep(1)
        playing = asyncio.create_task(self._play(f"rtsp://{host}/belt"))
        try:
            yield f"rtsp://{host}/belt"
        finally:
            playing.cancel()
            await asyncio.wait([playing])
            server.terminate()
            await server.wait()

    async def _play(self, address: str) -> None:
        options = {"rtsp_transport": "tcp"}
        with av.open(self._video) as video, av.open(address, "w", "rtsp", options=options) as out:
            stream = out.add_stream_from_template(video.streams.video[0])
            out.start_encoding()
            _send_without_delay()
            time_base = Fraction(self.interval_s).limit_denominator(1000)
            async for content in self._paced([bytes(each) for each in video.demux() if each.size]):
                packet = av.Packet(content)
                packet.stream, packet.time_base = stream, time_base
                packet.pts = packet.dts = len(self.captured_s)
                out.mux(packet)


def _send_without_delay() -> None:
    """FFmpeg has no such option for RTSP, and would hold back the end of a frame for 40 ms."""
    for descriptor in Path("/proc/self/fd").iterdir():
        with (
            suppress(OSError),
            socket.fromfd(int(descriptor.name), socket.AF_INET, socket.SOCK_STREAM) as copy,
        ):
            copy.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
