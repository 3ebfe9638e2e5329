"""Users and tokens, and the page that tells a token's holder what the API offers."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict, Field

from millsight.dashboard.accounts import LEAST_PASSWORD_LENGTH, MOST_NAME_LENGTH, Account, Accounts
from millsight.dashboard.people import ROLES, Person, Role
from millsight.dashboard.web.access import Caller, needs
from millsight.dashboard.web.site import ThisSite
from millsight.errors import InputError

router = APIRouter()

Password = Annotated[str, Field(min_length=LEAST_PASSWORD_LENGTH, max_length=1000)]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NewToken(_Request):
    name: str = Field(max_length=MOST_NAME_LENGTH)
    role: Role


class NewUser(NewToken):
    password: Password


class UserChange(_Request):
    role: Role | None = None
    password: Password | None = None


class PasswordChange(_Request):
    current_password: str = Field(max_length=1000)
    password: Password


class IssuedToken(Account):
    token: str = Field(description="It is not shown again.")


async def _changed_accounts(site: ThisSite) -> AsyncIterator[Accounts]:
    yield site.accounts
    site.feeds.check_viewers()


ChangedAccounts = Annotated[Accounts, Depends(_changed_accounts)]


@router.get("/people", include_in_schema=False)
@needs("administrator")
def people_page(request: Request, site: ThisSite) -> Response:
    def gather(db: sqlite3.Connection) -> dict[str, object]:
        return {"users": get_users(site), "tokens": get_tokens(site), "ROLES": ROLES}

    return site.page(request, "people.html", gather, ticking=True)


@router.get("/account", include_in_schema=False)
def account_page(request: Request, site: ThisSite) -> Response:
    return site.page(request, "account.html", lambda db: {})


@router.get("/api", include_in_schema=False)
def api_page(request: Request, site: ThisSite) -> Response:
    return site.page(request, "api.html", lambda db: {"api": request.app.openapi()})


@router.get("/api/me")
async def get_caller(caller: Caller) -> Person:
    """Whose session or token this is."""
    return caller


@router.post("/api/me/password")
@needs("viewer")
async def change_own_password(
    request: Request,
    site: ThisSite,
    accounts: ChangedAccounts,
    caller: Caller,
    change: PasswordChange,
) -> Account:
    """Change your own password, which signs you out everywhere."""
    accounts.named("user", caller.name)
    if not await site.lock.check(request, caller.name, change.current_password):
        raise InputError("the current password is wrong")
    return await asyncio.to_thread(accounts.change_user, caller.name, password=change.password)


@router.get("/api/users")
@needs("administrator")
def get_users(site: ThisSite) -> list[Account]:
    """The people who can sign in."""
    return site.accounts.listed("user")


@router.post("/api/users", status_code=201)
def add_user(accounts: ChangedAccounts, user: NewUser) -> Account:
    """Add a user. From the first one on, everybody has to sign in."""
    return accounts.add_user(user.name, user.role, user.password)


@router.patch("/api/users/{name:path}")
def change_user(accounts: ChangedAccounts, name: str, change: UserChange) -> Account:
    """Give a user another role, or another password, which signs them out."""
    return accounts.change_user(name, change.role, change.password)


@router.delete("/api/users/{name:path}")
def remove_user(accounts: ChangedAccounts, name: str) -> Account:
    """Remove a user, and end their sessions. Their name stays on what they did."""
    if [accounts.named("user", name)] == accounts.listed("user") and not accounts.has_password:
        raise InputError("nobody could then sign in: add another administrator first")
    return accounts.remove("user", name)


@router.get("/api/tokens")
@needs("administrator")
def get_tokens(site: ThisSite) -> list[Account]:
    """The names and roles of the scripts' tokens."""
    return site.accounts.listed("token")


@router.post("/api/tokens", status_code=201)
def add_token(accounts: ChangedAccounts, wanted: NewToken) -> IssuedToken:
    """Make a token for a script."""
    token = accounts.add_token(wanted.name, wanted.role)
    return IssuedToken(**dict(accounts.named("token", wanted.name)), token=token)


@router.delete("/api/tokens/{name:path}")
def remove_token(accounts: ChangedAccounts, name: str) -> Account:
    """Withdraw a token."""
    return accounts.remove("token", name)
