"""Signing in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import RedirectResponse, Response

from millsight.dashboard.web.guard import SESSION_COOKIE, SESSION_S
from millsight.dashboard.web.site import ThisSite

router = APIRouter(include_in_schema=False)

# Browsers read "//host" and "/\host" as another site, and drop tabs and line breaks first.
_OWN_PAGE = re.compile(r"/(?![/\\])\S*")


@router.get("/sign-in")
def sign_in_form(site: ThisSite) -> Response:
    return site.plain_page("sign_in.html", wrong=False) if site.lock else RedirectResponse("/", 303)


@router.post("/sign-in")
async def sign_in(
    request: Request,
    site: ThisSite,
    password: Annotated[str, Form()],
    wanted: Annotated[str, Query(alias="next")] = "/",
) -> Response:
    if not (site.lock and site.lock.opens_with(password, request)):
        return site.plain_page("sign_in.html", 401, wrong=True)
    response = RedirectResponse(wanted if _OWN_PAGE.fullmatch(wanted) else "/", 303)
    secure = request.url.scheme == "https"
    session = site.lock.new_session()
    response.set_cookie(SESSION_COOKIE, session, SESSION_S, secure=secure, httponly=True)
    return response


@router.post("/sign-out")
def sign_out() -> Response:
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(SESSION_COOKIE)
    return response
