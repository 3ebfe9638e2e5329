"""Takes each camera's frames in order, and hands them to the tracker of its kind."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from math import inf

import structlog
from pydantic import Field

from millsight.events.base import derive_id
from millsight.events.frames import FrameResult
from millsight.events.logs import ClosedBy
from millsight.tracking.belt.conveyor import Conveyor
from millsight.tracking.faces import Report, Snapshot
from millsight.tracking.frames import Frame
from millsight.tracking.saved import Saved, Store
from millsight.tracking.stack.gate import Gate, GateState
from millsight.vision.faults import Fault

KEY_PREFIX = "camera/"
REMEMBERED_FRAMES = 300
RETELL_S = 30.0
PREVIEW_INTERVAL_S = 1.0
PREVIEW_PX = 1000
STACK_ENDS = 40

_log = structlog.get_logger()


class CameraState(Saved):
    """Everything that is remembered of one camera."""

    camera_id: str
    tracker: Conveyor | GateState = Field(discriminator="kind")
    written_at: datetime
    quiet_s: float
    latest_frame: str | None = None
    """None once silence has closed its load."""
    silence_told_at: datetime | None = None
    recent_frames: list[str] = []
    previewed_at: datetime | None = None
    is_plain: bool = True
    """Its last good frame had a plain background, so an empty one may show nothing at all."""
    fault: Fault | None = None
    warned_of_stack: bool = False


@dataclass(frozen=True)
class Cameras:
    state: Store

    def get(self, camera_id: str) -> CameraState | None:
        return self.state.get(KEY_PREFIX + camera_id, CameraState)

    def all(self) -> list[CameraState]:
        saved = (self.state.get(key, CameraState) for key in self.state.keys(KEY_PREFIX))
        return [camera for camera in saved if camera]

    def advance(self, frame: Frame) -> tuple[FrameResult, list[Report]]:
        """The frame's result, and every other report that comes of it."""
        camera = self.get(frame.camera_id)
        reports: list[Report] = []
        if camera and camera.tracker.kind != frame.camera.kind:
            reports += self.close(camera, "source_end")
            camera = None
        camera = camera or _new_camera(frame)
        camera.written_at, camera.quiet_s = frame.written_at, frame.quiet_s
        camera.latest_frame, camera.silence_told_at = frame.id, None
        fault = _judge(camera, frame)
        if frame.id not in camera.recent_frames:
            camera.recent_frames.append(frame.id)
            del camera.recent_frames[:-REMEMBERED_FRAMES]
            reports += self._track(camera, frame, faulty=fault is not None)
        _warn_of_stack(camera, frame)
        picture_id = None
        # A preview can wait for the next frame, and a log on its way to the kicker cannot.
        if _is_preview_due(camera, frame) and not (reports and frame.camera.kind == "conveyor"):
            picture_id, camera.previewed_at = derive_id(frame.id, "preview"), frame.written_at
            jpeg = frame.small_jpeg(PREVIEW_PX)
            reports.append(Snapshot(picture_id, jpeg, frame.camera_id, "preview"))
        self.state.put(KEY_PREFIX + frame.camera_id, camera)
        return _result(frame, fault, picture_id), reports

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
        yield from self._close_load(camera, closed_by)
        if closed_by == "quiet" and camera.tracker.may_resume:
            camera.latest_frame, camera.recent_frames = None, []
            self.state.put(KEY_PREFIX + camera.camera_id, camera)
        else:
            self.state.delete(KEY_PREFIX + camera.camera_id)

    def _track(self, camera: CameraState, frame: Frame, *, faulty: bool) -> Iterator[Report]:
        tracker = camera.tracker
        if isinstance(tracker, GateState):
            yield from Gate(tracker, self.state).advance(frame, faulty)
        elif tracker.take_in_order(frame):
            yield from tracker.advance(frame, faulty)
        if frame.headers.load_end and frame.headers.load_id == tracker.load_id:
            yield from self._close_load(camera, "load_end")

    def _close_load(self, camera: CameraState, closed_by: ClosedBy) -> Iterator[Report]:
        if isinstance(camera.tracker, GateState):
            return Gate(camera.tracker, self.state).close(closed_by)
        return camera.tracker.close(closed_by)


def _new_camera(frame: Frame) -> CameraState:
    return CameraState(
        camera_id=frame.camera_id,
        tracker=Conveyor() if frame.camera.kind == "conveyor" else GateState(),
        written_at=frame.written_at,
        quiet_s=frame.quiet_s,
        is_plain=frame.camera.kind == "conveyor",
    )


def _judge(camera: CameraState, frame: Frame) -> Fault | None:
    # A frame that names a truck's load has a truck in it, and no truck is featureless.
    shows_truck = frame.camera.kind == "truck" and frame.headers.load_id is not None
    may_be_plain = camera.is_plain and not shows_truck
    fault = frame.quality.fault(shows_ends=bool(frame.listed), may_be_plain=may_be_plain)
    if fault is None:
        camera.is_plain = frame.quality.is_plain
    if fault != camera.fault:
        camera.fault = fault
        if fault:
            _log.warning("camera fault", camera=frame.camera_id, fault=fault)
    return fault


def _warn_of_stack(camera: CameraState, frame: Frame) -> None:
    if camera.warned_of_stack or not isinstance(camera.tracker, Conveyor):
        return
    if camera.tracker.belt.saw_stack or len(frame.listed) >= STACK_ENDS:
        camera.warned_of_stack = True
        problem = 'this looks like a stack: its logs are counted only with kind = "truck"'
        _log.warning(problem, camera=frame.camera_id)


def _is_preview_due(camera: CameraState, frame: Frame) -> bool:
    """By the time of arrival, so that a recording read at speed does not flood the topic."""
    if camera.previewed_at is None:
        return True
    return abs((frame.written_at - camera.previewed_at).total_seconds()) >= PREVIEW_INTERVAL_S


def _result(frame: Frame, fault: Fault | None, picture_id: str | None) -> FrameResult:
    width, height = frame.size
    return FrameResult(
        id=frame.id,
        camera_id=frame.camera_id,
        kind=frame.camera.kind,
        frame_id=frame.moment.frame_id,
        captured_at=frame.moment.captured_at,
        width=width,
        height=height,
        logs=frame.listed,
        fault=fault,
        picture_id=picture_id,
    )
