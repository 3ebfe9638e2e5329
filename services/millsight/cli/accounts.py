"""millsight users and millsight tokens"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from millsight.cli import options
from millsight.cli.console import print_json, print_table
from millsight.dashboard.people import Role
from millsight.errors import UsageError

if TYPE_CHECKING:
    from millsight.dashboard.accounts import Account, Accounts

Name = Annotated[str, typer.Argument(metavar="NAME", help="It signs their corrections.")]
_ROLE = typer.Option(help="A viewer looks, a scaler also corrects, an administrator does all.")


def add_user(
    name: Name,
    role: Annotated[Role, _ROLE],
    config: options.Config = None,
    data_dir: options.DataDir = None,
) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    accounts = _open(config, data_dir)
    user = accounts.add_user(name, role, _ask_password())
    print(f"Added {user.name}, as {user.role}, to {accounts.path}.")


def change_user(
    name: Name,
    role: Annotated[Role | None, _ROLE] = None,
    password: Annotated[bool, typer.Option("--password", help="Ask for a new one.")] = False,
    config: options.Config = None,
    data_dir: options.DataDir = None,
) -> None:
    """Give a user another role, or another password."""
    if not (role or password):
        raise UsageError("give --role, or --password")
    accounts = _open(config, data_dir)
    accounts.named("user", name)
    user = accounts.change_user(name, role, _ask_password() if password else None)
    print(f"Changed {user.name}, who is {user.role}.")


def remove_user(
    name: Name, config: options.Config = None, data_dir: options.DataDir = None
) -> None:
    """Remove a user, and end their sessions."""
    print(f"Removed {_open(config, data_dir).remove('user', name).name}.")


def list_users(
    config: options.Config = None, data_dir: options.DataDir = None, json: options.Json = False
) -> None:
    """List the users."""
    _print(_open(config, data_dir).listed("user"), json)


def add_token(
    name: Name,
    role: Annotated[Role, _ROLE],
    config: options.Config = None,
    data_dir: options.DataDir = None,
) -> None:
    """Make a token for a script, and print it. It is not shown again."""
    print(_open(config, data_dir).add_token(name, role))


def remove_token(
    name: Name, config: options.Config = None, data_dir: options.DataDir = None
) -> None:
    """Withdraw a token."""
    print(f"Removed {_open(config, data_dir).remove('token', name).name}.")


def list_tokens(
    config: options.Config = None, data_dir: options.DataDir = None, json: options.Json = False
) -> None:
    """List the names and roles of the tokens."""
    _print(_open(config, data_dir).listed("token"), json)


def _open(config: Path | None, data_dir: Path | None) -> "Accounts":
    from millsight.dashboard.accounts import Accounts

    return Accounts(options.settings_from(config, None, data_dir=data_dir))


def _ask_password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")


def _print(listed: "list[Account]", json: bool) -> None:
    if json:
        for account in listed:
            print_json(account.model_dump(mode="json"))
    else:
        rows = ((each.name, each.role, each.created_at.date()) for each in listed)
        print_table(("Name", "Role", "Added"), rows)
