"""Divides the logs of a conveyor into loads."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from millsight.events.doubts import DoubtCode
from millsight.events.logs import ClosedBy
from millsight.tracking.belt.audit import Trouble
from millsight.tracking.belt.tracker import BeltTracker
from millsight.tracking.belt.tracks import Track
from millsight.tracking.clock import Interval
from millsight.tracking.faces import CountedLog, OpenFace, Report
from millsight.tracking.frames import Frame
from millsight.tracking.saved import Saved


class ConveyorState(Saved):
    """The belt outlives a load: a log that waits on the line is not counted again in the next."""

    kind: Literal["conveyor"] = "conveyor"
    belt: BeltTracker = Field(default_factory=BeltTracker)
    face: OpenFace | None = None
    load_id: str | None = None
    saw_last_frame: bool = False
    """The frame before was of this load, and had no fault."""

    @property
    def may_resume(self) -> bool:
        return self.belt.cruise_px > 0

    def advance(
        self, frame: Frame, interval: Interval, faulty: bool, stride: int
    ) -> Iterator[Report]:
        """A faulty frame is followed too: a blurred log is still a log."""
        if frame.headers.load_id != self.load_id:
            yield from self.close("next_load")
            self.load_id = frame.headers.load_id
        follows_on, self.saw_last_frame = self.saw_last_frame and not interval.is_pause, not faulty
        counted = self.belt.advance(frame, interval.frames, follows_on=follows_on, stride=stride)
        troubles = self.belt.audit.take_troubles()
        busy = self.load_id or counted or troubles or self.belt.shows_logs
        if self.face is None and (counted or troubles or (self.load_id and not faulty)):
            self.face = OpenFace.starting_with(frame)
        if self.face is None:
            return
        self.face.faulty_frames += faulty
        self._doubt(self.face, troubles)
        if busy:
            self.face.add_frame(frame)
        elif self.face.is_quiet(frame):
            yield from self.close("quiet")
        for log in counted:
            yield self._report(self.face, log, frame)

    def pass_over(self, faulty: bool) -> None:
        """Count a frame that was not searched."""
        if self.face:
            self.face.faulty_frames += faulty
            self.face.frame_count += bool(self.load_id or self.belt.shows_logs)

    def close(self, closed_by: ClosedBy) -> Iterator[Report]:
        self.belt.take_stock()
        troubles = self.belt.audit.take_troubles()
        if self.face:
            self._doubt(self.face, troubles)
            yield self.face.end(closed_by)
        self.face, self.saw_last_frame = None, False

    @staticmethod
    def _doubt(face: OpenFace, troubles: list[Trouble]) -> None:
        for trouble in troubles:
            message = f"the count from camera {face.camera_id} may be wrong, since {trouble}"
            face.doubt(DoubtCode.BELT_NOT_FOLLOWED, message)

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
