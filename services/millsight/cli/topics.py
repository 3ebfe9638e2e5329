"""millsight dead-letters list and replay, and millsight schema"""

from json import dumps
from typing import TYPE_CHECKING, Annotated

import typer

from millsight.app.stages import StageName
from millsight.cli import options
from millsight.cli.console import complain, print_json
from millsight.cli.wording import describe_dead_letter
from millsight.errors import UsageError

if TYPE_CHECKING:
    from millsight.streams.messages import Received

Stage = Annotated[StageName | None, typer.Option(help="Only this stage's.", metavar="NAME")]


def list_letters(
    config: options.Config = None,
    kafka: options.Kafka = None,
    data_dir: options.DataDir = None,
    stage: Stage = None,
    json: options.Json = False,
) -> None:
    """List the messages that stages gave up on, and why."""
    from millsight.app.dead_letters import show_letters
    from millsight.streams.dead_letters import letter_id

    def show(letter: "Received") -> None:
        at = letter.written_at.isoformat(timespec="seconds")
        facts = {"id": letter_id(letter), "at": at, "key": letter.key, "bytes": len(letter.value)}
        if json:
            print_json({**letter.headers, **facts})
        else:
            # Not a table, which would fold an id so that it cannot be copied.
            print(f"{letter_id(letter)}  {at}  {len(letter.value):,} bytes")
            print(f"  {describe_dead_letter(letter)}")

    settings = options.settings_from(config, kafka, data_dir=data_dir)
    if not (show_letters(settings, stage, show) or json):
        print("No dead letters.")


def replay(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="ID", help="From `dead-letters list`.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Every dead letter.")] = False,
    config: options.Config = None,
    kafka: options.Kafka = None,
    data_dir: options.DataDir = None,
    stage: Stage = None,
) -> None:
    """Put dead letters back on their topics, once the cause is mended."""
    from millsight.app.dead_letters import replay_letters

    if bool(ids) == every:
        raise UsageError("give the ids of dead letters, or --all")
    settings = options.settings_from(config, kafka, data_dir=data_dir)
    sent, problems = replay_letters(settings, stage, ids or ())
    print(f"Sent again: {sent}")
    for problem in problems:
        complain(problem)
    raise typer.Exit(bool(problems))


def schema() -> None:
    """Print the JSON Schema of the events."""
    from millsight.events.schema import event_schema

    print(dumps(event_schema(), indent=1))
