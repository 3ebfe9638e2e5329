"""Who is asking, and the three roles."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

Role: TypeAlias = Literal["viewer", "scaler", "administrator"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that the one before it may."""


@dataclass(frozen=True)
class Person:
    """Someone who has signed in, or a script with a token."""

    name: str
    role: Role

    def may(self, needed: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(needed)

    @property
    def has_account(self) -> bool:
        return self not in (LOCAL_USER, PASSWORD_HOLDER)


LOCAL_USER = Person("local user", "administrator")
"""Whoever sits at this computer, while there is neither a password nor an account."""
PASSWORD_HOLDER = Person("shared password", "administrator")
