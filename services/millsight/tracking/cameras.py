"""Takes each camera's frames in order, and hands them to the tracker of its kind."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from math import inf

import structlog
from pydantic import Field

from millsight.config.scaling import ScalingSettings
from millsight.events.base import derive_id
from millsight.events.frames import FrameResult
from millsight.events.logs import ClosedBy
from millsight.streams.messages import Message
from millsight.streams.state import State
from millsight.tracking.belt.conveyor import Conveyor
from millsight.tracking.frames import Frame
from millsight.tracking.previews import picture_message, small_jpeg
from millsight.tracking.saved import Saved
from millsight.tracking.stack.gate import Gate, GateState
from millsight.vision.faults import Fault

WATCHES = "camera/"
REMEMBERED_FRAMES = 300
RETELL_S = 30.0
PREVIEW_INTERVAL_S = 1.0
PREVIEW_PX = 1000
STACK_ENDS = 40

_log = structlog.get_logger()


class Watch(Saved):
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
    state: State
    scaling: ScalingSettings

    def watch(self, camera_id: str) -> Watch | None:
        return self.state.get(WATCHES + camera_id, Watch)

    def watches(self) -> list[Watch]:
        saved = (self.state.get(key, Watch) for key in self.state.keys(WATCHES))
        return [watch for watch in saved if watch]

    def advance(self, frame: Frame) -> tuple[FrameResult, list[Message]]:
        """The frame's result, and every other message that comes of it."""
        watch = self.watch(frame.camera_id)
        messages: list[Message] = []
        if watch and watch.tracker.kind != frame.camera.kind:
            messages += self.close(watch, "source_end")
            watch = None
        watch = watch or _new_watch(frame)
        watch.written_at, watch.quiet_s = frame.written_at, frame.quiet_s
        watch.latest_frame, watch.silence_told_at = frame.id, None
        fault = _judge(watch, frame)
        if frame.id not in watch.recent_frames:
            watch.recent_frames.append(frame.id)
            del watch.recent_frames[:-REMEMBERED_FRAMES]
            messages += self._track(watch, frame, faulty=fault is not None)
        _warn_of_stack(watch, frame)
        picture_id = None
        # A preview can wait for the next frame, and a log on its way to the kicker cannot.
        if _is_preview_due(watch, frame) and not any(message.urgent for message in messages):
            picture_id, watch.previewed_at = derive_id(frame.id, "preview"), frame.written_at
            jpeg = small_jpeg(frame, PREVIEW_PX)
            messages.append(picture_message(picture_id, jpeg, frame.camera_id, "preview"))
        self.state.put(WATCHES + frame.camera_id, watch)
        return _result(frame, fault, picture_id), messages

    def fallen_silent(self, now: datetime) -> Iterator[Watch]:
        """The cameras whose silence is to be written to the log, again if that came to nothing."""
        for watch in self.watches():
            is_quiet = (now - watch.written_at).total_seconds() > watch.quiet_s
            told_s = (now - watch.silence_told_at).total_seconds() if watch.silence_told_at else inf
            if watch.latest_frame and is_quiet and told_s > RETELL_S:
                watch.silence_told_at = now
                self.state.put(WATCHES + watch.camera_id, watch)
                yield watch

    def close(self, watch: Watch, closed_by: ClosedBy) -> Iterator[Message]:
        """The frames have stopped. A camera is forgotten unless its belt or its load may go on."""
        yield from self._close_load(watch, closed_by)
        if closed_by == "quiet" and watch.tracker.may_resume:
            watch.latest_frame, watch.recent_frames = None, []
            self.state.put(WATCHES + watch.camera_id, watch)
        else:
            self.state.delete(WATCHES + watch.camera_id)

    def _track(self, watch: Watch, frame: Frame, *, faulty: bool) -> Iterator[Message]:
        tracker = watch.tracker
        if isinstance(tracker, GateState):
            yield from Gate(tracker, self.state, self.scaling).advance(frame, faulty)
        elif tracker.take_in_order(frame):
            yield from tracker.advance(frame, faulty, self.scaling)
        if frame.headers.load_end and frame.headers.load_id == tracker.load_id:
            yield from self._close_load(watch, "load_end")

    def _close_load(self, watch: Watch, closed_by: ClosedBy) -> Iterator[Message]:
        if isinstance(watch.tracker, GateState):
            return Gate(watch.tracker, self.state, self.scaling).close(closed_by)
        return watch.tracker.close(closed_by)


def _new_watch(frame: Frame) -> Watch:
    return Watch(
        camera_id=frame.camera_id,
        tracker=Conveyor() if frame.camera.kind == "conveyor" else GateState(),
        written_at=frame.written_at,
        quiet_s=frame.quiet_s,
        is_plain=frame.camera.kind == "conveyor",
    )


def _judge(watch: Watch, frame: Frame) -> Fault | None:
    # A frame that names a truck's load has a truck in it, and no truck is featureless.
    shows_truck = frame.camera.kind == "truck" and frame.headers.load_id is not None
    may_be_plain = watch.is_plain and not shows_truck
    fault = frame.quality.fault(shows_ends=bool(frame.listed), may_be_plain=may_be_plain)
    if fault is None:
        watch.is_plain = frame.quality.is_plain
    if fault != watch.fault:
        watch.fault = fault
        if fault:
            _log.warning("camera fault", camera=frame.camera_id, fault=fault)
    return fault


def _warn_of_stack(watch: Watch, frame: Frame) -> None:
    if watch.warned_of_stack or not isinstance(watch.tracker, Conveyor):
        return
    if watch.tracker.belt.saw_stack or len(frame.listed) >= STACK_ENDS:
        watch.warned_of_stack = True
        problem = 'this looks like a stack: its logs are counted only with kind = "truck"'
        _log.warning(problem, camera=frame.camera_id)


def _is_preview_due(watch: Watch, frame: Frame) -> bool:
    """By the time of arrival, so that a recording read at speed does not flood the topic."""
    if watch.previewed_at is None:
        return True
    return abs((frame.written_at - watch.previewed_at).total_seconds()) >= PREVIEW_INTERVAL_S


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
