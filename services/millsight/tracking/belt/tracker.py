"""Counts each log on a conveyor once, as its centre crosses the decision line."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import AliasChoices, Field

from millsight.tracking.belt.audit import BeltAudit, Trouble, depth_px
from millsight.tracking.belt.gallery import UNKNOWN_SIDE, Gallery, GalleryLog
from millsight.tracking.belt.motion import Expected, follow_belt
from millsight.tracking.belt.tracks import Track
from millsight.tracking.belt.verification import EndVerifier
from millsight.tracking.frames import LISTED_SCORE, Frame
from millsight.vision.reidentification.assignment import NONE


class BeltLimits(NamedTuple):
    """Set on simulated belts, with drawn and photographed ends."""

    most_ends: int = 1000
    """A frame with more is of a stack, and following them would cost the square of their number."""
    most_tracks: int = 60
    least_points: float = -2.5
    """From verification. An end with fewer is not followed."""
    heap_logs: int = 8
    touching_diameters: float = 1.4
    """Between the centres of two logs that touch."""
    same_end_diameters: float = 0.4
    most_frames_elapsed: float = 30.0
    most_blind_frames: int = 4
    """With no log in sight, the belt is trusted to run on for this long."""
    slowing_rate: float = 0.1
    running_share: float = 0.2
    """Of its full speed, above which the belt is running."""
    steady_share: float = 0.3
    """Of its full speed: the most by which a steady belt's seems to change."""
    creep_diameters: float = 0.01
    """A frame. A slower belt is taken to stand until the picture changes."""
    sure_likeness: float = 5.0
    """Which takes the same grain, and not only the same size and tone."""


LIMITS = BeltLimits()


def is_heap(centres: Sequence[complex], diameters_px: Sequence[float]) -> bool:
    """Whether these ends lie three or more high."""
    if len(centres) < LIMITS.heap_logs:
        return False
    reaches = LIMITS.touching_diameters * np.add.outer(diameters_px, diameters_px) / 2
    touching = np.abs(np.subtract.outer(centres, centres)) < reaches
    # A log touches itself and two others in a row, and five in all in two rows.
    return bool(np.count_nonzero(touching.sum(axis=1) > 5) >= len(centres) / 8)


@dataclass
class BeltTracker:
    """Points are complex, x + iy, and speeds are in pixels a frame."""

    tracks: list[Track] = field(default_factory=list)
    gallery: Annotated[Gallery, Field(validation_alias=AliasChoices("gallery", "passed"))] = field(
        default_factory=Gallery
    )
    audit: BeltAudit = field(default_factory=BeltAudit)
    counted: int = 0
    verifier: EndVerifier = field(default_factory=EndVerifier)
    velocity: complex = 0j
    cruise_px: float = 0.0
    """The belt's full speed, as lately seen."""
    line_at: complex = 0j
    across_line: complex = 0j
    """A unit vector; 0 until a log has shown which way the belt runs."""
    crossing_px: float = 0.0
    """The way across the picture."""
    picture_width: int = 0
    saw_stack: bool = False
    approach_px: float = 0.0
    """From the decision line to the nearer edge of the picture."""
    is_steady: bool = False
    """Its speed in the latest frame was much as in the one before."""

    def advance(
        self, frame: Frame, frames_elapsed: float, *, follows_on: bool, stride: int = 1
    ) -> list[Track]:
        """Follow the logs into this frame. Returns those newly counted, in the order of travel.

        `follows_on` is False after a pause or a blind frame, when logs may be anywhere.
        `stride` is one more than the frames that were passed over while the belt may have moved.
        """
        if len(frame.ends) > LIMITS.most_ends:
            self._note_heap()
            return []
        self._rescale(frame.size[0])
        frames_elapsed = min(stride - 1 + frames_elapsed, LIMITS.most_frames_elapsed)
        self._follow(frame, frames_elapsed / stride, follows_on, stride)
        self._set_aside_stack(frame)
        logs = [track for track in self.tracks if track.is_log]
        self._place_line(frame, logs)
        left, top, right, bottom = frame.window
        heading = self.across_line or self.velocity
        is_level = abs(heading.real) >= abs(heading.imag)
        self.crossing_px = right - left if is_level else bottom - top
        self.approach_px = self._approach_px(frame)
        counted = []
        if self.across_line:
            for track in self.tracks:
                self._note_side(track, frame)
            due = [log for log in logs if log.number is None and self._has_crossed(log)]
            due.sort(key=lambda log: -abs(self._beyond_line(log.at + log.drift)))
            counted = [log for log in due if self._count(log, logs)]
        for log in counted:
            self.verifier.learn(log)
            usual_px = self.verifier.usual_diameter_px
            self.audit.note_counted(log, frame.window, self.cruise_px * stride, usual_px)
        for log in logs:
            # A second view for the species, and the only one if it crosses unseen.
            if log.number is None and log.end is not None and not log.early_crop:
                log.early_crop = None if frame.seen[log.end].cut_by_edge else frame.crop(log.end)
        self.audit.note_frame(frame, self.tracks, follows_on)
        self._drop_lost(frame)
        return counted

    def take_stock(self) -> None:
        """At a load's end, judge what is out of sight without waiting for it."""
        self._drop_strays()
        for log in self.tracks:
            self.audit.note_close_call(log)
            is_due = log.is_log and self.across_line and log.seen_side == self._side(log.origin)
            if is_due and log.was_sure and log.missed > LIMITS.most_blind_frames:
                self.audit.troubles.append(Trouble.JUMP)

    def _drop_strays(self) -> None:
        for track in [track for track in self.tracks if track.missed and not track.is_riding]:
            self.audit.note_lost(track, self.crossing_px, self.verifier.usual_diameter_px)
            self.tracks.remove(track)

    @property
    def shows_logs(self) -> bool:
        return any(track.end is not None and track.is_log for track in self.tracks)

    @property
    def is_running(self) -> bool:
        return abs(self.velocity) > LIMITS.running_share * self.cruise_px and self.shows_logs

    @property
    def carries_logs(self) -> bool:
        """Whether something that may be a log is taken to be moving, seen or not."""
        return any(
            abs(self.velocity) > LIMITS.creep_diameters * track.diameter_px
            for track in self.tracks
            if track.may_be_log and (track.steps or track.hits < 3)
        )

    def crosses_within(self, frames: int) -> bool:
        """Whether a log that is still to be counted will by then be over the line."""
        return bool(self.across_line) and any(
            self._side(log.at + log.drift + frames * self.velocity) != self._side(log.origin)
            for log in self.tracks
            if log.number is None and log.is_log
        )

    @property
    def kept_sight(self) -> bool:
        """Whether the latest frame surely shows a log that earlier ones showed."""
        return any(
            track.end is not None and track.likeness >= LIMITS.sure_likeness and track.sure_hits
            for track in self.tracks
            if track.steps and track.hits > 2
        )

    @property
    def crossing_frames(self) -> float | None:
        return self.crossing_px / self.cruise_px if self.across_line and self.cruise_px else None

    def _rescale(self, picture_width: int) -> None:
        """Carry the logs in sight over a change of the camera's resolution."""
        factor = picture_width / (self.picture_width or picture_width)
        self.picture_width = picture_width
        if factor != 1:
            self.velocity, self.cruise_px = factor * self.velocity, factor * self.cruise_px
            self.verifier.rescale(factor)
            self.gallery.rescale(factor)
            for track in self.tracks:
                track.rescale(factor)

    def _follow(self, frame: Frame, strides: float, follows_on: bool, stride: int) -> None:
        velocity, self.is_steady = self.velocity * stride, False
        points = self.verifier.weigh(frame)
        ends = [end for end, worth in enumerate(points) if worth > LIMITS.least_points]
        taken = set()
        if len(self.tracks) > LIMITS.most_tracks:
            # Pictures of stacks, one after another: what was seen just once will not come again.
            self._drop_strays()
        if self.tracks:
            matches, likenesses, shift, seen_moving = follow_belt(
                np.array([track.row() for track in self.tracks], np.float32),
                np.array([track.descriptor for track in self.tracks]),
                frame.spots[ends],
                frame.descriptors[ends],
                Expected(velocity, self.cruise_px * stride, strides, frame.window),
            )
            columns = self.tracks, matches.tolist(), likenesses.tolist()
            for track, match, likeness in zip(*columns, strict=True):
                if match == NONE:
                    track.miss(shift if seen_moving else None, velocity)
                else:
                    track.see(frame, ends[match], points[ends[match]])
                    track.likeness = likeness
                    taken.add(ends[match])
            if seen_moving:
                self._note_speed(shift / stride, strides)
                if not self.is_steady:
                    change, usual_px = (
                        self.velocity * stride - velocity,
                        self.verifier.usual_diameter_px,
                    )
                    self.audit.note_change_of_speed(frame, change, usual_px)
        for end in ends:
            if end not in taken:
                track = Track.start(frame, end, points[end], self.velocity)
                was_sought = track.diameter_px >= frame.least_sought_px
                track.came_suddenly = track.was_sure and follows_on and was_sought
                self.tracks.append(track)

    def _note_heap(self) -> None:
        self.saw_stack = True
        self.audit.troubles.append(Trouble.HEAP)

    def _set_aside_stack(self, frame: Frame) -> None:
        """Logs piled several high are a stack that passes, and a count at a line would be wrong."""
        moving = [
            track
            for track in self.tracks
            if track.steps and track.end is not None and frame.seen[track.end].score >= LISTED_SCORE
        ]
        if is_heap([track.at for track in moving], [track.diameter_px for track in moving]):
            self._note_heap()
            for track in moving:
                track.in_stack = True

    def _drop_lost(self, frame: Frame) -> None:
        kept = []
        for track in self.tracks:
            if not track.is_lost(frame.window):
                kept.append(track)
                continue
            self.audit.note_lost(track, self.crossing_px, self.verifier.usual_diameter_px)
            if track.number is not None and track.side != track.seen_side:
                self.gallery.move(track.number, UNKNOWN_SIDE)
        self.tracks = kept

    def _note_speed(self, shift: complex, frames_elapsed: float) -> None:
        if abs(shift / frames_elapsed - self.velocity) < abs(shift - self.velocity):
            shift /= frames_elapsed
        self.is_steady = abs(shift - self.velocity) <= LIMITS.steady_share * self.cruise_px
        self.velocity = shift
        if abs(shift) > self.cruise_px:
            self.cruise_px = abs(shift)
        else:
            # In proportion to the speed, so that a long stop does not wear it down.
            self.cruise_px -= (
                LIMITS.slowing_rate * abs(shift) * (1 - abs(shift) / (self.cruise_px or 1))
            )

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
            self.across_line, self.gallery = across, Gallery()

    def _approach_px(self, frame: Frame) -> float:
        line = frame.camera.decision_line
        if not line:
            return self.crossing_px / 2
        middle = (complex(*line[0]) + complex(*line[1])) / 2
        return min(depth_px(middle, way * self.across_line, frame.window) for way in (1, -1))

    def _has_turned(self, logs: list[Track]) -> bool:
        """Whether every log runs along the line: the camera was turned, or a first guess wrong."""
        paths = (((log.footing - log.origin) / self.across_line, log.diameter_px) for log in logs)
        return all(abs(path.imag) > max(3 * abs(path.real), size) for path, size in paths)

    def _beyond_line(self, point: complex) -> float:
        return ((point - self.line_at) / self.across_line).real

    def _lane_px(self, log: Track) -> float:
        """Where along the line its path meets it."""
        place = (log.at - self.line_at) / self.across_line
        path = (log.footing - log.origin) / self.across_line
        return place.imag - (place.real * path.imag / path.real if path.real else 0)

    def _side(self, point: complex) -> int:
        return 1 if self._beyond_line(point) >= 0 else -1

    def _note_side(self, track: Track, frame: Frame) -> None:
        trusted = track.missed <= LIMITS.most_blind_frames or track.is_lost(frame.window)
        side = self._side(track.at + track.drift * (trusted or track.crossed is not None))
        if track.end is not None:
            track.seen_side = side
        if track.number is not None:
            if side != track.side:
                track.side = side
                self.gallery.move(track.number, side)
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
            reach_px = LIMITS.same_end_diameters * max(log.diameter_px, other.diameter_px)
            overlaps = other is not log and abs(other.at - log.at) < reach_px
            is_stronger = other.hits * other.diameter_px > log.hits * log.diameter_px
            if overlaps and (other.number is not None or is_stronger):
                log.number = other.number
                return False
        in_sight = {other.number for other in logs if other.end is not None}
        came_from = self._side(log.origin)
        lane_px = self._lane_px(log)
        log.number = self.gallery.recognise(log, came_from, lane_px, in_sight)
        if log.number is not None:
            self.gallery.move(log.number, log.side)
            return False
        self.counted = log.number = self.counted + 1
        self.gallery.add(
            GalleryLog(log.number, log.diameter_px, log.descriptor, log.side, lane_px=lane_px)
        )
        return True
