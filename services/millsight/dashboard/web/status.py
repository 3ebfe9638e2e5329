"""What is wrong now, and what to do about it."""

from fastapi import APIRouter, Request
from fastapi.responses import Response

from millsight.dashboard.web.site import ThisSite
from millsight.telemetry import health

router = APIRouter()


@router.get("/status", include_in_schema=False)
def status_page(request: Request, site: ThisSite) -> Response:
    return site.page(request, "status.html", lambda db: {"cameras": site.settings.cameras})


@router.get("/api/status")
def get_status() -> list[health.Problem]:
    """What is wrong now, with the remedies. A fault makes its process's `/healthz` answer 503."""
    return health.everywhere()
