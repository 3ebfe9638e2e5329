"""Checks a doubtful match by the grain of the cut faces alone.

Pictures that share only their margins see each end aslant, and from opposite sides. The two
outlines then differ, and so do the looks that are laid on them. So each end is sampled again with
its outline shifted and resized, and its log must stand out from all the others that it is tried on.
"""

import itertools

import numpy as np

from millsight.tracking.frames import Frame
from millsight.vision.reidentification.assignment import NONE
from millsight.vision.reidentification.descriptors import GRAIN, Float32Array, descriptors_of
from millsight.vision.reidentification.geometry import DIAMETER
from millsight.vision.reidentification.registration import Match, proof_weights

LEAST_EVIDENCE = -5.0
"""A match with less is not worth the time."""
LEAST_PAIRS, MOST_PAIRS = 8, 60
CHANCE_SURPRISE = 1.5
"""A wrong log's rank gives a surprise of 1 on average, and a little more once it was chosen."""
SURE_SURPRISE = 17.0
"""Some 7,000 pairs of unrelated photographs gave 13 at most, and neighbours in a walk from 20."""

_SHIFTS = (-0.12, -0.06, 0, 0.06, 0.12)
_NUDGES = np.array(list(itertools.product(_SHIFTS, _SHIFTS, (0.8, 0.9, 1, 1.12, 1.25))), np.float32)
"""Across and down in diameters, and a factor of size."""


def is_borne_out(match: Match, frame: Frame, log_looks: Float32Array) -> bool:
    """Whether the paired ends resemble their own logs far more than they do the others."""
    ends = np.flatnonzero(match.log_of_end != NONE)
    if match.evidence < LEAST_EVIDENCE or len(ends) < LEAST_PAIRS:
        return False
    ends = ends[:: len(ends) // MOST_PAIRS + 1]
    grains = log_looks[:, :GRAIN]
    nudged = (_nudged_grains(frame, end) for end in ends.tolist())
    likeness = np.array([np.inner(grains, tries).max(axis=1) for tries in nudged])
    # A log with a shadow or a stripe of paint resembles many ends, and so proves little for one.
    likeness -= likeness.mean(axis=0)
    own = likeness[np.arange(len(ends)), match.log_of_end[ends]]
    shares_as_alike = np.mean(likeness >= own[:, None], axis=1)
    # Among very many logs, one lucky likeness must not carry the match.
    surprises = -np.log(np.maximum(shares_as_alike, 0.005))
    return bool(proof_weights(frame.spots)[ends] @ (surprises - CHANCE_SURPRISE) >= SURE_SURPRISE)


def _nudged_grains(frame: Frame, end: int) -> Float32Array:
    ellipses = np.tile(frame.ends.ellipses[end], (len(_NUDGES), 1))
    ellipses[:, :2] += _NUDGES[:, :2] * frame.spots[end, DIAMETER]
    ellipses[:, 2:4] *= _NUDGES[:, 2:]
    return descriptors_of(frame.picture, ellipses)[:, :GRAIN]
