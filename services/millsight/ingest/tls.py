"""How a camera proves who it is, over https and rtsps alike, before it is sent any login."""

import hashlib
import socket
import ssl
from typing import Any, Self

import certifi

from millsight.ingest.frames import CameraError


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
