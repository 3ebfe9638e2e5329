"""What a source and its loads are called. Of an address, only the host is ever shown."""

import errno
import ipaddress
import os
import re
import socket
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from millsight.config.cameras import CameraSettings
from millsight.errors import UsageError
from millsight.events.manifests import as_typed
from millsight.vision.files import is_video_file

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_FILING_FOLDERS = ("done", "finished", "processed", "archive", "old")
"""Finished loads are put away in these, and keep their own names."""
# Where hosting providers keep a server's keys, besides the link-local addresses.
_METADATA_HOSTS = frozenset(map(ipaddress.ip_address, ("fd00:ec2::254", "100.100.100.200")))

_YEAR, _MONTH, _DAY = "20[2-4][0-9]", "(0[1-9]|1[0-2])", "(0[1-9]|[12][0-9]|3[01])"
# A year alone may be a load's number, if the folders in it are the sides of that load.
_SIDE = r"(front|back|left|right|side|stack)[^/]*/|[0-9]/"
_DATE_FOLDERS = re.compile(
    rf"({_YEAR}/(?={_YEAR}[-_.]?{_MONTH}))?({_YEAR}[-_.]?{_MONTH}/(?={_YEAR}[-_.]?{_MONTH}))?"
    rf"{_YEAR}([-_./]?{_MONTH}([-_./]?{_DAY})?)?/(?!{_SIDE})",
    re.IGNORECASE,
)


def is_address(source: str) -> bool:
    """Also one whose scheme is mistyped or left out: errors and ids would quote it as a path."""
    has_login = "@" in source.partition(":")[2]
    return "://" in source or (has_login and not os.path.lexists(source))


def host_of(address: str) -> str:
    """The host and port. Some cameras take their password in the path or the query."""
    try:
        parts = urlsplit(address)
        # With an @ further on, what looks like the host may be the middle of a password.
        readable = "@" not in parts.path + parts.query + parts.fragment
        if parts.scheme in _SCHEMES and parts.hostname and readable:
            return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
    except ValueError:
        pass
    raise UsageError(
        "a camera's address must be like rtsp://USER:PASSWORD@HOST:PORT/PATH, or the same with "
        "http; in a password or path, write / ? # [ ] @ as %2F %3F %23 %5B %5D %40"
    )


def shown(source: str) -> str:
    """A path as it is, and an address without all that may be secret."""
    if not is_address(source):
        return source
    return f"{source.partition('://')[0].lower()}://{host_of(source)}"


def check_addresses(cameras: Mapping[str, CameraSettings]) -> None:
    """Raise UsageError for an address that could never be read."""
    for camera_id, camera in cameras.items():
        if not (camera.source and is_address(camera.source)):
            continue
        host_of(camera.source)
        is_encrypted = camera.source.lower().startswith(("https:", "rtsps:"))
        if camera.certificate_sha256 and not is_encrypted:
            raise UsageError(
                f"camera {camera_id} has a certificate_sha256, which only an https:// or rtsps:// "
                "address can check"
            )


def is_off_limits(ip_address: str) -> bool:
    """Whether it is link-local, a hosting provider's own, or no one machine's."""
    address = ipaddress.ip_address(ip_address)
    address = getattr(address, "ipv4_mapped", None) or address
    is_no_host = address.is_unspecified or address.is_multicast
    return address.is_link_local or is_no_host or address in _METADATA_HOSTS


def camera_addresses(host: str, *, may_be_link_local: bool = False) -> list[str]:
    """The IP addresses to connect to, or OSError. A second look-up could give others, unchecked.

    The settings file may give a link-local camera by its number. No name may lead to one.
    """
    with suppress(ValueError):
        if may_be_link_local:
            return [str(ipaddress.ip_address(host))]
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (UnicodeError, socket.gaierror):
        raise OSError(errno.EHOSTUNREACH, "its host is not known: check the spelling") from None
    addresses = dict.fromkeys(str(place[0]) for *_, place in found)
    if allowed := [address for address in addresses if not is_off_limits(address)]:
        return allowed
    raise OSError(
        errno.EACCES,
        "it leads to a link-local address, or another that no camera may have. "
        "Give the camera a fixed address on the mill's network",
    )


def name_sources(sources: Sequence[str], cameras: Mapping[str, CameraSettings]) -> dict[str, str]:
    """Give each source a camera id: the name of its folder, file or host.

    A source that one of `cameras` already reads is that camera, or its logs would count twice.
    """
    readers = {_place(each.source): name for name, each in cameras.items() if each.source}
    named: dict[str, str] = {}
    for source in sources:
        name = readers.get(_place(source)) or plain_name(source)
        numbered = (name if number == 1 else f"{name}-{number}" for number in count(1))
        named[next(free for free in numbered if free not in named)] = source
    return named


def printable(name: object) -> str:
    """A file's name may be in any encoding, but events and the database are UTF-8."""
    return str(name).encode(errors="backslashreplace").decode()


def _place(source: str) -> str | Path:
    return source if is_address(source) else Path(source).resolve()


def plain_name(source: str) -> str:
    if is_address(source):
        return host_of(source).replace(":", "-")
    path = Path(source).resolve()
    return printable(path.name if path.is_dir() else path.stem) or "camera"


class LoadNames:
    """Which load a file's frames belong to, going by the folders that it lies in."""

    def __init__(self, source: Path, declared: Collection[str], *, load_per_folder: bool) -> None:
        """Unless told, a folder is a load only if it is `declared`: it may as well be a date."""
        self._source_name = as_typed(plain_name(str(source)))
        self.declared = declared
        self._load_per_folder = load_per_folder

    def of(self, name_in_source: str) -> str | None:
        *folders, file = map(as_typed, name_in_source.split("/"))
        if self._load_per_folder and folders:
            declared = next((name for name in folders if name in self.declared), None)
            return declared or _load_folder(folders)
        video = [Path(file).stem] if is_video_file(Path(file)) else []
        names = (*folders, *video, self._source_name)
        return next((name for name in names if name in self.declared), None)


def _load_folder(folders: list[str]) -> str:
    """The first below a filing folder and any that make up a date, as in `2027/01/04/L1`."""
    if len(folders) > 1 and folders[0].casefold() in _FILING_FOLDERS:
        return _load_folder(folders[1:])
    path = "/".join(folders) + "/"
    if not (date := _DATE_FOLDERS.match(path)):
        return folders[0]
    below = folders[date[0].count("/") :]
    if below:
        return below[len(below) > 1 and below[0].casefold() in _FILING_FOLDERS]
    # `2027/01/04` is 2027-01-04, and so is `2027/2027-01-04`.
    return folders[-1] if len(folders[-1]) > len("01-04") else "-".join(folders)
