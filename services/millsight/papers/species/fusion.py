"""Rules that make one answer of many: over descriptors for a tile, then over tiles."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from millsight.species.arrays import Floats

Rule: TypeAlias = Literal["sum", "max", "min", "mean", "median", "weighted"]

_LEAST = 1e-30


def _weighted(probabilities: Floats, axis: int) -> Floats:
    """Each voter counts by how sure it is of this picture: the paper's future work."""
    entropy = -(probabilities * np.log(probabilities + _LEAST)).sum(axis=-1, keepdims=True)
    return np.asarray((probabilities * np.exp(-entropy)).sum(axis=axis))


RULES: dict[Rule, Callable[[Floats, int], Floats]] = {
    "sum": np.sum,
    "max": np.max,
    "min": np.min,
    "mean": np.mean,
    "median": np.median,
    "weighted": _weighted,
}


def fuse(probabilities: Floats, over_descriptors: Rule, over_tiles: Rule) -> Floats:
    """From (descriptors, pictures, tiles, species) to (pictures, species)."""
    return _apply(over_tiles, _apply(over_descriptors, probabilities, 0), 1)


def _apply(rule: Rule, probabilities: Floats, axis: int) -> Floats:
    fused = RULES[rule](probabilities, axis) + _LEAST
    return np.asarray(fused / fused.sum(axis=-1, keepdims=True))
