"""Divides the logs of a conveyor into loads."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field

from millsight.events.logs import ClosedBy
from millsight.tracking.belt.tracker import Belt
from millsight.tracking.belt.tracks import Track
from millsight.tracking.faces import CountedLog, OpenFace, Report
from millsight.tracking.frames import Frame
from millsight.tracking.saved import Saved

MOST_LATE_FRAMES = 10
"""More from a live camera, one after another, mean that its clock was set back."""
MOST_LATENESS = timedelta(minutes=1)


class Conveyor(Saved):
    """The belt outlives a load: a log that waits on the line is not counted again in the next."""

    kind: Literal["conveyor"] = "conveyor"
    belt: Belt = Field(default_factory=Belt)
    face: OpenFace | None = None
    load_id: str | None = None
    first_captured_at: datetime | None = None
    late_frames: int = 0

    @property
    def may_resume(self) -> bool:
        return self.belt.cruise_px > 0

    def take_in_order(self, frame: Frame) -> bool:
        """False for a late frame, which would look like a belt running backwards."""
        captured_at, latest = frame.moment.captured_at, self.belt.captured_at
        self.first_captured_at = self.first_captured_at or captured_at
        self.late_frames = self.late_frames + 1 if latest and captured_at < latest else 0
        if not self.late_frames:
            return True
        if frame.headers.read_at:
            # A recording may start over after a crash, but never from before its own beginning.
            is_new_clock = captured_at < self.first_captured_at - MOST_LATENESS
        else:
            is_new_clock = self.late_frames > MOST_LATE_FRAMES
        if is_new_clock:
            self.first_captured_at, self.belt.captured_at = captured_at, None
        return is_new_clock

    def advance(self, frame: Frame, faulty: bool) -> Iterator[Report]:
        """A faulty frame is followed too: a blurred log is still a log."""
        if frame.headers.load_id != self.load_id:
            yield from self.close("next_load")
            self.load_id = frame.headers.load_id
        counted = self.belt.advance(frame)
        busy = self.load_id or counted or self.belt.shows_logs
        if self.face is None and (counted or (self.load_id and not faulty)):
            self.face = OpenFace.starting_with(frame)
        if self.face is None:
            return
        self.face.faulty_frames += faulty
        if busy:
            self.face.add_frame(frame)
        elif self.face.is_quiet(frame):
            yield from self.close("quiet")
        for log in counted:
            yield self._report(self.face, log, frame)

    def close(self, closed_by: ClosedBy) -> Iterator[Report]:
        if self.face:
            yield self.face.end(closed_by)
        self.face = None

    @staticmethod
    def _report(face: OpenFace, log: Track, frame: Frame) -> CountedLog:
        crops = [] if log.end is None else [frame.crop(log.end)]
        face.scale_error = max(face.scale_error, frame.scale_error())
        counted = face.next_log(
            seen=log.crossed or frame.moment,
            frame_count=log.hits,
            ellipse=((log.at + log.drift).real, (log.at + log.drift).imag, *log.ellipse),
            readings=log.readings,
            crops=[*crops, log.early_crop] if log.early_crop else crops,
        )
        log.early_crop = None
        return counted
