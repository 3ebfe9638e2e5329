"""Sorts the frames of a truck or stack camera into views, and the views into loads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from millsight.config.scaling import ScalingSettings
from millsight.detector.tracking.evidence import Evidence
from millsight.detector.tracking.faces import Face
from millsight.detector.tracking.frames import Frame
from millsight.detector.tracking.joining import absorb
from millsight.detector.tracking.locating import follow, is_next_stack, search
from millsight.detector.tracking.numbering import StackNumbers
from millsight.detector.tracking.reporting import Stack, report_stack, stacks_of
from millsight.detector.tracking.saved import Array, Saved
from millsight.detector.tracking.view import Fit, View
from millsight.events.logs import ClosedBy
from millsight.streams.messages import Message
from millsight.streams.state import State

MOST_OPEN_VIEWS = 10
"""Pictures of a stack may come in any order, so a later one may yet join two earlier views."""
STRAY_LOGS = 3
STRAY_FRAMES = 2
SAME_SCENE_LEVELS = 6.0


class GateState(Saved):
    kind: Literal["truck"] = "truck"
    load_id: str | None = None
    load: Face | None = None
    """Set when headers say that the views make one load. Without it, each view is a load."""
    views: list[str] = []
    """Their keys, the oldest first."""
    frame_number: int = 0
    thumbnail: Array | None = None

    @property
    def may_resume(self) -> bool:
        return self.load is not None


@dataclass(frozen=True)
class Gate:
    saved: GateState
    state: State
    scaling: ScalingSettings

    def advance(self, frame: Frame, faulty: bool) -> Iterator[Message]:
        """A faulty frame is left out: it would show too few ends, and deny those of the others."""
        saved, headers = self.saved, frame.headers
        if headers.load_id != saved.load_id:
            yield from self.close("next_load")
            saved.load_id = headers.load_id
        if saved.load is None and (headers.load_id or headers.stack):
            saved.load = Face.starting_with(frame)
        saved.frame_number += 1
        if faulty:
            self._note_fault()
        else:
            self._take(frame)
        if saved.load is None:
            for keys in self._loads():
                is_quiet = all(self._view(key).face.is_quiet(frame) for key in keys)
                if is_quiet or len(saved.views) > MOST_OPEN_VIEWS:
                    yield from self._report(keys, "quiet" if is_quiet else "new_view")
        elif len(saved.views) > MOST_OPEN_VIEWS:
            yield from self._report(saved.views[:1], "next_stack")

    def close(self, closed_by: ClosedBy) -> Iterator[Message]:
        loads = self._loads()
        for keys in loads:
            yield from self._report(keys, closed_by if keys is loads[-1] else "new_view")
        load, self.saved.thumbnail = self.saved.load, None
        if load is None:
            return
        if load.frame_count and not load.log_count:
            yield Message.of(load.end(closed_by))
        load.frame_count = 0
        # After a silence, the next stack of a named load may still come.
        if closed_by != "quiet" or self.saved.load_id is None:
            self.state.delete(_numbers_key(load))
            self.saved.load = None

    def _view(self, key: str) -> View:
        view = self.state.get(key, View)
        assert view is not None
        return view

    def _latest(self) -> str | None:
        """The view that the camera was last in."""
        return max(self.saved.views, key=lambda key: self._view(key).frame_number, default=None)

    def _loads(self) -> list[list[str]]:
        loads: dict[str, list[str]] = {}
        for key in self.saved.views:
            loads.setdefault((self.saved.load or self._view(key).face).load_id, []).append(key)
        return list(loads.values())

    def _note_fault(self) -> None:
        if self.saved.load:
            self.saved.load.faulty_frames += 1
        elif key := self._latest():
            self._view(key).face.faulty_frames += 1
            self.state.put(key, self._view(key))

    def _take(self, frame: Frame) -> None:
        saved, thumbnail = self.saved, frame.quality.thumbnail
        if saved.load:
            saved.load.add_frame(frame)
        former, saved.thumbnail = saved.thumbnail, thumbnail
        if len(frame.ends) and (fits := self._fits(frame)):
            self._add(frame, fits)
            return
        same_scene = former is not None and bool(
            np.median(np.abs(thumbnail - former)) < SAME_SCENE_LEVELS
        )
        if same_scene and (key := self._latest()):
            view = self._view(key)
            if _is_slight(view) and view.frame_number == saved.frame_number - 1:
                self._forget(key)
        if len(frame.ends):
            self._open_view(frame, same_scene)

    def _open_view(self, frame: Frame, same_scene: bool) -> None:
        face = Face.starting_with(frame)
        if same_scene and (latest := self._latest()):
            ahead = self._view(latest)
            if is_next_stack(ahead, frame, ahead.expected(self.saved.frame_number)):
                face.load_id = ahead.face.load_id
        key = f"view/{face.face_id}"
        view = View(face=face, stack_given=bool(frame.headers.stack), denied=same_scene)
        self.state.put(key, view)
        self.saved.views.append(key)
        self._add(frame, {key: Fit.unmatched(frame)})

    def _fits(self, frame: Frame) -> dict[str, Fit]:
        """Where the frame lies in each open view that it overlaps, the oldest first."""
        stack, current = frame.headers.stack, self._latest() or ""
        views = {
            key: view
            for key, view in zip(self.saved.views, map(self._view, self.saved.views), strict=True)
            if not view.is_full and stack == (view.face.stack if view.stack_given else None)
        }
        followed = None
        if view := views.get(current):
            followed = follow(view, frame, view.expected(self.saved.frame_number))
            # In a video, most frames show nothing that could reach another view.
            if followed and not view.is_key_frame(frame, followed.placement):
                step = abs(followed.placement.offset - view.placement.offset)
                if step < frame.usual_diameter_px * view.placement.scale:
                    return {current: followed}
        fits = {
            key: (followed if key == current else None) or search(view, frame)
            for key, view in views.items()
        }
        return {key: fit for key, fit in fits.items() if fit}

    def _add(self, frame: Frame, fits: dict[str, Fit]) -> None:
        (key, fit), *others = fits.items()
        view, evidence = self._view(key), Evidence(self.state)
        for other_key, other_fit in others:
            fit, spare = absorb(view, fit, self._view(other_key), other_fit)
            evidence.discard(spare)
            self.saved.views.remove(other_key)
            self.state.delete(other_key)
        view.add(frame, self.saved.frame_number, fit, evidence)
        self.state.put(key, view)

    def _report(self, keys: list[str], closed_by: ClosedBy) -> Iterator[Message]:
        """Views of one load."""
        views = [view for view in map(self._view, keys) if not (view.denied and _is_slight(view))]
        stacks = [stack for view in views for stack in stacks_of(view)]
        if self.saved.load:
            stacks = self._in_load(self.saved.load, stacks)
        else:
            for number, stack in enumerate(stacks, 1):
                stack.face.stack = number
        for stack in stacks:
            reason = closed_by if stack is stacks[-1] else "next_stack"
            yield from report_stack(stack, Evidence(self.state), self.scaling, reason)
        for key in keys:
            self._forget(key)

    def _in_load(self, load: Face, stacks: list[Stack]) -> list[Stack]:
        numbers = self.state.get(_numbers_key(load), StackNumbers) or StackNumbers()
        for stack in stacks:
            stack.face = replace(stack.face, load_id=load.load_id, faulty_frames=load.faulty_frames)
            if stack.view.stack_given:
                numbers.highest = max(numbers.highest, stack.face.stack)
            else:
                stack.face.stack, stack.logs = numbers.number(stack.logs)
            load.log_count, load.faulty_frames = load.log_count + len(stack.logs), 0
        self.state.put(_numbers_key(load), numbers)
        return [stack for stack in stacks if len(stack.logs)]

    def _forget(self, key: str) -> None:
        view = self._view(key)
        Evidence(self.state).discard([*view.logs["key"], *(tile.key for tile in view.all_tiles)])
        self.state.delete(key)
        self.saved.views.remove(key)


def _numbers_key(load: Face) -> str:
    return f"stacks/{load.camera_id}"


def _is_slight(view: View) -> bool:
    """So few ends in so few frames are stray hits, if a frame beside them shows none."""
    return len(view.logs) <= STRAY_LOGS and view.face.frame_count <= STRAY_FRAMES
