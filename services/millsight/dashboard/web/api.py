"""The JSON API. The pages show the same records, and make their changes through it."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import Response

from millsight.dashboard.cameras import CameraView
from millsight.dashboard.history.alerts import (
    AlertCase,
    AlertState,
    ListedAlert,
    Review,
    add_review,
    alert_case,
    confirmations,
    list_alerts,
)
from millsight.dashboard.history.database import one
from millsight.dashboard.history.sorting import SortingLine, sorting_line
from millsight.dashboard.history.tallies import Tallies
from millsight.dashboard.history.volumes import Volumes, volumes
from millsight.dashboard.periods import Day, Period, today
from millsight.dashboard.web.access import Caller, needs
from millsight.dashboard.web.site import ThisSite, found
from millsight.events.alerts import AlertReview
from millsight.events.base import CameraKind
from millsight.streams.messages import Message

router = APIRouter(prefix="/api")


@router.get("/volumes")
def get_volumes(
    site: ThisSite,
    kind: CameraKind = "truck",
    day: Day | None = None,
    days: Annotated[int, Query(ge=1, le=31)] = 1,
) -> Volumes:
    """Wood at the gate (truck) or on the conveyor, in the days that end with `day` or today."""
    with site.history.reading() as db:
        return volumes(db, kind, Period(day or today(site.zone), days, site.zone))


@router.get("/cameras")
def get_cameras(site: ThisSite) -> list[CameraView]:
    """How each camera is doing, with the outlines of its latest preview."""
    return site.stage.cameras.views(datetime.now(UTC))


@router.get("/sorting")
def get_sorting(site: ThisSite, day: Day | None = None, camera: str | None = None) -> SortingLine:
    """One day's bins, latency and last decisions: of one camera, or of all."""
    with site.history.reading() as db:
        return sorting_line(db, Period(day or today(site.zone), 1, site.zone), camera)


@router.get("/alerts")
def get_alerts(
    site: ThisSite,
    state: AlertState | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[ListedAlert]:
    """Alerts, newest first."""
    with site.history.reading() as db:
        return list_alerts(db, state, limit, offset)


@router.get("/alerts/{alert_id}")
def get_alert(site: ThisSite, alert_id: str) -> AlertCase:
    """One alert with its evidence and reviews."""
    with site.history.reading() as db:
        return found(alert_case(db, alert_id), "alert")


@router.post("/alerts/{alert_id}/reviews")
@needs("scaler")
async def review_alert(site: ThisSite, caller: Caller, alert_id: str, review: Review) -> AlertCase:
    """Confirm, dismiss or reopen an alert, with a note. Earlier reviews are kept."""
    # Only those who have no account may say who they are, and it shows that they had none.
    is_claimed = review.name and not caller.has_account
    name = f"{review.name} ({caller.name})" if is_claimed else caller.name
    review = review.model_copy(update={"name": name})

    def store() -> list[AlertReview]:
        with site.history.writing() as db:
            add_review(db, found(alert_case(db, alert_id), "alert"), review, datetime.now(UTC))
            tallies = Tallies(db)
            tallies.deliveries.add(one(db, "SELECT delivery FROM alerts WHERE id = ?", alert_id))
            tallies.update()
            return confirmations(db, alert_id)

    news = await asyncio.to_thread(store)
    site.stage.changes.update(["alerts"])
    for each in news:
        await site.publish(Message.of(each))
    return await asyncio.to_thread(get_alert, site, alert_id)


@router.get("/pictures/{picture_id:path}", response_class=Response)
async def get_picture(site: ThisSite, picture_id: str) -> Response:
    """A crop, a face or a recent preview, as JPEG."""

    def stored() -> bytes | None:
        with site.history.reading() as db:
            jpeg: bytes | None = one(db, "SELECT jpeg FROM pictures WHERE id = ?", picture_id)
        return jpeg

    # Every viewer asks for every preview, so those are answered without waking a thread.
    jpeg = site.stage.cameras.picture(picture_id) or await asyncio.to_thread(stored)
    headers = {"cache-control": "private, max-age=600"}
    return Response(found(jpeg, "picture"), headers=headers, media_type="image/jpeg")
