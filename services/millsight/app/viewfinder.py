"""What a source shows now, for Set-up, and which sources Set-up may be pointed at."""

import re
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from millsight.config.cameras import CameraSettings
from millsight.config.ingest import IngestSettings
from millsight.errors import InputError, UsageError
from millsight.ingest.sources import camera_addresses, host_of, is_address
from millsight.ingest.stills import Still, Stills, file_stills, live_stills, newest_first
from millsight.vision.files import is_picture_file, is_video_file
from millsight.vision.pictures import Picture

IDLE_S = 10.0
"""A camera is let go when nobody has looked for this long: it takes only a few connections."""
FIRST_PICTURE_S = 35.0
"""It must wait for a key frame."""
_TIMED_FRAMES = 25
_TRIED_FILES = 10


def allowed_source(typed: str, folders: Sequence[Path]) -> str:
    """An address, or the whole path of a folder or file; or InputError. Nothing is connected to."""
    if not is_address(typed):
        return str(_allowed_path(typed, folders))
    try:
        host_of(typed)
    except UsageError as error:
        raise InputError(str(error)) from None
    host = urlsplit(typed).hostname or ""
    # Libraries disagree on where such characters end a host, and the check must see what they do.
    if re.search(r"[\x00-\x20\\\x7f]", typed) or not re.fullmatch(r"[a-z0-9._:-]+", host):
        raise InputError("an address needs a plain host name, and no spaces or backslashes")
    try:
        camera_addresses(host)
    except OSError as error:
        raise InputError(f"the camera at {host}: {error.strerror}") from None
    return typed


def with_login(address: str, user: str, password: str) -> str:
    scheme, _, rest = address.partition("://")
    login, _, _ = urlsplit(address).netloc.rpartition("@")
    name = quote(user, safe="") or login.partition(":")[0]
    return f"{scheme}://{name}:{quote(password, safe='')}@{rest[len(login) + bool(login) :]}"


def _allowed_path(typed: str, folders: Sequence[Path]) -> Path:
    """The answer is the same for every path outside, whether or not there is something there."""
    try:
        path = (folders[0] / typed).resolve() if folders else None
        if path is None or not _lies_in(path, folders):
            places = " or ".join(map(str, folders)) or "no folder"
            raise InputError(
                f"give an rtsp:// or http:// address, or a folder in {places}. "
                "To allow other folders, set dashboard.camera_folders"
            )
        if path.is_dir() or (path.is_file() and (is_picture_file(path) or is_video_file(path))):
            return path
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError):  # Too long, a loop of links, or a null byte.
        raise InputError("that is no folder's name") from None
    raise InputError(f"{path} is no folder, picture or video. An address is like rtsp://HOST/PATH")


def _lies_in(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.resolve().is_relative_to(folder.resolve()) for folder in folders)


class View(NamedTuple):
    picture: Picture
    previous: Picture | None = None
    """The frame before, of a video."""
    frames_per_second: float | None = None


class Viewfinder:
    """Stays connected to the latest camera that was asked for, so that its picture is live."""

    def __init__(self, settings: IngestSettings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._stream: _Stream | None = None

    def look(self, camera: CameraSettings, folders: Sequence[Path]) -> View:
        """Of a folder, only files that really lie in it or in `folders` are shown."""
        assert camera.source
        try:
            if is_address(camera.source):
                key: object = camera.source, camera.certificate_sha256
                return self._follow(key, live_stills(camera, self._settings)).view()
            return self._newest_readable(Path(camera.source), folders)
        except OSError as error:
            raise InputError(f"it cannot be read: {error.strerror}") from None

    def close(self) -> None:
        if self._stream:
            self._stream.wanted_until_s = 0

    def _newest_readable(self, source: Path, folders: Sequence[Path]) -> View:
        """The newest file may be damaged, or still on its way."""
        files = (file for file in newest_first(source) if _lies_in(file, [source, *folders]))
        refusals = []
        for file in islice(files, _TRIED_FILES):
            try:
                if is_video_file(file):
                    return self._follow(file, _in_real_time(file_stills(file))).view()
                return View(next(file_stills(file)).picture())
            except InputError as error:
                refusals.append(error)
        raise next(iter(refusals), InputError("there is no picture or video there yet: put one in"))

    def _follow(self, key: object, stills: Stills) -> "_Stream":
        with self._lock:
            if self._stream is None or self._stream.key != key or self._stream.has_ended:
                self.close()
                self._stream = _Stream(key, stills)
            self._stream.wanted_until_s = time.monotonic() + IDLE_S
            return self._stream


class _Stream:
    def __init__(self, key: object, stills: Stills) -> None:
        self.key = key
        self.has_ended = False
        self.wanted_until_s = time.monotonic() + FIRST_PICTURE_S
        self._problem = "no picture came"
        self._latest: deque[Still] = deque(maxlen=2)
        self._times_s: deque[float] = deque(maxlen=_TIMED_FRAMES)
        self._changed = threading.Condition()
        # A daemon, so that a camera that hangs cannot hold up a shutdown.
        threading.Thread(target=self._read, args=[stills], name="viewfinder", daemon=True).start()

    def view(self) -> View:
        with self._changed:
            self._changed.wait_for(lambda: self._latest or self.has_ended, FIRST_PICTURE_S)
            if not self._latest:
                raise InputError(self._problem)
            # The frames of one stream share a converter, so they are converted under the lock.
            *earlier, picture = (still.picture() for still in self._latest)
            seconds = self._times_s[-1] - self._times_s[0] if len(self._times_s) > 4 else 0
            rate = (len(self._times_s) - 1) / seconds if seconds > 0 else None
        return View(picture, earlier[0] if earlier else None, rate)

    def _read(self, stills: Stills) -> None:
        try:
            with closing(stills):
                for still in stills:
                    with self._changed:
                        self._latest.append(still)
                        self._times_s.append(still.time_s or 0)
                        self._changed.notify_all()
                    if time.monotonic() > self.wanted_until_s:
                        return
        except InputError as error:
            self._problem = str(error)
        except Exception as error:
            # A library's words may quote the address, or what the server sent.
            self._problem = f"it cannot be read ({type(error).__name__})"
        finally:
            with self._changed:
                self.has_ended = True
                self._changed.notify_all()


def _in_real_time(stills: Stills) -> Stills:
    started_s = time.monotonic()
    with closing(stills):
        for still in stills:
            time.sleep(min(1, max(0, started_s + (still.time_s or 0) - time.monotonic())))
            yield still
