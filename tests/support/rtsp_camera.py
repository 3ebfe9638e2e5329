"""A camera on loopback: MediaMTX, and a thread that films some pictures for it, over and over."""

import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress
from fractions import Fraction
from itertools import cycle

import av
import pytest
from tests.support.broker import free_ports


def listening():
    return socket.create_server(("127.0.0.1", 0))


def host_of(listener):
    return f"127.0.0.1:{listener.getsockname()[1]}"


class RtspCamera:
    def __init__(self, folder, pictures, certificate=None, rate_hz=25, codec="libx264", **tuning):
        if not shutil.which("mediamtx"):
            pytest.skip("needs an RTSP server: put mediamtx on the PATH")
        self._pictures, self._rate_hz, self._codec = pictures, rate_hz, codec
        self._tuning = {"tune": "zerolatency", "preset": "ultrafast", "g": "5"} | tuning
        self.filmed, self.most_filmed = 0, float("inf")
        port = free_ports(2)
        self.host, secure_host = f"127.0.0.1:{port}", f"127.0.0.1:{port + 1}"
        self.secure_address = f"rtsps://admin:secret%40@{secure_host}/belt"
        self.address = f"rtsp://admin:secret%40@{self.host}/belt"
        user = {"user": "admin", "pass": "secret@", "permissions": [{"action": "read"}]}
        settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
            "logLevel": "error",
            "rtspAddress": self.host,
            "rtspTransports": ["tcp"],
            "readTimeout": "100s",  # Or a camera that pauses would be taken to have ended.
            "authInternalUsers": [user, {"user": "any", "permissions": [{"action": "publish"}]}],
            "paths": {"belt": {}},
        }
        if certificate:
            settings |= {
                "rtspsAddress": secure_host,
                "rtspEncryption": "optional",
                "rtspServerCert": str(certificate.file),
                "rtspServerKey": str(certificate.key),
            }
        self._settings_file = folder / "mediamtx.yml"
        self._settings_file.write_text(json.dumps(settings))
        self.is_filming = threading.Event()

    def switch_on(self):
        self.server = subprocess.Popen(["mediamtx", self._settings_file])
        self._off = threading.Event()
        self._filming = threading.Thread(target=self._keep_filming)
        self._filming.start()

    def switch_off(self):
        self._off.set()
        self.server.kill()
        self.server.wait()
        self._filming.join()

    def _keep_filming(self):
        while not self._off.wait(0.05):
            with suppress(av.FFmpegError):
                self._film()

    def _film(self):
        options = {"rtsp_transport": "tcp"}
        with av.open(f"rtsp://{self.host}/belt", "w", "rtsp", options=options) as output:
            height, width = self._pictures[0].shape[:2]
            stream = output.add_stream(
                self._codec, self._rate_hz, self._tuning, width=width, height=height
            )
            due_s = time.monotonic()
            for number, picture in enumerate(cycle(self._pictures)):
                due_s = max(due_s + 1 / self._rate_hz, time.monotonic())
                if self._off.wait(due_s - time.monotonic()):
                    return
                if self.filmed >= self.most_filmed:
                    self._off.wait()
                    return
                frame = av.VideoFrame.from_ndarray(picture, "bgr24")
                frame.pts, frame.time_base = number, Fraction(1, self._rate_hz)
                output.mux(stream.encode(frame))
                self.filmed = number + 1
                self.is_filming.set()
