"""Check the cascade's candidates outwards from the likeliest, so that most need no check at all.

A weak candidate is checked only when it lies beside a confirmed end of about its size, in a
place that no confirmed end already fills.
"""

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, Scores, shared_area, sizes, suppress
from millsight.detector.compiled import kernel
from millsight.detector.network import Network
from millsight.detector.pyramid import Pyramid

_STRONG_CANDIDATE = 1.0
"""The cascade's log odds at which a small candidate is checked wherever it lies."""
_ALWAYS_CHECKED = 8
_HOPELESS, _CONFIRMED, _CERTAIN = -2.0, 1.0, 4.0
"""The network's log odds. Between the first and the last, a box is centred and checked again."""
_NEIGHBOUR_SIZE_RATIO = 3.0


def search(
    network: Network, pyramid: Pyramid, candidates: Boxes, cascade_odds: Scores
) -> tuple[Boxes, Scores]:
    """One box for each thing that may be an end, and its log odds."""
    # Large windows are few, so a weak one is much less often a false one.
    promise = cascade_odds + np.maximum(np.log2(sizes(candidates) / 40), 0)
    due = promise > _STRONG_CANDIDATE
    due[np.argsort(-promise)[:_ALWAYS_CHECKED]] = True
    order = np.argsort(candidates[:, 0] + candidates[:, 2] / 2)
    candidates, due, waiting = candidates[order], due[order], ~due[order]
    again = candidates[:0]
    found, odds = [candidates[:0]], [cascade_odds[:0]]
    while due.any() or len(again):
        boxes, log_odds = network.check(pyramid, np.concatenate([again, candidates[due]]))
        final = (np.arange(len(boxes)) < len(again)) | (log_odds > _CERTAIN)
        distinct = suppress(boxes, log_odds + 100 * final, 0.5)
        distinct = distinct[log_odds[distinct] > _HOPELESS]
        boxes, log_odds, final = boxes[distinct], log_odds[distinct], final[distinct]
        found.append(boxes[final])
        odds.append(log_odds[final])
        again = boxes[~final]
        due = _wake_neighbours(candidates, waiting, boxes[log_odds > _CONFIRMED])
    boxes, log_odds = np.concatenate(found), np.concatenate(odds)
    best = suppress(boxes, log_odds, 0.35, 0.7)
    return boxes[best], log_odds[best]


@kernel
def _wake_neighbours(
    candidates: Boxes, waiting: NDArray[np.bool_], ends: Boxes
) -> NDArray[np.bool_]:
    """Return the waiting candidates beside these ends. Those, and any on the ends, stop waiting.

    Candidates are in order of their centres, from the left.
    """
    due = np.full(len(candidates), False, np.bool_)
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
            distance = np.hypot(middles[i] - x, candidates[i, 1] + candidates[i, 3] / 2 - y)
            if not waiting[i] or distance > 0.9 * (size + end_size):
                continue
            shared = shared_area(candidates, i, ends, end)
            if distance < 0.5 * end_size and shared > 0.45 * candidates[i, 2] * candidates[i, 3]:
                waiting[i] = due[i] = False
            elif max(size / end_size, end_size / size) < _NEIGHBOUR_SIZE_RATIO:
                due[i] = True
    for i in range(len(candidates)):
        waiting[i] &= not due[i]
    return due
