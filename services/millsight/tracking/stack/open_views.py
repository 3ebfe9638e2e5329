"""Finds which of a truck camera's open views a frame belongs to, or opens a new one."""

from dataclasses import dataclass, replace

import numpy as np

from millsight.events.doubts import DoubtCode
from millsight.tracking.faces import OpenFace
from millsight.tracking.frames import Frame
from millsight.tracking.saved import Store
from millsight.tracking.stack.localisation import follow, has_left, is_close_behind, search
from millsight.tracking.stack.logs import is_measured, signature_of
from millsight.tracking.stack.mosaic import JpegStore
from millsight.tracking.stack.seams import join_at_edge, with_finer_scale
from millsight.tracking.stack.view import FrameFit, StackView
from millsight.vision.reidentification.assignment import NONE
from millsight.vision.reidentification.comparison import Comparison, Wood, compare_turned
from millsight.vision.reidentification.geometry import X, Y, place_outlines, place_spots
from millsight.vision.reidentification.signature import Signature

COPY_SHARE = 0.8
"""A picture with this share of its ends in another, turned or at another size, is a copy."""
SHRUNK = 1.04
"""A smaller change of scale is no more than two outlines differ by."""


@dataclass(frozen=True)
class OpenViews:
    keys: list[str]
    """Of the views in the state, the oldest first. It is changed in place."""
    state: Store

    def __getitem__(self, key: str) -> StackView:
        view = self.state.get(key, StackView)
        assert view is not None
        return view

    def latest(self) -> str | None:
        """The view that the camera was last in."""
        return max(self.keys, key=lambda key: self[key].frame_number, default=None)

    def shown_by(self, frame: Frame, frame_number: int) -> list[str]:
        return list(self._fits(frame, frame_number)) if len(frame.ends) else []

    def extend(self, frame: Frame, frame_number: int) -> bool:
        """Add the frame to the views that it overlaps, and join them. False if it meets none."""
        if not len(frame.ends):
            return False
        fits = self._fits(frame, frame_number)
        if self._takes_copy(frame, frame_number, fits):
            return True
        if not fits:
            return False
        (key, fit), *others = fits.items()
        view, jpegs = self[key], JpegStore(self.state)
        for other_key, other_fit in others:
            fit, spare = _merge(view, fit, self[other_key], other_fit)
            jpegs.discard(spare)
            self._remove(other_key)
        view.add(frame, frame_number, fit, jpegs)
        self.state.put(key, view)
        return True

    def open(self, frame: Frame, frame_number: int, *, same_scene: bool, has_logs: bool) -> None:
        """`has_logs` says that some logs of the frame's load have been reported already."""
        face, stack_given = OpenFace.starting_with(frame), bool(frame.headers.stack)
        has_logs = has_logs or not all(self[key].is_slight for key in self.keys)
        face.unjoined = has_logs and not stack_given
        if same_scene and not stack_given and (latest := self.latest()):
            ahead = self[latest]
            expected = ahead.expected(frame_number)
            if not ahead.stack_given and has_left(ahead, frame, expected):
                face.unjoined = False
                if is_close_behind(ahead, frame, expected):
                    face.load_id = ahead.face.load_id
        view = StackView(face=face, stack_given=stack_given, denied=same_scene)
        view.add(frame, frame_number, FrameFit.unmatched(frame), JpegStore(self.state))
        self.keys.append(f"view/{face.face_id}")
        self.state.put(self.keys[-1], view)

    def forget(self, key: str) -> None:
        self._discard_pictures(self[key])
        self._remove(key)

    def _discard_pictures(self, view: StackView) -> None:
        JpegStore(self.state).discard([*view.logs["key"], *(tile.key for tile in view.all_tiles)])

    def _takes_copy(self, frame: Frame, frame_number: int, fits: dict[str, FrameFit]) -> bool:
        """Of a picture and its turned or shrunk copy, only the better is counted and measured."""
        for key in fits or self.keys:
            view = self[key]
            is_like_its_frames = key in fits and frame.size == view.tiles[-1].size
            if is_like_its_frames or not view.accepts(frame) or not len(view.logs):
                continue
            known = signature_of(view.logs, view.logs["outline"])
            found = compare_turned(Signature(frame.spots, frame.descriptors), known)
            if found.wood is not Wood.SAME:
                continue
            is_better = _is_better_copy(frame, view, found)
            if is_better and found.share_of_other >= COPY_SHARE and view.logs["hits"].max() == 1:
                self._start_again(key, frame, frame_number)
                return True
            shows_more = key in fits and view.is_outreached_by(frame, fits[key].placement)
            if is_better is False and found.share_of_one >= COPY_SHARE and not shows_more:
                # Beside a larger picture, the one that was measured may itself be the shrunk one.
                is_larger = max(frame.size) > max(view.tiles[-1].size)
                view.face.add_frame(frame if is_larger else replace(frame, scale_doubt=None))
                self.state.put(key, view)
                return True
        return False

    def _start_again(self, key: str, frame: Frame, frame_number: int) -> None:
        former = self[key]
        self._discard_pictures(former)
        face = replace(former.face, scale_error=0.0)
        face.withdraw(DoubtCode.SCALE_CHANGED)
        view = StackView(face=face, stack_given=former.stack_given, denied=former.denied)
        view.add(frame, frame_number, FrameFit.unmatched(frame), JpegStore(self.state))
        self.state.put(key, view)

    def _remove(self, key: str) -> None:
        self.state.delete(key)
        self.keys.remove(key)

    def _fits(self, frame: Frame, frame_number: int) -> dict[str, FrameFit]:
        """Where the frame lies in each view that it overlaps, the oldest first."""
        views = {key: self[key] for key in self.keys if self[key].accepts(frame)}
        current, followed = self.latest() or "", None
        if view := views.get(current):
            followed = follow(view, frame, view.expected(frame_number))
            # In a video, most frames show nothing that could reach another view.
            if followed and not view.is_key_frame(frame, followed.placement):
                step = abs(followed.placement.offset - view.placement.offset)
                if step < frame.usual_diameter_px * view.placement.scale:
                    return {current: followed}
        is_photo = frame.corrections.is_photo if frame.corrections else frame.is_photo
        if followed and not frame.corrections:
            is_photo &= views[current].is_key_frame(frame, followed.placement)
        fits = {}
        for key, view in views.items():
            fit = (followed if key == current else None) or search(view, frame)
            if fit := self._by_features(view, frame, fit) if is_photo else fit:
                fits[key] = fit
        return fits

    def _by_features(self, view: StackView, frame: Frame, fit: FrameFit | None) -> FrameFit | None:
        """They cost too much for a video, whose frames overlap widely."""
        jpegs = JpegStore(self.state)
        if fit is None:
            return join_at_edge(view, frame, jpegs)
        has_own_scale = frame.plane and not frame.scale_doubt
        return fit if has_own_scale else with_finer_scale(view, frame, fit, jpegs)


def _is_better_copy(frame: Frame, view: StackView, found: Comparison) -> bool | None:
    """None if it is no copy, but another picture as good, which is joined like any other."""
    is_rescaled = not 1 / SHRUNK < found.scale < SHRUNK
    if (is_rescaled or found.quarter_turns) and bool(frame.plane) != is_measured(view.logs):
        return bool(frame.plane)
    if is_rescaled and (found.quarter_turns or frame.size != view.tiles[-1].size):
        return found.scale < 1
    if found.quarter_turns:
        # A stack is wider than it is high.
        is_wide = np.ptp(frame.spots[:, X]) > np.ptp(frame.spots[:, Y])
        return bool(is_wide) and found.quarter_turns != 2
    return None


def _merge(
    view: StackView, fit: FrameFit, other: StackView, other_fit: FrameFit
) -> tuple[FrameFit, list[str]]:
    """Move `other` into `view`. Returns the frame's new fit, and the keys of logs now spare."""
    across = other_fit.placement.undone().then(fit.placement)
    theirs = other.logs.copy()
    theirs["spot"] = place_spots(theirs["spot"], across)
    theirs["outline"] = place_outlines(theirs["outline"], across)
    theirs["first_seen"] += len(view.moments)

    in_view, in_other = fit.row_of_end != NONE, other_fit.row_of_end != NONE
    shared = other_fit.row_of_end[in_view & in_other]
    view.logs["hits"][fit.row_of_end[in_view & in_other]] += theirs["hits"][shared]
    kept = np.ones(len(theirs), bool)
    kept[shared] = False
    new_rows = len(view.logs) + np.cumsum(kept) - 1
    row_of_end = np.where(in_other & ~in_view, new_rows[other_fit.row_of_end], fit.row_of_end)
    view.logs = np.concatenate([view.logs, theirs[kept]])

    footprints = other.footprints.copy()
    footprints["scale"] *= across.scale
    footprints["offset"] = across.to_face(footprints["offset"])
    view.footprints = np.concatenate([footprints, view.footprints])
    view.tiles[:0] = [replace(t, placement=t.placement.then(across)) for t in other.all_tiles]
    view.frame_number = max(view.frame_number, other.frame_number)
    view.moments += other.moments
    view.face.frame_count += other.face.frame_count
    view.face.faulty_frames += other.face.faulty_frames
    view.face.add_fingerprints(other.face.fingerprints)
    view.second_looks += [note.placed(across) for note in other.second_looks]
    view.rejected = np.concatenate([view.rejected, place_spots(other.rejected, across)])
    for doubt in other.face.doubts:
        view.face.doubt(DoubtCode(doubt.code), doubt.message, doubt.box)
    view.face.scale_error = max(view.face.scale_error, other.face.scale_error)

    anchors = np.concatenate([fit.anchors, other_fit.anchors])
    on_face = np.concatenate([fit.anchors_on_face, across.to_face(other_fit.anchors_on_face)])
    return FrameFit(fit.placement, row_of_end, anchors, on_face), theirs["key"][shared].tolist()
