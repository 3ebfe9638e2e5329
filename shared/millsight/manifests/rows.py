"""One row of a manifest file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import ValidationError

from millsight.errors import InputError, explain
from millsight.events.manifests import DeclaredSpecies, Manifest
from millsight.scaling.units import metres
from millsight.sheets.numbers import Quantity, parse_quantity
from millsight.sheets.reading import Column, Row

SPECIES_COLUMN = Column(
    "species", ("declared species", "species name", "scientific name", "wood"), required=True
)
COLUMNS = (
    Column("load_id", ("load", "load no", "load number"), required=True),
    SPECIES_COLUMN,
    Column("share", ("shares", "species share"), numeric=True),
    Column("supplier", ("supplier name", "vendor")),
    Column("document", ("document number", "document no", "document id", "doc no", "waybill")),
    Column("stacks", ("stack count", "bunks"), numeric=True),
    Column("log_length", ("length", "log lengths"), numeric=True),
    Column("log_count", ("count", "logs", "pieces"), numeric=True),
    Column("volume", ("declared volume",), numeric=True),
)
_NUMERIC = {column.name for column in COLUMNS if column.numeric}
AMOUNTS = {"log_count": "log_count", "volume": "volume_m3"}
"""Columns that may hold the load's figure or one species', with their fields."""
Report = Callable[[str], None]


def csv_cell(row: Row, name: str) -> Any:
    """Text, or for a numeric column a list of quantities: "4 + 5" gives two stacks' lengths."""
    try:
        if name not in _NUMERIC:
            return row.text(name)
        if "+" in row.text(name).lower().replace("e+", ""):
            return [parse_quantity(part, None) for part in row.text(name).split("+")]
        return list(filter(None, [row.quantity(name)]))
    except InputError as error:
        raise InputError(str(error).removeprefix(f"line {row.line}: ")) from None


def json_cell(cells: Mapping[str, tuple[Any, str | None]], name: str) -> Any:
    value, unit = cells.get(name, (None, None))
    if name not in _NUMERIC or value in (None, ""):
        return value
    numbers = value if isinstance(value, list) else [value]
    quantities = (parse_quantity(str(number)) for number in numbers)
    return [Quantity(each.value, each.unit or unit) for each in quantities]


@dataclass
class ManifestRow:
    """A bad cell is reported and left out; the rest of its row still counts."""

    place: str
    load_id: str | None = None
    species: list[DeclaredSpecies] = field(default_factory=list)
    share: Quantity | None = None
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, place: str, cell: Callable[[str], Any], report: Report) -> Self:
        row = cls(place)
        problems = []
        for column in COLUMNS:
            try:
                row._take(column, cell(column.name))
            except (ValidationError, InputError) as error:
                problems.append(
                    explain(error) if isinstance(error, ValidationError) else str(error)
                )
                if column.name in AMOUNTS:
                    # Or the other rows' figures would pass for the whole load's.
                    row.details[AMOUNTS[column.name]] = None
        if problems:
            report(f"{place}: {'; '.join(dict.fromkeys(problems))}")
        return row

    def _take(self, column: Column, cell: Any) -> None:
        if cell in (None, "", []):
            if column.required:
                raise InputError(f"the {column.name} is blank")
        elif column.name == "share":
            self.share = _one(cell, "share", "%")
        else:
            name, value = _manifest_field(column.name, cell)
            checked = Manifest.model_validate({"load_id": "-", "species": "-", name: value})
            if column.required:
                setattr(self, name, getattr(checked, name))
            else:
                self.details[name] = getattr(checked, name)


def _manifest_field(column: str, cell: Any) -> tuple[str, Any]:
    match column:
        case "log_length":
            lengths = (Quantity(each.value, each.unit or "m") for each in cell)
            return "log_lengths_m", [float(metres(length)) for length in lengths]
        case "volume":
            return AMOUNTS[column], float(_one(cell, column, "m3").value)
        case "stacks" | "log_count":
            return column, _one(cell, column, None).value
    return column, cell


def _one(quantities: Sequence[Quantity], name: str, unit: str | None) -> Quantity:
    if len(quantities) > 1 or quantities[0].unit not in (None, unit):
        raise InputError(f"the {name} must be one number" + (f", in {unit}" if unit else ""))
    return quantities[0]
