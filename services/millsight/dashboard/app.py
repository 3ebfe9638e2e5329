"""The web application: pages, and the JSON API that makes every change."""

from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from millsight.dashboard.history.database import HistoryError, one
from millsight.dashboard.stage import DashboardStage
from millsight.dashboard.uploads import MOST_PHOTOS
from millsight.dashboard.web import api, downloads, pages, sign_in, uploading
from millsight.dashboard.web.access import check_role
from millsight.dashboard.web.guard import Guard, Lock, is_loopback
from millsight.dashboard.web.site import ManifestParser, Site
from millsight.errors import InputError, UsageError
from millsight.streams.publisher import Publisher

# The fields of a form, beside its files.
_FORM_ROOM_BYTES = 10_000


def create_app(
    stage: DashboardStage,
    publisher: Publisher,
    parse_manifests: ManifestParser,
    host: str = "127.0.0.1",
) -> FastAPI:
    """The app for a server that listens on `host`."""
    settings = stage.settings.dashboard
    lock = None
    if settings.password:
        with stage.history.reading() as db:
            site_key = one(db, "SELECT session_key FROM site")
        lock = Lock(settings.password.get_secret_value(), site_key)
    elif not is_loopback(host):
        raise UsageError(
            f"the dashboard would be open to anyone who can reach {host}: "
            "set dashboard.password, or MILLSIGHT_DASHBOARD__PASSWORD"
        )
    app = FastAPI(
        title="millsight",
        version=version("millsight"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # These two load their scripts from the internet.
        redoc_url=None,
        dependencies=[Depends(check_role)],
        form_limits={"max_files": MOST_PHOTOS, "max_fields": 20},
    )
    app.state.site = Site(stage, publisher, parse_manifests, lock)
    for module in (downloads, api, uploading, pages, sign_in):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for error_type in (HTTPException, RequestValidationError, InputError, HistoryError):
        app.add_exception_handler(error_type, _explain)
    limit_bytes = settings.upload_limit_mb * 1_000_000 + _FORM_ROOM_BYTES
    # The guard names the limit to those who declare a length. This stops the rest.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=limit_bytes)
    app.add_middleware(Guard, lock=lock, limit_bytes=limit_bytes)
    return app


def _explain(request: Request, error: Exception) -> Response:
    """The cause in one sentence: as a page for a person, as JSON for a script."""
    match error:
        case HTTPException():
            status, cause = error.status_code, error.detail
        case RequestValidationError():
            causes = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
            status, cause = 422, "; ".join(causes)
        case HistoryError():
            status, cause = 507, str(error.strerror)
        case _:
            status, cause = 422, str(error)
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": cause}, status)
    site: Site = request.app.state.site
    return site.plain_page("error.html", status, cause=cause)
