"""Finding loads, showing and correcting one, and telling other programs what has changed."""

import asyncio
import sqlite3
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import RedirectResponse, Response
from pydantic import BaseModel, Field, ValidationError

from millsight.dashboard.history.deliveries import (
    LoadRevision,
    changed_since,
    sequence_before,
    waiting_manifests,
)
from millsight.dashboard.history.loads import (
    CONVEYOR_ENDS_AT_A_TIME,
    LoadCase,
    StoredLoad,
    load_case,
    loads_named,
    neighbours,
)
from millsight.dashboard.history.search import (
    FoundLoads,
    LoadQuery,
    find_loads,
    supplier_names,
    usual_kind,
)
from millsight.dashboard.web.access import Caller, needs
from millsight.dashboard.web.site import Site, ThisSite, found
from millsight.errors import InputError, explain
from millsight.events.base import CameraKind
from millsight.events.corrections import Change, Declare, Reason
from millsight.events.deliveries import MOST_LOGS

router = APIRouter()

CONVEYOR_ENDS_SHOWN = 48
MANIFESTS_OFFERED = 100
_PASSED_OVER = {"by", "face_id"}
"""The caller signs a change, and an end names its own face."""


class Grounds(BaseModel):
    reason: Reason = ""
    revision: int | None = None


class ChangesQuery(BaseModel):
    since: int = Field(0, ge=0, le=2**62, description="The `next` of the last answer.")
    since_time: datetime | None = Field(None, description="To start at a time instead.")
    limit: int = Field(100, ge=1, le=1000)


class Changes(BaseModel):
    changes: list[LoadRevision]
    next: int
    """Keep it, and give it as `since` the next time."""
    more: bool


@router.get("/api/loads")
def search_loads(site: ThisSite, query: Annotated[LoadQuery, Query()]) -> FoundLoads:
    """Loads that match, newest first, with the scaler's edits."""
    with site.history.reading() as db:
        return find_loads(db, query, site.zone)


@router.get("/api/loads/{event_id:path}")
def get_load(
    site: ThisSite,
    event_id: str,
    kind: CameraKind | None = None,
    limit: Annotated[int, Query(ge=0, le=MOST_LOGS)] = CONVEYOR_ENDS_AT_A_TIME,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> LoadCase:
    """One load, as measured and as edited: by its `id`, or the latest with this `load_id`."""
    stored = latest_load(site, event_id, kind)
    with site.history.reading() as db:
        return found(load_case(db, stored.id, limit, offset), "load")


@router.post("/api/loads/{event_id:path}/edits")
@needs("scaler")
async def edit_load(
    request: Request,
    site: ThisSite,
    caller: Caller,
    event_id: str,
    change: Change,
    kind: CameraKind | None = None,
) -> LoadCase:
    """Correct a load. Beside the change, give a `reason`, and the `revision` that was seen."""
    grounds = await grounds_of(request, change)
    load = await asyncio.to_thread(only_load, site, event_id, kind)
    await site.correct(load.delivery_id, load.kind, change, by=caller.name, **dict(grounds))
    return await asyncio.to_thread(get_load, site, load.id)


@router.get("/api/changes")
def get_changes(site: ThisSite, query: Annotated[ChangesQuery, Query()]) -> Changes:
    """Every revision of every load since you last asked, in the order in which they were stored."""
    with site.history.reading() as db:
        since = query.since
        if moment := query.since_time:
            moment = moment.replace(tzinfo=moment.tzinfo or site.zone)
            since = max(since, sequence_before(db, moment))
        changes = changed_since(db, since, query.limit + 1)
    given = changes[: query.limit]
    return Changes(
        changes=given, next=given[-1].sequence if given else since, more=len(changes) > len(given)
    )


@router.get("/loads", include_in_schema=False)
def loads_page(request: Request, site: ThisSite, query: Annotated[LoadQuery, Query()]) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        wanted = query.model_copy(update={"kind": kind_asked_for(request, db, query.kind)})
        loads = find_loads(db, wanted, site.zone)
        return {"query": wanted, "found": loads, "suppliers": supplier_names(db)}

    return site.page(request, "loads.html", gather, "loads")


# Before the load's own page, whose address takes any slashes that its number has.
@router.get("/loads/{event_id:path}/ticket", include_in_schema=False)
def ticket_page(request: Request, site: ThisSite, event_id: str) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        return {"case": found(load_case(db, event_id, 0), "load"), "now": datetime.now(UTC)}

    if (stored := latest_load(site, event_id)).id != event_id:
        return RedirectResponse(f"/loads/{stored.id}/ticket", 303)
    return site.page(request, "ticket.html", gather, "loads", ticking=True)


@router.get("/loads/{event_id:path}", include_in_schema=False)
def load_page(request: Request, site: ThisSite, event_id: str) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        case = found(load_case(db, event_id, CONVEYOR_ENDS_SHOWN), "load")
        return {
            "case": case,
            "neighbours": neighbours(db, case.load),
            "waiting": waiting_manifests(db, MANIFESTS_OFFERED),
        }

    if (stored := latest_load(site, event_id)).id != event_id:
        return RedirectResponse(f"/loads/{stored.id}", 303)
    return site.page(request, "load.html", gather, "loads", "deliveries", "control")


def latest_load(site: Site, name: str, kind: CameraKind | None = None) -> StoredLoad:
    with site.history.reading() as db:
        return found(next(iter(loads_named(db, name, kind)), None), "load")


def only_load(site: Site, name: str, kind: CameraKind | None) -> StoredLoad:
    """A change must not land on another delivery that bears the same label."""
    with site.history.reading() as db:
        loads = loads_named(db, name, kind)
    if len(loads) > 1:
        raise HTTPException(409, f"{len(loads)} loads bear this number; give the `id` of one")
    return found(next(iter(loads), None), "load")


def kind_asked_for(request: Request, db: sqlite3.Connection, kind: CameraKind) -> CameraKind:
    return kind if "kind" in request.query_params else usual_kind(db)


async def grounds_of(request: Request, change: Change) -> Grounds:
    """They stand beside the fields of the change. A misspelt field would be taken for null."""
    sent = await request.json()
    known = change.model_dump().keys() | Grounds.model_fields.keys()
    if unknown := sorted(sent.keys() - known - _PASSED_OVER):
        raise InputError(f"{unknown[0]}: {change.action} has no such field")
    if isinstance(change, Declare):
        read = change.manifest.model_dump().keys()
        if unknown := sorted(sent["manifest"].keys() - read):
            raise InputError(f"{unknown[0]}: a manifest has no such field")
    try:
        return Grounds.model_validate(sent)
    except ValidationError as error:
        raise InputError(explain(error)) from None
