"""How the mill is doing: its wood, its cameras, its sorting lines, and what is wrong."""

import sqlite3
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response

from millsight.dashboard.cameras import CameraView
from millsight.dashboard.history.alerts import (
    list_alerts,
)
from millsight.dashboard.history.search import latest_loads
from millsight.dashboard.history.sorting import SortingLine, sorting_cameras, sorting_line
from millsight.dashboard.history.volumes import Volumes, latest_wood_at, volumes
from millsight.dashboard.periods import Day, local_time, today
from millsight.dashboard.web.pictures import thumbnail
from millsight.dashboard.web.site import Site, ThisSite
from millsight.dashboard.wording import PLACES
from millsight.events.base import CameraKind
from millsight.telemetry import health

router = APIRouter()


@router.get("/", include_in_schema=False)
def overview_page(
    request: Request,
    site: ThisSite,
    day: Day | None = None,
    days: Annotated[int, Query(ge=1, le=31)] = 1,
) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        context, latest = _with_period(site, day, days), latest_wood_at(db)
        return context | {
            "volumes": {kind: volumes(db, kind, context["period"]) for kind in PLACES},
            "latest_day": latest and local_time(latest, site.zone).date(),
            "alerts": list_alerts(db, "open", 3),
            "loads": latest_loads(db, 5),
            "cameras": site.stage.cameras.views(datetime.now(UTC)),
        }

    return site.page(request, "overview.html", gather, ticking=True)


@router.get("/api/volumes")
def get_volumes(
    site: ThisSite,
    kind: CameraKind = "truck",
    day: Day | None = None,
    days: Annotated[int, Query(ge=1, le=31)] = 1,
) -> Volumes:
    """Wood at the gate (truck) or on the conveyor, in the days that end with `day` or today."""
    with site.history.reading() as db:
        return volumes(db, kind, site.period(day, days))


@router.get("/cameras", include_in_schema=False)
def cameras_page(request: Request, site: ThisSite) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        return {"cameras": site.stage.cameras.views(datetime.now(UTC))}

    return site.page(request, "cameras.html", gather, ticking=True)


@router.get("/api/cameras")
def get_cameras(site: ThisSite) -> list[CameraView]:
    """How each camera is doing, with the outlines of its latest preview."""
    return site.stage.cameras.views(datetime.now(UTC))


@router.get("/sorting", include_in_schema=False)
def sorting_page(
    request: Request,
    site: ThisSite,
    day: Day | None = None,
    camera: str | None = None,
) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        context = _with_period(site, day, 1)
        belts = (name for name, each in site.settings.cameras.items() if each.kind == "conveyor")
        return context | {
            "line": sorting_line(db, context["period"], camera),
            "camera": camera,
            "cameras": sorted({*belts, *sorting_cameras(db, context["period"])}),
            "plan": site.commissioner.plan(),
            "thumbnail": partial(thumbnail, site.history),
            "max_clock_skew_ms": site.settings.sorting.max_clock_skew_ms,
        }

    return site.page(request, "sorting.html", gather, "decisions", "pictures")


@router.get("/api/sorting")
def get_sorting(site: ThisSite, day: Day | None = None, camera: str | None = None) -> SortingLine:
    """One day's bins, latency and last decisions: of one camera, or of all."""
    with site.history.reading() as db:
        return sorting_line(db, site.period(day), camera)


@router.get("/status", include_in_schema=False)
def status_page(request: Request, site: ThisSite) -> Response:
    return site.page(request, "status.html", lambda db: {"cameras": site.settings.cameras})


@router.get("/api/status")
def get_status() -> list[health.Problem]:
    """What is wrong now, with the remedies. A fault makes its process's `/healthz` answer 503."""
    return health.everywhere()


def _with_period(site: Site, day: Day | None, days: int) -> dict[str, Any]:
    return {"period": site.period(day, days), "today": today(site.zone), "a_day": timedelta(1)}
