"""Training a species model: the method that the options ask for."""

import math

from millsight.errors import UsageError
from millsight.papers.species.descriptors import PAPER_SET_OF_FOUR
from millsight.papers.species.method import PaperMethod, PaperRecipe
from millsight.papers.species.svm import Rule
from millsight.species.recipe import MAX_GRID, Recipe
from millsight.species.training.fitting import DefaultMethod, Method


def choose_method(
    name: str,
    descriptors: list[str] | None,
    tiles: int | None,
    fuse_descriptors: Rule | None,
    fuse_tiles: Rule | None,
) -> Method:
    names, grid = known_descriptors(descriptors), None if tiles is None else grid_of(tiles)
    if name == "paper":
        rules = (fuse_descriptors or "sum", fuse_tiles or "sum")
        return PaperMethod(names or PAPER_SET_OF_FOUR, grid, rules)
    if fuse_descriptors or fuse_tiles:
        raise UsageError("fusion rules belong to the paper's method: add --method paper")
    if not set(names) <= set(Recipe.catalogue):
        raise UsageError("the paper's descriptors belong to its method: add --method paper")
    return DefaultMethod(names or DefaultMethod.descriptors, grid)


def grid_of(tiles: int) -> int:
    if not 1 <= tiles <= MAX_GRID**2 or math.isqrt(tiles) ** 2 != tiles:
        raise UsageError(
            f"a tile count is a square, from 1, 4 or 9 up to {MAX_GRID**2}: not {tiles}"
        )
    return math.isqrt(tiles)


def known_descriptors(names: list[str] | None) -> tuple[str, ...]:
    known = PaperRecipe.catalogue
    wanted = tuple(dict.fromkeys(name.lower() for name in names or ()))
    if unknown := [name for name in wanted if name not in known]:
        raise UsageError(f"no descriptor {unknown[0]}; choose from {', '.join(known)}")
    return wanted
