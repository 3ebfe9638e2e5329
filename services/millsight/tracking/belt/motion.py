"""Finds how far the belt moved between two frames, and which end is which log.

A gain is roughly the logarithm of the odds that two ends are one log, and a cost that of the
odds against a motion. The shift with the best balance wins, so touching logs that look alike
are told apart by the belt's speed, and logs after dropped frames by their looks.
"""

import math
from typing import NamedTuple

import numpy as np

from millsight.tracking.frames import Window
from millsight.vision.kernels import kernel, subroutine
from millsight.vision.reidentification.assignment import (
    NO_MATCH,
    NONE,
    Indices,
    best_first,
    pair_best_first,
)
from millsight.vision.reidentification.descriptors import Float32Array
from millsight.vision.reidentification.geometry import CUT, DIAMETER, X, Y
from millsight.vision.reidentification.likeness import ON_BELT, end_likeness

DRIFT_X, DRIFT_Y, ROLE = range(4, 7)
"""A track's columns, after those of a spot."""
FRESH, RIDING, STANDING, SCENERY = range(4)
"""Roles: seen once; seen to move; never moved; never moved, and is now hidden or missed."""


class MotionWeights(NamedTuple):
    """Set on simulated belts that stop and reverse, with touching and identical logs."""

    shifts_tried: int = 16
    crowd: int = 6
    """Among this many ends some pair up by chance, so they must gain `least_crowd_gain` each."""
    least_crowd_gain: float = 1.5
    size_gate: float = math.log(1.6)
    """Ends whose sizes differ by more are never one log; half as much again if one is cut."""
    edge_gain: float = 2.5
    """For a log that a shift takes out of the picture, or brings into it."""
    place_spread: float = 0.15
    """How far a log may be from where the belt's shift puts it, in diameters."""
    cut_place_spread: float = 0.2
    perspective: float = 0.08
    """Logs move at different speeds in the picture, so that spread grows by this of the shift."""
    adrift_spread: float = 0.25
    standing_spread: float = 0.1
    standing_likeness: float = 3.0
    leap_cost: float = 1.2
    """For each diameter of shift, while the belt's speed is unknown."""
    change_cost: float = 2.0
    """For a change of velocity as large as the full speed."""
    excess_cost: float = 6.0
    """For going well beyond full speed. Raising it follows fewer jerks, and fewer wrong logs."""
    most_cost: float = 9.0
    plausible_speed: float = 1.3
    """Of the full speed."""


WEIGHTS = MotionWeights()


class Expected(NamedTuple):
    velocity: complex
    cruise_px: float
    """The belt's full speed, or 0 if that is not yet known."""
    frames_elapsed: float
    """By the capture times, which may tell of dropped frames or may be mere arrival times."""
    window: Window


@kernel
def follow_belt(
    tracks: Float32Array,
    track_descriptors: Float32Array,
    spots: Float32Array,
    descriptors: Float32Array,
    expected: Expected,
) -> tuple[Indices, Float32Array, complex, bool]:
    """Each track's end or NONE, and their likeness; the belt's shift; whether any log showed it."""
    end_of_track, track_of_end = np.full(len(tracks), NONE), np.full(len(spots), NONE)
    likeness = np.empty((len(tracks), len(spots)), np.float32)
    for track in range(len(tracks)):
        for end in range(len(spots)):
            likeness[track, end] = _likeness(
                tracks[track], track_descriptors[track], spots[end], descriptors[end]
            )
    every_likeness = likeness.copy()
    # What has never moved and is still there has no say in how the belt moved.
    offers = _offers_in_place(tracks, spots, likeness, True)
    pair_best_first(offers, track_of_end, end_of_track)
    free = min(len(tracks), len(spots))
    for track in range(len(tracks)):
        if end_of_track[track] != NONE:
            likeness[track, :] = likeness[:, end_of_track[track]] = NO_MATCH
            free -= 1
        elif tracks[track, ROLE] == SCENERY:
            likeness[track, :] = NO_MATCH

    shift, gain = _best_shift(tracks, spots, likeness, expected)
    if free >= WEIGHTS.crowd and gain < WEIGHTS.least_crowd_gain * free:
        return end_of_track, _paired(every_likeness, end_of_track), 0j, False
    seen_moving = gain > 0
    if seen_moving:
        offers = _offers_shifted(tracks, spots, likeness, shift)
        pair_best_first(offers, track_of_end, end_of_track)
        shift = _mean_shift(tracks, spots, offers, end_of_track)
    offers = _offers_adrift(tracks, spots, likeness, shift or expected.velocity)
    pair_best_first(offers, track_of_end, end_of_track)
    pair_best_first(_offers_in_place(tracks, spots, likeness, False), track_of_end, end_of_track)
    return end_of_track, _paired(every_likeness, end_of_track), shift, seen_moving


@kernel
def _paired(likeness: Float32Array, end_of_track: Indices) -> Float32Array:
    paired = np.zeros(len(end_of_track), np.float32)
    for track in range(len(end_of_track)):
        if end_of_track[track] != NONE:
            paired[track] = likeness[track, end_of_track[track]]
    return paired


@subroutine
def _at(spot: Float32Array) -> complex:
    return complex(spot[X], spot[Y])


@subroutine
def _is_adrift(track: Float32Array) -> bool:
    return bool(track[DRIFT_X] or track[DRIFT_Y])


@subroutine
def _likeness(
    track: Float32Array,
    track_descriptor: Float32Array,
    spot: Float32Array,
    descriptor: Float32Array,
) -> float:
    cut, growth = bool(track[CUT] or spot[CUT]), spot[DIAMETER] / track[DIAMETER]
    if abs(math.log(growth)) > WEIGHTS.size_gate * (1.5 if cut else 1):
        return NO_MATCH
    return end_likeness(ON_BELT, growth, cut, track_descriptor, descriptor)


@subroutine
def _gain(track: Float32Array, spot: Float32Array, likeness: float, shift: complex) -> float:
    if likeness == NO_MATCH:
        return NO_MATCH
    miss_px = abs(_at(spot) - _at(track) - shift)
    spread = WEIGHTS.cut_place_spread if track[CUT] or spot[CUT] else WEIGHTS.place_spread
    tolerance_px = spread * track[DIAMETER] + WEIGHTS.perspective * abs(shift)
    return NO_MATCH if miss_px > 3 * tolerance_px else likeness - (miss_px / tolerance_px) ** 2 / 2


@subroutine
def _motion_cost(shift: complex, velocity: complex, cruise_px: float, diameter_px: float) -> float:
    """Keeping on is free, stopping cheap, reversing dearer, and a leap beyond full speed dear."""
    leap = WEIGHTS.leap_cost * abs(shift) / diameter_px
    if not cruise_px:
        return leap
    change = WEIGHTS.change_cost * abs(shift - velocity) / max(cruise_px, 0.25 * diameter_px)
    excess = max(abs(shift) - cruise_px, 0.0) / (0.3 * diameter_px + 0.5 * cruise_px)
    return min(change + WEIGHTS.excess_cost * excess, WEIGHTS.most_cost + leap)


@kernel
def _best_shift(
    tracks: Float32Array,
    spots: Float32Array,
    likeness: Float32Array,
    expected: Expected,
) -> tuple[complex, float]:
    velocity, cruise_px, frames_elapsed, window = expected
    promises, costs = np.full(likeness.size, NO_MATCH), np.empty(likeness.size)
    for track in range(len(tracks)):
        for end in range(0 if _is_adrift(tracks[track]) else len(spots)):
            if likeness[track, end] > 0:
                shift, size = _at(spots[end]) - _at(tracks[track]), tracks[track, DIAMETER]
                cost = min(
                    _motion_cost(shift, velocity, cruise_px, size),
                    _motion_cost(shift / frames_elapsed, velocity, cruise_px, size),
                )
                pair = track * len(spots) + end
                promises[pair], costs[pair] = likeness[track, end] - cost, cost
    best_shift, best_gain, best_total = 0j, 0.0, 0.0
    for pair in best_first(promises, WEIGHTS.shifts_tried):
        if promises[pair] == NO_MATCH:
            break
        shift = _at(spots[pair % len(spots)]) - _at(tracks[pair // len(spots)])
        support, at_edges = _support(tracks, spots, likeness, shift, window)
        gain = support - costs[pair]
        # Else the shift that puts every log on the one behind it would win by one pair.
        full_speed_px = cruise_px or spots[pair % len(spots), DIAMETER]
        plausible = abs(shift) < WEIGHTS.plausible_speed * full_speed_px
        total = gain + WEIGHTS.edge_gain * at_edges * plausible
        if gain > 0 and total > best_total:
            best_shift, best_gain, best_total = shift, gain, total
    return best_shift, best_gain


@kernel
def _support(
    tracks: Float32Array,
    spots: Float32Array,
    likeness: Float32Array,
    shift: complex,
    window: Window,
) -> tuple[float, int]:
    """The gain of the pairs that this shift makes, and how many others leave or enter."""
    total, at_edges, paired = 0.0, 0, np.zeros(len(spots), np.bool_)
    for track in range(len(tracks)):
        best = 0.0
        for end in range(len(spots)):
            gain = _gain(tracks[track], spots[end], likeness[track, end], shift)
            best, paired[end] = max(best, gain), paired[end] or gain > 0
        if _is_adrift(tracks[track]):
            total += best / 2
        else:
            total += best
            at_edges += not best and _is_at_edge(tracks[track], shift, window)
    for end in range(len(spots)):
        at_edges += not paired[end] and _is_at_edge(spots[end], -shift, window)
    return total, at_edges


@subroutine
def _is_at_edge(spot: Float32Array, shift: complex, window: Window) -> bool:
    left, top, right, bottom = window
    x, y = spot[X] + shift.real, spot[Y] + shift.imag
    return bool(min(x - left, y - top, right - x, bottom - y) < 0.25 * spot[DIAMETER])


@kernel
def _mean_shift(
    tracks: Float32Array,
    spots: Float32Array,
    offers: list[tuple[float, int, int]],
    end_of_track: Indices,
) -> complex:
    total, weights = 0j, 0.0
    for _, end, track in offers:
        if end_of_track[track] == end:
            unsure = tracks[track, CUT] or spots[end, CUT] or _is_adrift(tracks[track])
            weight = 0.1 if unsure else 1.0
            total += weight * (_at(spots[end]) - _at(tracks[track]))
            weights += weight
    return total / weights


@kernel
def _offers_in_place(
    tracks: Float32Array, spots: Float32Array, likeness: Float32Array, stood_before: bool
) -> list[tuple[float, int, int]]:
    return [
        (float(likeness[track, end]), end, track)
        for track in range(len(tracks))
        if (tracks[track, ROLE] >= STANDING if stood_before else tracks[track, ROLE] == FRESH)
        for end in range(len(spots))
        if likeness[track, end] > WEIGHTS.standing_likeness
        and abs(_at(spots[end]) - _at(tracks[track]))
        < WEIGHTS.standing_spread * tracks[track, DIAMETER]
    ]


@kernel
def _offers_shifted(
    tracks: Float32Array, spots: Float32Array, likeness: Float32Array, shift: complex
) -> list[tuple[float, int, int]]:
    offers = []
    for track in range(len(tracks)):
        for end in range(len(spots)):
            gain = _gain(tracks[track], spots[end], likeness[track, end], shift)
            if gain != NO_MATCH:
                offers.append((gain, end, track))
    return offers


@kernel
def _offers_adrift(
    tracks: Float32Array, spots: Float32Array, likeness: Float32Array, shift: complex
) -> list[tuple[float, int, int]]:
    """A log that was out of sight, or slips, is somewhere between staying put and riding on."""
    offers = []
    for track in range(len(tracks)):
        has_moved = tracks[track, ROLE] == RIDING
        if not (has_moved or _is_adrift(tracks[track])):
            continue
        start = _at(tracks[track])
        path = complex(tracks[track, DRIFT_X], tracks[track, DRIFT_Y]) + shift
        for end in range(len(spots)):
            offset = _at(spots[end]) - start
            along = min(max((offset / path).real, 0.0), 1.2) if path and has_moved else 1.0
            miss = abs(offset - along * path) / tracks[track, DIAMETER]
            gain = likeness[track, end] - 0.5 * (miss / WEIGHTS.adrift_spread) ** 2 - abs(1 - along)
            if gain > 0:
                offers.append((gain, end, track))
    return offers
