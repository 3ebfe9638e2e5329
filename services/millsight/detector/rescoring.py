"""From checked candidates to log ends: non-maximum suppression and contextual rescoring.

A single patch cannot always tell a round stone from a weathered end. But a stack is made of
convincing ends, while a bed of stones has a few among many doubtful ones, and a wheel is alone.
"""

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, Scores, area, boxes_around, centres, shared_area, sizes
from millsight.detector.suppression import Pairs, meeting_pairs, suppress
from millsight.vision.kernels import kernel

_MAX_IOU, _NESTED_SHARE = 0.35, 0.65
_OUTER_ADVANTAGE = 3.0
_NEIGHBOUR_REACH, _NEIGHBOUR_SIZE_RATIO, _NEIGHBOUR_STEPS = 1.8, 2.5, 4
_GOOD_CONTEXT = 1.7
"""Mean log odds. For each unit that its context falls short, an end loses `_POOR_CONTEXT_COST`."""
_POOR_CONTEXT_COST = 3.0
_FULL_SUPPORT = 2.5
"""With fewer likely neighbours than this, an end is partly judged as a lone one."""
_RIVAL_COST = 0.8


def select_ends(boxes: Boxes, log_odds: Scores, candidates: Boxes) -> tuple[Boxes, Scores]:
    """Distinct boxes, with their log odds in the light of the rest of the picture."""
    boxes, log_odds = distinct_ends(boxes, log_odds)
    context, supported = neighbourhood(boxes, log_odds)
    context_cost = _POOR_CONTEXT_COST * np.maximum(_GOOD_CONTEXT - context, 0)
    # The more candidates of its size a picture offers, the likelier that one fools the check.
    rivals = len(candidates) - np.searchsorted(np.sort(sizes(candidates)), sizes(boxes) / 1.5)
    lone_cost = _RIVAL_COST * np.log1p(rivals)
    cost = supported * context_cost + (1 - supported) * lone_cost
    return boxes, (log_odds - cost).astype(np.float32)


def distinct_ends(boxes: Boxes, log_odds: Scores) -> tuple[Boxes, Scores]:
    """The best of the boxes that overlap, or that lie one in another."""
    best = suppress(boxes, log_odds, _MAX_IOU)
    best = best[_not_nested(boxes[best], log_odds[best])]
    return boxes[best], log_odds[best]


def probability(log_odds: NDArray[np.floating]) -> Scores:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2), np.float32)


def _not_nested(boxes: Boxes, log_odds: Scores) -> NDArray[np.bool_]:
    """A box inside another is its heart or a wedge, unless the inner ones together outweigh it."""
    pairs = meeting_pairs(boxes)
    inner, outer = pairs[: _keep_nested(boxes, pairs)].T
    within = np.bincount(outer, np.maximum(log_odds[inner], 0), len(boxes))
    strength = log_odds + np.minimum(2 * log_odds, _OUTER_ADVANTAGE)
    kept = np.ones(len(boxes), bool)
    kept[np.where(strength[outer] > within[outer], inner, outer)] = False
    return kept


@kernel
def _keep_nested(boxes: Boxes, pairs: Pairs) -> int:
    """Move the nested pairs to the front, as (inner, outer), and count them."""
    count = 0
    for row in range(len(pairs)):
        inner, outer = pairs[row, 0], pairs[row, 1]
        if area(boxes, inner) > area(boxes, outer):
            inner, outer = outer, inner
        pairs[count, 0], pairs[count, 1] = inner, outer
        count += int(shared_area(boxes, inner, boxes, outer) > _NESTED_SHARE * area(boxes, inner))
    return count


def neighbourhood(
    boxes: Boxes, log_odds: Scores
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """The mean log odds of like-sized boxes a few steps around each, and its support, 0 to 1."""
    pairs = meeting_pairs(boxes_around(centres(boxes), boxes[:, 2:] * _NEIGHBOUR_REACH))
    one, other = np.concatenate([pairs, pairs[:, ::-1]], dtype=np.intp).T
    size = sizes(boxes)
    alike = np.abs(np.log(size[one] / size[other])) < np.log(_NEIGHBOUR_SIZE_RATIO)
    one, other = one[alike], other[alike]
    context, counts = log_odds, 1 + np.bincount(one, minlength=len(boxes))
    for _ in range(_NEIGHBOUR_STEPS):
        context = (context + np.bincount(one, context[other], len(boxes))) / counts
    support = np.bincount(one, probability(log_odds)[other], len(boxes))
    return context, np.minimum(support / _FULL_SUPPORT, 1)
