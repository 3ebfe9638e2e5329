"""The entry point. Command modules import their services late, so that --help is instant."""

import atexit
import gc
import io
import sys

import typer

from millsight.cli import (
    accounts,
    audit,
    calibrate,
    check,
    evaluate_detector,
    inspect,
    running,
    species,
    topics,
    train_detector,
    volume,
)
from millsight.cli.console import complain
from millsight.errors import InputError, UsageError


def _group(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


app = _group("Count, measure and identify logs from sawmill cameras.")
train = _group("Make a model from your own pictures.")
calibration = _group("Teach a camera millimetres, and print markers.")
evaluate = _group("Score a model or a method on labelled pictures.")
letters = _group("See and replay the messages that stages gave up on.")
users = _group("Manage who can sign in to the dashboard.")
tokens = _group("Manage the tokens of scripts.")

app.command()(running.demo)
app.command()(inspect.inspect)
app.command()(species.identify)
train.command()(train_detector.detector)
train.command("species")(species.train_species)
app.command()(running.run)
app.command()(running.serve)
app.command()(check.check)
letters.command("list")(topics.list_letters)
letters.command()(topics.replay)
evaluate.command()(evaluate_detector.detector)
evaluate.command("species")(species.evaluate_species)
app.command()(volume.volume)
app.command()(audit.audit)
app.command()(topics.schema)
app.add_typer(calibration, name="calibrate")
for command in calibrate.COMMANDS:
    calibration.command()(command)
app.add_typer(train, name="train")
app.add_typer(evaluate, name="evaluate")
app.add_typer(letters, name="dead-letters")
users.command("add")(accounts.add_user)
users.command("list")(accounts.list_users)
users.command("change")(accounts.change_user)
users.command("remove")(accounts.remove_user)
tokens.command("add")(accounts.add_token)
tokens.command("list")(accounts.list_tokens)
tokens.command("remove")(accounts.remove_token)
app.add_typer(users, name="users")
app.add_typer(tokens, name="tokens")


def main() -> None:
    # Or Python would end by collecting every object of the libraries, for over half a second.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal cannot show must not cost the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="millsight")
    except UsageError as error:
        complain(error)
        raise SystemExit(2) from None
    except InputError as error:
        complain(error)
        raise SystemExit(1) from None
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else error)
        raise SystemExit(1) from None
