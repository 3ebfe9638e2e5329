"""Where ends lie, and how points are carried from one picture to another by known pairs.

An end's *spot* is its centre, its diameter, and 1 if the picture's edge cuts it. Points are
complex: x + iy.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from millsight.vision.kernels import kernel, subroutine
from millsight.vision.log_ends import LogEnds
from millsight.vision.reidentification.assignment import Indices, best_first
from millsight.vision.reidentification.descriptors import Float32Array

Points: TypeAlias = NDArray[np.complex128]

X, Y, DIAMETER, CUT = range(4)
"""The columns of an array of spots."""

MOST_ANCHORS = 400
"""More would add little, and make a large stack cost the square of its size."""


class Placement(NamedTuple):
    """Where a frame lies on the face: its point p is at `scale * p + offset`.

    Frames are never turned: cameras are upright, and a chain of fitted turns bends the face.
    """

    scale: float = 1.0
    offset: complex = 0j

    def to_face(self, points: Points) -> Points:
        return self.scale * points + self.offset

    def to_frame(self, points: Points) -> Points:
        return (points - self.offset) / self.scale

    def then(self, other: "Placement") -> "Placement":
        return Placement(other.scale * self.scale, other.scale * self.offset + other.offset)

    def undone(self) -> "Placement":
        return Placement(1 / self.scale, -self.offset / self.scale)


def place_spots(spots: Float32Array, placement: Placement) -> Float32Array:
    placed, centres = spots.copy(), placement.to_face(centres_of(spots))
    placed[:, X], placed[:, Y] = centres.real, centres.imag
    placed[:, DIAMETER] *= placement.scale
    return placed


def place_outlines(ellipses: Float32Array, placement: Placement) -> Float32Array:
    placed = place_spots(ellipses, placement)
    placed[:, 3] *= placement.scale
    return placed


def spots_of(ends: LogEnds) -> Float32Array:
    diameters = np.maximum(ends.diameters_px, 1)
    return np.column_stack([ends.ellipses[:, :2], diameters, ends.cut_by_edge]).astype(np.float32)


def usual_diameter(spots: Float32Array) -> float:
    """Weighted by size, so that a crowd of small ends in the background hardly counts."""
    diameters = spots[:, DIAMETER]
    return float(diameters @ diameters / diameters.sum())


@kernel
def centres_of(spots: Float32Array) -> Points:
    centres = np.empty(len(spots), np.complex128)
    for row in range(len(spots)):
        centres[row] = complex(spots[row, X], spots[row, Y])
    return centres


@kernel
def nearest_first(points: Points, to: complex, count: int) -> Indices:
    closeness = np.empty(len(points))
    for index in range(len(points)):
        closeness[index] = -((points[index] - to).real ** 2) - (points[index] - to).imag ** 2
    return best_first(closeness, count)


def fit_placement(sources: Points, targets: Points, guess: float, size_px: float) -> Placement:
    """The scale keeps to the guess until the points are spread over a few times `size_px`."""
    source_mean, target_mean = complex(sources.mean()), complex(targets.mean())
    offsets, firmness = sources - source_mean, 4 * size_px**2
    agreement = np.vdot(offsets, targets) + firmness * guess
    scale = float(agreement.real / (np.vdot(offsets, offsets).real + firmness))
    return Placement(scale, target_mean - scale * source_mean)


@subroutine
def warp_point(
    point: complex, size_px: float, sources: Points, targets: Points, guess: float
) -> tuple[complex, float]:
    """Where the point goes, and the change of scale there, by an affine map fitted around it.

    The map is `a * p + b * conj(p)`. With few pairs near, a keeps to the guess and b to 0.
    """
    weights = squares = 0.0
    source_sum = target_sum = twice = straight = mirrored = 0j
    for pair in range(0, len(sources), len(sources) // MOST_ANCHORS + 1):
        source, target = sources[pair] - point, targets[pair] - targets[0]
        square = source.real**2 + source.imag**2
        weight = 1 / (square + 9 * size_px**2) ** 2
        weights, squares = weights + weight, squares + weight * square
        source_sum += weight * source
        target_sum += weight * target
        twice += weight * source * source
        straight += weight * target * source.conjugate()
        mirrored += weight * target * source
    source_mean, target_mean = source_sum / weights, target_sum / weights
    firmness = 0.5 * size_px**2
    spread = squares / weights - abs(source_mean) ** 2
    skew = twice / weights - source_mean**2
    straight = straight / weights - target_mean * source_mean.conjugate() + firmness * guess
    mirrored = mirrored / weights - target_mean * source_mean
    a_spread, b_spread = spread + firmness, spread + 3 * firmness
    determinant = a_spread * b_spread - abs(skew) ** 2
    a = (straight * b_spread - mirrored * skew.conjugate()) / determinant
    b = (mirrored * a_spread - straight * skew) / determinant
    at = targets[0] + target_mean - a * source_mean - b * source_mean.conjugate()
    return at, math.sqrt(max(abs(a) ** 2 - abs(b) ** 2, 1e-6))


@kernel
def warp_points(
    points: Points, size_px: float, sources: Points, targets: Points, guess: float
) -> Points:
    warped = np.empty_like(points)
    for index in range(len(points)):
        warped[index] = warp_point(points[index], size_px, sources, targets, guess)[0]
    return warped
