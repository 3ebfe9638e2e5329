"""Alerts, and what people make of them."""

import asyncio
import sqlite3
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response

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
from millsight.dashboard.history.tallies import Tallies
from millsight.dashboard.web.access import Caller, needs
from millsight.dashboard.web.site import ThisSite, found
from millsight.events.alerts import AlertReview
from millsight.streams.messages import Message

router = APIRouter()

ALERTS_ON_A_PAGE = 50


@router.get("/alerts", include_in_schema=False)
def alerts_page(
    request: Request,
    site: ThisSite,
    state: AlertState = "open",
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        listed = list_alerts(db, state, ALERTS_ON_A_PAGE, offset)
        return {"alerts": listed, "state": state, "offset": offset, "limit": ALERTS_ON_A_PAGE}

    return site.page(request, "alerts.html", gather)


@router.get("/alerts/{alert_id}", include_in_schema=False)
def alert_page(request: Request, site: ThisSite, alert_id: str) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        case = found(alert_case(db, alert_id), "alert")
        return {"case": case, "asks_name": not site.accounts.has_users}

    return site.page(request, "alert.html", gather, "loads", "logs", "pictures")


@router.get("/api/alerts")
def get_alerts(
    site: ThisSite,
    state: AlertState | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[ListedAlert]:
    """Alerts, newest first."""
    with site.history.reading() as db:
        return list_alerts(db, state, limit, offset)


@router.get("/api/alerts/{alert_id}")
def get_alert(site: ThisSite, alert_id: str) -> AlertCase:
    """One alert with its evidence and reviews."""
    with site.history.reading() as db:
        return found(alert_case(db, alert_id), "alert")


@router.post("/api/alerts/{alert_id}/reviews")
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
