"""The CSV exports."""

import re
from collections.abc import Iterable
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from fastapi.responses import Response, StreamingResponse
from pydantic import Field

from millsight.dashboard.history.alerts import AlertState
from millsight.dashboard.history.exports import Exports, ends_csv, statement_csv
from millsight.dashboard.history.loads import load_case
from millsight.dashboard.history.search import Blankable, LoadFilter
from millsight.dashboard.history.statement import StatementQuery
from millsight.dashboard.periods import Day, span
from millsight.dashboard.web.loads import latest_load
from millsight.dashboard.web.site import Site, ThisSite, found
from millsight.dashboard.web.statement import get_statement
from millsight.events.base import CameraKind

router = APIRouter(prefix="/api", default_response_class=StreamingResponse)


class LogFilter(LoadFilter):
    kind: CameraKind = Field("conveyor", description="Give truck for the logs of the gate.")


def _span(
    site: ThisSite,
    first_day: Annotated[Blankable[Day], Query()] = None,
    last_day: Annotated[Blankable[Day], Query()] = None,
) -> tuple[int, int]:
    return span(first_day, last_day, site.zone)


Span = Annotated[tuple[int, int], Depends(_span)]


@router.get("/loads.csv")
def export_loads(site: ThisSite, wanted: Annotated[LoadFilter, Query()]) -> Response:
    """Loads that match, with the scaler's edits."""
    return _download(site, f"{wanted.kind}-loads", Exports(site.history, site.zone).loads(wanted))


@router.get("/loads/{event_id:path}/ends.csv")
def export_ends(site: ThisSite, event_id: str, kind: CameraKind | None = None) -> Response:
    """Every end of one load. At the gate: numbered as in its picture, with the scaler's edits."""
    stored = latest_load(site, event_id, kind)
    with site.history.reading() as db:
        case = found(load_case(db, stored.id, 0), "load")
    exports = Exports(site.history, site.zone)
    lines = ends_csv(case) if stored.kind == "truck" else exports.logs_of_conveyor_load(stored.id)
    return _download(site, f"load-{case.load.load_id}", lines)


@router.get("/logs.csv")
def export_logs(site: ThisSite, wanted: Annotated[LogFilter, Query()]) -> Response:
    """Each log of the loads that match, with its part of its load's volume."""
    return _download(site, f"{wanted.kind}-logs", Exports(site.history, site.zone).logs(wanted))


@router.get("/statement.csv")
def export_statement(site: ThisSite, wanted: Annotated[StatementQuery, Query()]) -> Response:
    """The statement's lines. They add up to what loads.csv and logs.csv of the same kind do."""
    name = "-".join(map(str, filter(None, ["statement", wanted.first_day, wanted.last_day])))
    return _download(site, f"{wanted.kind}-{name}", statement_csv(get_statement(site, wanted)))


@router.get("/decisions.csv")
def export_decisions(site: ThisSite, during: Span) -> Response:
    """The sorting line's decisions."""
    return _download(site, "decisions", Exports(site.history, site.zone).decisions(during))


@router.get("/alerts.csv")
def export_alerts(site: ThisSite, during: Span, state: AlertState | None = None) -> Response:
    """Alerts, each with its state and last review."""
    return _download(site, "alerts", Exports(site.history, site.zone).alerts(during, state))


def _download(site: Site, name: str, lines: Iterable[str]) -> Response:
    prefix = "simulated-" if site.settings.dashboard.simulated else ""
    plain_name = re.sub(r"[^A-Za-z0-9-]+", "_", name)[:80]
    disposition = f'attachment; filename="{prefix}{plain_name}.csv"'
    return StreamingResponse(lines, 200, {"content-disposition": disposition}, "text/csv")
