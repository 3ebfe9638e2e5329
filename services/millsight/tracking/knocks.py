"""Notices that a camera with a fixed scale has been knocked or zoomed.

Its landmarks are learnt from the first frames after its scale was set. A landmark counts as
fixed once it has kept its place while the wood changed, which no truck, log or belt does.
While none of them shows, another background is learnt in the same way: the camera may have been
turned far away. If someone then finds the scale right, it was only the light, and both are kept.
"""

from dataclasses import replace
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from millsight.events.base import CameraKind, derive_id
from millsight.events.doubts import Doubt, DoubtCode
from millsight.telemetry import health
from millsight.tracking.frames import Frame
from millsight.tracking.saved import Array, Saved, Store
from millsight.vision.landmarks import (
    TUNING,
    Landmarks,
    Motion,
    Sighting,
    is_a_scene,
    reduced_size,
    sight,
    sight_zoomed,
    unmoved,
)

LOOK_EVERY_S = 3.0
SOON_S = 0.3
"""Until the next look, while learning and to confirm a motion."""
PUT_OFF_S = 0.5
"""A look takes about 20 ms, so it waits this long for a frame that no decision depends on."""
EAGER_LOOKS = 10
ENOUGH_FIXED = 150
LEAST_FIXED = 25
PROOFS: dict[CameraKind, int] = {"truck": 1, "conveyor": 3}
"""Times in a row that a landmark must keep its place. A cleat often stands where the last did."""
REMEDY = (
    "Open the camera in Set-up. Put it back, set its scale again, or confirm that the scale is "
    "still right. Then review its loads since."
)


class Background(Saved):
    points: Array
    descriptors: Array
    proofs_wanted: Array
    """For each landmark; 0 for one that is fixed."""
    centres: Array
    """Of the ends, when it was last learnt from."""
    load_id: str | None

    @property
    def landmarks(self) -> Landmarks:
        return Landmarks(self.points, self.descriptors)

    @property
    def is_fixed(self) -> NDArray[np.bool_]:
        return np.asarray(self.proofs_wanted == 0)

    @property
    def fixed(self) -> Landmarks:
        return self.landmarks.select(self.is_fixed)

    def joined(self, other: "Background") -> "Background":
        names = "points", "descriptors", "proofs_wanted"
        both = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names}
        return self.model_copy(update=both)


class ViewCheck(Saved):
    """Kept apart from the background, since it changes at every look. Both outlive loads."""

    settings: str
    looked_at: datetime
    load_id: str | None
    centres: Array
    looks: int = 0
    suspected: Motion | None = None
    moved: Motion | None = None
    scale: str | None = None
    is_elsewhere: bool = False
    """Another background shows, and nothing of the known one."""


def check_view(frame: Frame, store: Store, *, decides_log: bool = False) -> Frame:
    """The frame, with a doubt if the camera no longer sees what it saw when its scale was set."""
    if frame.scale_doubt or not (scale := _fixed_scale(frame)):
        return frame
    key, part = f"view-check/{frame.camera_id}", f"view of camera {frame.camera_id}"
    check = store.get(key, ViewCheck)
    settings = derive_id(scale, str(frame.camera.view_checked_at))
    if check is None or check.settings != settings:
        _start_afresh(
            frame, store, keeps_both=bool(check and check.scale == scale and check.is_elsewhere)
        )
        time, centres = frame.moment.captured_at, _centres(frame)
        check = ViewCheck(
            settings=settings, scale=scale, looked_at=time, load_id=None, centres=centres
        )
    if _is_due(check, frame, PUT_OFF_S if decides_log else 0.0):
        _look(check, frame, store)
        store.put(key, check)
    if check.moved is None and not check.is_elsewhere:
        health.clear(part)
        return frame
    message = (
        f"camera {frame.camera_id} has been knocked or zoomed since its scale was set: "
        f"{_in_words(check.moved)}, so diameters and volumes may be wrong"
    )
    health.warn(part, message, REMEDY, camera_id=frame.camera_id)
    doubt = Doubt(code=DoubtCode.SCALE_CHANGED, message=f"{message}. Check the camera in Set-up")
    return replace(frame, scale_doubt=doubt)


def _keys(frame: Frame) -> tuple[str, str]:
    """Of the known background, and of the other."""
    return f"background/{frame.camera_id}", f"other-background/{frame.camera_id}"


def _start_afresh(frame: Frame, store: Store, *, keeps_both: bool) -> None:
    key, other_key = _keys(frame)
    known, other = store.get(key, Background), store.get(other_key, Background)
    store.delete(other_key)
    if keeps_both and known and other:
        store.put(key, known.joined(other))
    else:
        store.delete(key)


def _fixed_scale(frame: Frame) -> str | None:
    """Names the scale. None if there is none, or each frame brings its own."""
    camera, calibration = frame.camera, frame.camera.calibration
    scale = camera.mm_per_px or (calibration and (calibration.points or calibration.stick))
    if not scale or frame.headers.mm_per_px or frame.headers.marker_mm:
        return None
    return derive_id(repr(scale), camera.kind, *sorted(frame.size))


def _is_due(check: ViewCheck, frame: Frame, put_off_s: float) -> bool:
    if not check.looks or frame.headers.load_id != check.load_id:
        return True
    waited_s = abs((frame.moment.captured_at - check.looked_at).total_seconds()) - put_off_s
    if waited_s >= LOOK_EVERY_S or (check.suspected and waited_s >= SOON_S):
        return True
    is_eager = frame.is_photo or (check.looks < EAGER_LOOKS and waited_s >= SOON_S)
    return is_eager and _is_other_wood(check.centres, frame)


def _look(check: ViewCheck, frame: Frame, store: Store) -> None:
    may_stand = frame.camera.kind == "conveyor" and not _is_other_wood(check.centres, frame)
    check.looks, check.looked_at = check.looks + 1, frame.moment.captured_at
    check.load_id, check.centres = frame.headers.load_id, _centres(frame)
    seen, (key, other_key) = Landmarks.find(frame.picture, _wood(frame)), _keys(frame)
    background = store.get(key, Background)
    sighting = _sight(background, seen, frame, check) if background else Sighting()
    if motion := sighting.motion:
        # A gust shakes a camera for a moment. A photograph has no next frame to wait for.
        is_sure = frame.is_photo or any(
            earlier and earlier.is_like(motion) for earlier in (check.suspected, check.moved)
        )
        # A pattern on a belt that has stopped looks like a background that has shifted.
        is_sure &= not (may_stand and abs(motion.zoom) < TUNING.least_zoom and not check.moved)
        check.moved, check.suspected = (motion, None) if is_sure else (check.moved, motion)
        return
    check.suspected = None
    if sighting.is_in_place:
        check.moved, check.is_elsewhere = None, False
        if store.get(other_key, Background):
            store.delete(other_key)
    elif background and len(background.fixed) >= LEAST_FIXED and not check.is_elsewhere:
        other = _learn(store.get(other_key, Background), seen, frame, Sighting(is_in_place=True))
        if other:
            store.put(other_key, other)
            check.is_elsewhere = is_a_scene(other.fixed, reduced_size(frame.picture))
    if check.moved is None and (learnt := _learn(background, seen, frame, sighting)):
        store.put(key, learnt)


def _sight(background: Background, seen: Landmarks, frame: Frame, check: ViewCheck) -> Sighting:
    is_proven = len(background.fixed) >= LEAST_FIXED
    known = background.fixed if is_proven else background.landmarks
    sighting = sight(known, seen, reduced_size(frame.picture))
    is_lost = not (sighting.is_in_place or sighting.motion)
    if is_lost and (is_proven or frame.is_photo):
        sighting = sight_zoomed(known, frame.picture, _wood(frame), _zooms_to_try(check, frame))
    if is_proven:
        return sighting
    # What is not yet proven fixed may be a truck, which moves with its wood.
    is_next_load = frame.camera.kind == "truck" and frame.headers.load_id != background.load_id
    is_unrelated = is_next_load or not len(background.centres)
    if is_unrelated and sighting.is_all_round and _is_other_wood(background.centres, frame):
        return sighting
    return Sighting(sighting.is_in_place)


def _zooms_to_try(check: ViewCheck, frame: Frame) -> tuple[float, ...]:
    """A video's looks take one each, so that none holds up its frames for long."""
    zooms = TUNING.far_zooms
    if frame.is_photo:
        return zooms
    if suspected := check.suspected:
        return (min(zooms, key=lambda zoom: abs(zoom - 1 - suspected.zoom)),)
    return (zooms[check.looks % len(zooms)],)


def _learn(
    known: Background | None, seen: Landmarks, frame: Frame, sighting: Sighting
) -> Background | None:
    """None once enough is known: a view that creeps must be held against the first."""
    kept, wanted, candidates = seen.select(slice(0)), np.zeros(0, int), seen
    if known:
        fixed_count = known.is_fixed.sum()
        if fixed_count >= ENOUGH_FIXED or (fixed_count >= LEAST_FIXED and not sighting.is_in_place):
            return None
        if len(known.points) >= LEAST_FIXED and not _is_other_wood(known.centres, frame):
            return None
        stayed, is_known = unmoved(known.landmarks, seen)
        is_kept = known.is_fixed | stayed
        kept, wanted = known.landmarks.select(is_kept), (known.proofs_wanted[is_kept] - 1).clip(0)
        candidates = seen.select(~is_known)
    if frame.camera.kind == "conveyor":
        candidates = candidates.without_repeats()
    return Background(
        points=np.concatenate([kept.points, candidates.points]),
        descriptors=np.concatenate([kept.descriptors, candidates.descriptors]),
        proofs_wanted=np.append(wanted, np.full(len(candidates), PROOFS[frame.camera.kind])),
        centres=_centres(frame),
        load_id=frame.headers.load_id,
    )


def _sure_ends(frame: Frame) -> NDArray[np.float32]:
    """(n, 3): x, y and diameter."""
    rows = [(end.ellipse.x, end.ellipse.y, end.ellipse.major) for end in frame.listed]
    return np.array(rows, np.float32).reshape(-1, 3)


def _centres(frame: Frame) -> NDArray[np.float32]:
    return _sure_ends(frame)[:, :2].copy()


def _is_other_wood(earlier: NDArray[np.float32], frame: Frame) -> bool:
    ends = _sure_ends(frame)
    if not (len(ends) and len(earlier)):
        return len(ends) != len(earlier)
    sample = ends[:: len(ends) // 50 + 1]
    apart = np.linalg.norm(sample[:, None, :2] - earlier, axis=2).min(axis=1)
    return bool(np.mean(apart < 0.15 * sample[:, 2]) < 0.5)


def _wood(frame: Frame) -> NDArray[np.float32]:
    """Boxes around the ends; for a stack, one box that takes in its stakes."""
    ends = _sure_ends(frame)
    boxes = np.hstack([ends[:, :2] - 0.7 * ends[:, 2:], ends[:, :2] + 0.7 * ends[:, 2:]])
    if frame.camera.kind == "truck" and len(ends):
        return np.hstack([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])[None]
    return boxes


def _in_words(motion: Motion | None) -> str:
    if motion is None:
        return "none of its old background shows, though very different light can also do that"
    if abs(motion.zoom) >= 0.01:
        size = "larger" if motion.zoom > 0 else "smaller"
        return f"its background looks {abs(motion.zoom):.0%} {size}"
    return f"its background has moved by {motion.shift:.0%} of the picture"
