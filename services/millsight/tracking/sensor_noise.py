"""Notices that a camera's sensor noise has stopped, although its frames still differ a little.

A frozen picture that is encoded anew, or stamped with a clock, is never quite the same twice. But
most of it all but repeats a recent frame, and a live sensor renews nearly all of it, at the latest
with each key frame.
"""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from millsight.tracking.saved import Array
from millsight.vision.faults import BLACK_LEVEL, NOISE_LEVELS, WHITE_LEVEL


class NoiseRules(NamedTuple):
    """Set on live and frozen scenes, as JPEG and as H.264 of several qualities."""

    sample_s: float = 0.5
    kept_samples: int = 12
    faded_share: float = 0.5
    """Of the noise that the still scene showed before. A smaller change is the encoder's own."""
    renewed_share: float = 0.85
    motion_levels: float = 6.0
    stamped_rows: int = 3
    """Of the thumbnail, at its top and at its foot, where a clock may tick."""
    renewals: int = 3
    renewed_within_s: float = 60.0
    """Without so many in this time, the camera may simply not show its noise."""
    frozen_s: float = 12.0
    """Encoders commonly leave up to 10 s between key frames."""


RULES = NoiseRules()


@dataclass
class SensorNoise:
    samples: list[Array] = field(default_factory=list)
    """Recent thumbnails."""
    sampled_at: datetime | None = None
    latest_new: Array | None = None
    new_at: datetime | None = None
    """Of the latest sample that repeated no other."""
    renewed_at: list[datetime] = field(default_factory=list)
    """When noise last changed nearly all of the picture."""
    noise_levels: list[float] = field(default_factory=list)
    """By how much, since anything last moved."""

    def note(self, thumbnail: Array, time: datetime) -> None:
        if self.sampled_at and 0 <= (time - self.sampled_at).total_seconds() < RULES.sample_s:
            return
        if self.latest_new is None or self._is_new(thumbnail, self.latest_new, time):
            self.latest_new, self.new_at = thumbnail.copy(), time
        self.samples = [*self.samples[1 - RULES.kept_samples :], thumbnail.copy()]
        self.sampled_at = time

    @property
    def has_stopped(self) -> bool:
        if not (self.sampled_at and self.new_at) or len(self.renewed_at) < RULES.renewals:
            return False
        if (self.new_at - self.renewed_at[0]).total_seconds() > RULES.renewed_within_s:
            return False
        slowest_s = max((late - early).total_seconds() for early, late in pairwise(self.renewed_at))
        return (self.sampled_at - self.new_at).total_seconds() >= max(RULES.frozen_s, 2 * slowest_s)

    def _is_new(self, thumbnail: Array, latest_new: Array, time: datetime) -> bool:
        # Black bars and glare have no noise.
        is_lit = (thumbnail > BLACK_LEVEL) & (thumbnail < WHITE_LEVEL)
        if not is_lit.any():
            return True
        changes = np.abs(np.array(self.samples)[:, is_lit] - thumbnail[is_lit])
        change = float(np.median(changes, axis=1).min())
        motion = np.abs(thumbnail - latest_new)[RULES.stamped_rows : -RULES.stamped_rows]
        has_moved = bool(motion.max() > RULES.motion_levels)
        if not has_moved and change <= RULES.faded_share * median(self.noise_levels or [0]):
            return False
        if (changes != 0).mean(axis=1).min() > RULES.renewed_share and change < NOISE_LEVELS:
            self.renewed_at = [*self.renewed_at[1 - RULES.renewals :], time]
            self.noise_levels = [*self.noise_levels[1 - RULES.renewals :], change]
        if has_moved:  # Perhaps the light changed, and the noise with it.
            self.noise_levels = []
        return True
