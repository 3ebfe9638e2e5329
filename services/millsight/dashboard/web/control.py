"""Entering caliper readings, what they show, and putting the measured tolerance to use."""

import asyncio
import sqlite3
import uuid
from datetime import UTC, datetime
from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import Response
from pydantic import BaseModel, Field, model_validator

from millsight.dashboard.history.control import (
    LEAST_LOADS,
    LEAST_LOGS_A_LOAD,
    CaliperReading,
    Control,
    ControlledLog,
    control,
    controlled_logs_of,
    store_readings,
    store_tolerance,
)
from millsight.dashboard.history.loads import conveyor_ends, gate_ends, stored_load
from millsight.dashboard.web.access import Caller, needs
from millsight.dashboard.web.downloads import Span
from millsight.dashboard.web.loads import only_load
from millsight.dashboard.web.site import ThisSite, found
from millsight.errors import InputError
from millsight.events.base import CameraKind
from millsight.events.deliveries import CameraTolerance
from millsight.streams.messages import Message

router = APIRouter()


class Calipers(BaseModel):
    readings: list[CaliperReading] = Field(min_length=1, max_length=1000)
    """The fields of one reading will also do."""

    @model_validator(mode="before")
    @classmethod
    def _allow_one(cls, given: Any) -> Any:
        return {"readings": [given]} if isinstance(given, dict) and "number" in given else given


class ToleranceChoice(BaseModel):
    camera_id: str
    use: Literal["measured", "assumed"]


@router.post("/api/loads/{event_id:path}/calipers")
@needs("scaler")
def enter_calipers(
    site: ThisSite,
    caller: Caller,
    event_id: str,
    calipers: Calipers,
    kind: CameraKind | None = None,
) -> list[ControlledLog]:
    """Give caliper diameters for some ends of a load. They change none of its figures."""
    event_id = only_load(site, event_id, kind).id
    with site.history.writing() as db:
        load, ends = found(stored_load(db, event_id), "load"), gate_ends(db, event_id)
        for reading in calipers.readings if load.kind == "conveyor" else ():
            ends += conveyor_ends(db, event_id, 1, reading.number - 1)
        store_readings(db, load, ends, calipers.readings, caller.name, datetime.now(UTC))
        entered = controlled_logs_of(db, event_id)
    site.stage.changes.update(["control"])
    return entered


@router.get("/api/control")
def get_control(site: ThisSite, during: Span) -> Control:
    """Camera against caliper: the bias by camera, diameter class and month, and each log."""
    with site.history.reading() as db:
        return control(db, during, site.zone)


@router.post("/api/control/tolerance")
async def choose_tolerance(
    site: ThisSite, caller: Caller, during: Span, choice: ToleranceChoice
) -> CameraTolerance:
    """Have a camera's next loads take their interval from the measured or the assumed tolerance."""
    tolerance = None
    if choice.use == "measured":
        cameras = (await asyncio.to_thread(get_control, site, during)).by_camera
        tolerance = next((c.tolerance for c in cameras if c.name == choice.camera_id), None)
        if tolerance is None:
            raise InputError(
                f"this camera needs calipers on {LEAST_LOGS_A_LOAD} logs "
                f"in each of {LEAST_LOADS} loads first"
            )
    chosen = CameraTolerance(
        id=uuid.uuid4().hex[:24],
        camera_id=choice.camera_id,
        tolerance=tolerance,
        by=caller.name,
        at=datetime.now(UTC),
    )

    def store() -> None:
        with site.history.writing() as db:
            store_tolerance(db, chosen)

    await site.publish(Message.of(chosen))
    await asyncio.to_thread(store)
    site.stage.changes.update(["control"])
    return chosen


@router.get("/control", include_in_schema=False)
def control_page(request: Request, site: ThisSite, during: Span) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        least = {"least_loads": LEAST_LOADS, "least_logs": LEAST_LOGS_A_LOAD}
        return least | {"control": control(db, during, site.zone), "days": request.query_params}

    return site.page(request, "control.html", gather, "control")
