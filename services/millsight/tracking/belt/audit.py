"""Notices when a belt is not being followed, so that its count may be wrong.

On a belt that is followed, every plain end belongs to a log that comes in at one edge of the
picture, crosses the decision line, and leaves at another.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import permutations
from statistics import median
from typing import NamedTuple

from millsight.config.calibration import Point
from millsight.tracking.belt.tracks import Track
from millsight.tracking.frames import Frame, Window


class Trouble(StrEnum):
    """What a scaler is told."""

    STRAYS = (
        "logs were seen that could not be followed from frame to frame: there are too few frames "
        "of each, the belt jerks, or lanes run different ways. Raise the frame rate, or give each "
        "lane a camera with a region of its own"
    )
    JUMP = (
        "a log appeared or vanished in mid-picture: the belt jerked, the picture stuck, or "
        "something was in the way"
    )
    LOOK_ALIKES = (
        "logs that look alike moved over half their spacing from frame to frame, so one may have "
        "been taken for the next. Raise the frame rate"
    )
    HEAP = 'logs passed in a heap, and were not counted. Spread them, or set kind = "truck"'
    LINE = "logs passed without crossing the decision line. Put decision_line across their path"
    SCRAP = "one of the first things counted was far smaller than the logs, and may be a scrap"
    COUNTED_UNSURE = "something was counted that may be a scrap, and not a log"
    LEFT_UNSURE = "something that may be a small or odd log rode past and was not counted"
    UNLIKE_WOOD = (
        "something the size of a log rode past and was not counted: its end is unlike wood"
    )


class AuditLimits(NamedTuple):
    """Set on simulated belts: sound and cluttered ones, and ones with each trouble."""

    most_strays: float = 4.0
    """Sure sightings that came to nothing, less the two allowances below."""
    followed_allowance: float = 0.2
    """For each sure sighting of a log that is followed."""
    frame_allowance: float = 0.02
    least_likeness: float = 3.0
    """Below this, the end that a track was given is probably another log."""
    known_likeness: float = 4.7
    """Which takes some of the same grain, and not only the same size and tone."""
    well_known_likeness: float = 6.0
    sudden_frames: float = 3.0
    """With `sudden_diameters`: how much later than the others a log may first be seen."""
    sudden_diameters: float = 0.75
    twin_place: float = 0.15
    twin_size: float = 0.06
    """Both in diameters."""
    least_twins: int = 2
    compared_ends: int = 20
    kept_entries: int = 8
    most_bypassing: int = 2
    """Logs in a row that cross most of the picture and not the line."""
    bypass_share: float = 0.6
    scrap_size: float = 0.6
    unsure_points: tuple[float, float] = (-1.6, 0.6)
    """From verification: between these a thing may as well be a log as a scrap."""
    log_like_score: float = 0.8
    log_like_size: float = 0.7
    """Of the usual log's diameter."""


LIMITS = AuditLimits()


def is_line_outside(line: tuple[Point, Point], window: Window) -> bool:
    """Whether the line, however far it is drawn on, misses the window."""
    start, end = (complex(*point) for point in line)
    left, top, right, bottom = window
    corners = (complex(x, y) for x in (left, right) for y in (top, bottom))
    sides = [((corner - start) / (end - start)).imag for corner in corners]
    return not min(sides) < 0 < max(sides)


@dataclass
class BeltAudit:
    troubles: list[Trouble] = field(default_factory=list)
    """Found since they were last taken."""
    strays: float = 0.0
    """A cumulative sum (CUSUM), which a few stray ends among many sound ones never raise."""
    entries: list[float] = field(default_factory=list)
    """How far into the picture the latest logs were first seen, in their diameters."""
    well_known: int = 0
    """Logs in the latest frame whose grain was plainly that of the frame before."""
    bypassing: int = 0
    unproven_px: float = 0.0
    """The smallest thing that was counted before the size of the logs was known."""
    rejected_px: float = 0.0
    """The largest thing like a log that rode past before the first log was counted."""

    def take_troubles(self) -> list[Trouble]:
        troubles, self.troubles = self.troubles, []
        return troubles

    def note_frame(self, frame: Frame, tracks: Sequence[Track], follows_on: bool) -> None:
        sure = [track for track in tracks if track.end is not None and track.was_sure]
        swapped = sum(
            track.sure_hits > 1 and track.likeness < LIMITS.least_likeness for track in sure
        )
        followed = sum(track.is_log for track in sure) - swapped
        self._add_strays(swapped - LIMITS.followed_allowance * followed - LIMITS.frame_allowance)
        # The grain of most logs was known a frame ago, and that of hardly any is now.
        known = sum(track.likeness > LIMITS.known_likeness for track in sure)
        if follows_on and min(self.well_known, len(sure)) > 1 and 3 * known < len(sure):
            self.troubles.append(Trouble.JUMP)
        self.well_known = sum(track.likeness > LIMITS.well_known_likeness for track in sure)
        line = frame.camera.decision_line
        if line and sure and is_line_outside(line, frame.window):
            self.troubles.append(Trouble.LINE)

    def note_change_of_speed(self, frame: Frame, change: complex, usual_px: float) -> None:
        """By just the spacing of a row of look-alikes, it may be none: so wheels do on film."""
        logs = [
            (complex(end.ellipse.x, end.ellipse.y), end.diameter_px)
            for end in frame.listed
            # A chain's rollers look alike too.
            if not end.cut_by_edge and end.diameter_px > LIMITS.log_like_size * usual_px > 0
        ][: LIMITS.compared_ends]
        twins = sum(
            abs(at + change - other_at) < LIMITS.twin_place * size_px
            and abs(other_px / size_px - 1) < LIMITS.twin_size
            for (at, size_px), (other_at, other_px) in permutations(logs, 2)
        )
        if twins >= max(LIMITS.least_twins, len(logs) / 2):
            self.troubles.append(Trouble.LOOK_ALIKES)

    def note_counted(self, log: Track, window: Window, speed_px: float, usual_px: float) -> None:
        """`usual_px` is the belt's usual diameter with this log, or 0 if that is still unknown."""
        if log.usual_points < LIMITS.unsure_points[1]:
            self.troubles.append(Trouble.COUNTED_UNSURE)
        if not usual_px:
            self.unproven_px = min(self.unproven_px or log.diameter_px, log.diameter_px)
        elif self.unproven_px:
            if self.unproven_px < LIMITS.scrap_size * usual_px:
                self.troubles.append(Trouble.SCRAP)
            self.unproven_px = 0.0
        if self.rejected_px > LIMITS.log_like_size * log.diameter_px:
            self.troubles.append(Trouble.UNLIKE_WOOD)
        self.bypassing, self.rejected_px = 0, 0.0
        depth = depth_px(log.origin, log.origin - log.footing, window) / log.diameter_px
        allowed = LIMITS.sudden_diameters + LIMITS.sudden_frames * speed_px / log.diameter_px
        if log.came_suddenly and self.entries and depth > median(self.entries) + allowed:
            self.troubles.append(Trouble.JUMP)
        # A log that was there from the first frame says nothing of where logs come in.
        if log.belt_at_birth or not log.came_suddenly:
            self.entries = [*self.entries[1 - LIMITS.kept_entries :], depth]

    def note_lost(self, track: Track, crossing_px: float, usual_px: float) -> None:
        if track.in_stack:
            return
        if not track.is_riding:
            # A belt that backs up shows a log at the picture's edge, and takes it away again.
            was_glimpsed = track.hits > len(track.readings) + 1 and not track.crossed
            if (track.steps and not was_glimpsed) or track.hits <= 2:
                # Seen twice, and carried over the line, it was a log with too few frames.
                has_passed = track.steps and (track.crossed or not usual_px)
                self._add_strays(track.sure_hits * (2 if has_passed else 1))
        elif not track.is_log:
            self.note_close_call(track)
            score = median(reading.score for reading in track.readings)
            has_ridden = abs(track.footing - track.origin) > LIMITS.bypass_share * crossing_px
            if track.crossed and has_ridden and score > LIMITS.log_like_score:
                if not usual_px:
                    self.rejected_px = max(self.rejected_px, track.diameter_px)
                elif track.diameter_px > LIMITS.log_like_size * usual_px:
                    self.troubles.append(Trouble.UNLIKE_WOOD)
        elif track.number is not None:
            # Past the line a log may well be thrown off the belt.
            if track.was_sure and track.seen_side != track.side:
                self.troubles.append(Trouble.JUMP)
        elif not track.crossed and track.sure_hits:
            self.bypassing += abs(track.footing - track.origin) > LIMITS.bypass_share * crossing_px
            if self.bypassing >= LIMITS.most_bypassing:
                self.troubles.append(Trouble.LINE)

    def note_close_call(self, track: Track) -> None:
        """For a track that will get no further chance to be counted in this load."""
        was_left = track.crossed and track.is_riding and not (track.is_log or track.in_stack)
        if was_left and not track.cut_by_edge and track.usual_points > LIMITS.unsure_points[0]:
            self.troubles.append(Trouble.LEFT_UNSURE)

    def _add_strays(self, count: float) -> None:
        self.strays = max(self.strays + count, 0.0)
        if self.strays >= LIMITS.most_strays:
            self.troubles.append(Trouble.STRAYS)
            self.strays = 0.0


def depth_px(point: complex, heading: complex, window: Window) -> float:
    """From the point to the window's edge, along the heading."""
    left, top, right, bottom = window
    heading /= abs(heading) or 1
    ways = (point.real, heading.real, left, right), (point.imag, heading.imag, top, bottom)
    depths = (((high if step > 0 else low) - at) / step for at, step, low, high in ways if step)
    return max(min(depths, default=0.0), 0.0)
