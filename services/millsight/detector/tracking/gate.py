"""Sorts the frames of a truck or stack camera into views, and the views into loads."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from millsight.config.scaling import ScalingSettings
from millsight.detector.tracking.evidence import Evidence
from millsight.detector.tracking.faces import Face
from millsight.detector.tracking.frames import DIAMETER, Frame, Y
from millsight.detector.tracking.pairing import NONE
from millsight.detector.tracking.previews import small_jpeg
from millsight.detector.tracking.reporting import report_stacks, stacks_of
from millsight.detector.tracking.saved import Array, Saved
from millsight.detector.tracking.view import Fit, Tile, View
from millsight.detector.tracking.warping import Placement, centres_of
from millsight.events.logs import ClosedBy
from millsight.streams.messages import Message
from millsight.streams.state import State

MOST_OPEN_VIEWS = 10
"""Pictures of a stack may come in any order, so a later one may yet join two earlier views."""
STRAY_LOGS = 3
STRAY_FRAMES = 2
SAME_SCENE_LEVELS = 6.0
TRUCK_GAP = 1.2
"""In heights of the stack. Between two trucks there is at least a cab."""
TILE_PX = 2000


class GateState(Saved):
    kind: Literal["truck"] = "truck"
    load_id: str | None = None
    load: Face | None = None
    """Set when headers say that the views make one load. Its `stack` is the last reported."""
    views: list[str] = []
    """Their keys, the oldest first."""
    current: str | None = None
    """The view that the camera was last in."""
    thumbnail: Array | None = None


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
            saved.load.stack = 0
        if faulty:
            self._note_fault()
        else:
            self._take(frame)
        for key in list(saved.views):
            view = self._view(key)
            if saved.load is None and view.face.is_quiet(frame):
                yield from self._report([key], "quiet")
            elif key != saved.current and len(saved.views) > MOST_OPEN_VIEWS:
                yield from self._report([key], "new_view", load_goes_on=True)

    def close(self, closed_by: ClosedBy) -> Iterator[Message]:
        yield from self._report(list(self.saved.views), closed_by)
        load = self.saved.load
        if load and load.frame_count and not load.stack:
            load.stack = 1
            yield Message.of(load.end(closed_by))
        self.saved.load = self.saved.thumbnail = None

    def _view(self, key: str) -> View:
        view = self.state.get(key, View)
        assert view is not None
        return view

    def _note_fault(self) -> None:
        if self.saved.load:
            self.saved.load.faulty_frames += 1
        elif self.saved.current:
            view = self._view(self.saved.current)
            view.face.faulty_frames += 1
            self.state.put(self.saved.current, view)

    def _take(self, frame: Frame) -> None:
        saved, thumbnail = self.saved, frame.quality.thumbnail
        if saved.load:
            saved.load.add_frame(frame)
        former, saved.thumbnail = saved.thumbnail, thumbnail
        fits = self._fits(frame) if len(frame.ends) else {}
        if fits:
            self._add(frame, fits)
            return
        same_scene = former is not None and np.median(abs(thumbnail - former)) < SAME_SCENE_LEVELS
        if saved.current:
            view = self._view(saved.current)
            if same_scene and _is_stray(len(view.logs), view.face.frame_count):
                self._forget(saved.current)
            elif same_scene and len(frame.ends) and _is_next_stack(view, frame):
                self._add(frame, {saved.current: _unmatched(frame, view.expected)})
                return
            else:
                view.blind_frames += 1
                self.state.put(saved.current, view)
        if len(frame.ends):
            view = View(face=Face.starting_with(frame), stack_given=bool(frame.headers.stack))
            view.denied = bool(same_scene)
            key = f"view/{view.face.face_id}"
            self.state.put(key, view)
            saved.views.append(key)
            self._add(frame, {key: _unmatched(frame, Placement())})

    def _fits(self, frame: Frame) -> dict[str, Fit]:
        """Where the frame lies in each open view that it overlaps, the oldest first."""
        views = {key: self._view(key) for key in self.saved.views}
        stack, current = frame.headers.stack, self.saved.current or ""
        views = {
            key: view
            for key, view in views.items()
            if not view.is_full and stack == (view.face.stack if view.stack_given else None)
        }
        followed = views[current].follow(frame) if current in views else None
        if followed and not views[current].is_key_frame(frame, followed.placement):
            return {current: followed}
        fits = {
            key: (followed if key == current else None) or view.search(frame)
            for key, view in views.items()
        }
        return {key: fit for key, fit in fits.items() if fit}

    def _add(self, frame: Frame, fits: dict[str, Fit]) -> None:
        (key, fit), *others = fits.items()
        view, evidence = self._view(key), Evidence(self.state)
        for other_key, other_fit in others:
            fit, spare = view.absorb(self._view(other_key), fit, other_fit)
            evidence.discard(spare)
            self.saved.views.remove(other_key)
            self.state.delete(other_key)
        is_key_frame = view.is_key_frame(frame, fit.placement)
        for log, end in view.add(frame, fit, is_key_frame=is_key_frame).items():
            evidence.add(log, frame.crop(end))
        evidence.discard(view.drop_refuted())
        self._keep_tile(view, frame, is_key_frame)
        self.saved.current = key
        self.state.put(key, view)

    def _keep_tile(self, view: View, frame: Frame, is_key_frame: bool) -> None:
        """Besides the key frames, keep the last that showed new logs: it may end the face."""
        if not is_key_frame and not view.shows_more:
            return
        evidence = Evidence(self.state)
        height, width = frame.picture.shape[:2]
        tile = Tile(frame.id, view.placement, (width, height))
        if view.last_tile:
            evidence.discard([view.last_tile.key])
        evidence.add(tile.key, small_jpeg(frame, TILE_PX), kept=1)
        view.last_tile = None if is_key_frame else tile
        if is_key_frame:
            view.tiles.append(tile)

    def _report(
        self, keys: list[str], closed_by: ClosedBy, *, load_goes_on: bool = False
    ) -> Iterator[Message]:
        load, evidence = self.saved.load, Evidence(self.state)
        views = [view for view in map(self._view, keys) if not _was_stray(view)]
        found = [(view, stacks) for view in views if (stacks := stacks_of(view))]
        for index, (view, stacks) in enumerate(found):
            is_last = index == len(found) - 1
            if load:
                view.face.load_id = load.load_id
                view.face.faulty_frames, load.faulty_frames = load.faulty_frames, 0
                if not view.stack_given:
                    view.face.stack = load.stack + 1
                load.stack = max(load.stack, view.face.stack + len(stacks) - 1)
            ends_load = load is None or (is_last and not load_goes_on)
            reason = closed_by if is_last else "new_view"
            yield from report_stacks(
                view, stacks, evidence, self.scaling, reason, ends_load=ends_load
            )
        for key in keys:
            self._forget(key)

    def _forget(self, key: str) -> None:
        view = self._view(key)
        Evidence(self.state).discard([*view.logs["key"], *(tile.key for tile in view.all_tiles)])
        self.state.delete(key)
        self.saved.views.remove(key)
        if self.saved.current == key:
            self.saved.current = None


def _unmatched(frame: Frame, placement: Placement) -> Fit:
    nowhere = np.empty(0, np.complex128)
    return Fit(placement, np.full(len(frame.ends), NONE), nowhere, nowhere)


def _is_stray(log_count: int, frame_count: int) -> bool:
    return log_count <= STRAY_LOGS and frame_count <= STRAY_FRAMES


def _was_stray(view: View) -> bool:
    return view.denied and _is_stray(len(view.logs), view.face.frame_count)


def _is_next_stack(view: View, frame: Frame) -> bool:
    """Whether the stack drove out of the picture, and these ends follow close behind it."""
    spots = view.logs["spot"]
    if not len(spots) or view.is_full or view.stack_given or frame.headers.stack:
        return False
    if (view.depths_in(frame, view.expected) > spots[:, DIAMETER]).any():
        return False
    ends = view.expected.to_face(centres_of(frame.spots))
    gap_px = np.abs(centres_of(spots) - ends.mean()).min() - np.abs(ends - ends.mean()).max()
    return bool(gap_px < TRUCK_GAP * (np.ptp(spots[:, Y]) + spots[:, DIAMETER].mean()))
