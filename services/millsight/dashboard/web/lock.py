"""Tells whose a request is, by its session or its token, and slows those who guess."""

import asyncio
import ipaddress
import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import Request

from millsight.dashboard.accounts import TOKEN, Accounts
from millsight.dashboard.names import name_key
from millsight.dashboard.people import LOCAL_USER, PASSWORD_HOLDER, Person

SESSION_COOKIE = "millsight_session"
GUESSES_A_MINUTE = 10
"""From one address. A name takes twice as many, so that one address cannot lock its owner out."""
GUESSES_FROM_ALL = 500


@dataclass(eq=False)
class _Guess:
    at: float
    address: str
    name: str
    is_right: bool = False


class Lock:
    def __init__(self, accounts: Accounts) -> None:
        self.accounts = accounts
        self._guesses: deque[_Guess] = deque()
        self._hashing = asyncio.Lock()
        """One password at a time: the sorting line may share this process."""

    def identify(self, request: Request) -> Person | None:
        """Whoever makes a new request. A wrong bearer token counts as a guess."""
        # No token can be guessed, and a script with an old one must not lock its neighbours out.
        if _bearer(request) is None or has_token(request) or not self.accounts.needs_sign_in:
            return self.holder(request)
        with self._counted(request, "") as guess:
            person = self.holder(request)
            guess.is_right = person is not None
        return person

    def holder(self, request: Request) -> Person | None:
        """Whom the request's credentials admit now, which may be long after it was made."""
        bearer, accounts = _bearer(request), self.accounts
        if bearer and has_token(request):
            return accounts.with_token(bearer)
        if not accounts.needs_sign_in:
            return LOCAL_USER if _is_local(request) else None
        if bearer is not None:
            return PASSWORD_HOLDER if accounts.is_shared_password(bearer) else None
        return accounts.with_session(request.cookies.get(SESSION_COOKIE, ""))

    async def sign_in(self, request: Request, name: str, password: str) -> str | None:
        """A new session, if the password is right. With no name, that is the shared password."""
        if name.strip():
            secret = await self.check(request, name, password)
            return secret and await asyncio.to_thread(self.accounts.open_session, secret)
        with self._counted(request, "") as guess:
            guess.is_right = self.accounts.is_shared_password(password)
        return await asyncio.to_thread(self.accounts.open_session, None) if guess.is_right else None

    async def check(self, request: Request, name: str, password: str) -> str | None:
        """The user's secret, if the password is theirs."""
        with self._counted(request, name) as guess:
            async with self._hashing:
                secret = await asyncio.to_thread(self.accounts.checked_secret, name, password)
            guess.is_right = secret is not None
        return secret

    @contextmanager
    def _counted(self, request: Request, name: str) -> Iterator[_Guess]:
        """A guess counts until it proves right, so that many at once gain nothing."""
        guess = _Guess(time.monotonic(), _address(request), name_key(name))
        while self._guesses and guess.at - self._guesses[0].at > 60:
            self._guesses.popleft()
        by_address = sum(other.address == guess.address for other in self._guesses)
        by_name = sum(other.name == guess.name for other in self._guesses) if guess.name else 0
        is_flood = len(self._guesses) >= GUESSES_FROM_ALL
        if by_address >= GUESSES_A_MINUTE or by_name >= 2 * GUESSES_A_MINUTE or is_flood:
            cause = "too many wrong passwords; try again in a minute"
            raise HTTPException(429, cause, {"retry-after": "60"})
        self._guesses.append(guess)
        yield guess
        if guess.is_right and guess in self._guesses:
            self._guesses.remove(guess)


def is_loopback(host: str | None) -> bool:
    try:
        address = ipaddress.ip_address(host or "")
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def has_token(request: Request) -> bool:
    return bool(TOKEN.fullmatch(_bearer(request) or ""))


def _is_local(request: Request) -> bool:
    # A site can point its own name at 127.0.0.1, but that name then shows in Host.
    # It is read here because `request.url` puts our own address in place of an odd one.
    host = re.sub(r":\d+$", "", request.headers.get("host", "")).strip("[]").lower()
    return is_loopback(host) and is_loopback(_address(request))


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def _bearer(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.encode("latin-1").decode(errors="replace") if scheme.lower() == "bearer" else None
