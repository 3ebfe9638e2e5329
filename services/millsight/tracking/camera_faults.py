"""The faults that show only against a camera's earlier frames: a covered lens, a frozen picture."""

from dataclasses import dataclass
from datetime import datetime

from millsight.tracking.frames import Frame
from millsight.tracking.saved import Array
from millsight.vision.faults import Fault, learn_background

FROZEN_S = 5.0
"""For a camera whose noise made every frame differ from the last."""
NOISELESS_FROZEN_S = 20.0
"""For any other: strong compression repeats a still scene exactly, up to the next key frame."""
NOISY_FRAMES = 5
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
    was_the_light: bool = False
    """This frame shows logs against what was taken for a cover over the lens."""

    @property
    def is_blind(self) -> bool:
        """Without noise, a frozen picture may as well be of a belt that stands still."""
        return self.fault is not None and (self.fault != "frozen" or self._is_noisy)

    @property
    def _is_noisy(self) -> bool:
        return self.noisy_frames >= NOISY_FRAMES

    def judge(self, frame: Frame) -> Fault | None:
        quality, shows_ends = frame.quality, bool(frame.listed)
        self.was_the_light = (
            shows_ends
            and self.fault == "covered"
            and self.is_plain
            and self.colours is not None
            and quality.matches(self.colours)
        )
        is_frozen = self._is_frozen(frame)
        fault = quality.fault(shows_ends=shows_ends, may_be_plain=self._may_be_plain(frame))
        if fault is None:
            self.is_plain = quality.is_plain
            if self.background is None or self.fault == "covered":
                self.background = quality.colours.copy()
            else:
                boxes, step = frame.ends.ellipses, LEARNING_LEVELS_A_FRAME
                learn_background(self.background, quality.colours, frame.size, boxes, step)
        self.colours, self.fault = quality.colours, fault or ("frozen" if is_frozen else None)
        return self.fault

    def _may_be_plain(self, frame: Frame) -> bool:
        if frame.camera.kind == "truck":
            # A frame that names a truck's load has a truck in it, and no truck is featureless.
            return self.is_plain and frame.headers.load_id is None
        if self.background is None or frame.listed or not frame.quality.is_featureless:
            return self.is_plain
        return self.is_plain and frame.quality.matches(self.background)

    def _is_frozen(self, frame: Frame) -> bool:
        if self.changed_at is None or frame.checksum != self.checksum:
            is_noisy = self.colours is not None and frame.quality.differs_by_noise(self.colours)
            self.noisy_frames = self.noisy_frames + 1 if is_noisy else 0
            self.checksum, self.changed_at = frame.checksum, frame.moment.captured_at
            return False
        still_s = (frame.moment.captured_at - self.changed_at).total_seconds()
        if self._is_noisy:
            return still_s >= FROZEN_S
        return frame.is_live and still_s >= NOISELESS_FROZEN_S
