"""Finds which of a truck camera's open views a frame belongs to, or opens a new one."""

from dataclasses import dataclass

import numpy as np

from millsight.tracking.faces import OpenFace
from millsight.tracking.frames import Frame
from millsight.tracking.saved import Store
from millsight.tracking.stack.localisation import follow, has_left, is_close_behind, search
from millsight.tracking.stack.logs import place_outlines, place_spots
from millsight.tracking.stack.mosaic import JpegStore, MosaicTile
from millsight.tracking.stack.view import FrameFit, StackView
from millsight.vision.reidentification.assignment import NONE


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

    def extend(self, frame: Frame, frame_number: int) -> bool:
        """Add the frame to the views that it overlaps, and join them. False if it meets none."""
        if not (len(frame.ends) and (fits := self._fits(frame, frame_number))):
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
        view = self[key]
        JpegStore(self.state).discard([*view.logs["key"], *(tile.key for tile in view.all_tiles)])
        self._remove(key)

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
        fits = {
            key: (followed if key == current else None) or search(view, frame)
            for key, view in views.items()
        }
        return {key: fit for key, fit in fits.items() if fit}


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
    view.tiles[:0] = [MosaicTile(t.key, t.placement.then(across), t.size) for t in other.all_tiles]
    view.frame_number = max(view.frame_number, other.frame_number)
    view.moments += other.moments
    view.face.frame_count += other.face.frame_count
    view.face.faulty_frames += other.face.faulty_frames
    view.face.scale_error = max(view.face.scale_error, other.face.scale_error)

    anchors = np.concatenate([fit.anchors, other_fit.anchors])
    on_face = np.concatenate([fit.anchors_on_face, across.to_face(other_fit.anchors_on_face)])
    return FrameFit(fit.placement, row_of_end, anchors, on_face), theirs["key"][shared].tolist()
