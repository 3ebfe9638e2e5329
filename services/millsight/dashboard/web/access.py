"""What each role may do. A route that declares nothing gets the safe default."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Request

from millsight.dashboard.people import Person, Role

Endpoint = Callable[..., object]
EndpointT = TypeVar("EndpointT", bound=Endpoint)

_declared: dict[Endpoint, Role | None] = {}


def needs(role: Role | None) -> Callable[[EndpointT], EndpointT]:
    """Declare the least role that may use a route. None is for signing in, which anyone may."""

    def declare(endpoint: EndpointT) -> EndpointT:
        _declared[endpoint] = role
        return endpoint

    return declare


def role_needed(endpoint: Endpoint, method: str) -> Role | None:
    return _declared.get(endpoint, "viewer" if method in ("GET", "HEAD") else "administrator")


async def caller_of(request: Request) -> Person:
    person: Person = request.state.person
    return person


Caller = Annotated[Person, Depends(caller_of)]


async def check_role(request: Request) -> None:
    """Runs before every route."""
    needed = role_needed(request.scope["endpoint"], request.method)
    if needed and not (caller := await caller_of(request)).may(needed):
        raise HTTPException(403, f"this needs the role {needed}, and you are a {caller.role}")
