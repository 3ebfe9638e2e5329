"""Divides the views of a truck or stack camera into loads, and reports each as it closes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from millsight.events.doubts import DoubtCode
from millsight.events.logs import ClosedBy
from millsight.tracking.faces import OpenFace, Report
from millsight.tracking.frames import Frame
from millsight.tracking.saved import Array, Saved, Store
from millsight.tracking.stack import changeover
from millsight.tracking.stack.key_frames import KeyFrames, LookAgain, is_same_scene
from millsight.tracking.stack.memory import StackMemory, memory_key, packed
from millsight.tracking.stack.mosaic import JpegStore, MosaicTile
from millsight.tracking.stack.open_views import OpenViews
from millsight.tracking.stack.reporting import (
    StackFace,
    note_unjoined,
    report_empty,
    report_stack,
    stacks_of,
)
from millsight.tracking.stack.view import STRAY_LOGS, TILE_PX
from millsight.vision.reidentification.geometry import Placement

MOST_OPEN_VIEWS = 10
"""Pictures of a stack may come in any order, so a later one may yet join two earlier views."""


class GateState(Saved):
    kind: Literal["truck"] = "truck"
    load_id: str | None = None
    is_called: bool = False
    """The weighbridge gave `load_id`, and not the frames."""
    closed_load_id: str | None = None
    """The weighbridge's load before this one."""
    load: OpenFace | None = None
    """Set when headers say that the views make one load. Without it, each view is a load."""
    views: list[str] = []
    """Their keys, the oldest first."""
    frame_number: int = 0
    thumbnail: Array | None = None
    """Of the latest frame."""
    owes_end: bool = False
    """The last face that was reported said that more of its load would follow."""
    empty_tile: MosaicTile | None = None
    """A picture of the load, in case no log is found in it."""
    memory_key: str | None = None
    """Set once a stack has been reported."""
    key_frames: KeyFrames = Field(default_factory=KeyFrames)

    @property
    def may_resume(self) -> bool:
        return self.load is not None or self.memory_key is not None


@dataclass(frozen=True)
class Gate:
    saved: GateState
    state: Store

    def with_second_look(self, frame: Frame, look_again: LookAgain) -> Frame:
        """The frame to `advance` by: with the second look's ends, if it is due one."""
        view = self._views[key] if (key := self._views.latest()) else None
        return self.saved.key_frames.prepare(frame, view, self.saved.frame_number + 1, look_again)

    def advance(self, frame: Frame, faulty: bool, *, starts_call: bool = False) -> Iterator[Report]:
        """A faulty frame is left out: it would show too few ends, and deny those of the others."""
        saved, headers = self.saved, frame.headers
        if headers.load_id != saved.load_id:
            yield from self._change_load(frame, starts_call)
        if saved.load is None and (headers.load_id or headers.stack):
            saved.load = OpenFace.starting_with(frame)
        saved.frame_number += 1
        if faulty:
            self._note_fault()
        else:
            self._take(frame)
        if saved.load is None:
            for keys in self._loads():
                is_quiet = all(self._views[key].face.is_quiet(frame) for key in keys)
                if is_quiet or len(saved.views) > MOST_OPEN_VIEWS:
                    yield from self._report(keys, "quiet" if is_quiet else "new_view")
        elif len(saved.views) > MOST_OPEN_VIEWS:
            yield from self._report(saved.views[:1], "next_stack")

    def close(self, closed_by: ClosedBy) -> Iterator[Report]:
        loads = self._loads()
        for keys in loads:
            yield from self._report(keys, closed_by if keys is loads[-1] else "new_view")
        load, self.saved.thumbnail = self.saved.load, None
        if load:
            yield from self._close_named(load, closed_by)
        # A source that is read again must give the same ids and numbers.
        if closed_by == "source_end" and self.saved.memory_key:
            self.state.delete(self.saved.memory_key)

    def _change_load(self, frame: Frame, is_called: bool) -> Iterator[Report]:
        saved, views = self.saved, self._views
        arriving = self._arriving(frame) if is_called else []
        saved.views[:] = [key for key in saved.views if key not in arriving]
        if arriving and saved.load:
            saved.load.frame_count = 0
        yield from self.close("next_load")
        if saved.is_called:
            saved.closed_load_id = saved.load_id
        saved.load_id, saved.is_called = frame.headers.load_id, is_called
        saved.views += arriving
        if arriving:
            views[arriving[0]].face.unjoined = False
            self.state.put(arriving[0], views[arriving[0]])

    def _arriving(self, frame: Frame) -> list[str]:
        """The views of a truck that stood in view before its load was opened."""
        saved, views = self.saved, self._views
        in_view = views.shown_by(frame, saved.frame_number + 1)
        if in_view and saved.is_called:
            return changeover.since_last_pause(views, in_view, frame.quiet_s)
        its_loads = (keys for keys in self._loads() if set(keys) & set(in_view))
        return [] if saved.load_id else [key for keys in its_loads for key in keys]

    def _close_named(self, load: OpenFace, closed_by: ClosedBy) -> Iterator[Report]:
        saved, jpegs = self.saved, JpegStore(self.state)
        is_resumed = bool(self._memory(load.camera_id).of_load(load))
        if saved.owes_end or (load.frame_count and not load.log_count):
            tile = None if saved.owes_end or is_resumed else saved.empty_tile
            empty = replace(load, log_count=0)
            if tile and saved.key_frames.looked_at:
                message = "No log end was found. If the picture shows logs, count them by hand."
                empty.doubt(DoubtCode.ENDS_UNEXPLAINED, message)
            yield from report_empty(empty, tile, jpegs, closed_by)
        if saved.empty_tile:
            jpegs.discard([saved.empty_tile.key])
        load.frame_count, saved.owes_end, saved.empty_tile = 0, False, None
        # After a silence, the next stack of a named load may still come.
        if closed_by != "quiet" or saved.load_id is None:
            saved.load = None

    def _memory(self, camera_id: str) -> StackMemory:
        memory = StackMemory.load(self.state, camera_id, self.saved.load)
        if memory.stacks:
            self.saved.memory_key = memory_key(camera_id)
        return memory

    @property
    def _views(self) -> OpenViews:
        return OpenViews(self.saved.views, self.state)

    def _loads(self) -> list[list[str]]:
        loads: dict[str, list[str]] = {}
        for key in self.saved.views:
            loads.setdefault((self.saved.load or self._views[key].face).load_id, []).append(key)
        return list(loads.values())

    def _note_fault(self) -> None:
        if self.saved.load:
            self.saved.load.faulty_frames += 1
        elif key := self._views.latest():
            self._views[key].face.faulty_frames += 1
            self.state.put(key, self._views[key])

    def _take(self, frame: Frame) -> None:
        saved, views = self.saved, self._views
        if saved.load:
            saved.load.add_frame(frame)
            self._keep_empty_tile(frame, saved.load)
            is_photo = frame.corrections and frame.corrections.is_photo
            if is_photo and frame.ends.doubts and not len(frame.ends):
                message = f"No end was found in {frame.moment.frame_id}, though it may show logs."
                saved.load.doubt(DoubtCode.ENDS_UNEXPLAINED, f"{message} Count them by hand.")
        former, saved.thumbnail = saved.thumbnail, frame.quality.thumbnail
        if views.extend(frame, saved.frame_number):
            return
        same_scene = former is not None and is_same_scene(saved.thumbnail, former)
        if same_scene and (key := views.latest()):
            was_just_seen = views[key].frame_number == saved.frame_number - 1
            if was_just_seen and views[key].is_slight:
                views.forget(key)
        if len(frame.ends):
            has_logs = bool(saved.load and self._memory(frame.camera_id).of_load(saved.load))
            views.open(frame, saved.frame_number, same_scene=same_scene, has_logs=has_logs)

    def _keep_empty_tile(self, frame: Frame, load: OpenFace) -> None:
        """Ever more seldom, so that it costs little and is from the later half of the frames."""
        kept = self.saved.empty_tile
        is_due = load.frame_count.bit_count() == 1 or kept is None
        if is_due and len(frame.ends) <= STRAY_LOGS and not load.log_count:
            mm_per_px = frame.even_mm_per_px()
            if kept and kept.mm_per_px and not mm_per_px:
                return  # Of the photos of an upload, only the first has the two points.
            tile = MosaicTile(f"empty/{frame.camera_id}", Placement(), frame.size, 0, mm_per_px)
            JpegStore(self.state).add(tile.key, frame.small_jpeg(TILE_PX), kept=1)
            self.saved.empty_tile = tile

    def _report(self, keys: list[str], closed_by: ClosedBy) -> Iterator[Report]:
        """Views of one load."""
        stacks = [stack for key in keys for stack in stacks_of(self._views[key])]
        closed_load_id = self.saved.closed_load_id
        if stacks and closed_load_id and closed_load_id != self.saved.load_id:
            memory = self._memory(stacks[0].face.camera_id)
            stacks = changeover.without_departing(stacks, memory, closed_load_id, self.saved.load)
        if stacks:
            self._name(stacks)
            if self.saved.is_called:
                changeover.doubt_long_pauses(stacks, self._memory(stacks[0].face.camera_id))
        for stack in stacks:
            reason = closed_by if stack is stacks[-1] else "next_stack"
            self.saved.owes_end = reason == "next_stack"
            yield from report_stack(stack, JpegStore(self.state), reason)
        for key in keys:
            self._views.forget(key)

    def _name(self, stacks: list[StackFace]) -> None:
        """Give the faces of one load their load's id and their stack numbers, by their wood."""
        load, is_named = self.saved.load or stacks[0].face, self.saved.load_id is not None
        memory, load_id = self._memory(load.camera_id), load.load_id
        if not is_named and not load.log_count:
            known = (memory.load_with(stack.face, stack.signature) for stack in stacks)
            load_id = next(filter(None, known), load_id)
        for stack in stacks:
            face, signature = stack.face, stack.signature
            face.load_id, face.load_id_given = load_id, is_named
            if self.saved.load:
                face.faulty_frames, load.faulty_frames = load.faulty_frames, 0
                face.doubts += tuple(d for d in load.doubts if d.code == DoubtCode.ENDS_UNEXPLAINED)
                load.doubts = tuple(doubt for doubt in load.doubts if doubt not in face.doubts)
                load.load_id, load.log_count = load_id, load.log_count + len(stack.logs)
            if not stack.view.stack_given:
                number = memory.number_of(face, signature)
                face.stack = number or memory.next_number(face)
                face.unjoined &= number is None
                if face.unjoined:
                    is_cut = memory.has_cut_face(face)
                    note_unjoined(stack, is_named=bool(self.saved.load), follows_cut_face=is_cut)
            memory.add(face, packed(signature))
        self.saved.memory_key = memory_key(load.camera_id)
        self.state.put(self.saved.memory_key, memory)
