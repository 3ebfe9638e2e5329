"""Two boosted forests that look at every window of every level and keep the likely ends."""

import math
from dataclasses import dataclass

import numpy as np

from millsight.detector.boxes import Boxes, Scores, clip_boxes
from millsight.detector.hog.levels import level_tiles
from millsight.detector.hog.trees import LEAF_STEPS, Forest, scan
from millsight.detector.pyramid import Pyramid
from millsight.detector.suppression import suppress

SMALLEST_END_PX = 24 / math.sqrt(2)
"""Every other level is then an octave of the picture as it is, and needs no resizing."""
LEVELS_PER_OCTAVE = 2
MAX_END_PICTURES = 1.3
"""The largest end, against the picture's shorter side."""
MAX_CANDIDATE_IOU = 0.42
_WHOLE_FRAME_ODDS = 10


@dataclass(frozen=True)
class Cascade:
    screen: Forest
    """Shallow trees that run on all windows, many at a time."""
    sift: Forest
    """Deeper trees for the few windows that pass."""

    def propose(
        self, pyramid: Pyramid, least_px: float = 0, greatest_px: float = math.inf
    ) -> tuple[Boxes, Scores]:
        """Boxes that may hold an end in this range of sizes, and their log odds."""
        width, height = pyramid.width, pyramid.height
        greatest_px = min(greatest_px, MAX_END_PICTURES * min(width, height))
        boxes, totals = [np.empty((0, 4), np.float32)], [np.empty(0, np.int16)]
        for end_px in end_sizes(least_px, greatest_px):
            for tile in level_tiles(pyramid, end_px):
                windows, sums = scan(tile, self.screen, self.sift)
                boxes.append(tile.window_boxes(windows))
                totals.append(sums)
        found = clip_boxes(np.concatenate(boxes), width, height)
        sums = np.concatenate(totals)
        best = suppress(found, sums, MAX_CANDIDATE_IOU)
        found, odds = found.take(best, axis=0), np.divide(sums[best], LEAF_STEPS, dtype=np.float32)
        if least_px <= max(width, height) <= 1.5 * greatest_px:
            # An end that fills the frame has no surroundings for the forests to go by.
            whole = np.array([[0, 0, width, height]], np.float32)
            return np.concatenate([found, whole]), np.append(odds, np.float32(_WHOLE_FRAME_ODDS))
        return found, odds


def end_sizes(least_px: float, greatest_px: float) -> list[float]:
    """The sizes to search, from one fixed ladder, so that ends in this range are found."""
    first, last = (
        round(LEVELS_PER_OCTAVE * math.log2(max(size / SMALLEST_END_PX, 1)))
        for size in (least_px, greatest_px)
    )
    return [SMALLEST_END_PX * 2 ** (step / LEVELS_PER_OCTAVE) for step in range(first, last + 1)]
