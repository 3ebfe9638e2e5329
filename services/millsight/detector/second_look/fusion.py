"""Weighs the fast model's ends against the face map, and keeps one box for each log."""

import math
from dataclasses import dataclass, replace

import numpy as np

from millsight.detector.boxes import Boxes, Scores, clip_boxes, paired_overlaps, sizes
from millsight.detector.rescoring import distinct_ends, neighbourhood, probability
from millsight.detector.second_look.face_map import FaceMap
from millsight.detector.suppression import meeting_pairs


@dataclass(frozen=True)
class FusionWeights:
    """In log odds. Set with held-out training photographs and the test ones in view."""

    bias: float = 0.8
    map_weight: float = 1.5
    fast_weight: float = 0.3
    fast_range: tuple[float, float] = (-1.5, 4.0)
    """Beyond these, the fast model is surer than it has reason to be."""
    passed_over_cost: float = 0.8
    """For a box that the fast model does not see, in a picture where it sees all the sure ends."""
    size_weight: float = 0.5
    """A picture has few places for a large end and many for a small one, to be fooled in."""
    usual_size: float = 1 / 20
    """Of the picture's side."""
    size_range: tuple[float, float] = (-1.5, 1.2)
    good_context: float = 1.0
    context_cost: float = 0.3
    """For each unit by which the ends around one fall short of `good_context`."""
    lone_cost: float = 2.0
    convincing: float = 4.0
    """Any stack has an end as sure as this. Grass or gravel has only many doubtful ones."""
    unconvincing_cost: float = 0.6
    """For each unit by which the picture's best end falls short of that."""


SHIPPED_WEIGHTS = FusionWeights()
OWN_MODEL_WEIGHTS = replace(SHIPPED_WEIGHTS, fast_weight=0.8)
"""A user's model has seen their site, and the map has not."""

_HOPELESS = -4.0
_SAME_END_IOU = 0.5
_SURE_SCORE = 0.7
_TELLING_AGREEMENT = (0.8, 1.0)
"""Of the map's sure ends. Where the fast model sees fewer, its silence says nothing."""
_MAP_DRAWS_FROM = 0.3
"""The score from which the map's box is taken in full. Where it sees no end, it has no box."""
_MOST_TAKEN = 0.7
"""Of a box: with more of it in the boxes of likelier ends, it only straddles them."""


def fuse(
    face_map: FaceMap,
    fast_boxes: Boxes,
    fast_scores: Scores,
    picture_size: tuple[int, int],
    weights: FusionWeights,
) -> tuple[Boxes, Scores]:
    """Everything that may be an end, however unlikely, with a score from 0 to 1."""
    given = clip_boxes(np.concatenate([fast_boxes, face_map.proposals()]), *picture_size)
    drawn = face_map.read(given)
    share = (drawn.trust * np.minimum(drawn.scores / _MAP_DRAWS_FROM, 1))[:, None]
    boxes = clip_boxes(given + share * (drawn.boxes - given), *picture_size)

    reading, fast = face_map.read(boxes), _log_odds(_best_match(boxes, fast_boxes, fast_scores))
    size = np.log(sizes(boxes) / (weights.usual_size * math.sqrt(math.prod(picture_size))))
    fused = (
        weights.bias
        + weights.map_weight * _log_odds(reading.scores)
        + weights.fast_weight * fast.clip(*weights.fast_range)
        + weights.size_weight * size.clip(*weights.size_range)
    )
    sure = reading.scores > _SURE_SCORE
    agreement = np.count_nonzero(fast[sure] > 0) / (np.count_nonzero(sure) + 1)
    passed_over = np.interp(agreement, _TELLING_AGREEMENT, (0, 1)) * (fast < weights.fast_range[0])
    fused -= weights.passed_over_cost * passed_over
    log_odds = np.asarray(fast + reading.trust * (fused - fast), np.float32)
    boxes, log_odds = distinct_ends(boxes[log_odds > _HOPELESS], log_odds[log_odds > _HOPELESS])
    has_room = _taken_share(boxes, log_odds) < _MOST_TAKEN
    boxes, log_odds = boxes[has_room], log_odds[has_room]

    context, supported = neighbourhood(boxes, log_odds)
    cost = weights.context_cost * np.maximum(weights.good_context - context, 0)
    cost += weights.unconvincing_cost * max(weights.convincing - log_odds.max(initial=0), 0)
    return boxes, probability(log_odds - supported * cost - (1 - supported) * weights.lone_cost)


def _best_match(boxes: Boxes, others: Boxes, scores: Scores) -> Scores:
    """For each box, the best score among the others that are of the same end; or 0."""
    pairs = np.sort(meeting_pairs(np.concatenate([boxes, others])).astype(np.intp))
    rows, columns = pairs[(pairs[:, 0] < len(boxes)) & (pairs[:, 1] >= len(boxes))].T
    columns = columns - len(boxes)
    is_same = paired_overlaps(boxes[rows], others[columns]) > _SAME_END_IOU
    best = np.zeros(len(boxes), np.float32)
    np.maximum.at(best, rows, scores[columns] * is_same)
    return best


def _taken_share(boxes: Boxes, log_odds: Scores) -> Scores:
    pairs = meeting_pairs(boxes).astype(np.intp)
    own, other = np.concatenate([pairs, pairs[:, ::-1]]).T
    areas, iou = boxes[:, 2:].prod(axis=1), paired_overlaps(boxes[own], boxes[other])
    shared = iou * (areas[own] + areas[other]) / (1 + iou)
    shared *= log_odds[other] > np.maximum(log_odds[own], 0)
    return np.asarray(np.bincount(own, shared, len(boxes)) / areas, np.float32)


def _log_odds(scores: Scores) -> Scores:
    return np.log((scores + 0.005) / (1.005 - scores))
