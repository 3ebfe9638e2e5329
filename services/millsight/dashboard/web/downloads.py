"""The CSV exports."""

import re
from collections.abc import Iterable
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from fastapi.responses import Response, StreamingResponse

from millsight.dashboard.history.exports import Exports, ends_csv
from millsight.dashboard.history.loads import load_case
from millsight.dashboard.history.search import LoadFilter
from millsight.dashboard.periods import Day, span
from millsight.dashboard.web.site import Site, ThisSite, found
from millsight.events.base import CameraKind

router = APIRouter(prefix="/api", default_response_class=StreamingResponse)


def _span(
    site: ThisSite, first_day: Day | None = None, last_day: Day | None = None
) -> tuple[int, int]:
    return span(first_day, last_day, site.zone)


Span = Annotated[tuple[int, int], Depends(_span)]


@router.get("/loads.csv")
def export_loads(site: ThisSite, wanted: Annotated[LoadFilter, Query()]) -> Response:
    """Loads that match, with the scaler's edits."""
    return _download(site, f"{wanted.kind}-loads", Exports(site.history, site.zone).loads(wanted))


@router.get("/loads/{event_id}/ends.csv")
def export_ends(site: ThisSite, event_id: str) -> Response:
    """Every end of one load. At the gate: numbered as in its picture, with the scaler's edits."""
    with site.history.reading() as db:
        case = found(load_case(db, event_id), "load")
    load = case.load
    lines: Iterable[str] = [ends_csv(case)]
    if load.kind == "conveyor":
        during = int(load.started_at.timestamp()) - 3601, int(load.ended_at.timestamp()) + 3602
        lines = Exports(site.history, site.zone).conveyor_logs(during, load.id)
    return _download(site, f"load-{load.load_id}", lines)


@router.get("/logs.csv")
def export_logs(site: ThisSite, during: Span, kind: CameraKind = "conveyor") -> Response:
    """Each log once, with its part of its load's volume."""
    exports = Exports(site.history, site.zone)
    lines = exports.gate_logs(during) if kind == "truck" else exports.conveyor_logs(during)
    return _download(site, f"{kind}-logs", lines)


@router.get("/decisions.csv")
def export_decisions(site: ThisSite, during: Span) -> Response:
    """The sorting line's decisions."""
    return _download(site, "decisions", Exports(site.history, site.zone).decisions(during))


@router.get("/alerts.csv")
def export_alerts(site: ThisSite, during: Span) -> Response:
    """Alerts, each with its state and last note."""
    return _download(site, "alerts", Exports(site.history, site.zone).alerts(during))


def _download(site: Site, name: str, lines: Iterable[str]) -> Response:
    prefix = "simulated-" if site.settings.dashboard.simulated else ""
    plain_name = re.sub(r"[^A-Za-z0-9-]+", "_", name)[:80]
    disposition = f'attachment; filename="{prefix}{plain_name}.csv"'
    return StreamingResponse(lines, 200, {"content-disposition": disposition}, "text/csv")
