"""From checked candidates to log ends: one box for each, judged in the company that it keeps."""

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, Scores, boxes_around, centres, meeting_pairs, sizes

LONE_PENALTY = 2.0
"""Log odds taken from an end with no neighbours: wheels and stones come alone, logs in stacks."""
FULL_SUPPORT = 1.5
_NEIGHBOUR_REACH = 2.0
_NEIGHBOUR_SIZE_RATIO = 2.5


def weigh_by_neighbours(boxes: Boxes, log_odds: Scores) -> Scores:
    """Lower the log odds of ends that have no likely ends of about their size beside them."""
    first, second = meeting_pairs(boxes_around(centres(boxes), boxes[:, 2:] * _NEIGHBOUR_REACH)).T
    size = sizes(boxes)
    alike = np.abs(np.log(size[first] / size[second])) < np.log(_NEIGHBOUR_SIZE_RATIO)
    first, second = first[alike], second[alike]
    sure = probability(log_odds - LONE_PENALTY)
    support = np.bincount(np.r_[first, second], sure[np.r_[second, first]], len(boxes))
    loneliness = 1 - np.minimum(support / FULL_SUPPORT, 1)
    return np.asarray(log_odds - LONE_PENALTY * loneliness, np.float32)


def probability(log_odds: NDArray[np.floating]) -> Scores:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2), np.float32)
