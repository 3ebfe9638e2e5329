"""The table of the logs on a view, and which of them count."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator

from millsight.tracking.frames import Frame, Reading
from millsight.tracking.saved import Array
from millsight.vision.reidentification.assignment import Indices
from millsight.vision.reidentification.descriptors import PATTERN, Float32Array
from millsight.vision.reidentification.geometry import (
    CUT,
    DIAMETER,
    Placement,
    centres_of,
    place_spots,
)
from millsight.vision.reidentification.signature import Signature

StackLogs: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]

KEPT_READINGS = 5
DESCRIPTOR_SCALE = 127
WHOLE = 1.0
"""A rank is above this for a whole end, and rises towards the middle of the picture."""
CALIBRATED = 2.0
"""Added to the rank of a reading in millimetres."""

FAST_ONLY, BOTH, SECOND_LOOK_ONLY = range(3)
"""Which detectors found a log. A frame with no second look says nothing of the last kind."""

STACK_LOG = np.dtype(
    [
        ("key", "U32"),  # names its crops in the store
        ("spot", "f4", 4),  # on the face, as last seen
        ("descriptor", "i1", PATTERN),
        ("hits", "i4"),
        ("misses", "i4"),  # frames that showed its place as it was, and found no end there
        ("hidden", "i4"),  # frames that showed something else in its place
        ("earlier", "i4"),  # frames that showed its place before it was first seen
        ("margin", "f4"),  # in diameters: this far inside a frame, it should be found
        ("first_seen", "i4"),  # an index into the view's moments
        ("readings", "f4", (KEPT_READINGS, len(Reading._fields))),
        ("ranks", "f4", KEPT_READINGS),  # of the readings; 0 is an empty place
        ("outline", "f4", 5),  # its ellipse in the face's picture
        ("outline_rank", "f4"),
        ("crop_rank", "f4"),
        ("found_by", "i1"),
    ]
)
_DIAMETER_MM, _SCORE = map(Reading._fields.index, ("diameter_mm", "score"))


@dataclass(frozen=True)
class CountingRules:
    """Fitted on pans of forest-piles/train, the walks of mill-yard, and simulated bursts."""

    least_hit_share: float = 0.4
    sure_score: float = 0.8
    sure_hits: int = 3
    """Seen so often, and with a sure score, an end stays counted when it is hidden."""
    patch_logs: int = 3
    patch_reach: float = 2.0
    """So many ends that vanish within this many diameters were hidden together."""
    same_place: float = 0.45
    """Of the larger diameter: two ends so near are one log, outlined in two ways."""
    shifted_place: float = 0.75
    """Of the mean diameter: an end so near a hidden one is that log, which has shifted."""
    spare_misses: int = 5
    misses_a_hit: int = 4
    """With more misses than these two allow, an end is forgotten."""


COUNTING = CountingRules()


def _from_first_release(logs: StackLogs) -> StackLogs:
    """It called the descriptor `look`, and took every frame without the end for a miss."""
    if logs.dtype == STACK_LOG:
        return logs
    migrated = np.zeros(len(logs), STACK_LOG)
    for name in logs.dtype.names or ():
        migrated["descriptor" if name == "look" else name] = logs[name]
    return migrated


SavedLogs = Annotated[Array, AfterValidator(_from_first_release)]


def ranks_in(frame: Frame) -> Float32Array:
    """Ends are seen most squarely, and least hidden by their neighbours, in mid-picture."""
    off_centre = np.abs(centres_of(frame.spots) - complex(*frame.size) / 2) / max(frame.size)
    return np.asarray(np.maximum(1 - off_centre, 0.01) + 1 - frame.spots[:, CUT], np.float32)


def record(
    logs: StackLogs, rows: Indices, frame: Frame, ranks: Float32Array, placement: Placement
) -> None:
    """End i of the frame is the log in `rows[i]`. A rank of 0 gives nothing but the hit."""
    logs["hits"][rows] += 1
    # A cut end is a poor guide to the size and grain of a log that has been seen whole.
    spots = place_spots(frame.spots, placement)
    fresh = (ranks > WHOLE) | (logs["outline_rank"][rows] < WHOLE)
    spots[~fresh, DIAMETER:] = logs["spot"][rows[~fresh], DIAMETER:]
    logs["spot"][rows[ranks > 0]] = spots[ranks > 0]
    logs["descriptor"][rows[fresh]] = np.rint(frame.descriptors[fresh, :PATTERN] * DESCRIPTOR_SCALE)

    # Markers may show in only a few frames, whose readings must then outlast all the others.
    ranks = ranks + CALIBRATED * ((frame.readings[:, _DIAMETER_MM] > 0) & (ranks > 0))
    worst = logs["ranks"][rows].argmin(axis=1)
    better = ranks > logs["ranks"][rows, worst]
    logs["ranks"][rows[better], worst[better]] = ranks[better]
    logs["readings"][rows[better], worst[better]] = frame.readings[better]


def without_rejected(logs: StackLogs, rejected: Float32Array) -> StackLogs:
    """Less the fast detector's ends at the spots where a second look found none."""
    kept = np.ones(len(logs), bool)
    for row in np.flatnonzero(logs["found_by"] == FAST_ONLY):
        distances = np.abs(centres_of(rejected) - centres_of(logs["spot"][row : row + 1]))
        kept[row] = not (distances < COUNTING.same_place * rejected[:, DIAMETER]).any()
    return logs[kept]


def descriptors_in(logs: StackLogs, rows: Indices | slice = slice(None)) -> Float32Array:
    return np.asarray(logs["descriptor"][rows] / np.float32(DESCRIPTOR_SCALE))


def signature_of(logs: StackLogs, outlines: Float32Array) -> Signature:
    diameters = np.maximum(np.sqrt(outlines[:, 2] * outlines[:, 3]), 1)
    spots = np.column_stack([outlines[:, :2], diameters, logs["spot"][:, CUT]])
    return Signature(spots, descriptors_in(logs))


def readings_in(logs: StackLogs) -> Iterator[list[Reading]]:
    """For each log. Its empty places come last."""
    counts = np.count_nonzero(logs["ranks"], axis=1).tolist()
    for table, count in zip(logs["readings"], counts, strict=True):
        yield [Reading(*row) for row in table[:count].tolist()]


def is_measured(logs: StackLogs) -> bool:
    return bool(logs["readings"][:, :, _DIAMETER_MM].any())


def is_refuted(logs: StackLogs) -> Mask:
    """So seldom seen that it is not worth remembering."""
    return np.asarray(_denials(logs) > COUNTING.spare_misses + COUNTING.misses_a_hit * logs["hits"])


def is_counted(logs: StackLogs) -> Mask:
    """An end counts unless the other frames that show its place mostly show none."""
    hits, absences = logs["hits"], logs["misses"] + logs["hidden"] + logs["earlier"]
    counted = _is_mostly_seen(logs, absences)
    centres, diameters = centres_of(logs["spot"]), logs["spot"][:, DIAMETER]
    for row in np.flatnonzero(counted & (2 * absences >= hits)):
        # One log that some frames outlined in one way, and the rest in another.
        reach = COUNTING.same_place * np.maximum(diameters, diameters[row])
        overlaps = np.abs(centres - centres[row]) < reach
        counted[row] = np.count_nonzero(overlaps & counted & (hits >= hits[row])) == 1
    return _with_hidden(logs, counted)


def _with_hidden(logs: StackLogs, counted: Mask) -> Mask:
    """Hidden is not absent. But a false hit vanishes too, so a hidden end needs some proof."""
    hits, counted = logs["hits"], counted.copy()
    was_hidden = _is_mostly_seen(logs, _denials(logs)) & (logs["hidden"] + logs["earlier"] > 0)
    is_proven = _is_sure(logs) & (hits >= COUNTING.sure_hits)
    # Where each was best seen, since a crane may have moved it since.
    spots = signature_of(logs, logs["outline"]).spots
    centres, diameters = centres_of(spots), spots[:, DIAMETER]
    rows = np.flatnonzero(was_hidden & ~counted)
    for row in rows[np.argsort(-hits[rows], kind="stable")]:
        distances = 2 * np.abs(centres - centres[row]) / (diameters + diameters[row])
        patch = was_hidden & (distances < COUNTING.patch_reach) & (hits <= 2 * hits[row])
        has_proof = is_proven[row] or np.count_nonzero(patch) >= COUNTING.patch_logs
        counted[row] = has_proof and not (counted & (distances < COUNTING.shifted_place)).any()
    return counted


def _is_sure(logs: StackLogs) -> Mask:
    return np.asarray(logs["readings"][:, :, _SCORE].max(axis=1) >= COUNTING.sure_score)


def _denials(logs: StackLogs) -> NDArray[np.int32]:
    """A log may be covered, or uncovered. What both came and went was only passing."""
    return np.asarray(logs["misses"] + np.minimum(logs["hidden"], logs["earlier"]))


def _is_mostly_seen(logs: StackLogs, misses: NDArray[np.int32]) -> Mask:
    hits = logs["hits"]
    # One frame against another: the detector's own confidence decides.
    is_decided = (hits > 1) | (misses == 0) | _is_sure(logs)
    return np.asarray(is_decided & (hits >= COUNTING.least_hit_share * (hits + misses)))
