"""What later stages need to know of a species model, and the names of species."""

import unicodedata

from millsight.events.base import Record


class SpeciesProfile(Record):
    """How a model behaved on validation pictures that it was not fitted to."""

    version: str
    species: list[str]
    confusion: list[list[int]]
    """A row for each true species; a column for each answer, and a last one for unknown."""
    stranger_answers: list[list[int]]
    """The same, with each row's species left out of the model."""
    crop_size_range_px: tuple[int, int]


def species_key(name: str) -> str:
    """Names match whatever their case and accents, and a space equals an underscore."""
    decomposed = unicodedata.normalize("NFKD", name.casefold().replace("_", " "))
    return " ".join("".join(c for c in decomposed if not unicodedata.combining(c)).split())
