"""Holds each camera to the picture size that its scale, and its other pixel settings, are for."""

from dataclasses import replace

import cv2
import numpy as np

from millsight.events.doubts import Doubt, DoubtCode
from millsight.telemetry import health
from millsight.tracking.frames import Frame
from millsight.tracking.saved import Array, Saved, Store

KEY_PREFIX = "picture-size/"
MINIATURE_PX = 32
PADDING = 0.01
"""Of one side. Codecs round 1080 rows up to 1088."""
COPY_LEVELS = 1.5
"""A copy's miniature differs by less, on average. A step aside or a change of light gives more."""


class FirstSize(Saved):
    """Of the first picture that came with these settings. It outlives loads and sources."""

    settings: str
    size: tuple[int, int]
    only_photo: Array | None = None
    """A miniature of a stack's photograph, while no other has come at this size."""


def check_size(frame: Frame, store: Store, *, in_open_load: bool) -> Frame:
    """The frame, with a doubt if its size is not that of its scale, and without wrong figures."""
    part = f"calibration of camera {frame.camera_id}"
    frame = _checked(frame, store, in_open_load)
    if frame.scale_doubt:
        remedy = "Put the camera's resolution back, or set its scale again in Set-up."
        health.report(part, frame.scale_doubt.message, remedy, camera_id=frame.camera_id)
    elif frame.plane:
        health.clear(part)
    return frame


def _checked(frame: Frame, store: Store, in_open_load: bool) -> Frame:
    camera, headers = frame.camera, frame.headers
    is_declared = camera.calibration and camera.calibration.picture_size
    if headers.mm_per_px:
        # A producer that sends the scale answers for it, from one load to the next.
        key, settings = "header/", f"{headers.mm_per_px} {headers.load_id}"
    elif is_declared or headers.marker_mm:
        return frame
    elif camera.mm_per_px:
        key, settings = "scale/", str(camera.mm_per_px)
    elif camera.region or camera.decision_line:
        key, settings = "places/", f"{camera.region} {camera.decision_line}"
    else:
        return frame
    key = f"{KEY_PREFIX}{key}{frame.camera_id}"
    first = store.get(key, FirstSize)
    # In a later load, the same wood at a larger size means that the camera was changed.
    is_original = first is not None and in_open_load and _is_original_of(frame, first)
    if first is None or first.settings != settings or is_original:
        photo = _miniature(frame) if _may_be_copied(frame) else None
        store.put(key, FirstSize(settings=settings, size=frame.size, only_photo=photo))
        return frame
    if _is_same_size(first.size, frame.size):
        if first.only_photo is not None:
            store.put(key, FirstSize(settings=settings, size=first.size))
        return frame
    is_resampled = _has_same_shape(first.size, frame.size)
    # A photograph of a stack may have been cropped, which leaves its scale as it was. A camera in
    # another mode gives such sizes too, so only its wood can lift the doubt (`StackView`).
    may_be_crop = camera.kind == "truck" and not is_resampled
    if may_be_crop and headers.mm_per_px:
        return frame
    has_scale = bool(headers.mm_per_px or camera.mm_per_px)
    message = (
        f"camera {frame.camera_id} gave pictures of {frame.size[0]} x {frame.size[1]}, but its "
        f"{'scale' if has_scale else 'region or decision line'} was first used at "
        f"{first.size[0]} x {first.size[1]}. Put the resolution back, or set it anew for this "
        "size and give that as the calibration's picture_size"
    )
    frame = replace(frame, scale_doubt=Doubt(code=DoubtCode.SCALE_CHANGED, message=message))
    return frame.unmeasured() if has_scale and not may_be_crop else frame


def _is_original_of(frame: Frame, first: FirstSize) -> bool:
    """Whether the first picture was only a shrunk, and perhaps turned, copy of this one.

    The same wood is not enough: a camera whose resolution was raised shows that too.
    """
    is_larger = max(frame.size) > max(first.size) and _has_same_shape(first.size, frame.size)
    if first.only_photo is None or not is_larger or not _may_be_copied(frame):
        return False
    own = _miniature(frame).astype(np.float32)
    differences = (np.abs(np.rot90(own, turns) - first.only_photo).mean() for turns in range(4))
    return bool(min(differences) < COPY_LEVELS)


def _may_be_copied(frame: Frame) -> bool:
    return frame.camera.kind == "truck" and not (frame.is_live or frame.headers.video)


def _miniature(frame: Frame) -> Array:
    small = cv2.resize(frame.picture, (MINIATURE_PX, MINIATURE_PX), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY))


def _is_same_size(one: tuple[int, int], other: tuple[int, int]) -> bool:
    less, more = sorted(abs(a / b - 1) for a, b in zip(sorted(one), sorted(other), strict=True))
    return less == 0 and more <= PADDING


def _has_same_shape(one: tuple[int, int], other: tuple[int, int]) -> bool:
    """To within the rounding of the smaller picture's sides."""
    (short, long), (other_short, other_long) = sorted((sorted(one), sorted(other)))
    return abs(short - long * other_short / other_long) <= 1
