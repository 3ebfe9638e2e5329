"""Divides the views of a truck or stack camera into loads, and reports each as it closes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from millsight.events.logs import ClosedBy
from millsight.tracking.faces import OpenFace, Report
from millsight.tracking.frames import Frame
from millsight.tracking.saved import Array, Saved, Store
from millsight.tracking.stack.mosaic import JpegStore
from millsight.tracking.stack.numbering import StackNumbers
from millsight.tracking.stack.open_views import OpenViews
from millsight.tracking.stack.reporting import StackFace, report_stack, stacks_of

MOST_OPEN_VIEWS = 10
"""Pictures of a stack may come in any order, so a later one may yet join two earlier views."""
SAME_SCENE_LEVELS = 6.0
"""Two frames whose grey levels mostly differ by less are from a camera that stood still."""


class GateState(Saved):
    kind: Literal["truck"] = "truck"
    load_id: str | None = None
    load: OpenFace | None = None
    """Set when headers say that the views make one load. Without it, each view is a load."""
    views: list[str] = []
    """Their keys, the oldest first."""
    frame_number: int = 0
    thumbnail: Array | None = None
    """Of the latest frame."""
    owes_end: bool = False
    """The last face that was reported said that more of its load would follow."""

    @property
    def may_resume(self) -> bool:
        return self.load is not None


@dataclass(frozen=True)
class Gate:
    saved: GateState
    state: Store

    def advance(self, frame: Frame, faulty: bool) -> Iterator[Report]:
        """A faulty frame is left out: it would show too few ends, and deny those of the others."""
        saved, headers = self.saved, frame.headers
        if headers.load_id != saved.load_id:
            yield from self.close("next_load")
            saved.load_id = headers.load_id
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
        if load is None:
            return
        if self.saved.owes_end or (load.frame_count and not load.log_count):
            yield replace(load, log_count=0).end(closed_by)
        load.frame_count, self.saved.owes_end = 0, False
        # After a silence, the next stack of a named load may still come.
        if closed_by != "quiet" or self.saved.load_id is None:
            self.state.delete(_numbers_key(load))
            self.saved.load = None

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
        former, saved.thumbnail = saved.thumbnail, frame.quality.thumbnail
        if views.extend(frame, saved.frame_number):
            return
        same_scene = former is not None and bool(
            np.median(np.abs(saved.thumbnail - former)) < SAME_SCENE_LEVELS
        )
        if same_scene and (key := views.latest()):
            was_just_seen = views[key].frame_number == saved.frame_number - 1
            if was_just_seen and views[key].is_slight:
                views.forget(key)
        if len(frame.ends):
            has_logs = bool(saved.load and saved.load.log_count)
            views.open(frame, saved.frame_number, same_scene=same_scene, has_logs=has_logs)

    def _report(self, keys: list[str], closed_by: ClosedBy) -> Iterator[Report]:
        """Views of one load."""
        stacks = [stack for key in keys for stack in stacks_of(self._views[key])]
        if self.saved.load:
            stacks = self._in_load(self.saved.load, stacks)
        else:
            for number, stack in enumerate(stacks, 1):
                stack.face.stack = number
                # As a load of its own, a stack that shows whole repeats no part of another.
                stack.face.unjoined = stack.face.overlap_log_count > 0
        for stack in stacks:
            reason = closed_by if stack is stacks[-1] else "next_stack"
            self.saved.owes_end = reason == "next_stack"
            yield from report_stack(stack, JpegStore(self.state), reason)
        for key in keys:
            self._views.forget(key)

    def _in_load(self, load: OpenFace, stacks: list[StackFace]) -> list[StackFace]:
        numbers = self.state.get(_numbers_key(load), StackNumbers) or StackNumbers()
        for stack in stacks:
            stack.face = replace(stack.face, load_id=load.load_id, faulty_frames=load.faulty_frames)
            if stack.view.stack_given:
                numbers.highest = max(numbers.highest, stack.face.stack)
            else:
                highest, log_count = numbers.highest, len(stack.logs)
                stack.face.stack, stack.logs = numbers.number(stack.logs)
                if stack.face.stack <= highest or len(stack.logs) < log_count:
                    # It was recognised after all, among the stacks that were reported before.
                    stack.face.unjoined, stack.face.overlap_log_count = False, 0
            load.log_count, load.faulty_frames = load.log_count + len(stack.logs), 0
        self.state.put(_numbers_key(load), numbers)
        return [stack for stack in stacks if len(stack.logs)]


def _numbers_key(load: OpenFace) -> str:
    return f"stacks/{load.camera_id}"
