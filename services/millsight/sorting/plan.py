"""The sort plan: what a rule can ask about a log, and which bin the log belongs in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import inf
from typing import Self, TypeAlias

from millsight.config.settings import Settings
from millsight.config.sorting import SortRule
from millsight.events.logs import Log
from millsight.events.species import species_key

Value: TypeAlias = float | str | None
"""None is unknown."""


class Trait(StrEnum):
    CAMERA = "camera"
    SPECIES = "species"
    LEAST = "least diameter"
    EQUAL_AREA = "diameter"
    GREATEST = "greatest diameter"
    OVALITY = "ovality"
    CONFIDENCE = "species confidence"

    def describe(self, value: Value) -> str:
        if value is None:
            return f"{self} unknown"
        if isinstance(value, str):
            return f"{self} {value}"
        return f"{self} {value:.4g}{self.unit}"

    @property
    def unit(self) -> str:
        return " mm" if self in DIAMETERS else ""


DIAMETERS = (Trait.LEAST, Trait.EQUAL_AREA, Trait.GREATEST)


@dataclass(frozen=True)
class Between:
    least: float
    below: float

    def accepts(self, value: Value) -> bool:
        return isinstance(value, float | int) and self.least <= value < self.below

    def in_words(self, trait: Trait) -> str:
        start = f"from {self.least:g} to" if self.least else "under"
        return (
            f"{start} {self.below:g}" if self.below < inf else f"from {self.least:g}"
        ) + trait.unit


@dataclass(frozen=True)
class OneOf:
    names: frozenset[str]

    def accepts(self, value: Value) -> bool:
        return value in self.names

    def in_words(self, trait: Trait) -> str:
        return " or ".join(sorted(self.names))


Condition: TypeAlias = Between | OneOf


def traits_of(log: Log) -> dict[Trait, Value]:
    if log.least_diameter_mm and log.greatest_diameter_mm:
        least, greatest = log.least_diameter_mm, log.greatest_diameter_mm
    else:
        least, greatest = log.ellipse.minor, log.ellipse.major
    return {
        Trait.CAMERA: log.camera_id,
        Trait.SPECIES: species_key(log.species) if log.species else None,
        Trait.LEAST: log.least_diameter_mm,
        Trait.EQUAL_AREA: log.diameter_mm,
        Trait.GREATEST: log.greatest_diameter_mm,
        Trait.OVALITY: (greatest - least) / greatest if greatest > 0 else None,
        Trait.CONFIDENCE: log.species_confidence if log.species else None,
    }


@dataclass(frozen=True)
class PlanRule:
    number: int
    name: str | None
    bin: int
    conditions: Mapping[Trait, Condition]

    def __str__(self) -> str:
        return f"rule {self.number} ({self.name})" if self.name else f"rule {self.number}"

    @property
    def asks(self) -> str:
        asked = (f"{trait} {each.in_words(trait)}" for trait, each in self.conditions.items())
        return ", ".join(asked) or "any log"

    @property
    def title(self) -> str:
        return self.name or self.asks

    def accepts(self, traits: Mapping[Trait, Value]) -> bool:
        return all(condition.accepts(traits[trait]) for trait, condition in self.conditions.items())


@dataclass(frozen=True)
class Choice:
    bin: int
    rule: PlanRule | None
    reason: str


@dataclass(frozen=True)
class SortPlan:
    rules: tuple[PlanRule, ...]
    default_bin: int
    deadline_ms: float

    @classmethod
    def of(cls, settings: Settings) -> Self:
        groups = {species_key(name): members for name, members in settings.species_groups.items()}
        rules = (
            PlanRule(number, rule.name, rule.bin, _conditions(rule, groups))
            for number, rule in enumerate(settings.sorting.rules, 1)
        )
        return cls(tuple(rules), settings.sorting.default_bin, settings.sorting.deadline_ms)

    @property
    def traits(self) -> list[Trait]:
        """Those that some rule asks about."""
        return [trait for trait in Trait if any(trait in rule.conditions for rule in self.rules)]

    def choose(self, log: Log) -> Choice:
        """Send a log to the first bin whose rule it meets."""
        traits = traits_of(log)
        rule = next((rule for rule in self.rules if rule.accepts(traits)), None)
        if rule:
            return Choice(rule.bin, rule, _reason(f"{rule} fits", rule.conditions, traits))
        verdict = "no rule fits" if self.rules else "the plan has no rules"
        return Choice(self.default_bin, None, _reason(verdict, self.traits, traits))


def _reason(verdict: str, asked: Iterable[Trait], traits: Mapping[Trait, Value]) -> str:
    facts = ", ".join(trait.describe(traits[trait]) for trait in asked)
    return f"{verdict}: {facts}" if facts else verdict


def _conditions(rule: SortRule, groups: Mapping[str, Sequence[str]]) -> dict[Trait, Condition]:
    conditions: dict[Trait, Condition] = {}
    if rule.camera:
        conditions[Trait.CAMERA] = OneOf(frozenset(rule.camera))
    if rule.species:
        members = (each for name in rule.species for each in groups.get(species_key(name), [name]))
        conditions[Trait.SPECIES] = OneOf(frozenset(map(species_key, members)))
    for trait, least, below in (
        (Trait[rule.diameter.upper()], rule.min_diameter_mm, rule.max_diameter_mm),
        (Trait.OVALITY, rule.min_ovality, rule.max_ovality),
        (Trait.CONFIDENCE, rule.min_confidence, None),
    ):
        if least is not None or below is not None:
            conditions[trait] = Between(least or 0.0, below or inf)
    return conditions
