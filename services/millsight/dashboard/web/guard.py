"""Turns away other web sites, and all whom the lock does not know."""

from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from millsight.dashboard.web.lock import Lock, has_token

PROTECTIVE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' blob: data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, lock: Lock, limit_bytes: int) -> None:
        self._app = app
        self._lock = lock
        self._limit_bytes = limit_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in PROTECTIVE_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = None
        if scope["type"] == "http":
            try:
                refusal = self._check(Request(scope))
            except HTTPException as error:
                refusal = JSONResponse({"detail": error.detail}, error.status_code, error.headers)
        await (refusal or self._app)(scope, receive, send_protected)

    def _check(self, request: Request) -> Response | None:
        if _is_from_another_site(request):
            raise HTTPException(403, "other web sites may not use the dashboard")
        if int(request.headers.get("content-length", 0)) > self._limit_bytes:
            limit = f"{self._limit_bytes / 1e6:.0f} MB (dashboard.upload_limit_mb)"
            raise HTTPException(413, f"the upload is over the limit of {limit}")
        path, is_locked = request.scope["path"], self._lock.accounts.needs_sign_in
        if is_locked and (path in ("/sign-in", "/sign-out") or path.startswith("/static/")):
            return None
        if person := self._lock.identify(request):
            request.state.person = person
            return None
        if not (is_locked or has_token(request)):
            raise HTTPException(403, "open this as localhost, add a user or set dashboard.password")
        if "text/html" not in request.headers.get("accept", ""):
            raise HTTPException(
                401, "sign in first, or send a valid token", {"www-authenticate": "Bearer"}
            )
        wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
        return RedirectResponse(f"/sign-in?{urlencode({'next': wanted})}", 303)


def _is_from_another_site(request: Request) -> bool:
    """Another site may link to a page, and nothing else. Another port is another site."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        follows_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        return site not in ("same-origin", "none") and not follows_link
    # Browsers send no Sec-Fetch headers over plain HTTP, except to loopback.
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")
