"""What later stages need to know of a species model, and the names of species."""

import unicodedata
from typing import Self

from pydantic import Field, NonNegativeInt, model_validator

from millsight.events.base import Record


class SpeciesProfile(Record):
    """How a model behaved on validation pictures that it was not fitted to."""

    version: str
    species: list[str] = Field(min_length=2)
    confusion: list[list[NonNegativeInt]]
    """A row for each true species; a column for each answer, and a last one for unknown."""
    stranger_answers: list[list[NonNegativeInt]]
    """The same, with each row's species left out of the model."""
    crop_size_range_px: tuple[int, int]
    unseen_error: float = Field(0.0, ge=0, le=0.5)
    """The share of wrong names that validation cannot see, when labels came from manifests."""

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        count = len(set(self.species))
        for table in (self.confusion, self.stranger_answers):
            if [len(row) for row in table] != [count + 1] * len(self.species):
                raise ValueError("the counts do not match the species")
        return self


def species_key(name: str) -> str:
    """Names match whatever their case and accents, and a space equals an underscore."""
    decomposed = unicodedata.normalize("NFKD", name.casefold().replace("_", " "))
    return " ".join("".join(c for c in decomposed if not unicodedata.combining(c)).split())
