"""Finds a frame's ends among the known logs of a stack, from the ends alone.

A pair of ends that look alike is a seed. From the best seed the match spreads to ever further
ends, each predicted from the matches nearest to it. That follows perspective and the parallax
of a ragged face, which no single transform does. A gain is roughly the logarithm of the odds
that two ends are one log.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from millsight.vision.kernels import kernel, subroutine
from millsight.vision.reidentification.assignment import NO_MATCH, NONE, Indices, pair_best_first
from millsight.vision.reidentification.descriptors import (
    GRAIN,
    PATTERN,
    Float32Array,
    grain_likeness,
)
from millsight.vision.reidentification.geometry import (
    CUT,
    DIAMETER,
    Points,
    centres_of,
    nearest_first,
    usual_diameter,
    warp_point,
)
from millsight.vision.reidentification.likeness import IN_STACK, end_likeness

MOST_COMPARED_ENDS = 600
"""With every log, to find seeds. All the ends of a huge picture would take gigabytes."""


class RegistrationRules(NamedTuple):
    """Fitted on pans of forest-piles/train, the walks of mill-yard, and simulated even stacks."""

    seeds_tried: int = 24
    seeds_grown: int = 4
    seed_surround_weight: float = 0.4
    neighbours: int = 8
    least_support: float = 8.0
    ample_support: float = 40.0
    """The summed gain of a seed's neighbours. With ample support, no further seed is tried."""
    anchor_gain: float = 1.5
    reach: float = 1.0
    """In diameters, up or down from an end's predicted place."""
    sideways: float = 0.45
    """Cameras and trucks move sideways, and so does parallax: a miss that way counts for less."""
    same_place: float = 0.45
    worst_gain: float = -1.0
    sure_evidence: float = 12.0
    few_pairings: int = 1000
    """Ends times logs. Beyond this, chance has more ways to agree, and more evidence is asked."""
    least_grain: float = 0.18
    sure_grain: float = 0.38
    """Unrelated even stacks reach 0.34 by chance. Neighbours in a walk mostly give 0.45 or more."""
    unchanged_grain: float = 0.75
    """Ends so alike were seen in the same way, and so should all that are truly shared be."""
    least_anchored_share: float = 0.35


RULES = RegistrationRules()

_SEED_WEIGHTS = np.where(np.arange(PATTERN) < GRAIN, 1, RULES.seed_surround_weight).astype("f4")


class _Both(NamedTuple):
    """The frame's ends, and the logs that they are matched with."""

    spots: Float32Array
    centres: Points
    log_spots: Float32Array
    log_centres: Points
    descriptors: Float32Array
    log_descriptors: Float32Array


@dataclass(frozen=True)
class Registration:
    log_of_end: Indices
    anchored: Indices
    """The ends whose match is sure enough to place others by."""
    evidence: float
    """The sum of the gains, less a cost for each end that finds no log where logs are known."""
    scale: float
    """From the ends to the logs, going by the seed."""
    grain: float
    """How alike the anchored cut faces are: near 1 at best, and near 0 by chance."""
    is_sure: bool
    """The evidence is far beyond what unrelated pictures give by chance."""


def proof_weights(spots: Float32Array) -> Float32Array:
    """Small ends are easily hidden, or belong to a stack behind this one: they prove little."""
    return np.asarray(np.minimum(spots[:, DIAMETER] / (0.85 * usual_diameter(spots)), 1) ** 2)


def register(
    spots: Float32Array,
    descriptors: Float32Array,
    log_spots: Float32Array,
    log_descriptors: Float32Array,
) -> Registration | None:
    """The best match, which may be a poor one. None if its cut faces are plainly different."""
    both = _Both(
        spots, centres_of(spots), log_spots, centres_of(log_spots), descriptors, log_descriptors
    )
    weights = proof_weights(spots)
    seeds, seed_logs = _seeds(descriptors, log_descriptors, weights)
    supports = _supports(both, seeds, seed_logs)
    least_support = (
        RULES.least_support if min(len(spots), len(log_spots)) >= RULES.neighbours else 0.0
    )
    matches: list[Registration] = []
    for index in np.argsort(-supports, kind="stable"):
        seed, log = seeds[index], seed_logs[index]
        share = 0.7 if any(match.is_sure for match in matches) else 0.4
        outdone = supports[index] < max(share * supports.max(), least_support)
        if outdone or len(matches) == RULES.seeds_grown:
            break
        if not any(match.log_of_end[seed] == log for match in matches):
            matches.append(_match_from(both, seed, log, weights))
    return _best([match for match in matches if not _is_background_only(both, match)])


def _match_from(both: _Both, seed: int, log: int, weights: Float32Array) -> Registration:
    scale = float(both.log_spots[log, DIAMETER] / both.spots[seed, DIAMETER])
    anchored, sources, targets = _grow(both, seed, log, scale)
    log_of_end, evidence = _settle(both, sources, targets, scale, weights)
    anchored = anchored[log_of_end[anchored] != NONE]
    grain = (
        _grain(both.descriptors, both.log_descriptors, log_of_end, anchored)
        if len(anchored)
        else 0.0
    )
    needed = max(_sure_evidence(len(both.spots), len(both.log_spots)), 0.7 * len(anchored))
    is_sure = evidence >= needed and grain >= RULES.least_grain
    return Registration(log_of_end, anchored, evidence, scale, grain, is_sure)


def _is_background_only(both: _Both, match: Registration) -> bool:
    """A fixed camera sees a pile in the yard unchanged, while other wood takes a truck's place."""
    pairs, ends = np.count_nonzero(match.log_of_end != NONE), match.anchored
    if pairs < RULES.neighbours or len(ends) >= RULES.least_anchored_share * pairs:
        return False
    grains = both.descriptors[ends, :GRAIN] * both.log_descriptors[match.log_of_end[ends], :GRAIN]
    return bool(np.count_nonzero(grains.sum(axis=1) > RULES.unchanged_grain) > 1)


def _best(matches: list[Registration]) -> Registration | None:
    """In an even stack of even logs, places and sizes agree wherever the frame is laid.

    So when several matches have evidence, only the grain can make one of them sure.
    """
    if sum(match.evidence > RULES.sure_evidence / 2 for match in matches) > 1:
        matches = [
            replace(match, is_sure=match.is_sure and match.grain >= RULES.sure_grain)
            for match in matches
        ]
    alike = (match for match in matches if match.grain >= RULES.least_grain)
    return max(alike, key=lambda match: (match.is_sure, match.evidence), default=None)


def _seeds(
    descriptors: Float32Array, log_descriptors: Float32Array, weights: Float32Array
) -> tuple[Indices, Indices]:
    """The ends that most resemble a log, and those logs."""
    ends = np.arange(0, len(descriptors), len(descriptors) // MOST_COMPARED_ENDS + 1)
    likeness = (descriptors[ends, :PATTERN] * _SEED_WEIGHTS) @ log_descriptors[:, :PATTERN].T
    best = np.argsort(-weights[ends] * likeness.max(axis=1), kind="stable")[: RULES.seeds_tried]
    return ends[best], likeness[best].argmax(axis=1)


def _sure_evidence(ends: int, logs: int) -> float:
    """A few ends can give little evidence, but have as few ways to agree by chance."""
    crowding = math.log(max(ends * logs / RULES.few_pairings, 1))
    return min(RULES.sure_evidence + crowding, 1 + 4.0 * min(ends, logs))


@kernel
def _grain(
    descriptors: Float32Array, log_descriptors: Float32Array, log_of_end: Indices, anchored: Indices
) -> float:
    """As a share of the most that faces with so much pattern could agree."""
    agreed = possible = 0.05 * len(anchored) + 1e-6
    for end in anchored:
        descriptor, log_descriptor = descriptors[end], log_descriptors[log_of_end[end]]
        agreed += grain_likeness(descriptor, log_descriptor)
        possible += math.sqrt(
            grain_likeness(descriptor, descriptor) * grain_likeness(log_descriptor, log_descriptor)
        )
    return agreed / possible


@subroutine
def _is_within_reach(offset: complex, size_px: float) -> bool:
    return (RULES.sideways * offset.real) ** 2 + offset.imag**2 < (RULES.reach * size_px) ** 2


@subroutine
def _gain(both: _Both, end: int, log: int, offset: complex, stretch: float) -> float:
    diameter, log_diameter = stretch * both.spots[end, DIAMETER], both.log_spots[log, DIAMETER]
    cut = bool(both.spots[end, CUT] or both.log_spots[log, CUT])
    miss = offset / (max(log_diameter, 0.7 * diameter) * (1.5 if cut else 1))
    on_the_spot = 2.0 - 0.5 * (abs(miss) / 0.1) ** 2
    nearby = 0.6 - 4.5 * math.hypot(RULES.sideways * miss.real, miss.imag)
    # After a step sideways, a log that juts out is far to one side, but at just the same height.
    level = 0.6 - 0.5 * (miss.imag / 0.08) ** 2 - 0.5 * miss.real**2
    place = max(on_the_spot, nearby, level)
    descriptor, log_descriptor = both.descriptors[end], both.log_descriptors[log]
    return place + end_likeness(IN_STACK, diameter / log_diameter, cut, descriptor, log_descriptor)


@subroutine
def _best_log(both: _Both, end: int, at: complex, stretch: float) -> tuple[int, float]:
    best, best_gain = NONE, NO_MATCH
    log_centres, size_px = both.log_centres, stretch * both.spots[end, DIAMETER]
    for log in range(len(log_centres)):
        if _is_within_reach(log_centres[log] - at, size_px):
            gain = _gain(both, end, log, log_centres[log] - at, stretch)
            if gain > best_gain:
                best, best_gain = log, gain
    return best, best_gain


@kernel
def _supports(both: _Both, seeds: Indices, seed_logs: Indices) -> Float32Array:
    """How well each seed's neighbours agree with it."""
    spots, centres, logs, log_centres, _, _ = both
    supports = np.zeros(len(seeds), np.float32)
    for index in range(len(seeds)):
        seed, log = seeds[index], seed_logs[index]
        stretch = np.float64(logs[log, DIAMETER] / spots[seed, DIAMETER])
        for end in nearest_first(centres, centres[seed], min(RULES.neighbours, len(spots))):
            at = log_centres[log] + stretch * (centres[end] - centres[seed])
            supports[index] += max(_best_log(both, end, at, stretch)[1], 0.0)
        if supports[index] > RULES.ample_support:
            break
    return supports


@kernel
def _grow(both: _Both, seed: int, seed_log: int, guess: float) -> tuple[Indices, Points, Points]:
    """The ends that match surely, their centres, and those of their logs."""
    spots, centres, logs, log_centres, _, _ = both
    anchored, taken = np.empty(len(spots), np.int64), np.zeros(len(logs), np.bool_)
    sources, targets = np.empty(len(spots), np.complex128), np.empty(len(spots), np.complex128)
    count = 0
    for end in nearest_first(centres, centres[seed], len(spots)):
        log, gain = seed_log, 2 * RULES.anchor_gain
        if count:
            size = np.float64(spots[end, DIAMETER])
            at, stretch = warp_point(centres[end], size, sources[:count], targets[:count], guess)
            log, gain = _best_log(both, end, at, stretch)
        if gain > RULES.anchor_gain and not taken[log]:
            anchored[count], sources[count], targets[count] = end, centres[end], log_centres[log]
            taken[log] = True
            count += 1
    return anchored[:count], sources[:count], targets[:count]


@kernel
def _settle(
    both: _Both, sources: Points, targets: Points, guess: float, weights: Float32Array
) -> tuple[Indices, float]:
    """Pair every end, now that there are anchors on all sides of it."""
    spots, centres, logs, log_centres, _, _ = both
    offers = []
    among_logs = np.zeros(len(spots), np.bool_)
    for end in range(len(spots)):
        size = np.float64(spots[end, DIAMETER])
        at, stretch = warp_point(centres[end], size, sources, targets, guess)
        for log in range(len(logs)):
            offset, larger = log_centres[log] - at, max(stretch * size, logs[log, DIAMETER])
            if _is_within_reach(offset, larger):
                gain = _gain(both, end, log, offset, stretch)
                among_logs[end] |= abs(offset) < 0.7 * larger
                # Two logs cannot be in one place, however unlike the two views are.
                smaller = min(stretch * size, logs[log, DIAMETER])
                if gain > -1 or (abs(offset) < RULES.same_place * larger and larger < 2 * smaller):
                    offers.append((gain, end, log))
    log_of_end, end_of_log = np.full(len(spots), NONE), np.full(len(logs), NONE)
    pair_best_first(offers, log_of_end, end_of_log)
    gains = np.zeros(len(spots))
    for gain, end, log in offers:
        gains[end] += gain * (log_of_end[end] == log)
    evidence = 0.0
    for end in range(len(spots)):
        unexplained = among_logs[end] and log_of_end[end] == NONE
        evidence += weights[end] * (
            RULES.worst_gain if unexplained else max(gains[end], RULES.worst_gain)
        )
    return log_of_end, evidence
