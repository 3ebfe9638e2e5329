"""The rows of a manifest file, and the manifest that a load's rows make together."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Self

from pydantic import ValidationError

from millsight.errors import InputError, explain
from millsight.events.manifests import MOST_SPECIES, DeclaredField, DeclaredSpecies, Manifest
from millsight.events.species import species_key
from millsight.manifests.columns import COLUMNS, FIELDS
from millsight.scaling.units import metres
from millsight.sheets.headings import Column
from millsight.sheets.numbers import Quantity, parse_quantity
from millsight.sheets.reading import Row

AMOUNTS = ("log_count", "volume")
"""Columns that may hold the load's figure, or one species'."""
Report = Callable[[str], None]

_AMOUNT_FIELDS = [FIELDS[name] for name in AMOUNTS]
_NUMERIC = {column.name for column in COLUMNS if column.numeric}
_KILOGRAMS_IN = {"kg": Decimal(1), "t": Decimal(1000), "lb": Decimal("0.45359237")}
_UNNAMED: dict[str, Any] = {"id": "-", "load_id": "-"}
"""For checking one field. Deriving an id would cost more than the check."""
_MOST_TONNES = 200
"""No truck weighs more in tonnes, or less in kilograms."""


def sheet_cell(row: Row, name: str) -> Any:
    """Text, or for a numeric column a list of quantities: "4 + 5" gives two stacks' lengths."""
    try:
        if not row.has(name):
            return None
        if name not in _NUMERIC:
            return row.text(name)
        if name in AMOUNTS and row.is_merged_copy(name):
            return []
        if "+" in row.text(name).lower().replace("e+", ""):
            parts = [parse_quantity(part, None) for part in row.text(name).split("+")]
            # In "12 + 16 ft" both are feet. A bare metric length is in metres, as in "4 + 510 cm".
            unit = row.table.headings[name].unit or ("ft" if parts[-1].unit == "ft" else None)
            return [Quantity(part.value, part.unit or unit) for part in parts]
        return list(filter(None, [row.quantity(name)]))
    except InputError as error:
        raise InputError(str(error).removeprefix(f"{row.place}: ")) from None


def json_cell(cells: Mapping[str, tuple[Any, str | None]], name: str) -> Any:
    if name not in cells:
        return None
    value, unit = cells[name]
    if name not in _NUMERIC or value in (None, ""):
        return "" if value is None else value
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
    """By field. None is a cell that could not be read."""
    lacks_species: bool = False
    """It has a cell for the species, which is blank."""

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
                if column.name in FIELDS:
                    row.details[FIELDS[column.name]] = None
        if problems:
            report(f"{place}: {'; '.join(dict.fromkeys(problems))}")
        return row

    def _take(self, column: Column, cell: Any) -> None:
        if cell in (None, "", []):
            if column.required:
                raise InputError(f"the {column.name} is blank")
            self.lacks_species |= column.name == "species" and cell is not None
        elif column.name == "share":
            self.share = _one(cell, "share", "%")
        else:
            name = FIELDS.get(column.name, column.name)
            checked = Manifest.model_validate(_UNNAMED | {name: _value(column.name, cell)})
            if name in ("load_id", "species"):
                setattr(self, name, getattr(checked, name))
            else:
                self.details[name] = getattr(checked, name)


def _value(column: str, cell: Any) -> Any:
    match column:
        case "log_length":
            return [float(metres(Quantity(each.value, each.unit or "m"))) for each in cell]
        case "volume":
            return float(_one(cell, column, "m3").value)
        case "stacks" | "log_count":
            return _one(cell, column, "pcs").value
        case "gross_weight" | "tare_weight":
            value, unit = _one(cell, column, *_KILOGRAMS_IN)
            return float(value * _KILOGRAMS_IN[unit or ("t" if value < _MOST_TONNES else "kg")])
    return cell


def _one(quantities: Sequence[Quantity], name: str, *units: str) -> Quantity:
    if len(quantities) > 1 or quantities[0].unit not in (None, *units):
        raise InputError(f"the {name} must be one number, in {' or '.join(units)}")
    return quantities[0]


def starts_next_delivery(
    row: ManifestRow, earlier: Sequence[ManifestRow], *, follows: bool
) -> bool:
    """A label comes again with another document. One load may have a document for each species."""

    def differs(name: str) -> bool:
        own, *others = (str(each.details.get(name) or "").casefold() for each in (row, *earlier))
        return bool(own) and any(others) and own not in others

    repeats_species = any(each.species == row.species for each in earlier)
    return differs("document") and (not follows or repeats_species or differs("supplier"))


def merge_rows(
    rows: Sequence[ManifestRow],
    report: Report,
    *,
    incomplete: bool,
    unreadable: Collection[DeclaredField],
) -> Manifest:
    """The manifest that a load's rows make together. `unreadable` holds for the whole file."""
    details = _agreed_details(rows, report)
    if any(row.species for row in rows):
        for row in rows:
            if row.lacks_species:
                report(f"{row.place}: the species is blank")
            incomplete |= row.lacks_species or "species" in row.details
    try:
        species = Manifest(**_UNNAMED, species=_with_shares(rows)).species
    except ValidationError as error:
        report(f"{rows[0].place} (load {rows[0].load_id}): {explain(error)}")
        names = dict.fromkeys(entry.species for row in rows for entry in row.species)
        species = [DeclaredSpecies(species=name) for name in names if len(names) <= MOST_SPECIES]
    given = {name: value for name, value in (details | {"species": species}).items() if value}
    return Manifest(
        load_id=rows[0].load_id,
        incomplete=incomplete,
        unreadable=[name for name in dict.fromkeys([*details, *unreadable]) if name not in given],
        **given,
    )


def _agreed_details(rows: Sequence[ManifestRow], report: Report) -> dict[str, Any]:
    details: dict[str, Any] = {}
    for name in dict.fromkeys(name for row in rows for name in row.details):
        try:
            details[name] = _amount(name, rows) if name in _AMOUNT_FIELDS else _agreed(name, rows)
        except InputError as error:
            report(f"{error}, and is not used; give the whole load's value once")
            details[name] = None
    return details


def _agreed(name: str, rows: Sequence[ManifestRow]) -> Any:
    readable = [row for row in rows if row.details.get(name) is not None]
    if not readable:
        return None
    first, *others = readable
    for row in others:
        if str(row.details[name]).casefold() != str(first.details[name]).casefold():
            raise InputError(f"{row.place}: the {name} differs from that on {first.place}")
    return first.details[name]


def _amount(name: str, rows: Sequence[ManifestRow]) -> Any:
    """Figures that differ from species to species are each one's own, and add up."""
    amounts = [row.details[name] for row in rows if name in row.details]
    if None in amounts:
        # Or the other rows' figures would pass for the whole load's.
        return None
    species = {tuple(species_key(entry.species) for entry in row.species) for row in rows}
    if len(species) == 1 or len(amounts) < len(rows):
        return _agreed(name, rows)
    if len(set(amounts)) > 1 and len(species) == len(rows):
        return sum(amounts)
    # Species with unequal shares cannot have equal amounts.
    if len(set(amounts)) == 1 and len({row.share for row in rows}) > 1:
        return amounts[0]
    raise InputError(f"{rows[-1].place}: the {name} may be that of this row or of the whole load")


def _with_shares(rows: Sequence[ManifestRow]) -> list[dict[str, Any]]:
    in_percent = any(row.share.value > 1 for row in rows if row.share and not row.share.unit)
    declared = []
    for row in rows:
        if row.share and row.species:
            share = row.share.value / Decimal(100 if row.share.unit or in_percent else 1)
            names = " / ".join(entry.species for entry in row.species)
            declared.append({"species": names, "share": float(share)})
        else:
            declared += [entry.model_dump() for entry in row.species]
    # A row that was pasted twice declares nothing more.
    return list({tuple(entry.values()): entry for entry in declared}.values())
