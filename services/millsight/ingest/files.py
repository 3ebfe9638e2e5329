"""One picture or video file as frames, placed in time after the files before it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from millsight.errors import InputError
from millsight.events.base import CameraKind
from millsight.ingest.clips import Batch, ClipCutter, ClipProgress, Damage
from millsight.ingest.frames import FileFrames, Pause, SourceFrame, as_frame, clip_frame, name_frame
from millsight.ingest.sent_files import SentFiles
from millsight.ingest.sources import LoadNames, printable
from millsight.ingest.videos import Video, open_video
from millsight.vision.clips import Clip, VideoFormat
from millsight.vision.files import PICTURE_SUFFIXES, is_video_file

# File times tell when a recording was copied, or how long a walker paused: neither may split it.
PICTURE_STEP = timedelta(milliseconds=100)
_LEAST_STEP = timedelta(milliseconds=1)
# A recorder's clips follow each other with no gap, but do not arrive quite evenly.
_ARRIVAL_JITTER = timedelta(seconds=2)
# Between videos that say when they were filmed. A belt's count must know of any real gap; at a
# gate, a short one is more likely a second take than another truck.
_LEAST_KEPT_PAUSE: dict[CameraKind, timedelta] = {
    "conveyor": timedelta(seconds=2),
    "truck": timedelta(seconds=60),
}
REFUSED = " refused"
"""Ends the mark of a file whose load has been told that it cannot be read."""
_LIVE_PHOTO_SUFFIXES = (".HEIC", ".JPG", ".JPEG", ".heic", ".jpg", ".jpeg")


@dataclass(frozen=True, slots=True)
class SourceFile:
    """A file as it was at one moment."""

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
        arrived_at = datetime.fromtimestamp(status.st_ctime, UTC)
        return cls(path, _name_in(source, path), status.st_size, status.st_mtime_ns, arrived_at)

    @classmethod
    def missing(cls, path: Path, source: Path) -> Self:
        now = datetime.now(UTC)
        return cls(path, _name_in(source, path), 0, int(now.timestamp() * 1e9), now)

    @property
    def version(self) -> str:
        return f"{self.size_bytes} {self.modified_ns}"

    @property
    def is_video(self) -> bool:
        """A source that is one file may have any name, so whatever is no picture is tried."""
        return self.path.suffix.lower() not in PICTURE_SUFFIXES

    @property
    def modified_at(self) -> datetime:
        return datetime.fromtimestamp(self.modified_ns / 1e9, UTC)


class FileReader:
    """Reads the files of one source, and notes each as sent once its frames have been taken.

    `picture` and `video` raise OSError or InputError if nothing more can be read of the file.
    """

    def __init__(
        self, source: Path, kind: CameraKind, loads: LoadNames, sent: SentFiles, limit_bytes: int
    ) -> None:
        self.source = source
        self.kind = kind
        self.loads = loads
        self.sent = sent
        self.reading: str | None = None
        """Set for a source that is read once: see the frame header of that name."""
        self.recording_starts_by: datetime | None = None
        """Set for a watched folder, where the files that were there at first are a recording."""
        self._limit_bytes = limit_bytes
        self._filmed_until: datetime | None = None

    def was_sent(self, file: SourceFile) -> bool:
        return self.sent.marks.get(file.name) == file.version

    def picture(
        self, file: SourceFile, content: bytes, *, prove_whole: bool
    ) -> Iterator[SourceFrame]:
        encoded = as_frame(content, self._limit_bytes, prove_whole=prove_whole)
        frame_id = name_frame(file.name, hashlib.sha256(encoded).hexdigest())
        captured_at, self._filmed_until = self._place(file, file.modified_at), None
        recorded = not self._is_new_arrival(file)
        yield SourceFrame(
            frame_id, captured_at, encoded, recorded, self.loads.of(file.name), self.reading
        )
        self.sent.record(file.name, file.version, captured_at)

    def video(self, file: SourceFile) -> FileFrames:
        with open_video(file.path) as video:
            if not self._repeats_a_photo(file, video):
                yield from self._video_frames(file, video)
        self.sent.record(file.name, file.version, self.sent.last_captured_at or file.modified_at)

    def refusal(self, file: SourceFile, error: OSError | InputError) -> FileFrames:
        """Name the file to the user, and tell its load that it lacks a picture."""
        cause = error.strerror if isinstance(error, OSError) else error
        yield InputError(f"{file.path}: {cause}")
        mark = file.version + REFUSED
        # A source that is one unreadable file, under no load's name, makes no load to tell.
        is_of_a_load = (
            file.path != self.source or self.loads.of(file.name) or self.sent.last_captured_at
        )
        if is_of_a_load and self.sent.marks.get(file.name) != mark:
            captured_at = self._place(file, file.modified_at)
            yield self._stand_in(file, name_frame(file.name, printable(cause)), captured_at, cause)
            self.sent.record(file.name, mark, captured_at)

    def _video_frames(self, file: SourceFile, video: Video) -> FileFrames:
        with file.path.open("rb") as opened:
            digest = hashlib.file_digest(opened, "sha256").hexdigest()
        progress = digest if file.path == self.source else f"{file.name}/{digest}"
        started_at = self._place_video(file, video) + video.lead_in
        if video_format := video.clip_format():
            yield from self._clips(file, video, video_format, digest, progress, started_at)
        else:
            yield from self._jpegs(file, video, digest, progress, started_at)

    def _clips(
        self,
        file: SourceFile,
        video: Video,
        video_format: VideoFormat,
        digest: str,
        progress: str,
        started_at: datetime,
    ) -> FileFrames:
        sent_count, sent_until = int(self.sent.marks.get(progress, 0)), self.sent.last_captured_at
        resumed = ClipProgress(sent_count, sent_until) if sent_count and sent_until else None
        stream_id, load_id = name_frame(file.name, digest), self.loads.of(file.name)
        cutter = ClipCutter(file.name, digest, started_at, resumed, self._limit_bytes)
        for item in cutter.cut(video.packets()):
            match item:
                case Batch(packets, (frame_count, captured_at), is_last):
                    clip = Clip(stream_id, video_format, packets, is_last)
                    yield clip_frame(clip, recorded=True, load_id=load_id, reading=self.reading)
                    self.sent.record(progress, str(frame_count), captured_at)
                case Damage(error, (frame_count, captured_at), is_new):
                    yield InputError(f"{file.path}: {error}")
                    if is_new:
                        frame_id = name_frame(f"{file.name}#{frame_count + 1}", digest)
                        yield self._stand_in(file, frame_id, captured_at, error)
                case None:
                    yield Pause(0)

    def _jpegs(
        self, file: SourceFile, video: Video, digest: str, progress: str, started_at: datetime
    ) -> FileFrames:
        sent_count, load_id = int(self.sent.marks.get(progress, 0)), self.loads.of(file.name)
        for number, (offset, encode) in enumerate(video.jpegs(self._limit_bytes), 1):
            if number <= sent_count:
                if number == sent_count and self.sent.last_captured_at:
                    started_at = self.sent.last_captured_at - offset
                if isinstance(encode, InputError):
                    yield InputError(f"{file.path}: {encode}")
                yield Pause(0)
                continue
            frame_id, captured_at = name_frame(f"{file.name}#{number}", digest), started_at + offset
            try:
                if isinstance(encode, InputError):
                    raise encode
                encoded = encode()
            except InputError as error:
                yield InputError(f"{file.path}, frame {number}: {error}")
                yield self._stand_in(file, frame_id, captured_at, error)
            else:
                yield SourceFrame(
                    frame_id, captured_at, encoded, True, load_id, self.reading, is_video=True
                )
            self.sent.record(progress, str(number), captured_at)

    def _repeats_a_photo(self, file: SourceFile, video: Video) -> bool:
        """An iPhone saves a few seconds of film, at another size, beside each Live Photo."""
        twins = (file.path.with_suffix(suffix) for suffix in _LIVE_PHOTO_SUFFIXES)
        return video.is_live_photo and file.path != self.source and any(map(Path.exists, twins))

    def _stand_in(
        self, file: SourceFile, frame_id: str, at: datetime, cause: object
    ) -> SourceFrame:
        refused = f"{file.name}: {printable(cause)}"
        return SourceFrame(frame_id, at, b"", True, self.loads.of(file.name), self.reading, refused)

    def _is_new_arrival(self, file: SourceFile) -> bool:
        return self.recording_starts_by is not None and file.arrived_at > self.sent.began_at

    def _place_video(self, file: SourceFile, video: Video) -> datetime:
        # Some archives and container images set every file's time to zero.
        by_file_time = max(datetime.fromtimestamp(0, UTC), file.modified_at - video.length)
        start = self._place(file, video.filmed_at or by_file_time, video)
        may_split = self.kind == "conveyor" or self.loads.of(file.name) is None
        follows = self._filmed_until
        self._filmed_until = video.filmed_at and video.filmed_at + video.length
        if may_split and follows and video.filmed_at:
            is_after_pause = video.filmed_at - follows > _LEAST_KEPT_PAUSE[self.kind]
            return max(start, video.filmed_at) if is_after_pause else start
        return start

    def _place(self, file: SourceFile, own_start: datetime, video: Video | None = None) -> datetime:
        """The time of a file's first frame, which is never before the last frame sent."""
        last = self.sent.last_captured_at
        length = video.length if video else timedelta()
        follows_on = last and last + (video.frame_interval if video else PICTURE_STEP)
        if self._is_new_arrival(file):
            start = file.arrived_at - length
            if video and follows_on and start - follows_on < _ARRIVAL_JITTER:
                return follows_on
            return max(start, last + _LEAST_STEP) if last else start
        if follows_on:
            return follows_on
        if self.recording_starts_by:
            return min(own_start, self.recording_starts_by - length)
        return own_start


def _name_in(source: Path, path: Path) -> str:
    if path == source:
        return printable(path.name)
    # A subfolder that cannot be listed stands for its files, and still names their load.
    is_file = path.suffix.lower() in PICTURE_SUFFIXES or is_video_file(path)
    return printable(path.relative_to(source).as_posix()) + ("" if is_file else "/")
