"""The Species page, and the API behind it."""

import asyncio
import sqlite3
from collections import defaultdict
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict, Field

from millsight.dashboard.history.species import (
    CameraNaming,
    StoredLog,
    find_logs,
    names_in_use,
    naming_by_camera,
    store_names,
)
from millsight.dashboard.periods import Day
from millsight.dashboard.species import LookAlikes, SpeciesModels, SpeciesTrainer
from millsight.dashboard.web.access import Caller, needs
from millsight.dashboard.web.site import Site, ThisSite
from millsight.errors import InputError
from millsight.events.corrections import SetSpecies
from millsight.events.manifests import Name
from millsight.events.species import species_key

router = APIRouter()

DAYS_SHOWN = 14
GROUPS_SHOWN = 4

LogIds = Annotated[list[Annotated[str, Field(max_length=200)]], Field(min_length=1, max_length=200)]


class SpeciesStatus(SpeciesModels):
    cameras: list[CameraNaming]


class PassedOver(BaseModel):
    model_config = ConfigDict(extra="forbid")

    log_ids: LogIds


class Naming(PassedOver):
    species: Name | None
    """Null takes a name back."""


class NamingOutcome(BaseModel):
    species: str | None
    log_count: int
    corrected_count: int
    """Those whose loads have taken the name too."""


class WantedModel(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: str | None
    """Null for no model."""


async def _trainer_of(site: ThisSite) -> SpeciesTrainer:
    return site.species_trainer


Trainer = Annotated[SpeciesTrainer, Depends(_trainer_of)]


@router.get("/species", include_in_schema=False)
def species_page(
    request: Request, site: ThisSite, trainer: Trainer, day: Day | None = None
) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        models, groups = trainer.models(), trainer.groups(wait=False)
        period = site.period(day, DAYS_SHOWN)
        return {
            "status": models,
            "period": period,
            "cameras": naming_by_camera(db, period),
            "groups": groups and groups[:GROUPS_SHOWN],
            "names": sorted(_spellings(db, models).values(), key=species_key),
        }

    return site.page(request, "species.html", gather, ticking=True)


@router.get("/api/species")
def get_species(site: ThisSite, trainer: Trainer, day: Day | None = None) -> SpeciesStatus:
    """The species models, any training, and the share of logs named on the 14 days up to `day`."""
    with site.history.reading() as db:
        cameras = naming_by_camera(db, site.period(day, DAYS_SHOWN))
    return SpeciesStatus(**dict(trainer.models()), cameras=cameras)


@router.get("/api/species/groups")
def get_groups(trainer: Trainer) -> list[LookAlikes]:
    """Unknown and doubtful logs, in groups that look alike."""
    return trainer.groups(wait=True) or []


@router.post("/api/species/names")
@needs("scaler")
async def name_logs(
    site: ThisSite, trainer: Trainer, caller: Caller, naming: Naming
) -> NamingOutcome:
    """Name logs, for training to learn from. Open loads at the gate take the name too."""

    def look_up() -> tuple[list[StoredLog], str | None]:
        with site.history.reading() as db:
            spellings, name = _spellings(db, trainer.models()), naming.species
            return find_logs(db, naming.log_ids), name and spellings.get(species_key(name), name)

    def store() -> None:
        with site.history.writing() as db:
            store_names(db, [each.log.id for each in logs], species, caller.name)
        (trainer.withdraw if species else trainer.offer_again)(naming.log_ids)

    logs, species = await asyncio.to_thread(look_up)
    if not logs:
        raise HTTPException(404, "there is no such log in the history")
    corrected = await _correct_loads(site, logs, species, caller.name)
    # After the corrections, since the later of the two is the one that training takes.
    await asyncio.to_thread(store)
    return NamingOutcome(species=species, log_count=len(logs), corrected_count=corrected)


@router.post("/api/species/skips")
@needs("scaler")
def skip_logs(trainer: Trainer, passed: PassedOver) -> PassedOver:
    """Stop offering logs that cannot be named from their pictures."""
    trainer.withdraw(passed.log_ids)
    return passed


@router.post("/api/species/training", status_code=202)
def start_training(trainer: Trainer, caller: Caller) -> SpeciesModels:
    """Train a species model on the history. It is not used until someone switches to it."""
    trainer.train(caller.name)
    return trainer.models()


@router.post("/api/species/model")
def switch_model(trainer: Trainer, caller: Caller, wanted: WantedModel) -> SpeciesModels:
    """Name new logs with this model. Earlier logs keep their names and versions."""
    trainer.switch(wanted.version, caller.name)
    return trainer.models()


async def _correct_loads(site: Site, logs: list[StoredLog], species: str | None, by: str) -> int:
    by_load: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for each in logs:
        if each.delivery and each.log.kind == "truck" and each.delivery.status("truck") == "open":
            by_load[each.delivery.id, species or each.log.species].append(each.log.id)
    corrected = 0
    for (delivery_id, name), log_ids in by_load.items():
        change = SetSpecies(action="set_species", log_ids=log_ids, species=name)
        try:
            # A load may refuse, as when another view has taken these ends' place.
            with suppress(InputError):
                await site.correct(
                    delivery_id, "truck", change, by=by, reason="On the Species page"
                )
                corrected += len(log_ids)
        except HTTPException:
            # The volume stage is away, and each further load would wait for it as long.
            break
    return corrected


def _spellings(db: sqlite3.Connection, models: SpeciesModels) -> dict[str, str]:
    in_use = [
        name for each in models.models if each.version == models.in_use for name in each.species
    ]
    return {species_key(name): name for name in reversed([*in_use, *names_in_use(db)])}
