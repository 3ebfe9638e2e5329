"""The queue of open loads, and approving those that nothing holds."""

import asyncio
import sqlite3
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict, Field

from millsight.dashboard.history.loads import StoredLoad, loads_named, stored_load
from millsight.dashboard.history.search import LoadFilter, LoadQuery, find_loads
from millsight.dashboard.web.access import Caller, needs
from millsight.dashboard.web.loads import kind_asked_for
from millsight.dashboard.web.site import Site, ThisSite
from millsight.errors import InputError
from millsight.events.corrections import SetStatus

router = APIRouter()

HELD_SHOWN = 25
READY_SHOWN = 100
MOST_APPROVALS = 500
APPROVALS_AT_A_TIME = 10


class Approvals(BaseModel):
    model_config = ConfigDict(extra="forbid")

    revisions: dict[str, int] | None = Field(
        None,
        max_length=MOST_APPROVALS,
        description="The revision seen of each load, by its `id`. By default, all that match.",
    )


class Approved(BaseModel):
    approved: list[str]
    refused: dict[str, str]
    """Why, by each load's `id`."""
    left: int
    """Loads that match and are still ready. One call approves 500 at most."""


@router.get("/review", include_in_schema=False)
def review_page(request: Request, site: ThisSite, query: Annotated[LoadQuery, Query()]) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        wanted = query.model_copy(update={"kind": kind_asked_for(request, db, query.kind)})
        held, ready = (
            find_loads(db, wanted.model_copy(update=part), site.zone, oldest_first=True)
            for part in (
                {"status": "held", "limit": HELD_SHOWN},
                {"status": "ready", "limit": READY_SHOWN, "offset": 0},
            )
        )
        loads = {each.id: stored_load(db, each.id) for each in held.loads}
        names = LoadFilter.model_fields.keys() - {"status"}
        filters = wanted.model_dump(include=names, exclude_defaults=True)
        return {
            "query": wanted,
            "held": held,
            "limit": HELD_SHOWN,
            "loads": loads,
            "ready": ready,
            "revisions": {each.id: each.revision for each in ready.loads},
            "filters": filters,
        }

    return site.page(request, "review.html", gather, "loads")


@router.post("/api/approvals")
@needs("scaler")
async def approve_ready_loads(
    site: ThisSite, caller: Caller, wanted: Annotated[LoadFilter, Query()], approvals: Approvals
) -> Approved:
    """Approve the open loads that match and that have a volume, no doubt and no alert."""
    if wanted.status not in (None, "open", "ready"):
        raise InputError("status: only ready loads are approved together, so leave it out")
    ready, _ = await asyncio.to_thread(_ready_loads, site, wanted)
    seen = approvals.revisions
    if seen is None:
        seen = {event_id: revision for event_id, (_, revision) in ready.items()}
    refused = dict.fromkeys(seen.keys() - ready.keys(), "it is not ready to approve")
    turn = asyncio.Semaphore(APPROVALS_AT_A_TIME)

    async def approve(load: StoredLoad) -> None:
        change = SetStatus(action="approve")
        try:
            async with turn:
                await site.correct(
                    load.delivery_id, load.kind, change, by=caller.name, revision=seen[load.id]
                )
        except InputError as refusal:
            refused[load.id] = str(refusal)

    await asyncio.gather(*(approve(load) for load, _ in ready.values() if load.id in seen))
    _, left = await asyncio.to_thread(_ready_loads, site, wanted)
    return Approved(
        approved=[id_ for id_ in seen if id_ not in refused], refused=refused, left=left
    )


def _ready_loads(site: Site, wanted: LoadFilter) -> tuple[dict[str, tuple[StoredLoad, int]], int]:
    """The oldest, each with its revision; and how many there are in all."""
    query = LoadQuery(**wanted.model_dump() | {"status": "ready", "limit": MOST_APPROVALS})
    with site.history.reading() as db:
        ready = find_loads(db, query, site.zone, oldest_first=True)
        loads = {
            each.id: (loads_named(db, each.id, None)[0], each.revision) for each in ready.loads
        }
    return loads, ready.load_count
