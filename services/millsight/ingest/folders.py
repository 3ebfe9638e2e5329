"""Which files of a source are sent, and when: all of them once, or each as it arrives."""

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from millsight.errors import InputError
from millsight.events.base import derive_id
from millsight.ingest.files import PICTURE_STEP, REFUSED, FileReader, SourceFile
from millsight.ingest.frames import CameraError, FileFrames, Pause, looks_finished
from millsight.ingest.sources import printable
from millsight.ingest.videos import is_finished_video
from millsight.vision import jpeg
from millsight.vision.files import find_pictures, is_readable_file, name_order, read_picture_bytes

_LEAST_PAUSE_S = 0.04
_PAUSES_PER_SCAN = 10
# A recorder may hold back several seconds of film between its writes.
_SETTLES_FOR_OPEN_VIDEO = 10
_REMEMBER_GONE_S = 60


def read_once(reader: FileReader) -> FileFrames:
    """The files that are there now, in name order; or the source itself, if it is a file."""
    source = reader.source
    files = [_as_found(path, source) for path in find_pictures(source, videos_too=True)]
    if not files:
        yield InputError(f"{source}: the folder holds no pictures or videos")
    reader.reading = derive_id("reading", *(f"{file.name} {file.size_bytes}" for file in files))
    for file in files:
        if reader.was_sent(file):
            continue
        try:
            if file.is_video:
                yield from reader.video(file)
            else:
                content = read_picture_bytes(file.path)
                yield from reader.picture(file, content, prove_whole=False)
        except (OSError, InputError) as error:
            yield from reader.refusal(file, error)


@dataclass(frozen=True, slots=True)
class _Waiting:
    file: SourceFile
    first_seen_s: float
    changed_s: float


class WatchedFolder:
    """What is there at first is a recording; what arrives later is live."""

    def __init__(self, reader: FileReader, settle_s: float) -> None:
        self._reader = reader
        self._sent = reader.sent
        self._path = reader.source
        self._settle_s = settle_s
        self._waiting: dict[str, _Waiting] = {}
        self._refused: dict[str, SourceFile] = {}
        self._causes: dict[str, str] = {}
        self._gone_since_s: dict[str, float] = {}
        self._listed: dict[Path, set[str]] = {}
        """The files of the latest scan, by folder."""

    @property
    def refusals(self) -> list[str]:
        """Each file that is there now and cannot be read, with the cause."""
        return [f"{name}: {cause}" for name, cause in self._causes.items()]

    def frames(self) -> FileFrames:
        scan_due_s = 0.0
        while True:
            if not self._path.is_dir():
                yield CameraError("the watched folder is gone")
                continue
            looked_s, worked_s = time.monotonic(), time.thread_time()
            is_scan = looked_s >= scan_due_s
            try:
                (self._scan if is_scan else self._note_arrivals)(looked_s)
            except OSError as error:  # A subfolder was removed meanwhile, or a share dropped out.
                yield CameraError(f"the watched folder cannot be listed: {error.strerror}")
                continue
            # A large folder is looked at less often, so that watching stays cheap.
            pause_s = max(_LEAST_PAUSE_S, _PAUSES_PER_SCAN * (time.thread_time() - worked_s))
            if is_scan:
                scan_due_s, pause_s = time.monotonic() + pause_s, _LEAST_PAUSE_S
            yield from self._send_whole_files(looked_s)
            yield Pause(pause_s)

    def _note_arrivals(self, now_s: float) -> None:
        """Between scans: only the names that are new in the known folders, which is far quicker."""
        listed = {folder: _names_in(folder) for folder in self._listed}
        gone = set().union(*(self._listed[folder] - names for folder, names in listed.items()))
        paths = [waiting.file.path for waiting in self._waiting.values()]
        for folder, names in listed.items():
            # One that was moved is left for the scan, which knows whether it was sent.
            new = (folder / name for name in names - self._listed[folder] - gone)
            paths += filter(is_readable_file, new)
        files = []
        for path in sorted(set(paths), key=name_order):
            with suppress(OSError):
                files.append(SourceFile.at(path, self._path))
        self._wait_for(files, now_s)

    def _scan(self, now_s: float) -> None:
        present: dict[str, SourceFile] = {}
        paths = find_pictures(self._path, videos_too=True)
        self._listed = {folder: set() for folder in (self._path, *(path.parent for path in paths))}
        for path in paths:
            self._listed[path.parent].add(path.name)
            with suppress(OSError):  # Renamed or removed since it was listed.
                file = SourceFile.at(path, self._path)
                present[file.name] = file
        # A network share that drops out looks empty, and must not be sent again on its return.
        if present:
            self._follow_moves(present, now_s)
            self._refused = {name: self._refused[name] for name in self._refused.keys() & present}
        self._causes = {
            name: cause
            for name, cause in self._causes.items()
            if name in present and present[name] == self._refused.get(name)
        }
        self._wait_for(present.values(), now_s)

    def _wait_for(self, files: Iterable[SourceFile], now_s: float) -> None:
        earlier, self._waiting = self._waiting, {}
        for file in files:
            name = file.name
            if not self._reader.was_sent(file) and self._refused.get(name) != file:
                before = earlier.get(name) or _Waiting(file, now_s, now_s)
                changed_s = before.changed_s if before.file == file else now_s
                self._waiting[name] = _Waiting(file, before.first_seen_s, changed_s)
        # The recording must be over before the first live picture.
        self._reader.recording_starts_by = self._sent.began_at - len(self._waiting) * PICTURE_STEP

    def _follow_moves(self, present: Mapping[str, SourceFile], now_s: float) -> None:
        """A file that was sent and then moved, as into `done/`, is not a new picture."""
        marks, loads = self._sent.marks, self._reader.loads
        # A video's progress is kept under its name and a slash.
        gone = [name for name in marks.keys() - present if name.rpartition("/")[0] not in present]
        progress = {name.rpartition("/")[0]: name for name in gone}
        by_version = {
            (PurePosixPath(name).name, marks[name].removesuffix(REFUSED)): name for name in gone
        }
        for name in present.keys() - marks if gone else ():
            old = by_version.pop((PurePosixPath(name).name, present[name].version), None)
            # Moved to another declared load, it was filed wrongly, and that load needs it.
            if old and (loads.of(name) == loads.of(old) or loads.of(name) not in loads.declared):
                self._sent.rename(old, name)
                if old in progress:
                    self._sent.rename(progress[old], name + progress[old].removeprefix(old))
        self._gone_since_s = {
            name: self._gone_since_s.get(name, now_s) for name in gone if name in marks
        }
        self._sent.forget(
            name for name, gone_s in self._gone_since_s.items() if now_s - gone_s > _REMEMBER_GONE_S
        )

    def _send_whole_files(self, scanned_s: float) -> FileFrames:
        for name, waiting in list(self._waiting.items()):
            file, unchanged_s = waiting.file, scanned_s - waiting.changed_s
            try:
                if unchanged_s > 0:
                    yield from self._send_if_whole(file, unchanged_s)
            except (OSError, InputError) as error:
                if unchanged_s >= self._settle_s and self._is_unchanged(file):
                    self._refused[name] = file
                    self._causes[name] = printable(getattr(error, "strerror", error))
                    yield from self._reader.refusal(file, error)
            if self._reader.was_sent(file):
                del self._waiting[name]
            elif scanned_s - waiting.first_seen_s < self._settle_s:
                return  # Later names wait a while for this one, to stay in order.

    def _send_if_whole(self, file: SourceFile, unchanged_s: float) -> FileFrames:
        settled = unchanged_s >= self._settle_s
        if file.is_video:
            left_alone = unchanged_s >= _SETTLES_FOR_OPEN_VIDEO * self._settle_s
            is_ready = left_alone or (settled and is_finished_video(file.path))
            if is_ready and self._is_unchanged(file):
                yield from self._reader.video(file)
            return
        content = read_picture_bytes(file.path)
        # A belt cannot wait to see whether a JPEG with no end marker grows: its rows will tell.
        is_urgent_jpeg = self._reader.kind == "conveyor" and content.startswith(jpeg.START)
        if (settled or is_urgent_jpeg or looks_finished(content)) and self._is_unchanged(file):
            # The end of a thumbnail in a file that is half written looks like the file's own.
            yield from self._reader.picture(file, content, prove_whole=True)

    def _is_unchanged(self, file: SourceFile) -> bool:
        return _as_found(file.path, self._path) == file


def _names_in(folder: Path) -> set[str]:
    try:
        return set(os.listdir(folder))  # noqa: PTH208
    except OSError:  # The next scan gives the cause.
        return set()


def _as_found(path: Path, source: Path) -> SourceFile:
    try:
        return SourceFile.at(path, source)
    except OSError:  # Reading it gives the cause.
        return SourceFile.missing(path, source)
