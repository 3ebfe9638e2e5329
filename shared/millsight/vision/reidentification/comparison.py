"""Are these two faces the same wood?

The grain decides first, at each quarter turn. If it finds nothing, the layouts may still show the
front and the back of one stack.
"""

import math
from dataclasses import dataclass, field
from enum import StrEnum

import cv2
import numpy as np

from millsight.vision.reidentification.assignment import NONE, Indices
from millsight.vision.reidentification.descriptors import PATTERN, Float32Array
from millsight.vision.reidentification.geometry import (
    CUT,
    DIAMETER,
    centres_of,
    fit_placement,
    usual_diameter,
    warp_points,
)
from millsight.vision.reidentification.layouts import LayoutMatch, match_layouts, size_agreement
from millsight.vision.reidentification.registration import Registration, register
from millsight.vision.reidentification.signature import Signature


@dataclass(frozen=True)
class Thresholds:
    """Evidence is roughly the logarithm of the odds. Raising a figure gives that answer less."""

    # Fitted on forest-piles/train, where mirrored pictures, which share nothing, reach 9.
    same: float = 20.0
    same_an_end: float = 5.0
    """What is asked of a face that has too few ends to give `same`."""
    perhaps_same: float = 12.0
    perhaps_same_grain: float = 0.35
    outside: float = 0.3
    patch_reach: float = 1.6
    """These two are in usual diameters."""
    patch_ends: int = 3
    # Fitted on simulated stacks of 12 to 80 logs, of even and of mixed sizes.
    mirrored: float = 28.0
    mirrored_sizes: float = 7.5
    mirrored_places_an_end: float = 1.9
    """Where the sizes are too even to prove anything."""
    perhaps_mirrored: float = 20.0
    perhaps_chance_share: float = 0.7
    crooked_places_an_end: float = -0.6
    like_counts: float = 0.03
    """The share by which the counts of a front and a back may differ, whatever their layouts."""
    near_counts: float = 0.15
    near_size_agreement: float = 1.5
    near_lead: float = 9.0
    """Short logs and missed ends part the counts further. Then the sizes must agree, or the
    mirrored layout must lead the straight one."""
    other_shape: float = 1.5
    other_size_spread: float = 1.8
    """Two faces of one stack differ by less than these factors, even from 45 degrees aside."""
    taper_spread: float = 0.12
    """Of the logarithms of the diameters, on a face of tops and butts."""


THRESHOLDS = Thresholds()


class Wood(StrEnum):
    SAME = "same"
    MIRRORED = "mirrored"
    """The front and the back of one stack."""
    OTHER = "other"
    UNSURE = "unsure"


def _no_rows() -> Indices:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Comparison:
    wood: Wood
    pairs: Indices = field(default_factory=lambda: _no_rows().reshape(0, 2))
    """(k, 2): the rows of `one` and of `other` that are one log."""
    share_of_one: float = 0.0
    share_of_other: float = 0.0
    beyond_one: Indices = field(default_factory=_no_rows)
    """For the same wood: the rows of `other` in parts of the stack that `one` does not show."""
    beyond_other: Indices = field(default_factory=_no_rows)
    scale: float = 1.0
    """Pixels of `other` for one pixel of `one`."""
    quarter_turns: int = 0
    """Clockwise, that bring `one` upright with `other`."""
    evidence: float = 0.0
    could_be_back: bool = False
    """Nothing matched, but two whole faces have about one count: crooked logs hide a mirroring."""


def compare(one: Signature, other: Signature) -> Comparison:
    if not (len(one) and len(other)):
        return Comparison(Wood.OTHER)
    by_grain = compare_turned(one, other)
    if by_grain.wood is Wood.SAME:
        return by_grain
    # A mirrored picture of the same face keeps its grain, and is the same logs too.
    flipped = compare_grain(one.turned(0, mirrored=True), other)
    if flipped.wood is Wood.SAME:
        return _paired(Wood.MIRRORED, one, other, flipped.pairs, flipped.scale, flipped.evidence)
    by_layout = _compare_layouts(one, other)
    return by_grain if by_layout.wood is Wood.OTHER and by_grain.evidence else by_layout


def compare_turned(one: Signature, other: Signature) -> Comparison:
    """By the grain alone, at the quarter turn that suits best. Never MIRRORED."""
    best = Comparison(Wood.OTHER)
    for quarter_turns in range(4):
        found = compare_grain(one, other, quarter_turns)
        if found.wood is Wood.SAME:
            return found
        best = max(best, found, key=lambda comparison: comparison.evidence)
    return best


def compare_grain(one: Signature, other: Signature, quarter_turns: int = 0) -> Comparison:
    """By the grain alone, at one turn."""
    one, is_fewer = one.turned(quarter_turns), len(one) <= len(other)
    ends, logs = (one, other) if is_fewer else (other, one)
    match = register(ends.spots, ends.descriptors, logs.spots, logs.descriptors)
    if match is None or (wood := _judge_grain(match, len(ends), len(logs))) is Wood.OTHER:
        return Comparison(Wood.OTHER)
    pairs = np.ascontiguousarray(_pairs(match.log_of_end)[:, :: 1 if is_fewer else -1])
    sizes = other.spots[pairs[:, 1], DIAMETER] / one.spots[pairs[:, 0], DIAMETER]
    sources, targets = centres_of(one.spots[pairs[:, 0]]), centres_of(other.spots[pairs[:, 1]])
    scale = fit_placement(
        sources, targets, float(np.median(sizes)), usual_diameter(one.spots)
    ).scale
    return Comparison(
        wood,
        pairs,
        share_of_one=len(pairs) / len(one),
        share_of_other=len(pairs) / len(other),
        beyond_one=_beyond(other, one, pairs[:, ::-1], 1 / scale),
        beyond_other=_beyond(one, other, pairs, scale),
        scale=scale,
        quarter_turns=quarter_turns,
        evidence=match.evidence,
    )


def warm_up() -> None:
    """Compile the kernels, or load them from disk, before the first face waits on them."""
    spots = np.array([(40 * x, 0, 30 + x, 0) for x in range(9)], np.float32)
    grain = np.random.default_rng(0).normal(0, 0.1, (len(spots), PATTERN)).astype(np.float32)
    face = Signature(spots, grain)
    compare(face, face.select(np.arange(1, len(face))))
    match_layouts(spots, spots)


def _judge_grain(match: Registration, end_count: int, log_count: int) -> Wood:
    limits = THRESHOLDS
    # A few ends have many places to fit by chance in a large face.
    asked_of_few = limits.same_an_end * end_count + math.log(log_count / end_count)
    if match.is_sure and match.evidence >= min(limits.same, asked_of_few):
        return Wood.SAME
    is_likely = match.evidence >= limits.perhaps_same and match.grain >= limits.perhaps_same_grain
    return Wood.UNSURE if match.is_sure or is_likely else Wood.OTHER


def _beyond(face: Signature, other: Signature, pairs: Indices, scale: float) -> Indices:
    """Unpaired ends outside the other face, or in a patch. A lone one is the detector's noise."""
    is_unpaired = np.ones(len(face), bool)
    is_unpaired[pairs[:, 0]] = False
    rows, centres = np.flatnonzero(is_unpaired), centres_of(face.spots)
    size_px, targets = usual_diameter(face.spots), centres_of(other.spots[pairs[:, 1]])
    warped = warp_points(centres[rows], size_px, centres[pairs[:, 0]], targets, scale)
    hull = cv2.convexHull(np.ascontiguousarray(other.spots[:, :DIAMETER]))
    depths_px = np.array([cv2.pointPolygonTest(hull, (at.real, at.imag), True) for at in warped])
    distances_px = np.abs(centres[rows, None] - centres[rows])
    neighbours = distances_px < THRESHOLDS.patch_reach * size_px
    in_patch = (neighbours & (neighbours.sum(axis=1) >= THRESHOLDS.patch_ends)).any(axis=1)
    return np.asarray(rows[in_patch | (depths_px < -THRESHOLDS.outside * size_px * scale)])


def _compare_layouts(one: Signature, other: Signature) -> Comparison:
    mirrored = match_layouts(one.turned(0, mirrored=True).spots, other.spots)
    straight = match_layouts(one.spots, other.spots)
    if mirrored is None or straight is None:
        return Comparison(Wood.OTHER)
    slack = max(1, THRESHOLDS.like_counts * len(one))
    are_whole = all(face.spots[:, CUT].sum() <= slack for face in (one, other))
    # Even rows agree whichever way they are laid, so each way measures chance for the other.
    if _is_mirrored(mirrored, chance=straight):
        wood, match = Wood.MIRRORED, mirrored
    elif _may_agree(mirrored, chance=straight) or (are_whole and _sizes_agree(mirrored)):
        wood, match = Wood.UNSURE, mirrored
    elif _may_agree(straight, chance=mirrored):
        # One face whose grain has gone, as under snow, paint or poor light.
        wood, match = Wood.UNSURE, straight
    else:
        lead = mirrored.evidence - straight.evidence
        could_be_back = are_whole and _could_be_back(one, other, slack, lead)
        return Comparison(Wood.OTHER, could_be_back=could_be_back)
    return _paired(wood, one, other, _pairs(match.partners), match.scale, match.evidence)


def _is_mirrored(match: LayoutMatch, chance: LayoutMatch) -> bool:
    is_tight = match.place_evidence >= THRESHOLDS.mirrored_places_an_end * len(match.partners)
    is_distinct = is_tight or match.size_evidence >= THRESHOLDS.mirrored_sizes
    return is_distinct and match.evidence >= THRESHOLDS.mirrored + max(chance.evidence, 0)


def _could_be_back(one: Signature, other: Signature, slack: float, mirrored_lead: float) -> bool:
    limits, difference = THRESHOLDS, abs(len(one) - len(other))
    unlike = np.abs(np.log(_build(one) / _build(other)))
    if (unlike > np.log([limits.other_shape, limits.other_size_spread])).any():
        return False
    if difference <= slack:
        return True
    agreement = size_agreement(one.turned(0, mirrored=True).spots, other.spots)
    is_like = agreement >= limits.near_size_agreement or mirrored_lead >= limits.near_lead
    return is_like and difference <= limits.near_counts * len(one)


def _build(face: Signature) -> Float32Array:
    """Its width over its height, and how much its sizes vary. No crook changes either."""
    across, down = face.spots[:, :DIAMETER].std(axis=0) + usual_diameter(face.spots) / 4
    spread = np.log(face.spots[:, DIAMETER]).std()
    return np.array([across / down, max(spread, THRESHOLDS.taper_spread)], np.float32)


def _may_agree(match: LayoutMatch, chance: LayoutMatch) -> bool:
    allowance = THRESHOLDS.perhaps_chance_share * max(chance.evidence, 0)
    return match.evidence >= THRESHOLDS.perhaps_mirrored + allowance


def _sizes_agree(match: LayoutMatch) -> bool:
    """Crooked logs end only roughly where they began, but keep their sizes."""
    is_near = match.place_evidence >= THRESHOLDS.crooked_places_an_end * len(match.partners)
    return is_near and match.size_evidence >= THRESHOLDS.mirrored_sizes


def _pairs(partners: Indices) -> Indices:
    rows = np.flatnonzero(partners != NONE)
    return np.column_stack([rows, partners[rows]])


def _paired(
    wood: Wood, one: Signature, other: Signature, pairs: Indices, scale: float, evidence: float
) -> Comparison:
    shares = len(pairs) / len(one), len(pairs) / len(other)
    return Comparison(wood, pairs, *shares, scale=scale, evidence=evidence)
