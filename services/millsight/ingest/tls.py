"""How a camera proves who it is, over https and rtsps alike, before it is sent any login."""

import hashlib
import selectors
import socket
import ssl
import threading
from contextlib import suppress
from typing import Any, Self

import certifi

from millsight.ingest.frames import CameraError

_CHUNK_BYTES = 2**16
_POLL_S = 0.2


class CameraTrust(ssl.SSLContext):
    """Accepts the one certificate with this fingerprint or, given none, what browsers would.

    A factory certificate is signed by nobody, names no real host and may have expired, so its
    fingerprint is all that can be checked.
    """

    def __new__(cls, _certificate_sha256: str | None) -> Self:
        return super().__new__(cls, ssl.PROTOCOL_TLS_CLIENT)

    def __init__(self, certificate_sha256: str | None) -> None:
        self._certificate_sha256 = certificate_sha256
        # Python's own list leaves out the RSA key exchange, which is all that older cameras have.
        self.set_ciphers("DEFAULT")
        if certificate_sha256:
            self.check_hostname, self.verify_mode = False, ssl.CERT_NONE
        else:
            self.load_default_certs()
            self.load_verify_locations(certifi.where())

    def wrap_socket(self, sock: socket.socket, *args: Any, **options: Any) -> ssl.SSLSocket:
        peer, timeout_s = sock.getpeername()[:2], sock.gettimeout()
        try:
            secured = super().wrap_socket(sock, *args, **options)
        except ssl.SSLCertVerificationError as error:
            shown = _shown_certificate(peer, options.get("server_hostname"), timeout_s)
            raise CameraError(
                f"its certificate is not trusted ({error.verify_message}). If it is the camera's "
                f'own, set certificate_sha256 = "{shown}" for this camera'
            ) from None
        except ssl.SSLError as error:
            raise CameraError(
                f"it does not speak TLS 1.2 or later on this port ({error.reason})"
            ) from None
        if self._certificate_sha256 not in (None, shown := _fingerprint(secured)):
            secured.close()
            raise CameraError(
                f"its certificate is {shown}, not the one in certificate_sha256. "
                "Change that setting only if the camera or its certificate was replaced"
            )
        return secured


class RtspTunnel:
    """Carries one plain RTSP connection from a loopback port to a camera that was verified.

    FFmpeg's own TLS cannot check a fingerprint, and it cannot be told to refuse redirects.
    """

    def __init__(self, camera: socket.socket) -> None:
        self._camera = camera
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._closed = threading.Event()
        self.port: int = self._listener.getsockname()[1]
        self.was_redirected = False
        threading.Thread(target=self._carry, name="rtsps", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _carry(self) -> None:
        # FFmpeg meets any failure here as the end of its connection.
        with suppress(OSError), self._camera, self._listener:
            if self._readable(self._listener):
                with self._listener.accept()[0] as client:
                    self._listener.close()
                    self._exchange(client)

    def _exchange(self, client: socket.socket) -> None:
        camera = self._camera
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        client.settimeout(timeout_s := camera.gettimeout())
        while ready := self._readable(client, camera):
            for source in ready:
                # What TLS sends for its own purposes looks readable, but gives nothing.
                camera.setblocking(False)
                try:
                    chunk = source.recv(_CHUNK_BYTES)
                except ssl.SSLWantReadError:
                    continue
                finally:
                    camera.settimeout(timeout_s)
                # FFmpeg would follow a redirect, and take the login along, to a peer unverified.
                self.was_redirected = chunk.startswith(b"RTSP/1.0 3")
                if not chunk or self.was_redirected:
                    return
                (client if source is camera else camera).sendall(chunk)

    def _readable(self, *sockets: socket.socket) -> list[socket.socket]:
        """Waits for any of them. Empty once the tunnel is closed."""
        with selectors.DefaultSelector() as selector:
            for each in sockets:
                selector.register(each, selectors.EVENT_READ, each)
            while not self._closed.is_set():
                if ready := selector.select(_POLL_S):
                    return [key.data for key, _ in ready]
        return []


def _shown_certificate(peer: tuple[str, int], host: str | None, timeout_s: float | None) -> str:
    """The fingerprint, from a handshake after which nothing is sent."""
    any_certificate = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    any_certificate.check_hostname, any_certificate.verify_mode = False, ssl.CERT_NONE
    any_certificate.set_ciphers("DEFAULT")
    with (
        socket.create_connection(peer, timeout_s) as plain,
        any_certificate.wrap_socket(plain, server_hostname=host) as secured,
    ):
        return _fingerprint(secured)


def _fingerprint(secured: ssl.SSLSocket) -> str:
    return hashlib.sha256(secured.getpeercert(binary_form=True) or b"").digest().hex(":").upper()
