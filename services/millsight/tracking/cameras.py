"""Takes each camera's frames in order, and hands them to the tracker of its kind."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from math import inf
from typing import Any, TypeAlias

from pydantic import Field, model_validator

from millsight.config.cameras import QUIET_S, CameraSettings
from millsight.events.base import derive_id
from millsight.events.doubts import Doubt
from millsight.events.frames import FrameResult, SeenEnd
from millsight.events.logs import ClosedBy, FaceEnd
from millsight.tracking.belt.conveyor import ConveyorState
from millsight.tracking.belt.tracker import BeltTracker, is_heap
from millsight.tracking.calls import Calls
from millsight.tracking.camera_faults import FaultMonitor
from millsight.tracking.clock import SLOWEST_VIDEO_S, CaptureTimes
from millsight.tracking.faces import Report, Snapshot
from millsight.tracking.frames import ArrivedFrame, EncodedFrame, Frame
from millsight.tracking.gaps import UNSTEADY_OUTAGE_S, Gaps, Sight
from millsight.tracking.knocks import check_view
from millsight.tracking.problems import show_damage, show_fault, show_stack_on_belt
from millsight.tracking.saved import Saved, Store
from millsight.tracking.scales import check_size
from millsight.tracking.stack.gate import Gate, GateState
from millsight.tracking.stack.key_frames import LookAgain
from millsight.tracking.video.changes import cells_of
from millsight.tracking.video.planning import SearchPlanner
from millsight.tracking.video.search import BeltSearch, Search
from millsight.vision.faults import Fault
from millsight.vision.pictures import Picture
from millsight.vision.video import LazyPicture

KEY_PREFIX = "camera/"
REMEMBERED_FRAMES = 300
RETELL_S = 30.0
PREVIEW_INTERVAL_S = 1.0
PREVIEW_PX = 1000
PREVIEW_QUALITY = 60
"""Nothing is measured on a preview, and a broker keeps a day of them."""
STACK_ENDS = 40
LOST_FRAME_INTERVALS = 1.5

Measure: TypeAlias = Callable[[ArrivedFrame, Picture, Search | BeltSearch], Frame]


class CameraState(Saved):
    """Everything that is remembered of one camera while its frames come."""

    camera_id: str
    tracker: ConveyorState | GateState = Field(discriminator="kind")
    written_at: datetime
    quiet_s: float
    times: CaptureTimes = Field(default_factory=CaptureTimes)
    faults: FaultMonitor
    gaps: Gaps
    planner: SearchPlanner | None = None
    """While its frames are a video's."""
    latest_frame: str | None = None
    """None once silence has closed its load."""
    silence_told_at: datetime | None = None
    recent_frames: list[str] = []
    previewed_at: datetime | None = None
    warned_of_stack: bool = False

    @model_validator(mode="before")
    @classmethod
    def _migrate_first_release(cls, saved: dict[str, Any]) -> dict[str, Any]:
        if "gaps" in saved:
            return saved
        tracker = saved["tracker"]
        latest = tracker.get("belt", {}).get("captured_at")
        return saved | {
            "times": {"first": tracker.get("first_captured_at"), "latest": latest},
            "faults": {"is_plain": saved["is_plain"], "fault": saved["fault"]},
            "gaps": {
                "camera_id": saved["camera_id"],
                "kind": tracker["kind"],
                "load_id": tracker["load_id"],
            },
        }

    def note_arrival(self, frame: ArrivedFrame) -> bool:
        """False for a frame that has come before."""
        self.written_at, self.quiet_s = frame.written_at, frame.quiet_s
        self.latest_frame, self.silence_told_at = frame.id, None
        if frame.id in self.recent_frames:
            return False
        self.recent_frames.append(frame.id)
        del self.recent_frames[:-REMEMBERED_FRAMES]
        return True

    @property
    def belt(self) -> BeltTracker | None:
        return self.tracker.belt if isinstance(self.tracker, ConveyorState) else None

    @property
    def stride(self) -> int:
        """One more than the frames that were passed over while the belt may have moved."""
        return max(self.planner.frames, 1) if self.planner else 1

    @property
    def has_open_load(self) -> bool:
        if isinstance(self.tracker, GateState):
            return bool(self.tracker.views)
        return self.tracker.face is not None

    @property
    def sight(self) -> Sight:
        if isinstance(self.tracker, GateState):
            return Sight()
        return Sight(self.tracker.belt.crossing_frames, self.tracker.belt.is_running)


@dataclass(frozen=True)
class Cameras:
    state: Store
    look_again: LookAgain | None = None
    """The detector's second look, for some frames of truck cameras."""

    def get(self, camera_id: str) -> CameraState | None:
        return self.state.get(KEY_PREFIX + camera_id, CameraState)

    def all(self) -> list[CameraState]:
        saved = (self.state.get(key, CameraState) for key in self.state.keys(KEY_PREFIX))
        return [camera for camera in saved if camera]

    def advance_video(
        self, arrived: ArrivedFrame, lazy: LazyPicture, measure: Measure
    ) -> tuple[FrameResult, list[Report]]:
        """As `advance`, searching only what is needed. Raises InputError for a damaged JPEG."""
        arrived, camera = Calls(self.state).labelled(arrived), self.get(arrived.camera_id)
        planner = camera.planner if camera else None
        if camera and planner and arrived.id in camera.recent_frames:
            return _unsearched(camera, planner, arrived), []
        if camera and planner and _follows_on(camera, arrived):
            search = _plan(camera, planner, arrived, lazy)
            if search is None:
                _pass_over(camera, planner, arrived)
                self.state.put(KEY_PREFIX + arrived.camera_id, camera)
                return _unsearched(camera, planner, arrived), []
        else:
            planner, search = SearchPlanner(cells_of(lazy)), Search.WHOLE
        return self.advance(measure(arrived, lazy.picture, search), planner, search)

    def advance(
        self,
        frame: Frame,
        planner: SearchPlanner | None = None,
        search: Search | BeltSearch = Search.WHOLE,
    ) -> tuple[FrameResult, list[Report]]:
        """The frame's result, and every other report that comes of it."""
        frame, camera = Calls(self.state).labelled(frame), self.get(frame.camera_id)
        reports: list[Report] = []
        if camera and camera.tracker.kind != frame.camera.kind:
            reports += self.close(camera, "source_end")
            camera = None
        camera = camera or _new_camera(frame.camera_id, frame.camera, frame.written_at)
        if self.look_again and isinstance(camera.tracker, GateState):
            frame = Gate(camera.tracker, self.state).with_second_look(frame, self.look_again)
        known = self.get(frame.camera_id)
        in_open_load = bool(
            known and known.has_open_load and known.tracker.load_id == frame.headers.load_id
        )
        frame = check_size(frame, self.state, in_open_load=in_open_load)
        camera.planner = planner
        decides_log = bool(camera.belt and camera.belt.crosses_within(camera.stride))
        frame = check_view(frame, self.state, decides_log=decides_log)
        fault = _judge(camera, frame)
        if camera.note_arrival(frame):
            reports += self._track(camera, frame)
        if planner:
            planner.note_look(frame, search, camera.belt)
        _warn_of_stack(camera, frame)
        picture_id = None
        # A preview can wait for the next frame, and a log on its way to the kicker cannot.
        if _is_preview_due(camera, frame) and not (reports and frame.camera.kind == "conveyor"):
            picture_id, camera.previewed_at = derive_id(frame.id, "preview"), frame.written_at
            jpeg = frame.small_jpeg(PREVIEW_PX, PREVIEW_QUALITY)
            reports.append(Snapshot(picture_id, jpeg, frame.camera_id, "preview"))
        self.state.put(KEY_PREFIX + frame.camera_id, camera)
        doubts, searched = list(frame.ends.doubts), search is not Search.NOTHING
        result = _result(
            frame, frame.size, frame.listed, doubts, fault, picture_id, searched=searched
        )
        return result, reports

    def note_refusal(self, sent: EncodedFrame, settings: CameraSettings, cause: str) -> None:
        """A picture could not be read. Its load is told when it closes."""
        if not (sent.headers.refused and settings.source):  # Ingest shows those itself.
            show_damage(sent.camera_id, cause)
        sent = Calls(self.state).labelled(sent)
        camera = self.get(sent.camera_id) or _new_camera(sent.camera_id, settings, sent.written_at)
        camera.written_at, camera.silence_told_at = sent.written_at, None
        camera.latest_frame = derive_id(sent.camera_id, sent.frame_id)
        time = sent.headers.captured_at or sent.written_at
        camera.gaps.note_refusal(cause, sent.headers.load_id, time)
        self.state.put(KEY_PREFIX + sent.camera_id, camera)

    def fallen_silent(self, now: datetime) -> Iterator[CameraState]:
        """The cameras whose silence is to be written to the log, again if that came to nothing."""
        for camera in self.all():
            is_quiet = (now - camera.written_at).total_seconds() > camera.quiet_s
            told_s = (
                (now - camera.silence_told_at).total_seconds() if camera.silence_told_at else inf
            )
            if camera.latest_frame and is_quiet and told_s > RETELL_S:
                camera.silence_told_at = now
                self.state.put(KEY_PREFIX + camera.camera_id, camera)
                yield camera

    def close(self, camera: CameraState, closed_by: ClosedBy) -> Iterator[Report]:
        """The frames have stopped. A camera is forgotten unless its belt or its load may go on."""
        if closed_by == "quiet" and camera.times.latest and camera.has_open_load:
            camera.gaps.note_silence(camera.times.latest, camera.sight)
        yield from _with_gaps(camera, self._close_load(camera, closed_by))
        yield from camera.gaps.settle(closed_by, camera.quiet_s)
        if closed_by == "quiet" and camera.tracker.may_resume:
            camera.latest_frame, camera.recent_frames = None, []
            self.state.put(KEY_PREFIX + camera.camera_id, camera)
        else:
            self.state.delete(KEY_PREFIX + camera.camera_id)

    def end_load(self, camera_id: str, load_id: str | None, at: datetime) -> Iterator[Report]:
        """The weighbridge has closed its load. The frames go on."""
        call, camera = Calls(self.state).close(camera_id, load_id), self.get(camera_id)
        if not (call and camera and camera.tracker.load_id == call.load_id):
            return
        gaps, latest = camera.gaps, camera.times.latest
        is_silent = (at - camera.written_at).total_seconds() > UNSTEADY_OUTAGE_S
        if latest and is_silent and camera.has_open_load:
            gaps.note_silence(latest, camera.sight)
        yield from _with_gaps(camera, self._close_load(camera, "load_end"))
        gaps.ended_load = True
        yield from gaps.settle("load_end", camera.quiet_s, latest)
        self.state.put(KEY_PREFIX + camera_id, camera)

    def _track(self, camera: CameraState, frame: Frame) -> Iterator[Report]:
        tracker, gaps, time = camera.tracker, camera.gaps, frame.moment.captured_at
        closed_by: ClosedBy = "next_load" if frame.headers.load_id != tracker.load_id else "quiet"
        call = Calls(self.state).starting_with(frame)
        if isinstance(tracker, GateState):
            fault = camera.faults.fault if camera.faults.is_blind else None
            gaps.note_frame(frame, camera.times.advance(time), fault, camera.sight)
            reports = Gate(tracker, self.state).advance(frame, bool(fault), starts_call=bool(call))
            yield from _with_gaps(camera, reports)
        else:
            if call and frame.is_live:
                gaps.note_late_start(call.load_id, call.opened_at, frame.written_at)
            if camera.times.admits(frame):
                yield from _follow_belt(camera, tracker, frame)
        if frame.headers.load_end and frame.headers.load_id == tracker.load_id:
            closed_by = "load_end"
            yield from _with_gaps(camera, self._close_load(camera, closed_by))
        yield from gaps.settle(closed_by, camera.quiet_s, camera.times.latest, camera.has_open_load)

    def _close_load(self, camera: CameraState, closed_by: ClosedBy) -> Iterator[Report]:
        if isinstance(camera.tracker, GateState):
            return Gate(camera.tracker, self.state).close(closed_by)
        return camera.tracker.close(closed_by)


def _new_camera(camera_id: str, settings: CameraSettings, written_at: datetime) -> CameraState:
    return CameraState(
        camera_id=camera_id,
        tracker=ConveyorState() if settings.kind == "conveyor" else GateState(),
        written_at=written_at,
        quiet_s=settings.quiet_s or QUIET_S[settings.kind],
        faults=FaultMonitor(is_plain=settings.kind == "conveyor"),
        gaps=Gaps(camera_id, settings.kind),
    )


def _follows_on(camera: CameraState, frame: ArrivedFrame) -> bool:
    """Whether it comes so soon after the latest frame that the two can be compared."""
    seconds = camera.times.interval_to(frame.moment.captured_at).seconds
    is_same_kind = camera.tracker.kind == frame.camera.kind
    return is_same_kind and camera.latest_frame is not None and 0 < seconds <= SLOWEST_VIDEO_S


def _plan(
    camera: CameraState, planner: SearchPlanner, frame: ArrivedFrame, lazy: LazyPicture
) -> Search | BeltSearch | None:
    headers, interval = frame.headers, camera.times.interval_to(frame.moment.captured_at)
    is_other_load = (headers.load_id, headers.stack) != (camera.gaps.load_id, camera.gaps.stack)
    is_other_load |= camera.gaps.ended_load
    must_look = is_other_load or headers.load_end or interval.frames > LOST_FRAME_INTERVALS
    planner.note_frame(interval.seconds)
    if belt := camera.belt:
        return planner.for_belt(belt, frame, lazy, must_look=must_look)
    return planner.for_gate(camera.has_open_load, frame, lazy, must_look=must_look)


def _pass_over(camera: CameraState, planner: SearchPlanner, frame: ArrivedFrame) -> None:
    """The frame is taken to show what the latest look did, its fault included."""
    camera.note_arrival(frame)
    interval, faults = camera.times.advance(frame.moment.captured_at), camera.faults
    if camera.gaps.blind_since and faults.fault:
        camera.gaps.note_blind(frame, interval, faults.fault, camera.sight)
    if isinstance(camera.tracker, ConveyorState):
        camera.tracker.pass_over(faults.is_blind)
    else:
        # A stack that stands is not expected to have moved, however long it has stood.
        camera.tracker.frame_number += bool(planner.frames or not planner.ends)


def _unsearched(camera: CameraState, planner: SearchPlanner, frame: ArrivedFrame) -> FrameResult:
    ends = planner.expected_ends(camera.belt.velocity if camera.belt else 0)
    return _result(frame, planner.size, ends, planner.doubts, camera.faults.fault, searched=False)


def _judge(camera: CameraState, frame: Frame) -> Fault | None:
    frame_count = max(camera.planner.frames_since_look, 1) if camera.planner else 1
    fault = camera.faults.judge(frame, frame_count)
    show_fault(frame, fault, is_blind=camera.faults.is_blind)
    return fault


def _follow_belt(camera: CameraState, conveyor: ConveyorState, frame: Frame) -> Iterator[Report]:
    faults, gaps = camera.faults, camera.gaps
    interval = camera.times.advance(frame.moment.captured_at)
    # A blurred log is still a log, and is followed.
    is_blind = faults.is_blind and (faults.fault == "frozen" or not frame.listed)
    was_blind = gaps.blind_since is not None
    gaps.note_frame(frame, interval, faults.fault if is_blind else None, camera.sight)
    reports = list(conveyor.advance(frame, interval, faults.is_blind, camera.stride))
    # No log can have passed unseen while another stayed in the picture.
    if not is_blind and conveyor.belt.kept_sight:
        gaps.withdraw(interval.start if was_blind else frame.moment.captured_at)
    if faults.was_the_light:
        gaps.withdraw_cover()
    return _with_gaps(camera, reports)


def _with_gaps(camera: CameraState, reports: Iterable[Report]) -> Iterator[Report]:
    for report in reports:
        yield (
            camera.gaps.add_doubt(report, camera.quiet_s) if isinstance(report, FaceEnd) else report
        )


def _warn_of_stack(camera: CameraState, frame: Frame) -> None:
    if camera.warned_of_stack or not isinstance(camera.tracker, ConveyorState):
        return
    if camera.tracker.belt.saw_stack or _shows_stack(frame):
        camera.warned_of_stack = True
        show_stack_on_belt(frame)


def _shows_stack(frame: Frame) -> bool:
    """In a video, a small heap that stands still may be the yard behind the belt."""
    if (frame.headers.video or frame.is_live) and len(frame.listed) < STACK_ENDS:
        return False
    centres = [complex(end.ellipse.x, end.ellipse.y) for end in frame.listed]
    return is_heap(centres, [end.diameter_px for end in frame.listed])


def _is_preview_due(camera: CameraState, frame: Frame) -> bool:
    """By the time of arrival, so that a recording read at speed does not flood the topic."""
    if camera.previewed_at is None:
        return True
    return abs((frame.written_at - camera.previewed_at).total_seconds()) >= PREVIEW_INTERVAL_S


def _result(
    frame: ArrivedFrame,
    size: tuple[int, int],
    ends: list[SeenEnd],
    doubts: list[Doubt],
    fault: Fault | None,
    picture_id: str | None = None,
    *,
    searched: bool,
) -> FrameResult:
    width, height = size
    return FrameResult(
        id=frame.id,
        camera_id=frame.camera_id,
        kind=frame.camera.kind,
        frame_id=frame.moment.frame_id,
        captured_at=frame.moment.captured_at,
        width=width,
        height=height,
        logs=ends,
        searched=searched,
        fault=fault,
        doubts=doubts,
        picture_id=picture_id,
    )
