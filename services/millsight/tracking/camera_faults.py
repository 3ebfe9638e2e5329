"""The faults that show only against a camera's earlier frames: a covered lens, a frozen picture."""

from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from millsight.tracking.frames import Frame
from millsight.tracking.saved import Array
from millsight.tracking.sensor_noise import SensorNoise
from millsight.vision.faults import Fault, learn_background

FROZEN_S = 5.0
"""For a camera whose noise made every frame differ from the last."""
NOISELESS_FROZEN_S = 20.0
"""For any other: strong compression repeats a still scene exactly, up to the next key frame."""
NOISY_FRAMES = 5
LOGS_BEFORE_COVER_FRAMES = 8
"""A cover that is being drawn away shows logs beside it for fewer frames than this."""
LEARNING_LEVELS_A_FRAME = 0.3
"""Daylight changes the background more slowly than this, and a hand over the lens faster."""


@dataclass
class FaultMonitor:
    is_plain: bool = True
    """Its last good frame had a plain background, so an empty one may show nothing at all."""
    fault: Fault | None = None
    background: Array | None = None
    """The running median of the frames' colours, where no end is."""
    colours: Array | None = None
    """Of the latest frame."""
    checksum: int = 0
    changed_at: datetime | None = None
    noisy_frames: int = 0
    """In a row, up to the latest change."""
    noise: SensorNoise = field(default_factory=SensorNoise)
    cover: Array | None = None
    """The colours of what was last taken for a cover, while they still fill the picture."""
    frames_with_logs: int = 0
    was_the_light: bool = False
    """This frame settles that the cover was only the belt in another light."""

    @property
    def is_blind(self) -> bool:
        """Without noise, a frozen picture may as well be of a belt that stands still."""
        if self.fault == "frozen":
            return self._is_noisy or self.noise.has_stopped
        return self.fault is not None

    @property
    def _is_noisy(self) -> bool:
        return self.noisy_frames >= NOISY_FRAMES

    def judge(self, frame: Frame, frame_count: int = 1) -> Fault | None:
        """`frame_count` takes in the frames before it that were passed over."""
        quality, shows_ends = frame.quality, bool(frame.listed)
        self.was_the_light = False
        self.noise.note(quality.thumbnail, frame.moment.captured_at)
        is_frozen = self._has_kept_its_bits(frame) or self.noise.has_stopped
        fault = quality.fault(shows_ends=shows_ends, may_be_plain=self._may_be_plain(frame))
        if fault == "blurred" and frame.camera.kind == "conveyor" and not quality.has_bright_parts:
            fault = None  # An empty belt has nothing sharp to show, least of all while it runs.
        if fault is None:
            self.is_plain = quality.is_plain
            self._learn(frame, frame_count)
        elif fault == "covered":
            self.cover, self.frames_with_logs = quality.colours, 0
        self.colours, self.fault = quality.colours, fault or ("frozen" if is_frozen else None)
        return self.fault

    def _learn(self, frame: Frame, frame_count: int) -> None:
        colours = frame.quality.colours
        if self.cover is not None and frame.quality.matches(self.cover):
            self.frames_with_logs += bool(frame.listed)
            if self.frames_with_logs >= LOGS_BEFORE_COVER_FRAMES:
                self.background, self.cover, self.was_the_light = self.cover.copy(), None, True
        else:
            self.cover = None
        if self.background is None:
            self.background = colours.copy()
        ellipses = np.ascontiguousarray(frame.ends.ellipses, np.float32)
        step = LEARNING_LEVELS_A_FRAME * frame_count
        learn_background(self.background, colours, frame.size, ellipses, step)

    def _may_be_plain(self, frame: Frame) -> bool:
        if frame.camera.kind == "truck":
            # A frame that names a truck's load has a truck in it, and no truck is featureless.
            return self.is_plain and frame.headers.load_id is None
        if self.background is None or frame.listed or not frame.quality.is_featureless:
            return self.is_plain
        return self.is_plain and frame.quality.matches(self.background)

    def _has_kept_its_bits(self, frame: Frame) -> bool:
        if self.changed_at is None or frame.checksum != self.checksum:
            is_noisy = self.colours is not None and frame.quality.differs_by_noise(self.colours)
            self.noisy_frames = self.noisy_frames + 1 if is_noisy else 0
            self.checksum, self.changed_at = frame.checksum, frame.moment.captured_at
            return False
        still_s = (frame.moment.captured_at - self.changed_at).total_seconds()
        if self._is_noisy:
            return still_s >= FROZEN_S
        return frame.is_live and still_s >= NOISELESS_FROZEN_S
