"""The pages."""

import sqlite3
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response

from millsight.dashboard.history.alerts import AlertState, alert_case, list_alerts
from millsight.dashboard.history.search import latest_loads
from millsight.dashboard.history.sorting import sorting_cameras, sorting_line
from millsight.dashboard.history.uploads import SentPhoto, outcome_of
from millsight.dashboard.history.volumes import latest_wood_at, volumes
from millsight.dashboard.periods import Day, Period, local_time, today
from millsight.dashboard.web.access import needs
from millsight.dashboard.web.setting_up import Setup
from millsight.dashboard.web.site import Site, ThisSite, found
from millsight.dashboard.wording import PLACES

router = APIRouter(include_in_schema=False)
Context = dict[str, Any]

ALERTS_ON_A_PAGE = 50


@router.get("/")
def overview(
    request: Request,
    site: ThisSite,
    day: Day | None = None,
    days: Annotated[int, Query(ge=1, le=31)] = 1,
) -> Response:
    def gather(db: sqlite3.Connection) -> Context:
        context, latest = _with_period(site, day, days), latest_wood_at(db)
        return context | {
            "volumes": {kind: volumes(db, kind, context["period"]) for kind in PLACES},
            "latest_day": latest and local_time(latest, site.zone).date(),
            "alerts": list_alerts(db, "open", 3),
            "loads": latest_loads(db, 5),
            "cameras": site.stage.cameras.views(datetime.now(UTC)),
        }

    return site.page(request, "overview.html", gather, ticking=True)


@router.get("/cameras")
def cameras(request: Request, site: ThisSite) -> Response:
    def gather(db: sqlite3.Connection) -> Context:
        return {"cameras": site.stage.cameras.views(datetime.now(UTC))}

    return site.page(request, "cameras.html", gather, ticking=True)


@router.get("/sorting")
def sorting(
    request: Request,
    site: ThisSite,
    setup: Setup,
    day: Day | None = None,
    camera: str | None = None,
) -> Response:
    def gather(db: sqlite3.Connection) -> Context:
        context = _with_period(site, day, 1)
        belts = (name for name, each in site.settings.cameras.items() if each.kind == "conveyor")
        return context | {
            "line": sorting_line(db, context["period"], camera),
            "camera": camera,
            "cameras": sorted({*belts, *sorting_cameras(db, context["period"])}),
            "plan": setup.plan(),
            "thumbnail": site.thumbnail,
            "max_clock_skew_ms": site.settings.sorting.max_clock_skew_ms,
        }

    return site.page(request, "sorting.html", gather, "decisions", "pictures")


@router.get("/alerts")
def alerts(
    request: Request,
    site: ThisSite,
    state: AlertState = "open",
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Response:
    def gather(db: sqlite3.Connection) -> Context:
        listed = list_alerts(db, state, ALERTS_ON_A_PAGE, offset)
        return {"alerts": listed, "state": state, "offset": offset, "limit": ALERTS_ON_A_PAGE}

    return site.page(request, "alerts.html", gather)


@router.get("/alerts/{alert_id}")
def alert(request: Request, site: ThisSite, alert_id: str) -> Response:
    def gather(db: sqlite3.Connection) -> Context:
        case = found(alert_case(db, alert_id), "alert")
        return {"case": case, "asks_name": not site.accounts.has_users}

    return site.page(request, "alert.html", gather, "loads", "logs", "pictures")


@router.get("/upload")
@needs("scaler")
def upload(request: Request, site: ThisSite) -> Response:
    return site.page(request, "upload.html", lambda db: {})


@router.get("/upload/sent")
def upload_sent(request: Request, site: ThisSite, sent: Annotated[SentPhoto, Query()]) -> Response:
    def gather(db: sqlite3.Connection) -> Context:
        return {"load_id": sent.load_id, "outcome": outcome_of(db, sent, list(site.stage.uploads))}

    return site.page(request, "upload_sent.html", gather, "loads", "logs", ticking=True)


@router.get("/api")
def api_reference(request: Request, site: ThisSite) -> Response:
    return site.page(request, "api.html", lambda db: {"api": request.app.openapi()})


def _with_period(site: Site, day: Day | None, days: int) -> Context:
    now = today(site.zone)
    return {"period": Period(day or now, days, site.zone), "today": now, "a_day": timedelta(1)}
