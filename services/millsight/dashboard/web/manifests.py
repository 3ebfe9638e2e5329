"""Manifests that are typed in, and those that have no load yet."""

import asyncio
import sqlite3
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import Response
from pydantic import ConfigDict

from millsight.dashboard.history.database import one
from millsight.dashboard.history.deliveries import WaitingManifest, waiting_manifests
from millsight.dashboard.history.loads import loads_without_manifest
from millsight.dashboard.web.access import Caller, needs
from millsight.dashboard.web.loads import grounds_of
from millsight.dashboard.web.site import ThisSite, found
from millsight.dashboard.web.uploading import sent_by_hand
from millsight.events.corrections import Change
from millsight.events.manifests import Manifest

router = APIRouter()

MANIFESTS_SHOWN = 200


class TypedManifest(Manifest):
    """A misspelt field is refused, where an event would pass over it."""

    model_config = ConfigDict(extra="forbid")


@router.get("/manifests", include_in_schema=False)
def manifests_page(request: Request, site: ThisSite) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        waiting = waiting_manifests(db, MANIFESTS_SHOWN + 1)
        return {"waiting": waiting, "limit": MANIFESTS_SHOWN, "loads": loads_without_manifest(db)}

    return site.page(request, "manifests.html", gather, "deliveries", "loads")


@router.get("/api/manifests")
def get_waiting_manifests(site: ThisSite) -> list[WaitingManifest]:
    """The latest 1,000 manifests that have no load, newest first."""
    with site.history.reading() as db:
        return waiting_manifests(db)


@router.post("/api/manifests/typed", status_code=202)
@needs("scaler")
async def type_manifest(site: ThisSite, caller: Caller, manifest: TypedManifest) -> Manifest:
    """Send one manifest. It joins the load that has its `load_id`, or waits for one."""
    await site.publish(sent_by_hand(manifest, caller.name))
    return manifest


@router.post("/api/manifests/{delivery_id}/edits")
@needs("scaler")
async def edit_waiting_manifest(
    request: Request, site: ThisSite, caller: Caller, delivery_id: str, change: Change
) -> list[WaitingManifest]:
    """Change a manifest that has no load: `declare`, `rename`, `remove_manifest`, `enter_stack`."""
    grounds = await grounds_of(request, change)

    def still_waits() -> int | None:
        with site.history.reading() as db:
            waits: int | None = one(
                db, "SELECT 1 FROM deliveries WHERE id = ? AND waiting", delivery_id
            )
        return waits

    found(await asyncio.to_thread(still_waits), "waiting manifest")
    await site.correct(delivery_id, "truck", change, by=caller.name, reason=grounds.reason)
    return await asyncio.to_thread(get_waiting_manifests, site)
