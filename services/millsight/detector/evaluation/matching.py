"""Pairs the ends that were found with the ends that were labelled, and totals the result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Boxes, Scores, overlaps
from millsight.detector.labels import LabelledPicture

MIN_IOU = 0.5
MIN_SIDE_PX = 16
EDGE_PX = 2


@dataclass(frozen=True)
class Matching:
    """Rows of the found boxes, and the labels that they are judged by."""

    picture: LabelledPicture
    hits: NDArray[np.intp]
    false: NDArray[np.intp]
    missed: Boxes
    size_errors: NDArray[np.float32]
    """For each hit, its box's size over its label's, less 1."""


def is_counted(boxes: Boxes, picture: LabelledPicture) -> NDArray[np.bool_]:
    """People disagree on whether to label tiny and cut ends, so those count neither way."""
    room = np.minimum(boxes[:, :2], (picture.width, picture.height) - boxes[:, :2] - boxes[:, 2:])
    return np.asarray((room > EDGE_PX).all(axis=1) & (boxes[:, 2:].max(axis=1) >= MIN_SIDE_PX))


def match(picture: LabelledPicture, boxes: Boxes, scores: Scores) -> Matching:
    """One to one, best score first."""
    labels = picture.boxes
    label_counts, free = is_counted(labels, picture), np.ones(len(labels), bool)
    label_of = np.full(len(boxes), -1)
    for row in np.argsort(-scores, kind="stable"):
        iou = overlaps(boxes[row : row + 1], labels)[0] * free
        if iou.max(initial=0) >= MIN_IOU:
            label_of[row] = iou.argmax()
            free[label_of[row]] = False
    matched = np.flatnonzero(label_of >= 0)
    hits = matched[label_counts[label_of[matched]]]
    # Where some ends have no label, a box without one may well be right.
    false = np.flatnonzero((label_of < 0) & is_counted(boxes, picture) & picture.complete)
    areas = boxes[hits, 2:].prod(axis=1) / labels[label_of[hits], 2:].prod(axis=1)
    return Matching(picture, hits, false, labels[free & label_counts], np.sqrt(areas) - 1)


def summarise(matchings: Sequence[Matching]) -> dict[str, float | None]:
    """Totals over pictures. A figure that the labels cannot support is None."""
    counts = np.array([(len(m.hits), len(m.false), len(m.missed)) for m in matchings])
    complete = counts[[matching.picture.complete for matching in matchings]]
    hits, false, missed = counts.sum(axis=0).tolist()
    sure_hits, _, sure_missed = complete.sum(axis=0).tolist()
    count_errors = [abs(extra - lost) / (hit + lost) for hit, extra, lost in complete if hit + lost]
    size_errors = np.concatenate([matching.size_errors for matching in matchings])
    shares = {
        "precision": sure_hits / (sure_hits + false) if sure_hits + false else None,
        "recall": hits / (hits + missed) if hits + missed else None,
        "f1": 2 * sure_hits / (2 * sure_hits + false + sure_missed) if count_errors else None,
        "count_error": np.mean(count_errors) if count_errors else None,
        "diameter_error": np.median(np.abs(size_errors)) if hits else None,
        "diameter_bias": np.median(size_errors) if hits else None,
    }
    totals = {"pictures": len(matchings), "ends": hits + missed, "missed": missed, "false": false}
    return totals | {
        name: None if share is None else round(float(share), 4) for name, share in shares.items()
    }
