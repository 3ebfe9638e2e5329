"""A folder of pictures, read once or watched."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from millsight.errors import InputError
from millsight.ingest.frames import (
    CameraError,
    FileFrames,
    Frame,
    Pause,
    as_frame,
    looks_finished,
    name_frame,
)
from millsight.ingest.sent_files import SentFiles
from millsight.ingest.sources import LoadNames, printable
from millsight.vision.files import find_pictures
from millsight.vision.pictures import MAX_MEGAPIXELS

# File times tell when a recording was copied, or how long a walker paused: neither may split it.
_RECORDING_STEP = timedelta(milliseconds=100)
_LEAST_STEP = timedelta(milliseconds=1)
_LEAST_PAUSE_S = 0.04
_PAUSES_PER_SCAN = 10
# The largest picture that we decode, uncompressed, with four channels of 16 bits.
_MAX_FILE_BYTES = MAX_MEGAPIXELS * 8_000_000


@dataclass(frozen=True, slots=True)
class Still:
    """A picture file as it was at one moment."""

    path: Path
    name: str
    """Within the source."""
    size_bytes: int
    modified_ns: int
    arrived_at: datetime
    """A copy may keep the modification time of its original, but not this."""

    @classmethod
    def at(cls, path: Path, source: Path) -> Self:
        status = path.stat()
        name = printable(path.relative_to(source).as_posix() if path != source else path.name)
        arrived_at = datetime.fromtimestamp(status.st_ctime, UTC)
        return cls(path, name, status.st_size, status.st_mtime_ns, arrived_at)

    @property
    def mark(self) -> str:
        return f"{self.size_bytes} {self.modified_ns}"

    @property
    def modified_at(self) -> datetime:
        return datetime.fromtimestamp(self.modified_ns / 1e9, UTC)

    def read(self) -> bytes:
        if self.size_bytes > _MAX_FILE_BYTES:
            raise InputError(f"the file has more than {_MAX_FILE_BYTES:,} bytes")
        return self.path.read_bytes()


@dataclass(frozen=True, slots=True)
class _Waiting:
    still: Still
    first_seen_s: float
    changed_s: float


class Folder:
    def __init__(self, path: Path, sent: SentFiles, limit_bytes: int, loads: LoadNames) -> None:
        self._path = path
        self._sent = sent
        self._limit_bytes = limit_bytes
        self._loads = loads
        self._waiting: dict[str, _Waiting] = {}
        self._refused: dict[str, Still] = {}

    def read(self) -> FileFrames:
        """The pictures that are there now, in name order."""
        files = find_pictures(self._path)
        if not files:
            yield InputError(f"{self._path}: the folder holds no pictures")
        for file in files:
            try:
                still = Still.at(file, self._path)
                if not self._was_sent(still):
                    captured_at = self._next_in_recording(still.modified_at)
                    encoded = as_frame(still.read(), self._limit_bytes)
                    yield from self._send(still, encoded, captured_at, recorded=True)
            except (OSError, InputError) as error:
                yield _unreadable(file, error)

    def watch(self, settle_s: float) -> FileFrames:
        """What is there at first is a recording; what arrives later is live."""
        while True:
            if not self._path.is_dir():
                yield CameraError("the watched folder is gone")
                continue
            scanned_s, worked_s = time.monotonic(), time.thread_time()
            try:
                self._scan(scanned_s)
            except OSError as error:  # A subfolder was removed meanwhile, or a share dropped out.
                yield CameraError(f"the watched folder cannot be listed: {error.strerror}")
                continue
            # A large folder is scanned less often, so that watching stays cheap.
            pause_s = max(_LEAST_PAUSE_S, _PAUSES_PER_SCAN * (time.thread_time() - worked_s))
            yield from self._send_whole_files(scanned_s, settle_s)
            yield Pause(pause_s)

    def _scan(self, now_s: float) -> None:
        present: dict[str, Still] = {}
        for file in find_pictures(self._path):
            with suppress(OSError):  # Renamed or removed since it was listed.
                still = Still.at(file, self._path)
                present[still.name] = still
        # A network share that drops out looks empty, and must not be sent again on its return.
        if present:
            self._sent.forget(self._sent.marks.keys() - present.keys())
            self._refused = {name: self._refused[name] for name in self._refused.keys() & present}
        earlier, self._waiting = self._waiting, {}
        for name, still in present.items():
            if not self._was_sent(still) and self._refused.get(name) != still:
                before = earlier.get(name) or _Waiting(still, now_s, now_s)
                changed_s = before.changed_s if before.still == still else now_s
                self._waiting[name] = _Waiting(still, before.first_seen_s, changed_s)

    def _send_whole_files(self, scanned_s: float, settle_s: float) -> Iterator[Frame | InputError]:
        for name, waiting in list(self._waiting.items()):
            still, unchanged_s = waiting.still, scanned_s - waiting.changed_s
            settled = unchanged_s >= settle_s
            try:
                if unchanged_s > 0:
                    yield from self._send_if_whole(still, settled=settled)
            except (OSError, InputError) as error:
                if settled:
                    self._refused[name] = still
                    yield _unreadable(still.path, error)
            if self._was_sent(still):
                del self._waiting[name]
            elif scanned_s - waiting.first_seen_s < settle_s:
                return  # Later names wait a while for this one, to stay in order.

    def _send_if_whole(self, still: Still, *, settled: bool) -> Iterator[Frame]:
        content = still.read()
        if Still.at(still.path, self._path) != still or not (settled or looks_finished(content)):
            return
        # The end of a thumbnail in a file that is half written looks like the file's own.
        encoded = as_frame(content, self._limit_bytes, prove_whole=True)
        recorded = still.arrived_at <= self._sent.began_at
        if recorded:
            # The recording must be over before the first live picture.
            latest_start = self._sent.began_at - len(self._waiting) * _RECORDING_STEP
            captured_at = self._next_in_recording(min(still.modified_at, latest_start))
        else:
            last = self._sent.last_captured_at or self._sent.began_at
            captured_at = max(still.arrived_at, last + _LEAST_STEP)
        yield from self._send(still, encoded, captured_at, recorded=recorded)

    def _send(
        self, still: Still, encoded: bytes, captured_at: datetime, *, recorded: bool
    ) -> Iterator[Frame]:
        frame_id = name_frame(still.name, hashlib.sha256(encoded).hexdigest())
        yield Frame(frame_id, captured_at, encoded, recorded, self._loads.of(still.name))
        self._sent.record(still.name, still.mark, captured_at)

    def _was_sent(self, still: Still) -> bool:
        return self._sent.marks.get(still.name) == still.mark

    def _next_in_recording(self, start: datetime) -> datetime:
        last = self._sent.last_captured_at
        return last + _RECORDING_STEP if last else start


def _unreadable(file: Path, error: OSError | InputError) -> InputError:
    return InputError(f"{file}: {error.strerror if isinstance(error, OSError) else error}")
