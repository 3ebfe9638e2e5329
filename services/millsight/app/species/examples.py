"""Training a species model: its method, and its examples from loads and their manifests."""

import math
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from millsight.config.settings import Settings
from millsight.errors import InputError, UsageError
from millsight.events.manifests import Manifest
from millsight.fraud.names import SpeciesNames
from millsight.manifests.files import read_manifests
from millsight.papers.species.descriptors import PAPER_SET_OF_FOUR
from millsight.papers.species.method import PaperMethod, PaperRecipe
from millsight.papers.species.svm import Rule
from millsight.species.recipe import MAX_GRID, Recipe
from millsight.species.training.examples import DeclaredLoad, Example, Job
from millsight.species.training.fitting import DefaultMethod, Method
from millsight.vision.crops import find_load_folders, find_views


def choose_method(
    name: str,
    descriptors: list[str] | None,
    tiles: int | None,
    fuse_descriptors: Rule | None,
    fuse_tiles: Rule | None,
) -> Method:
    names, grid = known_descriptors(descriptors), None if tiles is None else grid_of(tiles)
    if name == "paper":
        rules = (fuse_descriptors or "sum", fuse_tiles or "sum")
        return PaperMethod(names or PAPER_SET_OF_FOUR, grid, rules)
    if fuse_descriptors or fuse_tiles:
        raise UsageError("fusion rules belong to the paper's method: add --method paper")
    if not set(names) <= set(Recipe.catalogue):
        raise UsageError("the paper's descriptors belong to its method: add --method paper")
    return DefaultMethod(names or DefaultMethod.descriptors, grid)


def grid_of(tiles: int) -> int:
    if not 1 <= tiles <= MAX_GRID**2 or math.isqrt(tiles) ** 2 != tiles:
        raise UsageError(
            f"a tile count is a square, from 1, 4 or 9 up to {MAX_GRID**2}: not {tiles}"
        )
    return math.isqrt(tiles)


def known_descriptors(names: list[str] | None) -> tuple[str, ...]:
    known = PaperRecipe.catalogue
    wanted = tuple(dict.fromkeys(name.lower() for name in names or ()))
    if unknown := [name for name in wanted if name not in known]:
        raise UsageError(f"no descriptor {unknown[0]}; choose from {', '.join(known)}")
    return wanted


@dataclass(frozen=True)
class DeliveredLog:
    id: str
    views: Sequence[Path | bytes]
    named_as: str | None = None
    """By a scaler."""


@dataclass(frozen=True)
class DeliveredLoad:
    id: str
    manifest: Manifest | None
    day: date | None
    logs: Sequence[DeliveredLog]


def loads_in_folder(folder: Path, manifests: Path, job: Job) -> list[DeliveredLoad]:
    """From `folder/<load_id>/`, as `audit` reads it. A load's day is that of its first file."""
    sheet = read_manifests(manifests, species_only=True)
    for problem in sheet.problems:
        job.leave_out(problem)
    for note in sheet.notes:
        job.on_advice(note)
    declared = {manifest.load_id: manifest for manifest in sheet.manifests}
    loads, undeclared = [], []
    for load_id, path in find_load_folders(folder, declared).items():
        logs = [DeliveredLog(str(log), files) for log, files in find_views(path).items()]
        if logs and load_id in declared and declared[load_id].species:
            written = datetime.fromtimestamp(os.lstat(logs[0].views[0]).st_mtime, UTC)
            loads.append(
                DeliveredLoad(load_id, declared[load_id], written.astimezone().date(), logs)
            )
        elif logs:
            undeclared.append(path.name)
    if not loads:
        raise InputError(
            f"{folder}: no folder of pictures is named for a load that {manifests} declares "
            "species for; put each load's pictures in DIR/<load_id>/"
        )
    if undeclared:
        job.on_advice(
            f"{len(undeclared)} loads have no declared species, and are not used: "
            f"{', '.join(undeclared[:5])}{'...' if undeclared[5:] else ''}"
        )
    return loads


def examples_of(
    loads: Sequence[DeliveredLoad], settings: Settings, known: Sequence[str] = ()
) -> list[Example]:
    """Names are read as the fraud check reads them: with aliases and groups.

    `known` species keep their spelling, on which sort rules may rest.
    """
    given = [log.named_as for load in loads for log in load.logs if log.named_as]
    papers = [entry.species for load in loads if load.manifest for entry in load.manifest.species]
    groups, aliases = settings.species_groups, settings.fraud.aliases
    species = SpeciesNames([], groups, aliases).distinct([*known, *given, *papers])
    names = SpeciesNames(species, groups, aliases)
    meant = {name: names.match(name).species for name in {*given, *papers}}
    examples = []
    for load in loads:
        supplier = load.manifest.supplier if load.manifest else None
        declared = DeclaredLoad(load.id, _shares(load.manifest, meant), supplier, load.day)
        for log in load.logs:
            # A scaler's "oak" says too little to a model that knows two oaks.
            own, *others = meant.get(log.named_as or "") or [""]
            examples += [
                Example("" if others else own, view, log.id, load=declared) for view in log.views
            ]
    return examples


def _shares(manifest: Manifest | None, meant: Mapping[str, Set[str]]) -> dict[str, float]:
    """Entries with no share divide what the others leave, as a group's members divide its own."""
    if not manifest or manifest.incomplete:
        return {}
    given = [entry.share for entry in manifest.species if entry.share]
    rest = max(1 - sum(given), 0) / max(len(manifest.species) - len(given), 1)
    shares: dict[str, float] = defaultdict(float)
    for entry in manifest.species:
        for name in meant[entry.species]:
            shares[name] += (entry.share or rest) / len(meant[entry.species])
    return dict(shares)
