"""Where the logs of a made-up scene lie, and where the camera stands.

Lengths are in pixels of a square picture, as seen square on. Depth runs along the logs.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Float32Array
from millsight.detector.training.cylinders import settle
from millsight.detector.training.scenes import log_uniform

_NEAREST = 0.5
"""Of the camera's distance: no end is nearer to it."""


@dataclass(frozen=True)
class Viewpoint:
    """A camera that looks at the middle of the stack's front."""

    side_px: int
    distance: float
    rotation: NDArray[np.float64]

    @classmethod
    def of(cls, rng: np.random.Generator, side_px: int, yaw_deg: float, pitch_deg: float) -> Self:
        """With a positive pitch it looks down."""
        yaw, pitch = (
            cv2.Rodrigues(np.radians(turn))[0] for turn in ([0, yaw_deg, 0], [pitch_deg, 0, 0])
        )
        return cls(side_px, side_px * log_uniform(rng, 0.8, 3), np.asarray(pitch @ yaw))

    def project(self, points: NDArray[np.floating]) -> Float32Array:
        """To x and y in the picture, and how much larger a thing looks there than in the middle."""
        middle = np.array([self.side_px / 2, self.side_px / 2, 0])
        seen = (points - middle) @ self.rotation.T
        nearness = 1 / np.maximum(1 + seen[..., 2:] / self.distance, 0.1)
        places = middle[:2] + seen[..., :2] * nearness
        return np.concatenate([places, nearness], axis=-1, dtype=np.float32)


@dataclass(frozen=True)
class Layout:
    centres: NDArray[np.floating]
    """(n, 3), of the faces."""
    radii: NDArray[np.floating]
    camera: Viewpoint
    length: float
    splay: float = 0.04
    """In radians: how far the logs stray from parallel."""
    misshapen: float = 0.08
    """From 0, for true circles: how often an end has lobes and flats."""
    gloom: float = 0
    """From 0, under lamps, to 1: how dark it is between the logs."""


def stack(rng: np.random.Generator, side: int, *, aslant: bool = False) -> Layout:
    """Logs piled against each other, filling the picture or standing in a heap."""
    yaw = rng.choice([-1, 1]) * rng.uniform(28, 68) if aslant else rng.normal(0, 12)
    camera = Viewpoint.of(rng, side, yaw, rng.normal(2, 9))
    radius = side * log_uniform(rng, 0.045 if aslant else 0.035, 0.15)
    centres, radii = _piled(rng, side, radius, 1 / np.cos(np.radians(yaw)), rng.uniform(0.05, 0.35))
    stagger = radius * log_uniform(rng, 0.15, 1.2 if aslant else 2.2)
    centres, radii = _staggered(rng, centres, radii, stagger, camera)
    splay, gloom = rng.uniform(0, 0.07), rng.uniform(0.65, 1)
    return Layout(centres, radii, camera, 30 * radius, splay, gloom=gloom)


def ragged_load(rng: np.random.Generator, side: int) -> Layout:
    """Thick and thin logs of unequal length, loosely laid, whose sides show between the ends."""
    camera = Viewpoint.of(rng, side, rng.normal(0, 14), rng.normal(5, 12))
    radius = side * log_uniform(rng, 0.035, 0.08)
    centres, radii = _piled(rng, side, radius, 1, rng.uniform(0.25, 0.5))
    radii *= rng.uniform(0.72, 0.95)
    centres, radii = _staggered(rng, centres, radii, radius * rng.uniform(1.5, 4), camera)
    splay, gloom = rng.uniform(0.04, 0.16), rng.uniform(0.4, 0.95)
    return Layout(centres, radii, camera, 30 * radius, splay, 0.15, gloom)


def heap(rng: np.random.Generator, side: int) -> Layout:
    """A few large logs on the ground, seen from above or from one side."""
    yaw = rng.uniform(-55, 55)
    camera = Viewpoint.of(rng, side, yaw, rng.uniform(0, 35))
    radius = side * log_uniform(rng, 0.07, 0.17)
    centres, radii = _piled(rng, side, radius, 1 / np.cos(np.radians(yaw)), 0.2)
    radii *= rng.uniform(0.7, 0.98)
    lowest = np.argsort(-centres[:, 1])[: rng.integers(2, 16)]
    centres, radii = centres[lowest], radii[lowest]
    centres += side * np.array([0.5, 0.58]) - centres.mean(axis=0)
    centres, radii = _staggered(rng, centres, radii, radius * rng.uniform(0.3, 2), camera)
    length, splay = radius * rng.uniform(6, 25), rng.uniform(0.03, 0.2)
    return Layout(
        centres, radii, camera, length, splay, rng.uniform(0.1, 0.35), rng.uniform(0.2, 0.8)
    )


def scatter(rng: np.random.Generator, side: int) -> Layout:
    """Logs that lie apart or just touch, as on a conveyor."""
    radii = side * log_uniform(rng, 0.05, 0.09) * np.exp(rng.normal(0, 0.25, 24))
    centres = rng.uniform(0, side, (len(radii), 2))
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2) / (radii[:, None] + radii)
    kept = ~np.tril(gaps < 0.97, -1).any(axis=1)
    return _apart(rng, side, centres[kept], radii[kept])


def single(rng: np.random.Generator, side: int, share: float = 0.6) -> Layout:
    """One log, whose end spans this share of the picture."""
    return _apart(rng, side, np.full((1, 2), side / 2), np.array([share * side / 2]))


def _apart(
    rng: np.random.Generator, side: int, centres: NDArray[np.floating], radii: NDArray[np.floating]
) -> Layout:
    camera = Viewpoint.of(rng, side, *rng.normal(0, rng.uniform(3, 20), 2).clip(-50, 50))
    length = 30 * float(np.median(radii)) * (rng.random() < 0.6)
    return Layout(np.c_[centres, np.zeros(len(radii))], radii, camera, length, misshapen=0.17)


def _piled(
    rng: np.random.Generator, side: int, radius: float, widening: float, variety: float
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """The centres and radii of an oval part of a pile that is `widening` pictures wide."""
    count, reach = int(0.33 * widening * (side / radius) ** 2), widening * side / 2 + radius
    radii = radius * np.exp(rng.normal(0, variety, count).clip(-0.8, 0.7))
    tries = side / 2 + rng.uniform(-reach, reach, (count, rng.integers(12, 80)))
    spacing = radii * rng.uniform(0.92, 1.06)
    centres = settle(spacing.astype(np.float32), tries.astype(np.float32), side + radius)
    middle, oval = rng.uniform(0.4, 0.6, 2) * side, rng.uniform(0.3, 0.8, 2) * side * (widening, 1)
    kept = (((centres - middle) / oval) ** 2).sum(axis=1) < 1
    kept[np.linalg.norm(centres - middle, axis=1).argmin()] = True
    return centres[kept], radii[kept]


def _staggered(
    rng: np.random.Generator,
    centres: NDArray[np.floating],
    radii: NDArray[np.floating],
    stagger: float,
    camera: Viewpoint,
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """With depths, and without the logs that would then be upon the camera."""
    centres = np.c_[centres, rng.normal(0, stagger, len(radii))]
    nearness = camera.project(centres)[:, 2]
    kept = nearness <= max(1 / _NEAREST, nearness.min())
    return centres[kept], radii[kept]
