"""Who may come in: this computer alone, or else those with the password; never another web site."""

import hmac
import ipaddress
import re
import time
from collections import deque
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from millsight.dashboard.people import LOCAL_USER, PASSWORD_HOLDER

SESSION_COOKIE = "millsight_session"
SESSION_S = 30 * 24 * 3600
GUESSES_A_MINUTE = 10

PROTECTIVE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' blob: data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def is_loopback(host: str | None) -> bool:
    try:
        address = ipaddress.ip_address(host or "")
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


class Lock:
    """The password, and the sessions that it opens. Changing it ends them all."""

    def __init__(self, password: str, site_key: bytes) -> None:
        self._site_key = site_key
        self._key = self._digest(password)
        self._wrong_guesses: deque[tuple[float, str]] = deque(maxlen=1000)

    def opens_with(self, guess: str, request: Request) -> bool:
        now, client = time.monotonic(), request.client.host if request.client else ""
        recent = sum(by == client and now - at < 60 for at, by in self._wrong_guesses)
        if recent >= GUESSES_A_MINUTE:
            raise HTTPException(429, "too many wrong passwords; try again in a minute")
        if hmac.compare_digest(self._digest(guess), self._key):
            return True
        self._wrong_guesses.append((now, client))
        return False

    def new_session(self) -> str:
        return self._signed(str(int(time.time()) + SESSION_S))

    def admits(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.opens_with(token.encode("latin-1").decode(errors="replace"), request)
        session = request.cookies.get(SESSION_COOKIE, "")
        expiry = session.partition(".")[0]
        genuine = hmac.compare_digest(session.encode(), self._signed(expiry).encode())
        return genuine and int(expiry) > time.time()

    def _digest(self, password: str) -> bytes:
        return hmac.digest(self._site_key, password.encode(), "sha256")

    def _signed(self, expiry: str) -> str:
        return f"{expiry}.{hmac.digest(self._key, expiry.encode(), 'sha256').hex()}"


class Guard:
    def __init__(self, app: ASGIApp, lock: Lock | None, limit_bytes: int) -> None:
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
        if self._lock is None:
            # A site can point its own name at 127.0.0.1, but that name then shows in Host.
            # It is read here because `request.url` puts our own address in place of an odd one.
            host = re.sub(r":\d+$", "", request.headers.get("host", "")).strip("[]").lower()
            client = request.client.host if request.client else None
            if not (is_loopback(host) and is_loopback(client)):
                raise HTTPException(403, "open this as localhost, or set dashboard.password")
            request.state.person = LOCAL_USER
            return None
        request.state.person = PASSWORD_HOLDER
        path = request.scope["path"]
        if path == "/sign-in" or path.startswith("/static/") or self._lock.admits(request):
            return None
        if "text/html" not in request.headers.get("accept", ""):
            raise HTTPException(401, "sign in first", {"www-authenticate": "Bearer"})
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
