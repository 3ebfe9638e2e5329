"""What a source and its loads are called. Of an address, only the host is ever shown."""

import os
from collections.abc import Collection, Mapping, Sequence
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
            is_filed = len(folders) > 1 and folders[0].casefold() in _FILING_FOLDERS
            return next((name for name in folders if name in self.declared), folders[is_filed])
        video = [Path(file).stem] if is_video_file(Path(file)) else []
        names = (*folders, *video, self._source_name)
        return next((name for name in names if name in self.declared), None)
