"""How a request is refused: with its cause in one plain sentence."""

from fastapi import Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from millsight.dashboard.accounts import NoSuchAccount
from millsight.dashboard.history.database import HistoryError
from millsight.dashboard.web.site import Site
from millsight.errors import InputError

EXPLAINED_ERRORS = (HTTPException, RequestValidationError, InputError, HistoryError)

# The validator's words, and a scaler's. They are replaced in this order.
_PLAIN_WORDS = {
    "Value error, ": "",
    "Input should be a valid integer": "must be a whole number",
    "Input should be a valid": "must be a",
    "Input should be": "must be",
    "String should have": "must have",
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
    "must be greater than": "must be more than",
    ", unable to parse string as a number": "",
    ", unable to parse string as an integer": "",
    ", got a number with a fractional part": "",
    "Field required": "must be given",
    "Extra inputs are not permitted": "there is no such field",
}


class ApiError(BaseModel):
    detail: str = Field(description="The cause. That of a field begins with its name and a colon.")


def explain_refusal(request: Request, error: Exception) -> Response:
    """As a page for a person, as JSON for a script."""
    headers = None
    match error:
        case HTTPException():
            status, cause, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():
            causes = (_with_field(problem["loc"], problem["msg"]) for problem in error.errors())
            status, cause = 422, _in_plain_words("; ".join(causes))
        case HistoryError():
            status, cause = 507, str(error.strerror)
        case NoSuchAccount():
            status, cause = 404, str(error)
        case _:
            status, cause = 422, _in_plain_words(str(error))
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": cause}, status, headers)
    site: Site = request.app.state.site
    return site.plain_page("error.html", status, cause=cause)


async def check_query(request: Request) -> None:
    """Runs before every route. A misspelt filter would return everything, unnoticed."""
    route: APIRoute = request.scope["route"]
    if not (request.query_params and route.path.startswith("/api/")):
        return
    known = _query_names(route)
    if unknown := [name for name in request.query_params if name not in known]:
        choices = f"use {', '.join(known)}" if known else "this address takes none"
        raise HTTPException(422, f"{unknown[0]}: there is no such parameter; {choices}")


def _query_names(route: APIRoute) -> list[str]:
    names = (each.alias for each in get_flat_params(route.dependant))
    return [name for name in names if name not in route.param_convertors]


def _with_field(place: tuple[str | int, ...], cause: str) -> str:
    """A place begins with the part of the request, such as its body, and may end with an index."""
    field = next((part for part in reversed(place[1:]) if isinstance(part, str)), None)
    return f"{field}: {cause}" if field else cause


def _in_plain_words(cause: str) -> str:
    for theirs, ours in _PLAIN_WORDS.items():
        cause = cause.replace(theirs, ours)
    return cause
