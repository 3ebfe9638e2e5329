"""The gate: a load is opened on a live camera, and closed. The tracker is told on the frames topic.

The stream is told before the history is. If a request fails in between, it can simply be repeated.
"""

import asyncio
import sqlite3
from datetime import UTC, datetime
from typing import Annotated, Any, get_args

from fastapi import APIRouter, HTTPException, Path, Request
from fastapi.responses import Response
from pydantic import ConfigDict, model_validator

from millsight.dashboard.history.calls import (
    CalledLoad,
    called_cameras,
    calls_of,
    find_call,
    store_closing,
    store_opening,
)
from millsight.dashboard.web.access import Caller, needs
from millsight.dashboard.web.site import Site, ThisSite, found
from millsight.dashboard.web.uploading import sent_by_hand
from millsight.events.base import CameraKind, Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.events.manifests import LogLength, Manifest, Name
from millsight.streams.messages import Message

router = APIRouter()

_LOAD = "/api/cameras/{camera:path}/load"
CALLS_SHOWN = 4
MEASURING_S = 20
"""A load that has not come this long after its closing is said to be missing."""


class Arrival(Manifest):
    """A load's number, and whatever else is known of it."""

    model_config = ConfigDict(extra="forbid")

    log_length_m: LogLength | None = None
    """In place of `log_lengths_m`, if all stacks have one length."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, fields: Any) -> Any:
        """A weighbridge sends its whole record, with 0 for what it has not weighed yet."""
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value or name == "load_id"}

    def as_manifest(self) -> Manifest:
        lengths = {"log_lengths_m": [self.log_length_m]} if self.log_length_m else {}
        return Manifest(load_id=self.load_id, **lengths | self.given)


@router.get("/gate", include_in_schema=False)
@needs("scaler")
def gate_page(request: Request, site: ThisSite) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, object]:
        kinds = _cameras(site, db)
        gates_first = sorted(kinds, key=lambda name: (kinds[name] != "truck", name))
        return {
            "kinds": {name: kinds[name] for name in gates_first},
            "views": {view.camera_id: view for view in site.stage.cameras.views(datetime.now(UTC))},
            "calls": {name: calls_of(db, name, CALLS_SHOWN) for name in kinds},
        }

    return site.page(request, "gate.html", gather, ticking=True)


@router.get("/gate/{number}", include_in_schema=False)
@needs("scaler")
def closed_page(
    request: Request, site: ThisSite, number: Annotated[int, Path(ge=1, le=2**62)]
) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, object]:
        call, now = found(find_call(db, number), "load"), datetime.now(UTC)
        return {
            "call": call,
            "is_late": (now - (call.closed_at or now)).total_seconds() > MEASURING_S,
        }

    return site.page(request, "gate_closed.html", gather, ticking=True)


@router.get(_LOAD)
def get_called_load(site: ThisSite, camera: str) -> CalledLoad:
    """The load that is open on a camera, or else the last one that was."""
    _, calls = _camera(site, camera)
    if not calls:
        raise HTTPException(404, f"no load has been opened on camera {camera}")
    return calls[0]


@router.post(_LOAD)
@needs("scaler")
async def open_load(site: ThisSite, caller: Caller, camera: str, arrival: Arrival) -> CalledLoad:
    """Give a camera's wood this number until it is closed. Sent again, it adds to the manifest."""
    manifest = arrival.as_manifest()
    async with site.calling:
        kind, calls = await asyncio.to_thread(_camera, site, camera)
        known = Manifest(load_id=manifest.load_id)
        if calls and not calls[0].closed_at and calls[0].load_id == manifest.load_id:
            known = calls[0].manifest
        merged = known.corrected_by(manifest)
        _check_weights(merged)
        if merged.given != known.given:
            await site.publish(sent_by_hand(merged, caller.name))
        await _tell(site, camera, FrameHeaders(opens=True, load_id=manifest.load_id))

        def store() -> CalledLoad:
            with site.history.writing() as db:
                store_opening(db, camera, kind, merged, caller.name, datetime.now(UTC))
                return calls_of(db, camera, 1)[0]

        return await asyncio.to_thread(store)


@router.delete(_LOAD)
@needs("scaler")
async def close_load(site: ThisSite, camera: str, load_id: Name | None = None) -> CalledLoad:
    """Close the load, which is measured at once. With `load_id`, no other load is closed."""
    async with site.calling:
        _, calls = await asyncio.to_thread(_camera, site, camera)
        call = next((each for each in calls if load_id in (None, each.load_id)), None)
        # Even if none seems to be open: the answer to an opening may have been lost.
        await _tell(site, camera, FrameHeaders(closes="load_end", load_id=load_id))
        if call is None:
            which = f"load {load_id} is not" if load_id else "no load is"
            raise HTTPException(409, f"{which} open on camera {camera}")

        def store() -> CalledLoad:
            with site.history.writing() as db:
                store_closing(db, camera, datetime.now(UTC))
                return calls_of(db, camera, 1)[0]

        return call if call.closed_at else await asyncio.to_thread(store)


def _cameras(site: Site, db: sqlite3.Connection) -> dict[str, CameraKind]:
    """Those of the settings, those that have sent a frame, and those that have had a load."""
    views = site.stage.cameras.views(datetime.now(UTC))
    return called_cameras(db) | {view.camera_id: view.kind for view in views}


def _camera(site: Site, camera_id: str) -> tuple[CameraKind, list[CalledLoad]]:
    with site.history.reading() as db:
        kinds = _cameras(site, db)
        if camera_id not in kinds:
            others = f"there are {', '.join(kinds)}" if kinds else "none has sent a frame"
            raise HTTPException(404, f"there is no camera {camera_id} in the settings; {others}")
        return kinds[camera_id], calls_of(db, camera_id)


def _check_weights(manifest: Manifest) -> None:
    gross_kg, tare_kg = manifest.gross_weight_kg, manifest.tare_weight_kg
    if gross_kg and tare_kg and tare_kg >= gross_kg:
        raise HTTPException(422, "tare_weight_kg: must be less than the gross weight")


async def _tell(site: Site, camera_id: str, headers: FrameHeaders) -> None:
    """The detector keeps each kind's state apart, and frames yet to come may say their own kind."""
    for kind in get_args(CameraKind):
        written = headers.model_copy(update={"kind": kind}).write()
        await site.publish(Message(Topic.FRAMES, camera_id, b"", written, kind == "conveyor"))
