"""The web application: pages, and the JSON API that makes every change."""

from functools import partial
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from millsight.dashboard.accounts import Accounts
from millsight.dashboard.setup import Commissioner
from millsight.dashboard.species import SpeciesTrainer
from millsight.dashboard.stage import DashboardStage
from millsight.dashboard.uploads import MOST_PHOTOS
from millsight.dashboard.web import (
    alerts,
    control,
    downloads,
    gate,
    loads,
    manifests,
    overview,
    people,
    pictures,
    review,
    setting_up,
    sign_in,
    species,
    statement,
    uploading,
)
from millsight.dashboard.web.access import check_role
from millsight.dashboard.web.guard import Guard
from millsight.dashboard.web.lock import is_loopback
from millsight.dashboard.web.reference import REFUSALS, describe
from millsight.dashboard.web.refusals import EXPLAINED_ERRORS, check_query, explain_refusal
from millsight.dashboard.web.site import Site
from millsight.errors import UsageError
from millsight.streams.publisher import Publisher

# The fields of a form, beside its files.
_FORM_ROOM_BYTES = 10_000


def create_app(
    stage: DashboardStage,
    publisher: Publisher,
    species_trainer: SpeciesTrainer,
    commissioner: Commissioner,
    host: str = "127.0.0.1",
) -> FastAPI:
    """The app for a server that listens on `host`."""
    accounts = Accounts(stage.settings)
    if not (accounts.needs_sign_in or is_loopback(host)):
        raise UsageError(
            f"the dashboard would be open to anyone who can reach {host}: add a user with "
            "`millsight users add`, or set dashboard.password or MILLSIGHT_DASHBOARD__PASSWORD"
        )
    app = FastAPI(
        title="millsight",
        version=version("millsight"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # These two load their scripts from the internet.
        redoc_url=None,
        dependencies=[Depends(check_role), Depends(check_query)],
        responses=REFUSALS,
        form_limits={"max_files": MOST_PHOTOS, "max_fields": 20},
    )
    site = app.state.site = Site(stage, publisher, species_trainer, commissioner, accounts)
    # The exports come first, since a load's address would take theirs too.
    scale_house = (downloads, gate, loads, review, manifests, uploading, statement, control, alerts)
    upkeep = (species, setting_up, people, sign_in)
    for module in (*scale_house, overview, pictures, *upkeep):
        app.include_router(module.router)
    app.openapi = partial(describe, app)  # type: ignore[method-assign]
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for error_type in EXPLAINED_ERRORS:
        app.add_exception_handler(error_type, explain_refusal)
    limit_bytes = stage.settings.dashboard.upload_limit_mb * 1_000_000 + _FORM_ROOM_BYTES
    # The guard names the limit to those who declare a length. This stops the rest.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=limit_bytes)
    app.add_middleware(Guard, lock=site.lock, limit_bytes=limit_bytes)
    return app
