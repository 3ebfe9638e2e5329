"""The manifest that a load's rows make together."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from pydantic import ValidationError

from millsight.errors import InputError, explain
from millsight.events.manifests import Manifest
from millsight.events.species import species_key
from millsight.manifests.rows import AMOUNTS, ManifestRow, Report


def merge_rows(rows: Sequence[ManifestRow], report: Report, *, incomplete: bool) -> Manifest | None:
    content = {"load_id": rows[0].load_id, "incomplete": incomplete} | _agreed_details(rows, report)
    places = f"{rows[0].place} (load {rows[0].load_id})"
    try:
        return Manifest.model_validate(content | {"species": _with_shares(rows)})
    except ValidationError as error:
        report(f"{places}: {explain(error)}")
    names = list(dict.fromkeys(entry.species for row in rows for entry in row.species))
    try:
        return Manifest.model_validate(content | {"species": names})
    except ValidationError:
        return None


def _agreed_details(rows: Sequence[ManifestRow], report: Report) -> dict[str, Any]:
    details = {}
    for name in dict.fromkeys(name for row in rows for name in row.details):
        try:
            details[name] = _amount(name, rows) if name in AMOUNTS.values() else _agreed(name, rows)
        except InputError as error:
            report(f"{error}, and is not used; give the whole load's value once")
    return details


def _agreed(name: str, rows: Sequence[ManifestRow]) -> Any:
    first, *others = (row for row in rows if name in row.details)
    for row in others:
        if str(row.details[name]).casefold() != str(first.details[name]).casefold():
            raise InputError(f"{row.place}: the {name} differs from that on {first.place}")
    return first.details[name]


def _amount(name: str, rows: Sequence[ManifestRow]) -> Any:
    """Figures that differ from species to species are each one's own, and add up."""
    amounts = [row.details[name] for row in rows if name in row.details]
    if None in amounts:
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
        if row.share:
            share = row.share.value / Decimal(100 if row.share.unit or in_percent else 1)
            names = " / ".join(entry.species for entry in row.species)
            declared.append({"species": names, "share": float(share)})
        else:
            declared += [entry.model_dump() for entry in row.species]
    # A row that was pasted twice declares nothing more.
    return list({tuple(entry.values()): entry for entry in declared}.values())
