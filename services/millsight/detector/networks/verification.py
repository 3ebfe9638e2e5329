"""Check the cascade's candidates outwards from the likeliest, so that most need no check at all.

A weak candidate is checked only when it lies beside a confirmed end of about its size, in a
place that confirmed ends do not already fill.
"""

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, Scores, area, centres, shared_area, sizes
from millsight.detector.networks.network import Network
from millsight.detector.pyramid import Pyramid
from millsight.detector.suppression import suppress
from millsight.vision.kernels import inlined, kernel, subroutine

_STRONG_CANDIDATE = 1.0
"""The cascade's log odds at which a small candidate is checked wherever it lies."""
_ALWAYS_CHECKED = 20
_HOPELESS, _CONFIRMED, _CERTAIN = -2.0, 0.5, 3.0
"""The networks' log odds. Between the first and the last, the coarse one is not enough."""
_LARGE_END_PX = 120
_ENDS_IN_A_STACK = 12
_NEIGHBOUR_SIZE_RATIO = 3.0
_MAX_FILLED = 0.55
_MAX_COARSE_IOU = 0.5
_USUAL_WINDOW_PX = 40
# Distances between centres: in sizes of the end, and then in the two sizes added together.
_FARTHEST_ACROSS, _FARTHEST_DOWN = 2.0, 3.6
_BESIDE, _OVERLAPPING = 0.9, 0.42
_MAX_FILLED_SIZE_RATIO = 1.5
_BAND_PX = 128


class Verifier:
    """What has been found in one picture so far."""

    def __init__(self, coarse: Network, fine: Network, pyramid: Pyramid) -> None:
        self._coarse, self._fine, self._pyramid = coarse, fine, pyramid
        self.boxes: Boxes = np.empty((0, 4), np.float32)
        """Whatever may be an end. One end may have several."""
        self.log_odds: Scores = np.empty(0, np.float32)

    @property
    def confirmed(self) -> Boxes:
        return self.boxes[self.log_odds > _CONFIRMED]

    def check(self, candidates: Boxes, cascade_odds: Scores) -> None:
        x, y = centres(candidates).T
        bands = y // _BAND_PX
        order = np.argsort(bands.astype(float) * self._pyramid.width + x)
        candidates = candidates.take(order, axis=0)
        band_starts = bands[order].searchsorted(np.arange(self._pyramid.height // _BAND_PX + 2))
        # Large windows are few, so a weak one is much less often a false one.
        promise = cascade_odds[order] + np.maximum(np.log2(sizes(candidates) / _USUAL_WINDOW_PX), 0)
        wanted = promise > _STRONG_CANDIDATE
        wanted[np.argsort(-promise)[:_ALWAYS_CHECKED]] = True
        filled = np.zeros(len(candidates), np.float32)
        confirmed = self.confirmed
        while True:
            _want_neighbours(candidates, band_starts, confirmed, wanted, filled)
            due = wanted & (filled < _MAX_FILLED)
            if not due.any():
                return
            filled[due] = 1
            confirmed = self._look(candidates[due])

    def _look(self, candidates: Boxes) -> Boxes:
        """Keep those that may be ends, and return the ones that are confirmed."""
        boxes, log_odds = self._coarse.check(self._pyramid, candidates)
        hopeful = np.flatnonzero(log_odds > _HOPELESS)
        kept = hopeful[suppress(boxes[hopeful], log_odds[hopeful], _MAX_COARSE_IOU)]
        boxes, log_odds = boxes[kept], log_odds[kept]
        doubtful = (log_odds < _CERTAIN) | (sizes(boxes) > _LARGE_END_PX)
        # The coarse network is trusted only in a stack, where ends vouch for each other.
        doubtful |= (~doubtful).sum() + len(self.confirmed) < _ENDS_IN_A_STACK
        if doubtful.any():
            boxes[doubtful], log_odds[doubtful] = self._fine.check(self._pyramid, boxes[doubtful])
        self.boxes = np.concatenate([self.boxes, boxes[log_odds > _HOPELESS]])
        self.log_odds = np.concatenate([self.log_odds, log_odds[log_odds > _HOPELESS]])
        return boxes[log_odds > _CONFIRMED]


@kernel
def _want_neighbours(
    candidates: Boxes,
    band_starts: NDArray[np.int64],
    ends: Boxes,
    wanted: NDArray[np.bool_],
    filled: NDArray[np.float32],
) -> None:
    """Mark the candidates beside these ends, and add up the share of each that the ends fill.

    Candidates are in order of their centres: band by band, and from the left in each.
    """
    for end in range(len(ends)):
        x, y, end_size = _centre_and_size(ends, end)
        across, down = _FARTHEST_ACROSS * end_size, _FARTHEST_DOWN * end_size
        last_band = min(int((y + down) / _BAND_PX), len(band_starts) - 2)
        for band in range(max(int((y - down) / _BAND_PX), 0), last_band + 1):
            stop = band_starts[band + 1]
            first = _first_beyond(candidates, band_starts[band], stop, x - across)
            for i in range(first, _first_beyond(candidates, first, stop, x + across)):
                own_x, own_y, size = _centre_and_size(candidates, i)
                distance = np.sqrt((own_x - x) * (own_x - x) + (own_y - y) * (own_y - y))
                alike = max(size, end_size) < _NEIGHBOUR_SIZE_RATIO * min(size, end_size)
                wanted[i] |= alike & (distance <= _BESIDE * (size + end_size))
                # Ends are round, so the corners of their boxes are free; and a much smaller end
                # may prove to be the heart or a wedge of the candidate.
                overlapping = distance < _OVERLAPPING * (size + end_size)
                if overlapping & (size < _MAX_FILLED_SIZE_RATIO * end_size):
                    filled[i] += shared_area(candidates, i, ends, end) / area(candidates, i)


@subroutine
def _first_beyond(boxes: Boxes, low: int, high: int, x: float) -> int:
    """Bisect boxes from `low` to `high` for the first whose centre lies to the right of x."""
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if _centre_and_size(boxes, middle)[0] > x else (middle + 1, high)
    return low


@inlined
def _centre_and_size(boxes: Boxes, i: int) -> tuple[float, float, float]:
    width, height = boxes[i, 2], boxes[i, 3]
    return boxes[i, 0] + width / 2, boxes[i, 1] + height / 2, (width + height) / 2
