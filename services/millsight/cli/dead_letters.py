"""millsight dead-letters list and replay"""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from millsight.app.stages import StageName
from millsight.cli import options, stream_options
from millsight.cli.console import complain, print_json
from millsight.errors import InputError, UsageError

if TYPE_CHECKING:
    from millsight.config.settings import Settings
    from millsight.streams.messages import Received
    from millsight.streams.transport import Transport

Stage = Annotated[StageName | None, typer.Option(help="Only this stage's.", metavar="NAME")]


def list_letters(
    config: options.Config = None,
    kafka: stream_options.Kafka = None,
    data_dir: stream_options.DataDir = None,
    stage: Stage = None,
    json: options.Json = False,
) -> None:
    """List the messages that stages gave up on, and why."""
    from millsight.streams.dead_letters import describe, letter_id

    listed: list[str] = []

    async def note(_: "Transport", letter: "Received") -> None:
        at = letter.written_at.isoformat(timespec="seconds")
        facts = {"id": letter_id(letter), "at": at, "key": letter.key, "bytes": len(letter.value)}
        if json:
            print_json({**letter.headers, **facts})
        else:
            # Not a table, which would fold an id so that it cannot be copied.
            print(f"{letter_id(letter)}  {at}  {len(letter.value):,} bytes\n  {describe(letter)}")
        listed.append(letter_id(letter))

    settings = stream_options.settings_from(config, kafka, data_dir=data_dir)
    _each_letter(settings, stage, note, only_looking=True)
    if not (listed or json):
        print("No dead letters.")


def replay(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="ID", help="From `dead-letters list`.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Every dead letter.")] = False,
    config: options.Config = None,
    kafka: stream_options.Kafka = None,
    data_dir: stream_options.DataDir = None,
    stage: Stage = None,
) -> None:
    """Put dead letters back on their topics, once the cause is mended."""
    from millsight.streams.dead_letters import letter_id, send_again, source_of

    if bool(ids) == every:
        raise UsageError("give the ids of dead letters, or --all")
    unseen = set(ids or ())
    sent: set[str] = set()
    problems: list[str] = []

    async def send(transport: "Transport", letter: "Received") -> None:
        name = letter_id(letter)
        if every or name in unseen:
            unseen.discard(name)
            try:
                # Each stage that reads a topic writes a letter of its own for a bad message.
                if source_of(letter) not in sent:
                    await send_again(transport, letter)
                    sent.add(source_of(letter))
            except InputError as error:
                problems.append(f"{name}: {error}")

    settings = stream_options.settings_from(config, kafka, data_dir=data_dir)
    _each_letter(settings, stage, send, only_looking=False)
    print(f"Sent again: {len(sent)}")
    problems += [f"{name}: no such dead letter" for name in sorted(unseen)]
    for problem in problems:
        complain(problem)
    raise typer.Exit(bool(problems))


def _each_letter(
    settings: "Settings",
    stage: str | None,
    visit: Callable[["Transport", "Received"], Awaitable[None]],
    *,
    only_looking: bool,
) -> None:
    import asyncio

    from millsight.streams.dead_letters import distinct_letters
    from millsight.streams.embedded.log import FILE_NAME
    from millsight.streams.opening import choose_transport
    from millsight.streams.transport import Interrupted, StreamStopped
    from millsight.telemetry.logs import set_up_logging

    if not settings.streams.kafka and not (settings.data_dir / FILE_NAME).exists():
        raise UsageError(f"{settings.data_dir} holds no embedded log: give --data-dir or --kafka")

    async def visit_all() -> None:
        transport = choose_transport(settings, only_looking=only_looking)
        try:
            await transport.open()
            async for letter in distinct_letters(transport):
                if stage in (None, letter.headers.get("stage")):
                    await visit(transport, letter)
        finally:
            await transport.close()

    set_up_logging(settings.log_level)
    try:
        asyncio.run(visit_all())
    except (Interrupted, StreamStopped) as error:
        raise InputError(str(error)) from None
