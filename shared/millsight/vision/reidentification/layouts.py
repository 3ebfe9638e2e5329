"""Matches two whole faces by the places and sizes of their ends alone, with no grain.

The front and the back of a stack share no grain, but one's layout is the other's, mirrored. The
two are brought to one centre and size, and refined by iterative closest points from a few starts.
"""

import math
from typing import NamedTuple

import numpy as np

from millsight.vision.reidentification.assignment import NONE, Indices, mutual_nearest
from millsight.vision.reidentification.descriptors import Float32Array
from millsight.vision.reidentification.geometry import DIAMETER, Points, centres_of

LEAST_ENDS, MOST_ENDS = 6, 1000
LEAST_COUNT_RATIO = 0.7
"""Faces whose counts differ by more are not two whole faces of one stack."""
STRAY_SHARE = 0.15
"""Of ends that have no partner near: hidden, missed, or on a log that lies across others."""
CROOK = 0.5
"""How far a crooked log's other end may be from its place, in distances between neighbours."""
ROUNDS = 6
_STARTS = np.array([0, 0.4, -0.4, 0.4j, -0.4j])
"""In distances between neighbours."""
_SPREADS = np.array([0.08, 0.14, 0.22])
"""How far the logs' other ends may be from their places, in distances between neighbours."""


class LayoutMatch(NamedTuple):
    partners: Indices
    """For each end of one face, its end in the other, or NONE."""
    scale: float
    place_evidence: float
    """Roughly the logarithm of the odds. Even rows of even logs give much of it by chance."""
    size_evidence: float
    """The same, from how the paired diameters vary together."""

    @property
    def evidence(self) -> float:
        return self.place_evidence + self.size_evidence


def match_layouts(spots: Float32Array, other_spots: Float32Array) -> LayoutMatch | None:
    fewer, more = sorted((len(spots), len(other_spots)))
    if fewer < max(LEAST_ENDS, LEAST_COUNT_RATIO * more) or more > MOST_ENDS:
        return None
    sources, targets = (points - points.mean() for points in map(centres_of, (spots, other_spots)))
    spacing = float(np.median(np.sort(np.abs(targets[:, None] - targets), axis=1)[:, 1]))
    if not (spacing and sources.any()):
        return None
    scale = float(np.linalg.norm(targets) / np.linalg.norm(sources))
    matches = []
    for start in _STARTS:
        partners, misses = _align(sources * scale / spacing + start, targets / spacing)
        paired = partners != NONE
        sizes = spots[paired, DIAMETER], other_spots[partners[paired], DIAMETER]
        evidence = _place_evidence(misses), _size_evidence(sources[paired], *sizes)
        matches.append(LayoutMatch(partners, scale, *evidence))
    return max(matches, key=lambda match: match.evidence)


def size_agreement(spots: Float32Array, other_spots: Float32Array) -> float:
    """Whether thick and thin ends lie in the same parts of both faces, in standard deviations.

    No end is paired, so it holds for logs so crooked that their layouts no longer register.
    """
    (points, sizes), (other_points, other_sizes) = map(_standardised, (spots, other_spots))
    # A face of n ends and unit spread is about the root of n / 12 ends to that unit.
    squares = np.abs(points[:, None] - other_points) ** 2 * len(points) / 12
    nearness = np.exp(-0.5 * squares / CROOK**2)
    return float(sizes @ nearness @ other_sizes / (np.linalg.norm(nearness) + 1e-9))


def _standardised(spots: Float32Array) -> tuple[Points, Float32Array]:
    columns = np.column_stack([spots[:, :DIAMETER], np.log(spots[:, DIAMETER])])
    across, down, sizes = ((columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-3)).T
    return across + 1j * down, sizes


def _align(points: Points, targets: Points) -> tuple[Indices, Float32Array]:
    """Each point's partner, and how far it misses. The map may stretch, shear and keystone."""
    terms = np.column_stack([np.ones(len(points)), points.real, points.imag])
    if len(points) >= 4 * LEAST_ENDS:
        terms = np.column_stack([terms, points.real**2, points.real * points.imag])
    # Ridge regression: a map that is free to bend makes any two layouts agree.
    stiffness = 0.02 * np.diag(np.square(terms).sum(axis=0)) + 1e-9 * np.eye(terms.shape[1])
    moved = points
    for _ in range(ROUNDS):
        partners = mutual_nearest(moved, targets)
        weights = (partners != NONE) / (1 + (np.abs(targets[partners] - moved) / 0.3) ** 2)
        weighted = terms.T * weights
        shifts = np.linalg.solve(
            weighted @ terms + stiffness, weighted @ (targets[partners] - points)
        )
        moved = points + terms @ shifts
    partners = mutual_nearest(moved, targets)
    return partners, np.where(partners == NONE, 1, np.abs(targets[partners] - moved))


def _place_evidence(misses: Float32Array) -> float:
    """Against ends that lie anywhere, at about one to each square of their spacing."""
    variances = _SPREADS[:, None] ** 2
    densities = np.exp(-0.5 * misses**2 / variances) / (2 * np.pi * variances)
    return float(np.log(STRAY_SHARE + (1 - STRAY_SHARE) * densities).sum(axis=1).max())


def _size_evidence(places: Points, diameters: Float32Array, other_diameters: Float32Array) -> float:
    # Perspective makes ends grow across any two faces alike, so that trend is taken out.
    terms = np.column_stack([np.ones(len(places)), places.real, places.imag])
    sizes = np.log(np.column_stack([diameters, other_diameters]))
    one, other = (sizes - terms @ np.linalg.lstsq(terms, sizes)[0]).T
    # Differences of a few hundredths are the outlines' own noise.
    noise = len(one) * 0.02**2
    correlation = one @ other / math.sqrt((one @ one + noise) * (other @ other + noise))
    return -0.5 * max(len(one) - 4, 0) * math.log(1 - min(max(correlation, 0), 0.97) ** 2)
