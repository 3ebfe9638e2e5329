"""The paper's tables on any pictures, and the default method beside them.

Every choice is made on the validation pictures; the test pictures only score.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, compress

from millsight.papers.species.descriptors import PAPER_SET_OF_FOUR
from millsight.papers.species.method import PaperRecipe
from millsight.papers.species.panel import Panel, fit_panel, make_split
from millsight.papers.species.svm import RULES
from millsight.species.evaluation.scoring import Cell, Outcome, Table, summarise, try_model
from millsight.species.recipe import Recipe
from millsight.species.training import train
from millsight.species.training.examples import Example, Job, enough_of
from millsight.species.training.fitting import DefaultMethod, usual_grid
from millsight.species.training.samples import Samples, describe_labelled, typical_size_px

_PAPER_GRIDS = (2, 3, 5, 6, 7, 8, 10)
_LEAST_TILE_PX = 55
_TILE_COUNT_DESCRIPTORS = ("rgb", "gabor", "lbp-8-1")
_BEST_SETS = 5


class Experiments:
    def __init__(
        self,
        parts: dict[Example, int],
        descriptors: tuple[str, ...],
        grid: int | None,
        seed: int,
        job: Job,
    ) -> None:
        examples = enough_of(list(parts), job)
        self._job, self._descriptors = job, descriptors
        self._typical_px = typical_size_px(examples, job)
        self._grid = grid or usual_grid(self._typical_px)
        recipe = self._recipe(descriptors, self._grid)
        self._samples: Samples = describe_labelled(examples, recipe, 0, job)
        self._split = make_split(self._samples, parts, seed)
        self._panels = {self._grid: fit_panel(self._samples, recipe, self._split, job)}
        self.outcomes: dict[str, list[Outcome]] = {}
        """On the test pictures, by method. Filled once `tables` has ended."""

    def tables(self, grids: Sequence[int] = ()) -> Iterator[Table]:
        """`grids` are for the tile-count table: by default the paper's, while tiles hold grain."""
        split, count = self._split, self._grid**2
        sizes = {"training": split.training, "validation": split.validation, "test": split.test}
        yield Table("split", "Pictures", [{name: int(rows.sum()) for name, rows in sizes.items()}])
        whole, tiled = self._panel(self._descriptors, 1), self._panels[self._grid]
        rows: list[dict[str, Cell]] = [
            {
                "descriptor": name,
                "whole": whole.test.accuracy([name]),
                "tiled": tiled.test.accuracy([name]),
            }
            for name in self._descriptors
        ]
        yield Table("descriptors", f"Each descriptor, whole and in {count} tiles", rows)
        yield _sets_table("best_sets_whole", "Best sets on whole pictures", whole)
        yield _sets_table("best_sets_tiled", f"Best sets in {count} tiles", tiled)
        [best] = tiled.validation.best_sets(1)
        yield _rules_table(tiled, best)
        usable = [grid for grid in _PAPER_GRIDS if self._typical_px / grid >= _LEAST_TILE_PX]
        yield self._tile_counts(sorted({1, *(grids or usable)}))
        yield self._methods(tiled, best)

    def _recipe(self, descriptors: tuple[str, ...], grid: int) -> Recipe:
        return PaperRecipe(
            descriptors=descriptors, grid=grid, overlap=False, typical_px=self._typical_px
        )

    def _panel(self, descriptors: tuple[str, ...], grid: int) -> Panel:
        if grid not in self._panels:
            recipe = self._recipe(descriptors, grid)
            samples = describe_labelled(self._samples.examples, recipe, 0, self._job, self._samples)
            self._panels[grid] = fit_panel(samples, recipe, self._split, self._job)
        return self._panels[grid]

    def _tile_counts(self, grids: Sequence[int]) -> Table:
        names: tuple[str, ...] = _TILE_COUNT_DESCRIPTORS
        if not set(names) <= set(self._descriptors):
            names = self._descriptors[: len(names)]
        panels = {grid: self._panel(names, grid) for grid in grids}
        rows: list[dict[str, Cell]] = [
            {"descriptors": " + ".join(chosen)}
            | {str(grid**2): panel.test.accuracy(chosen) for grid, panel in panels.items()}
            for size in range(len(names))
            for chosen in combinations(names, size + 1)
        ]
        return Table("tile_counts", "By the number of tiles", rows)

    def _methods(self, tiled: Panel, best: tuple[str, ...]) -> Table:
        examples, species, test = self._samples.examples, self._samples.species, self._split.test
        sets = {"best set": best}
        if set(PAPER_SET_OF_FOUR) <= set(self._descriptors):
            sets["set of four"] = PAPER_SET_OF_FOUR
        for name, descriptors in sets.items():
            fused = zip(tiled.test.labels, tiled.test.fused(descriptors), strict=True)
            self.outcomes[name] = [
                Outcome(species[label], species[shares.argmax()], float(shares.max()))
                for label, shares in fused
            ]
        model = train(list(compress(examples, ~test)), DefaultMethod(), self._job)
        self.outcomes["default"] = try_model(model, list(compress(examples, test)), self._job)
        rows = [{"method": name} | summarise(found) for name, found in self.outcomes.items()]
        return Table("methods", "The paper's method, and the default", rows)


def _sets_table(name: str, title: str, panel: Panel) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "descriptors": " + ".join(names),
            "validation": panel.validation.accuracy(names),
            "test": panel.test.accuracy(names),
        }
        for names in panel.validation.best_sets(_BEST_SETS)
    ]
    return Table(name, title, rows)


def _rules_table(panel: Panel, names: tuple[str, ...]) -> Table:
    rows: list[dict[str, Cell]] = [
        {"over_descriptors": low}
        | {high: panel.test.accuracy(names, (low, high)) for high in RULES}
        for low in RULES
    ]
    return Table("rules", "Rules for the best set; a column for each rule over tiles", rows)
