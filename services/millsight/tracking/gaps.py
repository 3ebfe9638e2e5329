"""The times in which a camera saw nothing, and the doubt that each leaves on a load."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from millsight.events.base import CameraKind, derive_id
from millsight.events.doubts import Doubt, DoubtCode
from millsight.events.logs import ClosedBy, FaceEnd
from millsight.tracking.clock import Interval
from millsight.tracking.frames import ArrivedFrame, Frame
from millsight.vision.faults import Fault

OUTAGE_S = 1.0
"""At a gate, and on a belt whose speed is not yet known."""
BELT_OUTAGE_S = 0.3
UNSTEADY_OUTAGE_S = 2.5
"""Where the times are uneven, or only those of arrival, a shorter gap may be none at all."""
UNSEEN_CROSSING = 0.5
"""A belt that runs this share of the way across the picture may carry a log past unseen."""
BLIND_FRAMES = 10
TRUCK_ENDS = 3
FAR_FACTOR = 3
"""A refused picture is not of a truck that is this many times as far off in time as another."""
KEPT_GAPS = 50
NAMED_GAPS = 3


class Sight(NamedTuple):
    """What the tracker knows that bears on a gap."""

    crossing_frames: float | None = None
    """How many frames the belt takes to cross the picture at full speed."""
    is_running: bool = False
    """Logs are in sight, and moving."""


@dataclass(eq=False)
class Gap:
    kind: Literal["outage", "fault", "refusal"]
    cause: str
    load_id: str | None
    start: datetime
    end: datetime
    is_reported: bool = False
    may_be_empty_gate: bool = False
    """A plain picture with no truck in sight before it, which is as likely a wall as a cover."""
    ends_before_at: datetime | None = None
    ends_after_at: datetime | None = None
    """The nearest frames that showed ends, on each side of a refused picture."""

    def neighbours(self, quiet_s: float) -> list[datetime]:
        """Of those two, the ones whose truck a refused picture may have shown."""
        times = [time for time in (self.ends_before_at, self.ends_after_at) if time]
        apart_s = [abs((time - self.start).total_seconds()) for time in times]
        nearest_s = max(min(apart_s, default=0), OUTAGE_S / FAR_FACTOR)
        reach_s = min(FAR_FACTOR * nearest_s, quiet_s)
        return [time for time, seconds in zip(times, apart_s, strict=True) if seconds <= reach_s]

    def describe(self) -> str:
        seconds = (self.end - self.start).total_seconds()
        return f"{self.cause} for {seconds:.1f} s" if seconds >= 0.1 else self.cause


@dataclass
class Gaps:
    """One camera's gaps, each kept until the loads that it touches have been reported."""

    camera_id: str
    kind: CameraKind
    gaps: list[Gap] = field(default_factory=list)
    load_id: str | None = None
    """This and the next three are of the latest frame."""
    stack: int | None = None
    ended_load: bool = False
    is_live: bool = False
    good_ends: int = 0
    """In the latest frame without a fault."""
    has_seen_load: bool = False
    blind_frames: int = 0
    blind_since: datetime | None = None
    ends_seen_at: datetime | None = None

    def note_refusal(self, cause: str, load_id: str | None, time: datetime) -> None:
        cause = f"a picture could not be read ({cause})"
        self._add(Gap("refusal", cause, load_id, time, time, ends_before_at=self.ends_seen_at))

    def note_late_start(self, load_id: str, opened_at: datetime, first_frame_at: datetime) -> None:
        if (first_frame_at - opened_at).total_seconds() > UNSTEADY_OUTAGE_S:
            self._add(Gap("outage", "no frames came", load_id, opened_at, first_frame_at))

    def note_silence(self, last_at: datetime, sight: Sight) -> None:
        """A producer falls silent when it has finished; a live camera or a running belt has not."""
        if (self.is_live or sight.is_running) and not self.ended_load:
            self._add(Gap("outage", "the frames stopped", self.load_id, last_at, last_at))

    def note_frame(
        self, frame: Frame, interval: Interval, blinded_by: Fault | None, sight: Sight
    ) -> None:
        headers = frame.headers
        if self._is_outage(frame, interval, sight):
            end = frame.moment.captured_at
            for load_id in dict.fromkeys((self.load_id, headers.load_id)):
                self._add(Gap("outage", "no frames came", load_id, interval.start, end))
        self.has_seen_load &= headers.load_id == self.load_id
        if blinded_by:
            self.note_blind(frame, interval, blinded_by, sight)
        else:
            self._note_good(frame, interval, sight)
        self.load_id, self.stack, self.ended_load = headers.load_id, headers.stack, headers.load_end
        self.is_live = frame.is_live

    def withdraw(self, ended_at: datetime) -> None:
        """What followed the gap that ended then shows that nothing was missed."""
        self.gaps = [gap for gap in self.gaps if gap.kind == "refusal" or gap.end != ended_at]

    def withdraw_cover(self) -> None:
        if faults := [gap for gap in self.gaps if gap.kind == "fault" and "covered" in gap.cause]:
            self.gaps.remove(faults[-1])

    def add_doubt(self, face: FaceEnd, quiet_s: float) -> FaceEnd:
        gaps = [gap for gap in self.gaps if self._touches(gap, face, quiet_s)]
        if not gaps:
            return face
        for gap in gaps:
            gap.is_reported = True
        return face.model_copy(update={"doubts": [*face.doubts, self._doubt(gaps)]})

    def settle(
        self,
        closed_by: ClosedBy,
        quiet_s: float,
        now: datetime | None = None,
        is_open: bool = False,
    ) -> Iterator[FaceEnd]:
        """Forget the gaps that no load to come can touch, or all if the frames have stopped.

        One that touched no load becomes an empty load: its logs may all have passed unseen.
        """
        unreported: dict[str | None, list[Gap]] = {}
        for gap in list(self.gaps):
            if now is None:
                is_past = True
            elif gap.load_id:
                is_past = gap.load_id != self.load_id or self.ended_load
            else:
                is_past = not is_open and (now - gap.end).total_seconds() > quiet_s
            if is_past:
                self.gaps.remove(gap)
                # Between trucks a gate has nothing to count.
                matters = gap.load_id or gap.kind == "refusal" or self.kind == "conveyor"
                if matters and not gap.is_reported:
                    unreported.setdefault(gap.load_id, []).append(gap)
        for gaps in unreported.values():
            yield self._empty_load(gaps, closed_by)

    def _is_outage(self, frame: Frame, interval: Interval, sight: Sight) -> bool:
        headers = frame.headers
        is_timed = headers.captured_at is not None and interval.usual_s is not None
        if self.kind == "truck":
            is_long = is_timed and interval.is_video and interval.frames > 3
            is_long &= interval.seconds > OUTAGE_S and headers.stack == self.stack
            is_meant = headers.load_id or frame.is_live or interval.seconds <= frame.quiet_s
        else:
            if is_timed and sight.crossing_frames:
                lost_frames = interval.frames - 1
                is_long = lost_frames > UNSEEN_CROSSING * sight.crossing_frames
                is_long &= lost_frames > 0.5 and interval.seconds > BELT_OUTAGE_S
            else:
                is_long = interval.seconds > (OUTAGE_S if is_timed else UNSTEADY_OUTAGE_S)
                is_long &= interval.frames > 3 or (interval.usual_s is None and self.has_seen_load)
            is_meant = headers.load_id or frame.camera.source or interval.seconds <= frame.quiet_s
        # A producer may well send nothing between one load and the next.
        is_one_run = sight.is_running or bool(is_meant and headers.load_id == self.load_id)
        return is_long and is_one_run and not self.ended_load

    def note_blind(
        self, frame: ArrivedFrame, interval: Interval, fault: Fault, sight: Sight
    ) -> None:
        time, load_id = frame.moment.captured_at, frame.headers.load_id
        self.blind_since, self.blind_frames = self.blind_since or time, self.blind_frames + 1
        # Until a named load has a good frame, it may be lost altogether.
        if not (self._is_long_blind(time, interval, sight) or (load_id and not self.has_seen_load)):
            return
        key = "fault", load_id, self.blind_since
        gap = next((gap for gap in self.gaps if (gap.kind, gap.load_id, gap.start) == key), None)
        if gap is None:
            gap = Gap("fault", f"the picture was {fault}", load_id, self.blind_since, time)
            self._add(gap)
        gap.end = time
        if self.kind == "truck" and fault == "covered" and interval.is_video:
            gap.may_be_empty_gate = self.good_ends < TRUCK_ENDS

    def _note_good(self, frame: Frame, interval: Interval, sight: Sight) -> None:
        self.good_ends, self.has_seen_load = len(frame.listed), True
        if frame.listed:
            self.ends_seen_at = frame.moment.captured_at
            for gap in self.gaps:
                gap.ends_after_at = gap.ends_after_at or self.ends_seen_at
        if self.blind_since is None:
            return
        is_long = self._is_long_blind(interval.start, interval, sight)
        for gap in list(self.gaps):
            if (gap.kind, gap.start) == ("fault", self.blind_since):
                was_wall = gap.may_be_empty_gate and self.good_ends < TRUCK_ENDS
                gap.may_be_empty_gate = False
                if gap.load_id == frame.headers.load_id and (was_wall or not is_long):
                    self.gaps.remove(gap)
        self.blind_since, self.blind_frames = None, 0

    def _is_long_blind(self, time: datetime, interval: Interval, sight: Sight) -> bool:
        if self.kind == "truck":
            seconds = (time - (self.blind_since or time)).total_seconds()
            return seconds >= OUTAGE_S or not interval.is_video
        if sight.crossing_frames:
            return self.blind_frames > UNSEEN_CROSSING * sight.crossing_frames
        return self.blind_frames >= BLIND_FRAMES

    def _add(self, gap: Gap) -> None:
        self.gaps.append(gap)
        if len(self.gaps) > KEPT_GAPS:
            # Two of one load become one, so that a long run of gaps loses no load's doubt.
            twin = next((old for old in self.gaps[-2::-1] if old.load_id == gap.load_id), None)
            if twin:
                self.gaps.remove(twin)
                gap.start = min(twin.start, gap.start)

    def _touches(self, gap: Gap, face: FaceEnd, quiet_s: float) -> bool:
        if gap.may_be_empty_gate and face.log_count:
            gap.is_reported = True
            return False
        if gap.load_id or face.load_id_given:
            return gap.load_id == face.load_id
        if self.kind == "truck" and gap.kind == "refusal":
            times = gap.start, *gap.neighbours(quiet_s)
            return any(face.started_at <= time <= face.ended_at for time in times)
        margin = timedelta(seconds=OUTAGE_S if self.kind == "truck" else quiet_s)
        return gap.start - margin <= face.ended_at and face.started_at <= gap.end + margin

    def _doubt(self, gaps: list[Gap]) -> Doubt:
        causes = "; ".join(dict.fromkeys(gap.describe() for gap in gaps[:NAMED_GAPS]))
        more = "; and more" if len(gaps) > NAMED_GAPS else ""
        message = (
            f"camera {self.camera_id} missed part of this load: {causes}{more}. "
            "Logs may have passed unseen, so check the count"
        )
        return Doubt(code=DoubtCode.FRAMES_MISSING, message=message)

    def _empty_load(self, gaps: list[Gap], closed_by: ClosedBy) -> FaceEnd:
        first = gaps[0]
        known_by = first.load_id or "", first.cause, first.start.isoformat()
        face_id = derive_id("gap", self.camera_id, *known_by)
        return FaceEnd(
            id=derive_id(face_id, "end"),
            camera_id=self.camera_id,
            kind=self.kind,
            load_id=first.load_id or f"{self.camera_id}-{face_id[:12]}",
            load_id_given=first.load_id is not None,
            face_id=face_id,
            started_at=first.start,
            ended_at=max(gap.end for gap in gaps),
            log_count=0,
            frame_count=0,
            ends_load=True,
            closed_by=closed_by,
            doubts=[self._doubt(gaps)],
        )
