"""What a rule can ask about a log."""

from dataclasses import dataclass
from enum import StrEnum
from math import inf
from typing import TypeAlias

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
