"""A message that a stage gave up on, with the reason and where it came from."""

from collections.abc import AsyncIterator
from dataclasses import replace

from millsight.errors import InputError
from millsight.events.base import Topic
from millsight.streams.messages import Message, Received
from millsight.streams.transport import Assignment, Transport

_OUR_HEADERS = ("reason", "stage", "source_topic", "source_partition", "source_offset")
_LONGEST_TEXT = 1000


async def send_dead_letter(
    assignment: Assignment, source: Received, *, topic_name: str, stage: str, reason: str
) -> Message:
    """Send the whole message, or only the news of it when the whole would not fit."""
    facts = (reason[:_LONGEST_TEXT], stage, topic_name, str(source.partition), str(source.offset))
    headers = dict(zip(_OUR_HEADERS, facts, strict=True))
    letter = Message(
        Topic.DEAD_LETTERS, source.key, source.value, {**source.headers, **headers}, source.urgent
    )
    try:
        await assignment.send(letter)
    except InputError:
        letter = Message(Topic.DEAD_LETTERS, source.key[:_LONGEST_TEXT], b"", headers)
        await assignment.send(letter)
    return letter


def expiry_letter(stage: str, topic_name: str, partition: int, lost: range) -> Message:
    reason = f"{len(lost)} messages from here on passed their retention before they were read"
    facts = (reason, stage, topic_name, str(partition), str(lost.start))
    return Message(Topic.DEAD_LETTERS, "", b"", dict(zip(_OUR_HEADERS, facts, strict=True)))


def damage_letter(source: Received, stage: str, topic_name: str, reason: str) -> Message:
    """For a message of which a stage could use all but a part."""
    facts = (reason[:_LONGEST_TEXT], stage, topic_name, str(source.partition), str(source.offset))
    return Message(Topic.DEAD_LETTERS, source.key, b"", dict(zip(_OUR_HEADERS, facts, strict=True)))


def letter_id(letter: Message) -> str:
    """The same for every copy that a replay wrote."""
    return f"{letter.headers.get('stage', '')}:{source_of(letter)}"


def source_of(letter: Message) -> str:
    return ":".join(letter.headers.get(name, "") for name in _OUR_HEADERS[2:])


async def distinct_letters(transport: Transport) -> AsyncIterator[Received]:
    seen: set[str] = set()
    async for letter in transport.read(Topic.DEAD_LETTERS):
        if letter_id(letter) not in seen:
            seen.add(letter_id(letter))
            yield letter


async def send_again(transport: Transport, letter: Received) -> None:
    """Put the message back on its partition, behind what is there now."""
    topics = {transport.topic_name(topic): topic for topic in Topic}
    if not letter.value or letter.headers.get("source_topic") not in topics:
        raise InputError("the dead letter does not hold the message")
    headers = {name: text for name, text in letter.headers.items() if name not in _OUR_HEADERS}
    message = replace(letter, topic=topics[letter.headers["source_topic"]], headers=headers)
    await transport.publish(message, int(letter.headers["source_partition"]))
