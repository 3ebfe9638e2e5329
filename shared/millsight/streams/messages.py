"""A message on a topic, whichever transport carries it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Self, TypeVar

from pydantic import ValidationError

from millsight.errors import InputError, explain
from millsight.events.base import Event, Topic

EventT = TypeVar("EventT", bound=Event)


@dataclass(frozen=True)
class Message:
    topic: Topic
    key: str
    value: bytes
    headers: Mapping[str, str] = field(default_factory=dict)
    urgent: bool = False
    """A decision may wait for it: it has its own partitions, and overtakes the rest."""

    @classmethod
    def of(cls, event: Event, *, urgent: bool = False, topic: Topic | None = None) -> Self:
        value = event.model_dump_json().encode()
        return cls(topic or event.topic, event.key, value, {"type": event.type}, urgent)

    @cached_property
    def size(self) -> int:
        """In bytes, with room for what a transport adds."""
        texts = (self.key, *self.headers, *self.headers.values())
        return len(self.value) + sum(len(text.encode(errors="replace")) + 5 for text in texts) + 200

    def parse(self, event_type: type[EventT]) -> EventT:
        try:
            return event_type.model_validate_json(self.value)
        except ValidationError as error:
            raise InputError(f"not a valid {event_type.__name__} event: {explain(error)}") from None


@dataclass(frozen=True, kw_only=True)
class Received(Message):
    partition: int
    offset: int
    written_at: datetime
    """When the message entered the topic: the same on every replay."""
    is_recalled: bool = False
    """The restored state has it already: see `Stage.needed_from`."""
