"""What a camera's capture times say: its frame rate, the frames that were lost, and their order."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from statistics import median_low
from typing import NamedTuple

from millsight.tracking.frames import Frame

KEPT_INTERVALS = 9
SHORTEST_INTERVAL_S = 0.008
"""Frames that seem to come faster were stamped as they were copied, not as they were taken."""
SLOWEST_VIDEO_S = 0.5
LEAP_S = 1.0
LEAP_FRAMES = 10
MOST_LATE_FRAMES = 10
"""More from a live camera, one after another, mean that its clock was set back."""


class Interval(NamedTuple):
    """From one frame to the next."""

    start: datetime
    seconds: float
    usual_s: float | None
    """None unless frames came evenly until now."""
    is_video: bool
    """They came evenly, fast, and for longer than a few photographs would."""

    @property
    def is_pause(self) -> bool:
        return self.frames > 2.5 or (self.usual_s is None and self.seconds > LEAP_S)

    @property
    def frames(self) -> float:
        return max(self.seconds / self.usual_s, 1.0) if self.usual_s else 1.0


@dataclass
class CaptureTimes:
    first: datetime | None = None
    latest: datetime | None = None
    intervals_s: list[float] = field(default_factory=list)
    late_frames: int = 0
    leap: tuple[datetime, datetime] | None = None
    """The stretch of time that the clock last skipped."""

    def admits(self, frame: Frame) -> bool:
        """False for a late frame, which would look like a belt running backwards.

        Also for the first frame after a leap ahead, which stands only if the next bears it out.
        """
        time = frame.moment.captured_at
        if self.first is None or self.latest is None:
            return True
        if time >= self.latest:
            self.late_frames = 0
            if (time - self.latest).total_seconds() <= self._leap_s():
                return True
            is_borne_out = self.leap is not None and self.latest == self.leap[0]
            if self.leap and is_borne_out and time >= self.leap[1]:
                return True
            self.leap = self.latest, time
            return False
        self.late_frames += 1
        # A recording may start over after a crash, but only with times that it gave before.
        is_unseen = time < self.first or bool(self.leap and self.leap[0] < time < self.leap[1])
        is_set_back = not frame.headers.read_at and self.late_frames > MOST_LATE_FRAMES
        if is_set_back or (is_unseen and self.late_frames > 1):
            self.first, self.latest, self.leap = min(self.first, time), None, None
            return True
        return False

    def interval_to(self, time: datetime) -> Interval:
        start = self.latest or time
        usual_s, is_known = _steady_s(*self.intervals_s), len(self.intervals_s) == KEPT_INTERVALS
        is_video = is_known and usual_s is not None and usual_s <= SLOWEST_VIDEO_S
        return Interval(start, (time - start).total_seconds(), usual_s, is_video)

    def advance(self, time: datetime) -> Interval:
        interval = self.interval_to(time)
        if self.latest:
            self.intervals_s = [*self.intervals_s[1 - KEPT_INTERVALS :], interval.seconds]
        self.first, self.latest, self.late_frames = self.first or time, time, 0
        return interval

    def _leap_s(self) -> float:
        # Until the frame rate is known, any camera may be one that takes a picture a minute.
        return max(LEAP_S, LEAP_FRAMES * median_low(self.intervals_s or [6.0]))


@lru_cache
def _steady_s(*intervals_s: float) -> float | None:
    if len(intervals_s) < 2:
        return None
    usual_s = median_low(intervals_s)
    alike = sum(abs(seconds - usual_s) < usual_s / 4 for seconds in intervals_s)
    return usual_s if usual_s >= SHORTEST_INTERVAL_S and alike > len(intervals_s) / 2 else None
