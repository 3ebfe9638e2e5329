"""Drawn pictures of what is not wood. A picture nearer to one of them than to wood gets no name."""

from collections.abc import Iterator

import cv2
import numpy as np

from millsight.species.arrays import Floats
from millsight.species.wood import Face

_COUNT = 96
_SIDE_PX = 150


def draw_decoys() -> Iterator[Face]:
    """Half are featureless, like a belt or a covered lens; half are cluttered, like a yard."""
    random = np.random.default_rng(0)
    for number in range(_COUNT):
        clutter = _clutter(random) if number % 2 else _colour(random)
        noise = random.standard_normal((_SIDE_PX, _SIDE_PX), np.float32)
        speckle = cv2.GaussianBlur(noise, (0, 0), random.uniform(0.4, 1.5))
        contrast = random.uniform(0, 8 if number % 2 else 25) / speckle.std()
        yield Face((clutter + contrast * speckle[..., None]).clip(16, 255).astype(np.uint8))


def _clutter(random: np.random.Generator) -> Floats:
    """Overlapping shapes of all sizes have much the statistics of an outdoor scene."""
    base, variety = _colour(random), random.uniform(0.2, 1)
    canvas = np.full((_SIDE_PX, _SIDE_PX, 3), base, np.float32)
    for size in np.sort(2 / random.uniform(0.02, 1, random.integers(30, 300)))[::-1]:
        colour = base + variety * (_colour(random) - base)
        middle, sides = random.uniform(0, _SIDE_PX, 2), size * random.uniform(0.5, 3, 2)
        box = (middle.tolist(), sides.tolist(), random.uniform(0, 90))
        cv2.fillConvexPoly(canvas, cv2.boxPoints(box).astype(np.int32), colour.tolist())
    return np.asarray(cv2.GaussianBlur(canvas, (0, 0), random.uniform(0.5, 1.2)), np.float32)


def _colour(random: np.random.Generator) -> Floats:
    return np.asarray(random.uniform(30, 220) * random.normal(1, 0.12, 3))
