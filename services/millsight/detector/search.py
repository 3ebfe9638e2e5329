"""Check the cascade's candidates outwards from the likeliest, so that most need no check at all.

A weak candidate is checked only when it lies beside a confirmed end of about its size, in a
place that confirmed ends do not already fill.
"""

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, Scores, shared_area, sizes, suppress
from millsight.detector.network import Network
from millsight.detector.pyramid import Pyramid
from millsight.vision.kernels import kernel

_STRONG_CANDIDATE = 1.0
"""The cascade's log odds at which a small candidate is checked wherever it lies."""
_ALWAYS_CHECKED = 20
_HOPELESS, _CONFIRMED, _CERTAIN = -2.0, 0.5, 3.0
"""The networks' log odds. Between the first and the last, a glance is not enough."""
_LARGE_END_PX = 120
_ENDS_IN_A_STACK = 12
_NEIGHBOUR_SIZE_RATIO = 3.0
_MAX_FILLED = 0.55


class Search:
    """What has been found in one picture so far."""

    def __init__(self, glance: Network, scrutiny: Network, pyramid: Pyramid) -> None:
        self._glance, self._scrutiny, self._pyramid = glance, scrutiny, pyramid
        self.boxes: Boxes = np.empty((0, 4), np.float32)
        """Whatever may be an end. One end may have several."""
        self.log_odds: Scores = np.empty(0, np.float32)

    @property
    def confirmed(self) -> Boxes:
        return self.boxes[self.log_odds > _CONFIRMED]

    def check(self, candidates: Boxes, cascade_odds: Scores) -> None:
        order = np.argsort(candidates[:, 0] + candidates[:, 2] / 2)
        candidates = candidates[order]
        # Large windows are few, so a weak one is much less often a false one.
        promise = cascade_odds[order] + np.maximum(np.log2(sizes(candidates) / 40), 0)
        wanted = promise > _STRONG_CANDIDATE
        wanted[np.argsort(-promise)[:_ALWAYS_CHECKED]] = True
        filled = np.zeros(len(candidates), np.float32)
        confirmed = self.confirmed
        while True:
            _want_neighbours(candidates, confirmed, wanted, filled)
            due = wanted & (filled < _MAX_FILLED)
            if not due.any():
                return
            filled[due] = 1
            confirmed = self._look(candidates[due])

    def _look(self, candidates: Boxes) -> Boxes:
        """Keep those that may be ends, and return the ones that are confirmed."""
        boxes, log_odds = self._glance.check(self._pyramid, candidates)
        hopeful = np.flatnonzero(log_odds > _HOPELESS)
        kept = hopeful[suppress(boxes[hopeful], log_odds[hopeful], 0.5)]
        boxes, log_odds = boxes[kept], log_odds[kept]
        doubtful = (log_odds < _CERTAIN) | (sizes(boxes) > _LARGE_END_PX)
        # A glance is trusted only in a stack, where ends vouch for each other.
        doubtful |= (~doubtful).sum() + len(self.confirmed) < _ENDS_IN_A_STACK
        if doubtful.any():
            boxes[doubtful], log_odds[doubtful] = self._scrutiny.check(
                self._pyramid, boxes[doubtful]
            )
        self.boxes = np.concatenate([self.boxes, boxes[log_odds > _HOPELESS]])
        self.log_odds = np.concatenate([self.log_odds, log_odds[log_odds > _HOPELESS]])
        return boxes[log_odds > _CONFIRMED]


@kernel
def _want_neighbours(
    candidates: Boxes, ends: Boxes, wanted: NDArray[np.bool_], filled: NDArray[np.float32]
) -> None:
    """Mark the candidates beside these ends, and add up the share of each that the ends fill.

    Candidates are in order of their centres, from the left.
    """
    middles = np.empty(len(candidates), np.float32)
    for i in range(len(candidates)):
        middles[i] = candidates[i, 0] + candidates[i, 2] / 2
    for end in range(len(ends)):
        x, y = ends[end, 0] + ends[end, 2] / 2, ends[end, 1] + ends[end, 3] / 2
        end_size = (ends[end, 2] + ends[end, 3]) / 2
        for i in range(np.searchsorted(middles, x - 2 * end_size), len(candidates)):
            if middles[i] > x + 2 * end_size:
                break
            size = (candidates[i, 2] + candidates[i, 3]) / 2
            across, down = middles[i] - x, candidates[i, 1] + candidates[i, 3] / 2 - y
            distance = np.sqrt(across * across + down * down)
            if distance > 0.9 * (size + end_size):
                continue
            wanted[i] |= max(size / end_size, end_size / size) < _NEIGHBOUR_SIZE_RATIO
            # Ends are round, so the corners of their boxes are free; and a much smaller end may
            # prove to be the heart or a wedge of the candidate.
            if distance < 0.42 * (size + end_size) and size < 1.5 * end_size:
                area = candidates[i, 2] * candidates[i, 3]
                filled[i] += shared_area(candidates, i, ends, end) / area
