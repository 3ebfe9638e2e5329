"""Errors whose message is written for the user."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """A file or message cannot be used. Commands exit 1; stages write a dead letter."""


class UsageError(ValueError):
    """Options or settings are wrong. Commands exit 2."""


def explain(error: "ValidationError") -> str:
    """Name each bad field and why, but never its value, which may hold a password."""
    problems = (
        (".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, "))
        for problem in error.errors()
    )
    return "; ".join(f"{field}: {cause}" if field else cause for field, cause in problems)
