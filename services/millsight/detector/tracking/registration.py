"""Finds a frame's ends among the known logs of a stack, from the ends alone.

A pair of ends that look alike is a seed. From the best seed the match spreads to ever further
ends, each predicted from the matches nearest to it. That follows perspective and the parallax
of a ragged face, which no single transform does. A gain is roughly the logarithm of the odds
that two ends are one log.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from millsight.detector.compiled import kernel
from millsight.detector.tracking.frames import CUT, DIAMETER
from millsight.detector.tracking.looks import PATTERN, Floats, grain_likeness
from millsight.detector.tracking.pairing import NONE, Indices, pair_best_first
from millsight.detector.tracking.warping import Points, centres_of, nearest_first, warp_point

SEEDS_TRIED = 24
SEEDS_GROWN = 3
NEIGHBOURS = 8
ANCHOR_GAIN = 1.5
REACH = 1.3
"""In diameters. Parallax can carry a protruding log this far from its predicted place."""
SAME_PLACE = 0.45
WORST_GAIN = -1.5
NO_MATCH = -99.0


class _Both(NamedTuple):
    spots: Floats
    centres: Points
    log_spots: Floats
    log_centres: Points
    likeness: Floats
    """(ends, logs): up to 1 for the cut face, and up to 1 more for its surroundings."""


@dataclass(frozen=True)
class Match:
    log_of_end: Indices
    anchored: Indices
    """The ends whose match is sure enough to place others by."""
    evidence: float
    """The sum of the gains, less a cost for each end that finds no log where logs are known."""
    grain: float
    """How alike the matched cut faces are, on average."""


def register(
    spots: Floats, looks: Floats, log_spots: Floats, log_looks: Floats, turn: complex
) -> Match:
    """`turn` is the unit complex number by which the frame is thought to be turned."""
    likeness = looks[:, :PATTERN] @ log_looks[:, :PATTERN].T
    both = _Both(spots, centres_of(spots), log_spots, centres_of(log_spots), likeness)
    seed_logs = likeness.argmax(axis=1)
    seeds = np.argsort(-likeness[np.arange(len(spots)), seed_logs], kind="stable")[:SEEDS_TRIED]
    supports = _supports(both, seeds, seed_logs, turn)
    best = Match(np.full(len(spots), NONE), seeds[:0], NO_MATCH, 0.0)
    for index in np.argsort(-supports, kind="stable")[:SEEDS_GROWN]:
        seed, log = seeds[index], seed_logs[seeds[index]]
        outdone = best.evidence > 0 and supports[index] < 0.7 * supports.max()
        if outdone or best.log_of_end[seed] == log:
            continue
        guess = turn * float(log_spots[log, DIAMETER] / spots[seed, DIAMETER])
        anchored, sources, targets = _grow(both, seed, log, guess)
        log_of_end, evidence = _settle(both, sources, targets, guess)
        if evidence > best.evidence:
            anchored = anchored[log_of_end[anchored] != NONE]
            grain = _grain(looks, log_looks, log_of_end, anchored)
            best = Match(log_of_end, anchored, evidence, grain)
    return best


@kernel
def _grain(looks: Floats, log_looks: Floats, log_of_end: Indices, anchored: Indices) -> float:
    """As a share of the most that faces with so much pattern could agree."""
    agreed = possible = 0.05 * len(anchored) + 1e-6
    for end in anchored:
        look, log_look = looks[end], log_looks[log_of_end[end]]
        agreed += grain_likeness(look, log_look)
        possible += math.sqrt(grain_likeness(look, look) * grain_likeness(log_look, log_look))
    return agreed / possible


@kernel
def _gain(spot: Floats, log: Floats, likeness: float, miss_px: float, stretch: float) -> float:
    cut = spot[CUT] or log[CUT]
    miss = miss_px / max(log[DIAMETER], 0.7 * stretch * spot[DIAMETER]) / (1.5 if cut else 1)
    growth = abs(math.log(stretch * spot[DIAMETER] / log[DIAMETER])) / (2.5 if cut else 1)
    place = max(2.0 - 0.5 * (miss / 0.1) ** 2, 0.7 - 4 * miss)
    size = max(0.8 - 0.5 * (growth / 0.07) ** 2, 0.3 - 7 * growth)
    return place + size + min(max(4.5 * (likeness - 0.7), -2.5), 4.0)


@kernel
def _best_log(both: _Both, end: int, at: complex, stretch: float) -> tuple[int, float]:
    spots, _, logs, log_centres, likeness = both
    best, best_gain = NONE, NO_MATCH
    reach_px = REACH * stretch * spots[end, DIAMETER]
    for log in range(len(logs)):
        offset = log_centres[log] - at
        if offset.real**2 + offset.imag**2 < reach_px**2:
            gain = _gain(spots[end], logs[log], likeness[end, log], abs(offset), stretch)
            if gain > best_gain:
                best, best_gain = log, gain
    return best, best_gain


@kernel
def _supports(both: _Both, seeds: Indices, seed_logs: Indices, turn: complex) -> Floats:
    """How well each seed's neighbours agree with it."""
    spots, centres, logs, log_centres, _ = both
    supports = np.zeros(len(seeds), np.float32)
    for index in range(len(seeds)):
        seed, log = seeds[index], seed_logs[seeds[index]]
        stretch = np.float64(logs[log, DIAMETER] / spots[seed, DIAMETER])
        for end in nearest_first(centres, centres[seed], min(NEIGHBOURS, len(spots))):
            at = log_centres[log] + stretch * turn * (centres[end] - centres[seed])
            supports[index] += max(_best_log(both, end, at, stretch)[1], 0.0)
    return supports


@kernel
def _grow(both: _Both, seed: int, seed_log: int, guess: complex) -> tuple[Indices, Points, Points]:
    """The ends that match surely, their centres, and those of their logs."""
    spots, centres, logs, log_centres, _ = both
    anchored, taken = np.empty(len(spots), np.int64), np.zeros(len(logs), np.bool_)
    sources, targets = np.empty(len(spots), np.complex128), np.empty(len(spots), np.complex128)
    count = 0
    for end in nearest_first(centres, centres[seed], len(spots)):
        log, gain = seed_log, 2 * ANCHOR_GAIN
        if count:
            size = np.float64(spots[end, DIAMETER])
            at, stretch = warp_point(centres[end], size, sources[:count], targets[:count], guess)
            log, gain = _best_log(both, end, at, stretch)
        if gain > ANCHOR_GAIN and not taken[log]:
            anchored[count], sources[count], targets[count] = end, centres[end], log_centres[log]
            taken[log] = True
            count += 1
    return anchored[:count], sources[:count], targets[:count]


@kernel
def _settle(both: _Both, sources: Points, targets: Points, guess: complex) -> tuple[Indices, float]:
    """Pair every end, now that there are anchors on all sides of it."""
    spots, centres, logs, log_centres, likeness = both
    offers = []
    among_logs = np.zeros(len(spots), np.bool_)
    for end in range(len(spots)):
        size = np.float64(spots[end, DIAMETER])
        at, stretch = warp_point(centres[end], size, sources, targets, guess)
        for log in range(len(logs)):
            offset, larger = log_centres[log] - at, max(stretch * size, logs[log, DIAMETER])
            if offset.real**2 + offset.imag**2 < (REACH * larger) ** 2:
                gain = _gain(spots[end], logs[log], likeness[end, log], abs(offset), stretch)
                among_logs[end] |= abs(offset) < 0.7 * larger
                # Two logs cannot be in one place, however unlike the two views are.
                if gain > -1 or abs(offset) < SAME_PLACE * larger:
                    offers.append((gain, end, log))
    log_of_end, end_of_log = np.full(len(spots), NONE), np.full(len(logs), NONE)
    pair_best_first(offers, log_of_end, end_of_log)
    evidence = 0.0
    for end in range(len(spots)):
        evidence += WORST_GAIN * (among_logs[end] and log_of_end[end] == NONE)
    for gain, end, log in offers:
        evidence += max(gain, WORST_GAIN) * (log_of_end[end] == log)
    return log_of_end, evidence
