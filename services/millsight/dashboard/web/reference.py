"""The API's description: OpenAPI, with each route's role, an example, and a CSV file's columns.

A route that takes a body needs an entry in EXAMPLES, and an export one in CSV_COLUMNS. The tests
hold both against a server.
"""

import json
import shlex
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts

from millsight.dashboard.web.access import role_needed
from millsight.dashboard.web.refusals import ApiError

REFUSALS: dict[int | str, dict[str, Any]] = {
    401: {"model": ApiError, "description": "No valid token or session"},
    403: {"model": ApiError, "description": "The caller's role may not do this"},
    422: {"model": ApiError, "description": "A bad or unknown parameter, or a refused change"},
}
_CSV = {"text/csv": {"schema": {"type": "string"}}}
_BEARER = {
    "type": "http",
    "scheme": "bearer",
    "description": "A token from the People page, or the shared password.",
}


@dataclass(frozen=True)
class RouteExample:
    query: dict[str, object] = field(default_factory=dict)
    body: dict[str, object] | None = None
    form: dict[str, object] = field(default_factory=dict)


_JUNE: dict[str, object] = {"first_day": "2026-06-01", "last_day": "2026-06-30"}
_ARRIVAL: dict[str, object] = {
    "load_id": "T-1042",
    "supplier": "Supplier B",
    "species": ["spruce", "pine"],
    "log_length_m": 4.3,
    "plate": "ABC 123",
    "gross_weight_kg": 41200,
}
_PLAN: dict[str, object] = {
    "version": "VERSION",
    "default_bin": 0,
    "deadline_ms": 500,
    "rules": [{"number": 1, "rule": {"name": "pulp", "bin": 1, "max_diameter_mm": 150}}],
}
EXAMPLES = {
    "PUT /api/setup/cameras/{camera}": RouteExample(body={"kind": "truck", "log_length_m": 4.3}),
    "POST /api/setup/cameras/{camera}/look": RouteExample(body={"region": [0, 200, 1920, 600]}),
    "POST /api/setup/cameras/{camera}/scale": RouteExample(
        body={"picture_id": "PICTURE_ID", "method": "markers", "length_mm": 150}
    ),
    "POST /api/sorting/plan/preview": RouteExample(body=_PLAN),
    "PUT /api/sorting/plan": RouteExample(body=_PLAN),
    "GET /api/loads": RouteExample({"supplier": "Supplier B", "status": "needs_review"}),
    "GET /api/loads.csv": RouteExample(_JUNE),
    "GET /api/logs.csv": RouteExample({"kind": "truck"} | _JUNE),
    "GET /api/statement": RouteExample({"month": "2026-06", "supplier": "Supplier B"}),
    "GET /api/statement.csv": RouteExample({"month": "2026-06"}),
    "GET /api/changes": RouteExample({"since": 0}),
    "GET /api/volumes": RouteExample({"kind": "conveyor", "days": 7}),
    "GET /api/photos": RouteExample({"load_id": "T-1042", "frame_id": "FRAME_ID"}),
    "POST /api/cameras/{camera}/load": RouteExample(body=_ARRIVAL),
    "DELETE /api/cameras/{camera}/load": RouteExample({"load_id": "T-1042"}),
    "POST /api/loads/{event_id}/edits": RouteExample(
        body={"action": "set_length", "stack": 1, "length_m": 4.3, "reason": "Taped"}
    ),
    "POST /api/loads/{event_id}/calipers": RouteExample(
        body={"readings": [{"number": 3, "diameter_mm": 312}]}
    ),
    "POST /api/approvals": RouteExample(_JUNE, body={}),
    "POST /api/control/tolerance": RouteExample(body={"camera_id": "gate", "use": "measured"}),
    "POST /api/manifests/typed": RouteExample(body={"load_id": "T-1043", "supplier": "Supplier B"}),
    "POST /api/manifests/{delivery_id}/edits": RouteExample(body={"action": "remove_manifest"}),
    "POST /api/species/names": RouteExample(body={"log_ids": ["LOG_ID"], "species": "spruce"}),
    "POST /api/species/skips": RouteExample(body={"log_ids": ["LOG_ID"]}),
    "POST /api/species/model": RouteExample(body={"version": None}),
    "POST /api/alerts/{alert_id}/reviews": RouteExample(
        body={"revision": 1, "outcome": "confirmed", "note": "Counted by hand"}
    ),
    "POST /api/photos": RouteExample(
        form={"photo": "@stack.jpg", "marker_mm": 150, "log_length_m": 4}
    ),
    "POST /api/photos/preview": RouteExample(form={"photo": "@stack.jpg"}),
    "POST /api/manifests": RouteExample(form={"file": "@manifests.csv"}),
    "POST /api/users": RouteExample(
        body={"name": "NAME", "role": "scaler", "password": "a long phrase"}
    ),
    "PATCH /api/users/{name}": RouteExample(body={"role": "viewer"}),
    "POST /api/tokens": RouteExample(body={"name": "Weighbridge", "role": "scaler"}),
    "POST /api/me/password": RouteExample(
        body={"current_password": "a long phrase", "password": "a longer phrase"}
    ),
}
CSV_COLUMNS = {
    "/api/loads.csv": """time load_id kind supplier document log_count volume_m3 basis main_species
        verdict open_alerts edited id revision status needs_review culled_volume_m3
        confirmed_alerts plate gross_m3""",
    "/api/statement.csv": """supplier status needs_review species diameter_class grade log_count
        culled_log_count logs_without_volume gross_m3 culled_volume_m3 volume_m3""",
    "/api/loads/{event_id}/ends.csv": """load_id stack number log_id face_id diameter_mm
        diameter_px under_bark species status counted volume_m3 culled_volume_m3 diameter_class
        grade bark_assumed""",
    "/api/logs.csv": """time id load_id kind face_id species diameter_mm volume_m3 camera_id stack
        least_diameter_mm greatest_diameter_mm rule length_m length_source bark end_seen
        load_event_id supplier load_status number diameter_class grade culled_volume_m3""",
    "/api/decisions.csv": """time bin latency_ms log_id camera_id load_id expired reason
        diameter_mm species""",
    "/api/alerts.csv": """time load_id state supplier finding declared seen reason species_model
        note reviewer reviewed_at""",
}


def describe(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema:
        return app.openapi_schema
    api = get_openapi(title=app.title, version=app.version, routes=app.routes)
    api["components"]["securitySchemes"] = {"bearer": _BEARER}
    api["security"] = [{"bearer": []}]
    for route in iter_route_contexts(app.routes):
        path = route.path_format or ""
        for method, operation in api["paths"].get(path, {}).items():
            if route.endpoint and method.upper() in (route.methods or ()):
                operation["x-role"] = role_needed(route.endpoint, method.upper())
                operation["x-example"] = _curl(method.upper(), path)
                if path.endswith(".csv"):
                    operation["x-columns"] = CSV_COLUMNS.get(path, "").split()
                    operation["responses"]["200"]["content"] = _CSV
    app.openapi_schema = api
    return api


def _curl(method: str, path: str) -> str:
    """For a shell in which $MILL is the dashboard's address, and $TOKEN a token."""
    example = EXAMPLES.get(f"{method} {path}", RouteExample())
    address = "/".join(
        part.strip("{}").upper() if "{" in part else part for part in path.split("/")
    )
    query = f"?{urlencode(example.query)}" if example.query else ""
    verb = "" if method in ("GET", "POST") else f"-X {method} "
    lines = [f'curl {verb}"$MILL{address}{query}"', '-H "Authorization: Bearer $TOKEN"']
    if example.body is not None:
        lines += [
            "-H 'Content-Type: application/json'",
            f"-d {shlex.quote(json.dumps(example.body))}",
        ]
    elif example.form:
        lines.append(" ".join(f"-F {name}={value}" for name, value in example.form.items()))
    elif method == "POST":
        lines.append("-X POST")
    return " \\\n  ".join(lines)
