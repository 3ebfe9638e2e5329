"""Finds which of a truck camera's open views a frame belongs to, or opens a new one."""

from dataclasses import dataclass

from millsight.tracking.faces import OpenFace
from millsight.tracking.frames import Frame
from millsight.tracking.saved import Store
from millsight.tracking.stack.evidence import Evidence
from millsight.tracking.stack.joining import absorb
from millsight.tracking.stack.locating import follow, has_left, is_close_behind, search
from millsight.tracking.stack.view import Fit, View


@dataclass(frozen=True)
class OpenViews:
    keys: list[str]
    """Of the views in the state, the oldest first. It is changed in place."""
    state: Store

    def __getitem__(self, key: str) -> View:
        view = self.state.get(key, View)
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
        view, evidence = self[key], Evidence(self.state)
        for other_key, other_fit in others:
            fit, spare = absorb(view, fit, self[other_key], other_fit)
            evidence.discard(spare)
            self._remove(other_key)
        view.add(frame, frame_number, fit, evidence)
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
        view = View(face=face, stack_given=stack_given, denied=same_scene)
        view.add(frame, frame_number, Fit.unmatched(frame), Evidence(self.state))
        self.keys.append(f"view/{face.face_id}")
        self.state.put(self.keys[-1], view)

    def forget(self, key: str) -> None:
        view = self[key]
        Evidence(self.state).discard([*view.logs["key"], *(tile.key for tile in view.all_tiles)])
        self._remove(key)

    def _remove(self, key: str) -> None:
        self.state.delete(key)
        self.keys.remove(key)

    def _fits(self, frame: Frame, frame_number: int) -> dict[str, Fit]:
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
