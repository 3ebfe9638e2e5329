"""What a supplier says that a load holds."""

import re
import unicodedata
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    PositiveInt,
    StringConstraints,
    field_validator,
    model_validator,
)

from millsight.events.base import Event, Record, Topic, derive_id


def as_typed(name: str) -> str:
    """Undo what cannot be seen: macOS saves accents apart, and web pages paste no-break spaces."""
    return unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " ")


Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    AfterValidator(as_typed),
]
LogLength = Annotated[float, Field(gt=0, le=40)]
Weight = Annotated[float, Field(ge=100, le=500_000)]
"""Of a truck, in kilograms. The limits catch tonnes."""
DeclaredField = Literal[
    "species",
    "supplier",
    "document",
    "stacks",
    "log_lengths_m",
    "log_count",
    "volume_m3",
    "plate",
    "gross_weight_kg",
    "tare_weight_kg",
]
# These count towards an id only when they are set, so that a stored manifest keeps its id.
_OPTIONAL_IN_ID = ("plate", "gross_weight_kg", "tare_weight_kg", "unreadable")
MOST_SPECIES = 200
# Three thirds written as 34% each are rounding, not a mistake.
_MOST_TOTAL_SHARE = 1.02


class DeclaredSpecies(Record):
    species: Name
    """As written: a scientific, trade or local name, or a group."""
    share: float | None = Field(None, gt=0, le=1)
    """Of the logs."""


class Manifest(Event):
    """A later manifest for a load corrects what it gives of the earlier one."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    topic = Topic.MANIFESTS

    type: Literal["manifest"] = "manifest"
    id: str = ""
    """Derived from the content when it is left out."""
    load_id: Name
    species: list[DeclaredSpecies] = Field([], max_length=MOST_SPECIES)
    """A name, or a list of names, will also do."""
    supplier: Name | None = None
    document: Name | None = None
    stacks: PositiveInt | None = None
    log_lengths_m: list[LogLength] = Field([], max_length=100)
    """One for the whole load, or one for each stack."""
    log_count: PositiveInt | None = None
    volume_m3: float | None = Field(None, gt=0)
    plate: Name | None = None
    """The truck's number plate."""
    gross_weight_kg: Weight | None = None
    tare_weight_kg: Weight | None = None
    unreadable: list[DeclaredField] = []
    """Fields that the file may give, but in a way that could not be read. They are not changed."""
    incomplete: bool = False
    """A row could not be read, so the load may declare further species."""

    @field_validator("species", mode="before")
    @classmethod
    def _allow_plain_names(cls, species: Any) -> Any:
        if species is None:
            return []
        entries = species if isinstance(species, list) else [species]
        return [{"species": entry} if isinstance(entry, str) else entry for entry in entries]

    @model_validator(mode="after")
    def _check_and_name(self) -> Self:
        if sum(entry.share or 0 for entry in self.species) > _MOST_TOTAL_SHARE:
            raise ValueError("the shares add up to more than 100%")
        if not self.id:
            unset = {name for name in _OPTIONAL_IN_ID if not getattr(self, name)}
            content = self.model_dump_json(exclude=unset)
            object.__setattr__(self, "id", derive_id("manifest", content))
        return self

    @property
    def given(self) -> dict[str, Any]:
        """The fields that declare something."""
        return {name: value for name in get_args(DeclaredField) if (value := getattr(self, name))}

    @property
    def document_number(self) -> str | None:
        """Null where "none", "n/a" or 0 fills the cell."""
        return self.document if re.search("[1-9]", self.document or "") else None

    def corrected_by(self, later: Self) -> Self:
        """What the later manifest does not give, or gives unreadably, stays as it was."""
        given = later.given
        if later.incomplete:
            # Its sums lack the row that was lost.
            given = {
                name: value
                for name, value in given.items()
                if name not in ("species", "log_count", "volume_m3") or name not in self.given
            }
        fields = self.given | given
        # A figure that was meant to be replaced stands, but nobody knows that it is right.
        doubted = [*self.unreadable, *later.given]
        unreadable = [*(name for name in doubted if name not in given), *later.unreadable]
        renewed = given.keys() & {"species", "log_count", "volume_m3"}
        return type(self)(
            load_id=later.load_id,
            unreadable=list(dict.fromkeys(unreadable)),
            incomplete=(later.incomplete and bool(renewed))
            or (self.incomplete and "species" not in given),
            **fields,
        )

    @property
    def key(self) -> str:
        return self.load_id
