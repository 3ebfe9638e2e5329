"""Weighs the fast model's ends against the face map, and keeps one box for each log."""

from dataclasses import dataclass

import numpy as np

from millsight.detector.boxes import Boxes, Scores, clip_boxes, paired_overlaps
from millsight.detector.rescoring import distinct_ends, neighbourhood, probability
from millsight.detector.second_look.face_map import FaceMap
from millsight.detector.suppression import meeting_pairs


@dataclass(frozen=True)
class FusionWeights:
    map_weight: float = 1.5
    fast_weight: float = 0.3
    bias: float = 0.3
    most_fast: float = 4.0
    least_fast: float = -3.0
    good_context: float = 1.0
    context_cost: float = 1.0
    lone_cost: float = 0.5


SHIPPED_WEIGHTS = FusionWeights()
OWN_MODEL_WEIGHTS = FusionWeights()


def fuse(
    face_map: FaceMap,
    fast_boxes: Boxes,
    fast_scores: Scores,
    size: tuple[int, int],
    weights: FusionWeights,
) -> tuple[Boxes, Scores]:
    given = clip_boxes(np.concatenate([fast_boxes, face_map.proposals()]), *size)
    drawn = face_map.read(given)
    # Where the map sees no end, it has no box to offer.
    share = (drawn.trust * np.minimum(drawn.scores / 0.3, 1))[:, None]
    boxes = clip_boxes(given + share * (drawn.boxes - given), *size)
    reading = face_map.read(boxes)
    fast = _log_odds(_best_match(boxes, fast_boxes, fast_scores))
    fused = weights.map_weight * _log_odds(reading.scores) + weights.bias
    fused += weights.fast_weight * fast.clip(weights.least_fast, weights.most_fast)
    log_odds = np.asarray(fast + reading.trust * (fused - fast), np.float32)
    hopeful = log_odds > -4
    boxes, log_odds = distinct_ends(boxes[hopeful], log_odds[hopeful])
    context, supported = neighbourhood(boxes, log_odds)
    cost = weights.context_cost * np.maximum(weights.good_context - context, 0)
    return boxes, probability(log_odds - supported * cost - (1 - supported) * weights.lone_cost)


def _best_match(boxes: Boxes, others: Boxes, scores: Scores) -> Scores:
    """For each box, the best score among the others that are of the same end; or 0."""
    pairs = np.sort(meeting_pairs(np.concatenate([boxes, others])).astype(np.intp))
    rows, columns = pairs[(pairs[:, 0] < len(boxes)) & (pairs[:, 1] >= len(boxes))].T
    columns = columns - len(boxes)
    best = np.zeros(len(boxes), np.float32)
    np.maximum.at(
        best, rows, scores[columns] * (paired_overlaps(boxes[rows], others[columns]) > 0.5)
    )
    return best


def _log_odds(scores: Scores) -> Scores:
    return np.log((scores + 0.005) / (1.005 - scores))
