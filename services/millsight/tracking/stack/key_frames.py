"""Chooses the frames of a truck camera that get the detector's second look.

Every photograph gets one. A video's frames repeat each other, so only a few do: those that show
many ends which no second look has seen. The choice rests on saved state, so a replay repeats it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeAlias

import numpy as np

from millsight.detector.boxes import overlaps
from millsight.tracking.frames import Corrections, Frame
from millsight.tracking.saved import Array, Saved
from millsight.tracking.stack.localisation import follow
from millsight.tracking.stack.logs import FAST_ONLY
from millsight.tracking.stack.view import STRAY_LOGS, FrameFit, StackView
from millsight.vision.log_ends import LogEnds
from millsight.vision.reidentification.assignment import NONE

LookAgain: TypeAlias = Callable[[Frame], LogEnds]


@dataclass(frozen=True)
class KeyFrameRules:
    """Chosen so that a simulated drive-past gets about five second looks, and an idle gate one."""

    same_scene_levels: float = 6.0
    """Two frames whose grey levels mostly differ by less are from a camera that stood still."""
    video_correlation: float = 0.6
    """Of the thumbnails of two frames in a row, at the least."""
    video_step: float = 0.15
    """Of the picture: the farthest that a stack moves between two frames of a video."""
    many_ends: int = 10
    many_share: float = 0.5
    """So many unchecked ends, and this share of the frame's, are looked at at once."""
    few_ends: int = 3
    wait_s: float = 3.0
    """Fewer ends, or a changed scene with none, wait this long after the last look."""
    same_outline_iou: float = 0.75


RULES = KeyFrameRules()


def is_same_scene(thumbnail: Array, other: Array) -> bool:
    return bool(np.median(np.abs(thumbnail - other)) < RULES.same_scene_levels)


class KeyFrames(Saved):
    """What is remembered of a camera's latest frame, and of its latest second look."""

    setting: str = ""
    """The frame's load, stack and size. Another is another picture, whatever it shows."""
    thumbnail: Array | None = None
    looked_at: datetime | None = None
    looked_thumbnail: Array | None = None
    rejected_count: int = 0
    """Of the fast detector's ends. They stay unchecked, and are no reason to look again."""

    def prepare(
        self, frame: Frame, view: StackView | None, frame_number: int, look_again: LookAgain
    ) -> Frame:
        """The frame as the gate should take it. `view` is the one that the camera was last in."""
        fit = None
        if view and len(frame.ends) and view.accepts(frame):
            fit = follow(view, frame, view.expected(frame_number))
        is_photo = self._is_photo(frame, view, fit)
        self.setting, self.thumbnail = _setting_of(frame), frame.quality.thumbnail
        if is_photo or self._is_due(frame, view, fit):
            return self._look(frame, look_again(frame), is_photo)
        if fit or (view and view.frame_number == frame_number - 1) or not len(frame.ends):
            return frame
        # The last look rejected as many, so these may not start a load.
        return frame.with_ends(frame.ends.select(slice(0)))

    def _is_photo(self, frame: Frame, view: StackView | None, fit: FrameFit | None) -> bool:
        thumbnail = frame.quality.thumbnail
        if self.thumbnail is None or self.setting != _setting_of(frame):
            return True
        if view and fit:
            step_px = abs(fit.placement.offset - view.placement.offset) / fit.placement.scale
            return step_px > RULES.video_step * max(frame.size)
        if is_same_scene(thumbnail, self.thumbnail):
            return False
        one, other = thumbnail - thumbnail.mean(), self.thumbnail - self.thumbnail.mean()
        least = RULES.video_correlation * np.linalg.norm(one) * np.linalg.norm(other)
        return len(frame.ends) >= RULES.many_ends or bool(np.vdot(one, other) < least)

    def _is_due(self, frame: Frame, view: StackView | None, fit: FrameFit | None) -> bool:
        if self.looked_at is None or self.looked_thumbnail is None:
            return True
        has_waited = (
            abs((frame.moment.captured_at - self.looked_at).total_seconds()) >= RULES.wait_s
        )
        unchecked = len(frame.ends) - self.rejected_count
        if view and fit:
            rows = fit.row_of_end[fit.row_of_end != NONE]
            unchecked -= int(np.sum(view.logs["found_by"][rows] != FAST_ONLY))
            many = max(RULES.many_ends, RULES.many_share * len(frame.ends))
            return unchecked >= (RULES.few_ends if has_waited else many)
        if view and len(view.logs) <= STRAY_LOGS:  # Too few to follow.
            unchecked -= len(view.logs)
        has_changed = not is_same_scene(frame.quality.thumbnail, self.looked_thumbnail)
        return unchecked > 0 or (has_waited and has_changed)

    def _look(self, frame: Frame, ends: LogEnds, is_photo: bool) -> Frame:
        agree = overlaps(ends.boxes, frame.ends.boxes) > RULES.same_outline_iou
        rejected = frame.spots[~agree.any(axis=0)]
        self.looked_at, self.looked_thumbnail = frame.moment.captured_at, frame.quality.thumbnail
        self.rejected_count = len(rejected)
        corrections = Corrections(agree.sum(axis=1) == 0, rejected, is_photo)
        return replace(frame.with_ends(ends), corrections=corrections)


def _setting_of(frame: Frame) -> str:
    return repr((frame.headers.load_id, frame.headers.stack, frame.size))
