"""What is probably a mistake in a sort plan that is valid."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import inf
from typing import TypeAlias

from millsight.config.settings import Settings
from millsight.errors import UsageError
from millsight.events.species import species_key
from millsight.sorting.plan import DIAMETERS, Between, OneOf, PlanRule, SortPlan, Trait, Value

_MOST_GAPS_SHOWN = 10


def review_plan(settings: Settings, known_species: Sequence[str] | None) -> list[str]:
    """The findings, in words. `known_species` are the model's, or None with no model."""
    plan = SortPlan.of(settings)
    findings = list(_coverage_findings(plan)) if plan.rules else []
    for rule in plan.rules:
        findings += _species_findings(rule, known_species)
        findings += _camera_findings(rule, settings)
    if settings.sorting.plc and known_species is not None:
        known = set(map(species_key, known_species))
        findings += (
            f"the PLC has a code for the species {name}, which the model does not know"
            for name in settings.sorting.plc.species_codes
            if species_key(name) not in known
        )
    if any(trait in DIAMETERS for trait in plan.traits):
        findings += (
            f"camera {name} has no mm_per_px or calibration, so no diameter rule fits its logs"
            for name, camera in settings.cameras.items()
            if camera.kind == "conveyor" and not (camera.mm_per_px or camera.calibration)
        )
    return findings


def _coverage_findings(plan: SortPlan) -> Iterator[str]:
    try:
        coverage = Coverage(plan)
    except UsageError as error:
        yield str(error)
        return
    for rule in coverage.unreachable:
        yield f"{rule} is unreachable: earlier rules take every log that it fits"
    gaps = coverage.gaps()
    for gap in gaps[:_MOST_GAPS_SHOWN]:
        yield f"gap: no rule fits {gap}; such logs go to the default bin {plan.default_bin}"
    if len(gaps) > _MOST_GAPS_SHOWN:
        yield f"there are {len(gaps) - _MOST_GAPS_SHOWN} more gaps"


def _species_findings(rule: PlanRule, known_species: Sequence[str] | None) -> Iterator[str]:
    if known_species is not None:
        for name in sorted(_names(rule, Trait.SPECIES) - set(map(species_key, known_species))):
            yield f"{rule} names the species {name}, which the model does not know"
    elif rule.conditions.keys() & {Trait.SPECIES, Trait.CONFIDENCE}:
        yield f"{rule} asks about species, but there is no species_model: it fits no log"


def _camera_findings(rule: PlanRule, settings: Settings) -> Iterator[str]:
    for name in sorted(_names(rule, Trait.CAMERA)):
        if name not in settings.cameras:
            yield f"{rule} names the camera {name}, which is not in the settings"
        elif settings.cameras[name].kind != "conveyor":
            yield f"{rule} names the camera {name}, but only conveyor logs are sorted"


def _names(rule: PlanRule, trait: Trait) -> frozenset[str]:
    condition = rule.conditions.get(trait)
    return condition.names if isinstance(condition, OneOf) else frozenset()


_Box: TypeAlias = tuple[frozenset[Value], ...]
"""For each trait, names or the lower limits of ranges. None is unknown, or named by no rule."""

_MAX_BOXES_IN_ALL = 50_000
"""A few seconds of work: over twice what a shuffled table of 1,000 classes needs."""


class Coverage:
    """Which logs each rule really gets, and which get none.

    The limits and names in the rules cut each trait into cells that no rule tells apart. A box
    holds a set of cells for each trait; taking each rule's box from what is left gives the answer.
    """

    def __init__(self, plan: SortPlan) -> None:
        self._traits = plan.traits
        self._limits = {trait: _limits(plan, trait) for trait in self._traits}
        self._whole = tuple(_cells(plan, trait) for trait in self._traits)
        self._left = [self._whole]
        self._boxes_made = 0
        self.unreachable = [rule for rule in plan.rules if not self._take(rule)]

    def gaps(self) -> list[str]:
        """In words, the measured logs that no rule fits."""
        measured = (
            tuple(
                cells - {None} if self._limits[trait] else cells
                for trait, cells in zip(self._traits, box, strict=True)
            )
            for box in self._left
        )
        return sorted(map(self._describe, _merged(filter(self._can_occur, measured))))

    def _take(self, rule: PlanRule) -> bool:
        """Remove what the rule fits from what is left, and say whether that was anything."""
        wanted = tuple(
            frozenset(filter(rule.conditions[trait].accepts, cells))
            if trait in rule.conditions
            else cells
            for trait, cells in zip(self._traits, self._whole, strict=True)
        )
        left: list[_Box] = []
        reached = False
        for box in self._left:
            shared = tuple(ours & theirs for ours, theirs in zip(box, wanted, strict=True))
            if not self._can_occur(shared):
                left.append(box)
                continue
            reached = True
            rest = ((*shared[:n], box[n] - shared[n], *box[n + 1 :]) for n in range(len(box)))
            left += filter(self._can_occur, rest)
        self._left = _merged(left)
        self._boxes_made += len(left)
        if self._boxes_made > _MAX_BOXES_IN_ALL:
            raise UsageError("the rules overlap in too many ways to check for gaps")
        return reached

    def _can_occur(self, box: _Box) -> bool:
        """A log's diameters are all unknown, or else grow from the least to the greatest."""
        if not all(box):
            return False
        sizes = {t: cells for t, cells in zip(self._traits, box, strict=True) if t in DIAMETERS}
        if all(None in cells for cells in sizes.values()):
            return True
        size_mm = 0.0
        for trait, cells in sizes.items():
            lows = [low for low, high in self._ranges(trait, cells) if high > size_mm]
            if not lows:
                return False
            size_mm = max(size_mm, lows[0])
        return True

    def _ranges(self, trait: Trait, cells: frozenset[Value]) -> Iterator[tuple[float, float]]:
        steps = zip(self._limits[trait], [*self._limits[trait][1:], inf], strict=True)
        for inside, run in groupby(steps, lambda step: step[0] in cells):
            if inside:
                lows, highs = zip(*run, strict=True)
                yield lows[0], highs[-1]

    def _describe(self, box: _Box) -> str:
        return "; ".join(
            f"{trait} {' or '.join(self._in_words(trait, cells))}"
            for trait, cells, whole in zip(self._traits, box, self._whole, strict=True)
            if cells != (whole - {None} if self._limits[trait] else whole)
        )

    def _in_words(self, trait: Trait, cells: frozenset[Value]) -> Iterator[str]:
        if self._limits[trait]:
            for low, high in self._ranges(trait, cells):
                yield Between(low, high).in_words(trait)
            return
        yield from sorted(str(name) for name in cells if name)
        if None in cells:
            yield "unknown or in no rule" if trait == Trait.SPECIES else "in no rule"


def _limits(plan: SortPlan, trait: Trait) -> list[float]:
    conditions = (rule.conditions.get(trait) for rule in plan.rules)
    ranges = (each for each in conditions if isinstance(each, Between))
    return sorted({limit for each in ranges for limit in (0.0, each.least, each.below)} - {inf})


def _cells(plan: SortPlan, trait: Trait) -> frozenset[Value]:
    conditions = (rule.conditions.get(trait) for rule in plan.rules)
    names = (name for each in conditions if isinstance(each, OneOf) for name in each.names)
    return frozenset([None, *names, *_limits(plan, trait)])


def _merged(boxes: Iterable[_Box]) -> list[_Box]:
    """Join boxes that differ in one trait only."""
    merged = list(boxes)
    for n in reversed(range(len(merged[0]) if merged else 0)):
        joined: dict[_Box, frozenset[Value]] = defaultdict(frozenset)
        for box in merged:
            joined[*box[:n], *box[n + 1 :]] |= box[n]
        merged = [(*others[:n], cells, *others[n:]) for others, cells in joined.items()]
    return merged
