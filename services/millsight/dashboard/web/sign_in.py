"""Signing in and out."""

import asyncio
import re
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import RedirectResponse, Response
from starlette.exceptions import HTTPException

from millsight.dashboard.accounts import SESSION_S
from millsight.dashboard.web.access import needs
from millsight.dashboard.web.lock import SESSION_COOKIE
from millsight.dashboard.web.site import Site, ThisSite

router = APIRouter(include_in_schema=False)

# Browsers read "//host" and "/\host" as another site, and drop tabs and line breaks first.
_OWN_PAGE = re.compile(r"/(?![/\\])\S*")


@router.get("/sign-in")
@needs(None)
def sign_in_form(site: ThisSite) -> Response:
    return _form(site) if site.accounts.needs_sign_in else RedirectResponse("/", 303)


@router.post("/sign-in")
@needs(None)
async def sign_in(
    request: Request,
    site: ThisSite,
    password: Annotated[str, Form(max_length=1000)],
    name: Annotated[str, Form(max_length=1000)] = "",
    wanted: Annotated[str, Query(alias="next")] = "/",
) -> Response:
    try:
        session = await site.lock.sign_in(request, name, password)
    except HTTPException as slowed:
        return _form(site, slowed.status_code, name, slowed.detail)
    if session is None:
        wrong = "the name or the password is wrong" if name else "that is not the password"
        return _form(site, 401, name, wrong)
    await _end_session(request, site)
    response = RedirectResponse(wanted if _OWN_PAGE.fullmatch(wanted) else "/", 303)
    secure = request.url.scheme == "https"
    response.set_cookie(SESSION_COOKIE, session, SESSION_S, secure=secure, httponly=True)
    return response


@router.post("/sign-out")
@needs(None)
async def sign_out(request: Request, site: ThisSite) -> Response:
    await _end_session(request, site)
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(SESSION_COOKIE)
    return response


async def _end_session(request: Request, site: Site) -> None:
    session = request.cookies.get(SESSION_COOKIE, "")
    if site.accounts.with_session(session):
        await asyncio.to_thread(site.accounts.end_session, session)
        site.feeds.check_viewers()


def _form(site: Site, status: int = 200, name: str = "", problem: str = "") -> Response:
    asks_name = site.accounts.has_users
    return site.plain_page("sign_in.html", status, asks_name=asks_name, name=name, problem=problem)
