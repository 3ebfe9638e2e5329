"""Set-up and the sort plan: the pages and routes that change the settings file."""

import sqlite3
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from fastapi.responses import Response

from millsight.config.calibration import Calibration
from millsight.dashboard.history.sorting import latest_belt_logs
from millsight.dashboard.setup import (
    CameraChange,
    CameraSetup,
    Commissioner,
    Look,
    Plan,
    PlanChange,
    PlanPreview,
    ScaleMarks,
)
from millsight.dashboard.web.access import needs
from millsight.dashboard.web.site import ThisSite, found

router = APIRouter()


async def _commissioner_of(site: ThisSite) -> Commissioner:
    return site.commissioner


Setup = Annotated[Commissioner, Depends(_commissioner_of)]


@router.get("/setup", include_in_schema=False)
@needs("administrator")
def setup_page(request: Request, site: ThisSite, setup: Setup) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        return {"cameras": setup.cameras(), "settings_file": setup.settings_file}

    return site.page(request, "setup.html", gather)


@router.get("/setup/camera", include_in_schema=False)
@needs("administrator")
def camera_page(
    request: Request, site: ThisSite, setup: Setup, name: str | None = None
) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, Any]:
        cameras = {camera.camera_id: camera for camera in setup.cameras()}
        camera = found(cameras.get(name), "camera", "settings") if name else None
        return {"camera": camera, "names": list(cameras)}

    return site.page(request, "setup_camera.html", gather)


@router.get("/api/setup/cameras")
@needs("administrator")
def get_camera_settings(setup: Setup) -> list[CameraSetup]:
    """Each camera's settings. Of an address, only the host is shown."""
    return setup.cameras()


@router.put("/api/setup/cameras/{camera}")
def save_camera(setup: Setup, camera: str, change: CameraChange) -> CameraSetup:
    """Add a camera to the settings file, or change the fields given. It takes effect at once."""
    return setup.save_camera(camera, change)


@router.delete("/api/setup/cameras/{camera}")
def remove_camera(setup: Setup, camera: str) -> list[CameraSetup]:
    """Stop reading a camera, and take it out of the settings file. Its loads stay."""
    known = {each.camera_id: each for each in setup.cameras()}
    setup.remove_camera(found(known.get(camera), "camera", "settings").camera_id)
    return setup.cameras()


@router.post("/api/setup/cameras/{camera}/look")
def try_camera(
    setup: Setup, camera: str, change: CameraChange, picture_id: str | None = None
) -> Look:
    """Try a change on the camera's newest picture, or on an earlier one. Nothing is saved."""
    return setup.look(camera, change, picture_id)


@router.post("/api/setup/cameras/{camera}/scale")
def find_scale(setup: Setup, camera: str, marks: ScaleMarks) -> Calibration:
    """Work out a calibration from marks on a picture. Nothing is saved."""
    return setup.find_scale(camera, marks)


@router.get("/api/sorting/plan")
def get_plan(setup: Setup) -> Plan:
    """The sort plan in force, and what is probably a mistake in it."""
    return setup.plan()


@router.post("/api/sorting/plan/preview")
def preview_plan(site: ThisSite, setup: Setup, change: PlanChange) -> PlanPreview:
    """Where the last thousand logs would have gone by another plan. Nothing is saved."""
    with site.history.reading() as db:
        logs = latest_belt_logs(db)
    return setup.preview_plan(change, logs)


@router.put("/api/sorting/plan")
def save_plan(setup: Setup, change: PlanChange) -> Plan:
    """Write the sort plan into the settings file. It takes effect at once."""
    return setup.save_plan(change)
