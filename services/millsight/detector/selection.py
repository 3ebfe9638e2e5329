"""From checked candidates to log ends: one box for each, judged by the company that it keeps.

A single patch cannot always tell a round stone from a weathered end. But a stack is made of
convincing ends, while a bed of stones has a few among many doubtful ones, and a wheel is alone.
"""

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import (
    Boxes,
    Scores,
    boxes_around,
    centres,
    meeting_pairs,
    shared_area,
    sizes,
    suppress,
)
from millsight.vision.kernels import kernel

_MAX_IOU, _NESTED_SHARE = 0.35, 0.65
_OUTER_ADVANTAGE = 3.0
_NEIGHBOUR_REACH, _NEIGHBOUR_SIZE_RATIO, _NEIGHBOUR_STEPS = 1.8, 2.5, 4
_GOOD_COMPANY = 1.7
"""Mean log odds. For each unit that its company falls short, an end loses `_BAD_COMPANY_COST`."""
_BAD_COMPANY_COST = 3.0
_FULL_SUPPORT = 2.5
"""With fewer likely neighbours than this, an end is partly judged as a lone one."""
_RIVAL_COST = 0.8


def select_ends(boxes: Boxes, log_odds: Scores, candidates: Boxes) -> tuple[Boxes, Scores]:
    """Distinct boxes, with their log odds in the light of the rest of the picture."""
    best = suppress(boxes, log_odds, _MAX_IOU)
    best = best[_not_nested(boxes[best], log_odds[best], meeting_pairs(boxes[best]))]
    boxes, log_odds, size = boxes[best], log_odds[best], sizes(boxes[best])
    pairs = meeting_pairs(boxes_around(centres(boxes), boxes[:, 2:] * _NEIGHBOUR_REACH))
    company, support = _company(pairs, size, log_odds, probability(log_odds))
    company_cost = _BAD_COMPANY_COST * np.maximum(_GOOD_COMPANY - company, 0)
    # The more candidates of its size a picture offers, the likelier that one fools the check.
    rivals = len(candidates) - np.searchsorted(np.sort(sizes(candidates)), size / 1.5)
    lone_cost = _RIVAL_COST * np.log1p(rivals)
    supported = np.minimum(support / _FULL_SUPPORT, 1)
    cost = supported * company_cost + (1 - supported) * lone_cost
    return boxes, (log_odds - cost).astype(np.float32)


def probability(log_odds: NDArray[np.floating]) -> Scores:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2), np.float32)


@kernel
def _not_nested(boxes: Boxes, log_odds: Scores, pairs: NDArray[np.int64]) -> NDArray[np.bool_]:
    """A box inside another is its heart or a wedge, unless the inner ones together outweigh it."""
    nests = []
    within = np.full(len(boxes), 0, np.float32)
    for row in range(len(pairs)):
        inner, outer = pairs[row, 0], pairs[row, 1]
        if boxes[inner, 2] * boxes[inner, 3] > boxes[outer, 2] * boxes[outer, 3]:
            inner, outer = outer, inner
        if (
            shared_area(boxes, inner, boxes, outer)
            > _NESTED_SHARE * boxes[inner, 2] * boxes[inner, 3]
        ):
            nests.append((inner, outer))
            within[outer] += max(log_odds[inner], 0)
    kept = np.full(len(boxes), True, np.bool_)
    for inner, outer in nests:
        strength = log_odds[outer] + min(2 * log_odds[outer], _OUTER_ADVANTAGE)
        kept[inner if strength > within[outer] else outer] = False
    return kept


@kernel
def _company(
    pairs: NDArray[np.int64], size: Scores, log_odds: Scores, chances: Scores
) -> tuple[Scores, Scores]:
    """The mean log odds of like-sized boxes a few steps around each, and how many adjoin it."""
    company, totals = log_odds.copy(), log_odds.copy()
    counts, support = log_odds.copy(), log_odds.copy()
    for _ in range(_NEIGHBOUR_STEPS):
        for i in range(len(size)):
            totals[i], counts[i], support[i] = company[i], 1, 0
        for row in range(len(pairs)):
            for side in range(2):
                i, j = pairs[row, side], pairs[row, 1 - side]
                if max(size[i] / size[j], size[j] / size[i]) < _NEIGHBOUR_SIZE_RATIO:
                    totals[i] += company[j]
                    counts[i] += 1
                    support[i] += chances[j]
        for i in range(len(size)):
            company[i] = totals[i] / counts[i]
    return company, support
