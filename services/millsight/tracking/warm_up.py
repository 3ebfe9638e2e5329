"""Compiles the trackers' kernels, or loads them from disk, before the first frame waits on it."""

from datetime import UTC, datetime

import numpy as np

from millsight.config.cameras import CameraSettings
from millsight.config.scaling import ScalingSettings
from millsight.events.base import CameraKind, Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.streams.messages import Received
from millsight.streams.state import State
from millsight.tracking.belt.passed import passed_likeness
from millsight.tracking.cameras import Cameras
from millsight.tracking.frames import Frame
from millsight.tracking.looks import looks_of
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import encode_jpeg

_KINDS: tuple[CameraKind, ...] = ("conveyor", "truck")
_NEVER = datetime.fromtimestamp(0, UTC)


def warm_up_tracking() -> None:
    """Track a row of made-up ends through two frames, the second of which misses one."""
    picture = np.random.default_rng(0).integers(0, 256, (60, 200, 3), np.uint8)
    ellipses = np.array([(x, 30, 30, 30, 0) for x in (30, 70, 110, 150)], np.float32)
    flags = np.zeros(4, bool)
    ends = LogEnds(ellipses[:, :4], ellipses[:, 4], ellipses[:, None, :2], ellipses, flags, flags)
    jpeg = encode_jpeg(picture)
    cameras = Cameras(State(), ScalingSettings())
    for kind in _KINDS:
        for offset in range(2):
            message = Received(
                Topic.FRAMES, kind, jpeg, partition=0, offset=offset, written_at=_NEVER
            )
            shown = ends.select(np.arange(offset, 4))
            camera = CameraSettings(kind=kind, mm_per_px=10, log_length_m=4)
            cameras.advance(Frame.measure(message, FrameHeaders(), camera, picture, shown))
    look = looks_of(picture, ellipses)[0]
    passed_likeness(1.0, look, look)
    for watch in cameras.watches():
        list(cameras.close(watch, "source_end"))
