"""The statement that suppliers are paid on."""

import sqlite3
from datetime import timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response

from millsight.dashboard.history.search import LoadFilter
from millsight.dashboard.history.statement import Statement, StatementQuery, statement
from millsight.dashboard.periods import today
from millsight.dashboard.web.loads import kind_asked_for
from millsight.dashboard.web.site import Site, ThisSite
from millsight.scaling.classes import DiameterClasses

router = APIRouter()

LINES_SHOWN = 600
"""With more, the page has the suppliers' totals, and each opens on a page of its own."""

Wanted = Annotated[StatementQuery, Query()]


@router.get("/api/statement")
def get_statement(site: ThisSite, wanted: Wanted) -> Statement:
    """A month or some days by supplier, species and diameter class; approved apart from open."""
    with site.history.reading() as db:
        return _statement(site, db, wanted.loads)


@router.get("/statement", include_in_schema=False)
def statement_page(request: Request, site: ThisSite, query: Wanted) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        this_month = today(site.zone).replace(day=1)
        period = query
        if not (query.first_day or query.last_day):
            period = StatementQuery(month=f"{this_month:%Y-%m}", supplier=query.supplier)
        wanted = period.loads.model_copy(update={"kind": kind_asked_for(request, db, query.kind)})
        month = (wanted.first_day or wanted.last_day or this_month).replace(day=1)
        made = _statement(site, db, wanted)
        line_count = sum(len(subtotal.lines) for subtotal in made.subtotals)
        return {
            "query": wanted,
            "statement": made,
            "shows_lines": line_count <= LINES_SHOWN or len(made.by_supplier()) == 1,
            "months": (month - timedelta(1), month + timedelta(31)),
        }

    return site.page(request, "statement.html", gather, "loads")


def _statement(site: Site, db: sqlite3.Connection, wanted: LoadFilter) -> Statement:
    classes = DiameterClasses(site.settings.scaling.diameter_classes)
    return statement(db, wanted, site.zone, classes.names)
