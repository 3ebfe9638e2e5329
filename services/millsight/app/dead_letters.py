"""Reading and replaying the dead letters of a stream, from outside its stages."""

import asyncio
from collections.abc import Awaitable, Callable, Collection

from millsight.config.settings import Settings
from millsight.errors import InputError, UsageError
from millsight.streams.dead_letters import distinct_letters, letter_id, send_again, source_of
from millsight.streams.embedded.log import FILE_NAME
from millsight.streams.messages import Received
from millsight.streams.opening import choose_transport
from millsight.streams.transport import Interrupted, StreamStopped, Transport
from millsight.telemetry.logs import set_up_logging


def show_letters(settings: Settings, stage: str | None, show: Callable[[Received], None]) -> int:
    """One at a time, since each may hold a picture. Returns how many there were."""
    count = 0

    async def visit(_: Transport, letter: Received) -> None:
        nonlocal count
        show(letter)
        count += 1

    _each_letter(settings, stage, visit, only_looking=True)
    return count


def replay_letters(
    settings: Settings, stage: str | None, ids: Collection[str]
) -> tuple[int, list[str]]:
    """With no ids, every letter. Returns how many messages were sent, and the problems."""
    unseen = set(ids)
    sent: set[str] = set()
    problems: list[str] = []

    async def send(transport: Transport, letter: Received) -> None:
        name = letter_id(letter)
        if ids and name not in unseen:
            return
        unseen.discard(name)
        try:
            # Each stage that reads a topic writes a letter of its own for a bad message.
            if source_of(letter) not in sent:
                await send_again(transport, letter)
                sent.add(source_of(letter))
        except InputError as error:
            problems.append(f"{name}: {error}")

    _each_letter(settings, stage, send, only_looking=False)
    return len(sent), problems + [f"{name}: no such dead letter" for name in sorted(unseen)]


def _each_letter(
    settings: Settings,
    stage: str | None,
    visit: Callable[[Transport, Received], Awaitable[None]],
    *,
    only_looking: bool,
) -> None:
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
