"""Counts each log on a conveyor once, as its centre crosses the decision line."""

from dataclasses import dataclass, field

import numpy as np

from millsight.tracking.belt.gallery import UNKNOWN_SIDE, PassedLog, PassedLogs
from millsight.tracking.belt.motion import Expected, follow_belt
from millsight.tracking.belt.tracks import Track
from millsight.tracking.frames import LISTED_SCORE, Frame
from millsight.vision.reidentification.assignment import NONE

MOST_ENDS = 1000
"""A frame with more is of a stack, and following them would cost the square of their number."""
MOST_TRACKS = 60
STACK_LOGS = 8
MOST_FRAMES_ELAPSED = 30.0
MOST_BLIND_FRAMES = 4
"""With no log in sight, the belt is trusted to run on for this long."""


@dataclass
class Belt:
    """Points are complex, x + iy, and speeds are in pixels a frame."""

    tracks: list[Track] = field(default_factory=list)
    passed: PassedLogs = field(default_factory=PassedLogs)
    counted: int = 0
    velocity: complex = 0j
    cruise_px: float = 0.0
    """The belt's full speed, as lately seen."""
    line_at: complex = 0j
    across_line: complex = 0j
    """A unit vector; 0 until a log has shown which way the belt runs."""
    crossing_px: float = 0.0
    """The way across the picture."""
    saw_stack: bool = False

    def advance(self, frame: Frame, frames_elapsed: float) -> list[Track]:
        """Follow the logs into this frame. Returns those newly counted, in the order of travel."""
        if len(frame.ends) > MOST_ENDS:
            self.saw_stack = True
            return []
        self._follow(frame, min(frames_elapsed, MOST_FRAMES_ELAPSED))
        self._set_aside_stack(frame)
        logs = [track for track in self.tracks if track.is_log]
        self._place_line(frame, logs)
        left, top, right, bottom = frame.window
        is_level = abs(self.across_line.real) >= abs(self.across_line.imag)
        self.crossing_px = right - left if is_level else bottom - top
        counted = []
        if self.across_line:
            for track in self.tracks:
                self._note_side(track, frame)
            due = [log for log in logs if log.number is None and self._has_crossed(log)]
            due.sort(key=lambda log: -abs(self._beyond_line(log.at + log.drift)))
            counted = [log for log in due if self._count(log, logs)]
        for log in logs:
            # A second view for the species, and the only one if it crosses unseen.
            if log.number is None and log.end is not None and not log.early_crop:
                log.early_crop = None if frame.seen[log.end].cut_by_edge else frame.crop(log.end)
        self._drop_lost(frame)
        return counted

    @property
    def shows_logs(self) -> bool:
        return any(track.is_log and track.end is not None for track in self.tracks)

    @property
    def is_running(self) -> bool:
        return self.shows_logs and abs(self.velocity) > 0.2 * self.cruise_px

    @property
    def kept_sight(self) -> bool:
        return self.shows_logs

    @property
    def crossing_frames(self) -> float | None:
        return self.crossing_px / self.cruise_px if self.across_line and self.cruise_px else None

    def _follow(self, frame: Frame, frames_elapsed: float) -> None:
        taken = set()
        if len(self.tracks) > MOST_TRACKS:
            # Pictures of stacks, one after another: what was seen just once will not come again.
            self.tracks = [track for track in self.tracks if track.hits > 1 or not track.missed]
        if self.tracks:
            rows = [track.row() for track in self.tracks]
            ends, shift, seen_moving = follow_belt(
                np.array(rows, np.float32),
                np.array([track.look for track in self.tracks]),
                frame.spots,
                frame.descriptors,
                Expected(self.velocity, self.cruise_px, frames_elapsed, frame.window),
            )
            for track, end in zip(self.tracks, ends.tolist(), strict=True):
                if end == NONE:
                    track.miss(shift if seen_moving else None, self.velocity)
                else:
                    track.see(frame, end)
                    taken.add(end)
            if seen_moving:
                self._note_speed(shift, frames_elapsed)
        new_ends = (end for end in range(len(frame.ends)) if end not in taken)
        self.tracks += [Track.start(frame, end, self.velocity) for end in new_ends]

    def _set_aside_stack(self, frame: Frame) -> None:
        """Logs piled several high are a stack that passes, and a count at a line would be wrong."""
        moving = [
            track
            for track in self.tracks
            if track.steps and track.end is not None and frame.seen[track.end].score >= LISTED_SCORE
        ]
        if len(moving) < STACK_LOGS:
            return
        centres = np.array([track.at for track in moving])
        diameters = np.array([track.diameter_px for track in moving])
        touching = np.abs(centres[:, None] - centres) < 0.7 * (diameters[:, None] + diameters)
        # A log touches itself and two others in a row, and five in all in two rows.
        if np.count_nonzero(touching.sum(axis=1) > 5) >= len(moving) / 8:
            self.saw_stack = True
            for track in moving:
                track.in_stack = True

    def _drop_lost(self, frame: Frame) -> None:
        kept = []
        for track in self.tracks:
            if not track.is_lost(frame.window):
                kept.append(track)
            elif track.number is not None and track.side != track.seen_side:
                self.passed.move(track.number, UNKNOWN_SIDE)
        self.tracks = kept

    def _note_speed(self, shift: complex, frames_elapsed: float) -> None:
        if abs(shift / frames_elapsed - self.velocity) < abs(shift - self.velocity):
            shift /= frames_elapsed
        self.velocity = shift
        if abs(shift) > self.cruise_px:
            self.cruise_px = abs(shift)
        else:
            # In proportion to the speed, so that a long stop does not wear it down.
            self.cruise_px -= 0.1 * abs(shift) * (1 - abs(shift) / (self.cruise_px or 1))

    def _place_line(self, frame: Frame, logs: list[Track]) -> None:
        if frame.camera.decision_line:
            start, end = (complex(*point) for point in frame.camera.decision_line)
            self.line_at, self.across_line = start, 1j * (end - start) / abs(end - start)
            return
        left, top, right, bottom = frame.window
        self.line_at = complex(left + right, top + bottom) / 2
        if not logs:
            return
        heading = max((log.footing - log.origin for log in logs), key=abs)
        across = 1 + 0j if abs(heading.real) >= abs(heading.imag) else 1j
        if not self.across_line:
            self.across_line = across
        elif across != self.across_line and self._has_turned(logs):
            self.across_line, self.passed = across, PassedLogs()

    def _has_turned(self, logs: list[Track]) -> bool:
        """Whether every log runs along the line: the camera was turned, or a first guess wrong."""
        paths = (((log.footing - log.origin) / self.across_line, log.diameter_px) for log in logs)
        return all(abs(path.imag) > max(3 * abs(path.real), size) for path, size in paths)

    def _beyond_line(self, point: complex) -> float:
        return ((point - self.line_at) / self.across_line).real

    def _side(self, point: complex) -> int:
        return 1 if self._beyond_line(point) >= 0 else -1

    def _note_side(self, track: Track, frame: Frame) -> None:
        trusted = track.missed <= MOST_BLIND_FRAMES or track.is_lost(frame.window)
        side = self._side(track.at + track.drift * (trusted or track.crossed is not None))
        if track.end is not None:
            track.seen_side = side
        if track.number is not None:
            if side != track.side:
                track.side = side
                self.passed.move(track.number, side)
        elif side != self._side(track.origin) or self._was_missed_at_line(track):
            track.crossed, track.side = track.crossed or frame.moment, side
        else:
            track.crossed = None

    def _was_missed_at_line(self, track: Track) -> bool:
        """First seen beyond the line, on a belt that was carrying it away from there."""
        side = self._side(track.origin)
        belt_px = side * (track.belt_at_birth / self.across_line).real
        own_px = side * (self._beyond_line(track.footing) - self._beyond_line(track.origin))
        return belt_px > 0.5 * self.cruise_px > 0 and own_px > 0.4 * track.diameter_px

    def _has_crossed(self, log: Track) -> bool:
        # One that was hardly seen, and then no more, may be anywhere or nothing.
        return log.crossed is not None and log.missed <= 2 * log.hits

    def _count(self, log: Track, logs: list[Track]) -> bool:
        """Give the log its number. False if it has had one before, under another track."""
        for other in logs:
            # Logs cannot overlap: this is one end found twice, as when heartwood is found too.
            reach_px = 0.4 * max(log.diameter_px, other.diameter_px)
            overlaps = other is not log and abs(other.at - log.at) < reach_px
            is_stronger = other.hits * other.diameter_px > log.hits * log.diameter_px
            if overlaps and (other.number is not None or is_stronger):
                log.number = other.number
                return False
        in_sight = {other.number for other in logs if other.end is not None}
        came_from = self._side(log.origin)
        log.number = self.passed.recognise(log.diameter_px, log.look, came_from, in_sight)
        if log.number is not None:
            self.passed.move(log.number, log.side)
            return False
        self.counted = log.number = self.counted + 1
        self.passed.add(PassedLog(log.number, log.diameter_px, log.look, log.side))
        return True
