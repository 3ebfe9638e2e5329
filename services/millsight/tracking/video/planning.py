"""Decides, frame by frame, whether a video needs searching, and how closely."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from millsight.events.doubts import Doubt
from millsight.events.frames import SeenEnd
from millsight.tracking.belt.tracker import BeltTracker
from millsight.tracking.frames import ArrivedFrame, Frame
from millsight.tracking.saved import Array
from millsight.tracking.video.changes import Cells, cells_of, changed_cells
from millsight.tracking.video.search import SIZE_OVERLAP, BeltSearch, Place, Search
from millsight.vision.video import LazyPicture


class PlanningRules(NamedTuple):
    """Set on simulated belts and gates, against searching every frame whole."""

    first_looks: int = 8
    """A camera's noise must be seen in a few frames, or its freezing would not be noticed."""
    heartbeat_s: float = 1.05
    """A still picture is looked at this often: for faults, for a preview, and to keep its load."""
    whole_search_s: float = 10.0
    most_stride: int = 4
    empty_stride: int = 2
    """With no log in sight. The next may come at any speed."""
    idle_frames: int = 30
    """Until the belt's speed is known, it must be empty this long before frames are passed over."""
    looks_a_crossing: float = 12.0
    most_step: float = 0.65
    """Of the logs' mean diameter, between looks. With more, one may be taken for its neighbour."""
    sweeps_a_crossing: float = 6.0
    """How often all that has changed is searched for small ends, however much it is."""
    sweep_frames: int = 8
    """The same, while the belt's speed is unknown."""
    sides_a_coarse_end: float = 16.0
    """Ends larger than the picture's mean side over this are cheap to seek everywhere."""
    usual_share: float = 0.5
    """So are those down to this share of the belt's usual log, however small that is."""
    settling_looks: int = 8
    """A stack that has stopped is searched this many times more, to bear out its ends."""
    stack_ends: int = 10
    stack_interval_s: float = 0.06
    """Between the looks at a moving stack of so many ends."""
    backoff_s: float = 0.02
    most_backoff_s: float = 0.3
    """A gate where things move, and no end is found, waits longer after each look, up to this."""


RULES = PlanningRules()


class KnownEnd(NamedTuple):
    end: SeenEnd
    rides: bool


@dataclass
class SearchPlanner:
    """A *look* is a frame that becomes a picture and goes to the tracker."""

    cells: Array | None = None
    """Of the latest look, as are the next three."""
    size: tuple[int, int] = (0, 0)
    ends: list[KnownEnd] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    looks: int = 0
    frames: int = 0
    """Since the latest look, or the latest frame that was found to be still."""
    frames_since_look: int = 0
    since_look_s: float = 0.0
    since_whole_s: float = 0.0
    frames_since_sweep: int = 0
    frames_without_logs: int = 0
    still_looks: int = 0
    empty_looks: int = 0
    """In a row, of a changing picture."""

    def note_frame(self, seconds: float) -> None:
        self.frames += 1
        self.frames_since_look += 1
        self.frames_since_sweep += 1
        self.frames_without_logs += 1
        self.since_look_s += seconds
        self.since_whole_s += seconds

    def for_belt(
        self, belt: BeltTracker, frame: ArrivedFrame, lazy: LazyPicture, *, must_look: bool
    ) -> Search | BeltSearch | None:
        """None passes the frame over."""
        is_due = must_look or self._is_heartbeat(frame)
        if not (is_due or self.frames >= self._stride(belt) or belt.crosses_within(self.frames)):
            return None
        cells = cells_of(lazy)
        changed = changed_cells(cells, self.cells)
        is_still = not (belt.carries_logs or changed.any())
        if is_still and not (is_due or self.looks < RULES.first_looks):
            self.frames = 0
            return None
        is_new = self.cells is None or self.cells.shape != cells.shape
        self.cells = cells
        if is_new or self.since_whole_s >= RULES.whole_search_s:
            return Search.WHOLE
        if is_still and not (is_due or belt.tracks):
            return Search.NOTHING
        return self._belt_search(belt, frame, changed)

    def for_gate(
        self, has_views: bool, frame: ArrivedFrame, lazy: LazyPicture, *, must_look: bool
    ) -> Search | None:
        is_due = must_look or self._is_heartbeat(frame)
        if not is_due and self.since_look_s < self._gate_interval_s(has_views):
            return None
        cells = cells_of(lazy)
        has_changed = bool(changed_cells(cells, self.cells).any())
        is_settling = bool(self.ends) and self.still_looks < RULES.settling_looks
        if not (is_due or has_changed or is_settling or self.looks < RULES.first_looks):
            self.frames = 0
            return None
        self.cells = cells
        self.still_looks = 0 if has_changed else self.still_looks + 1
        self.empty_looks = self.empty_looks + 1 if has_changed and not self.ends else 0
        is_whole = has_changed or self.ends or self.since_whole_s >= RULES.whole_search_s
        return Search.WHOLE if is_whole else Search.NOTHING

    def note_look(
        self, frame: Frame, search: Search | BeltSearch, belt: BeltTracker | None
    ) -> None:
        riding = {track.end for track in belt.tracks if track.steps} if belt else set()
        listed = set(map(id, frame.listed))
        self.ends = [
            KnownEnd(end, row in riding) for row, end in enumerate(frame.seen) if id(end) in listed
        ]
        self.size, self.doubts = frame.size, list(frame.ends.doubts)
        self.looks += 1
        self.frames, self.frames_since_look, self.since_look_s = 0, 0, 0.0
        if search is Search.WHOLE:
            self.since_whole_s = 0.0
        if search is Search.WHOLE or (isinstance(search, BeltSearch) and search.is_sweep):
            self.frames_since_sweep = 0
        if belt and any(track.may_be_log for track in belt.tracks):
            self.frames_without_logs = 0

    def expected_ends(self, velocity: complex) -> list[SeenEnd]:
        """The latest look's, carried on by the belt."""
        shift = velocity * self.frames
        ends = (_moved(end, shift) if rides and shift else end for end, rides in self.ends)
        width, height = self.size
        return [
            end
            for end in ends
            if not shift or (0 <= end.ellipse.x <= width and 0 <= end.ellipse.y <= height)
        ]

    def _is_heartbeat(self, frame: ArrivedFrame) -> bool:
        return self.since_look_s >= min(RULES.heartbeat_s, frame.quiet_s / 3)

    def _gate_interval_s(self, has_views: bool) -> float:
        if self.ends or has_views:
            return RULES.stack_interval_s if len(self.ends) >= RULES.stack_ends else 0.0
        return min(RULES.backoff_s * self.empty_looks, RULES.most_backoff_s)

    def _stride(self, belt: BeltTracker) -> int:
        """How many frames apart the looks may be."""
        likely = [track for track in belt.tracks if track.may_be_log]
        is_shown = any(track.is_riding and track.end is not None for track in belt.tracks)
        if not belt.cruise_px or not (is_shown or belt.counted):
            is_idle = self.frames_without_logs > RULES.idle_frames
            return RULES.empty_stride if is_idle else 1
        is_missed = any(track.missed and track.is_log and not track.number for track in likely)
        if likely and (is_missed or not (is_shown and belt.is_steady)):
            return 1
        sizes_px = [track.diameter_px for track in likely if not track.cut_by_edge]
        size_px = fmean(sizes_px or [belt.verifier.usual_diameter_px or math.inf])
        step_px = min(belt.approach_px * 2 / RULES.looks_a_crossing, RULES.most_step * size_px)
        most = RULES.most_stride if is_shown else RULES.empty_stride
        return max(min(int(step_px / belt.cruise_px), most), 1)

    def _belt_search(self, belt: BeltTracker, frame: ArrivedFrame, changed: Cells) -> BeltSearch:
        _, _, width, height = frame.camera.region or (0, 0, *self.size)
        coarse_px = min(
            math.sqrt(width * height) / RULES.sides_a_coarse_end,
            RULES.usual_share * belt.verifier.usual_diameter_px or math.inf,
        )
        crossing_frames = belt.crossing_frames
        sweep_frames = (
            crossing_frames / RULES.sweeps_a_crossing if crossing_frames else RULES.sweep_frames
        )
        reach_px = belt.cruise_px * self.frames
        followed = [
            Place(track.at + track.drift, track.diameter_px, reach_px)
            for track in belt.tracks
            if track.may_be_log
        ]
        is_everywhere = not belt.counted or self._is_heartbeat(frame)
        # Where there is one small log there will be more.
        has_small = any(place.diameter_px < SIZE_OVERLAP * coarse_px for place in followed)
        is_sweep = has_small or self.frames_since_sweep >= sweep_frames
        return BeltSearch(coarse_px, is_everywhere, changed, is_sweep, followed)


def _moved(end: SeenEnd, shift: complex) -> SeenEnd:
    x, y, width, height = end.box
    centre = {"x": round(end.ellipse.x + shift.real, 2), "y": round(end.ellipse.y + shift.imag, 2)}
    box = round(x + shift.real, 2), round(y + shift.imag, 2), width, height
    return end.model_copy(update={"box": box, "ellipse": end.ellipse.model_copy(update=centre)})
