"""What a service implements so that the runner can bind it to topics."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import ClassVar, Generic, Protocol, TypeVar

from pydantic import BaseModel

from millsight.events.base import Topic
from millsight.streams.messages import Message, Received

Prepared = TypeVar("Prepared")
ModelT = TypeVar("ModelT", bound=BaseModel)


class State(Protocol):
    """Keyed state, saved together with the offsets of the messages that made it."""

    def get(self, key: str, model: type[ModelT]) -> ModelT | None:
        """The live object: after changing it, `put` it again."""

    def put(self, key: str, value: BaseModel) -> None:
        """Cheap: changed values are serialised, as JSON, only at a checkpoint."""

    def delete(self, key: str) -> None: ...

    def keys(self, prefix: str = "") -> Iterator[str]: ...


class Stage(ABC, Generic[Prepared]):
    """An InputError from `prepare` or `apply` makes the message a dead letter."""

    name: ClassVar[str]
    inputs: ClassVar[tuple[Topic, ...]]
    partitioned: ClassVar[bool] = False
    """Whether replicas share the partitions of the one input, with a state for each partition.

    Otherwise one replica reads every partition into one state, and the others stand by.
    """

    async def start(self) -> None:
        """Compile kernels and open ports. The stage reports ready when this returns."""

    async def stop(self) -> None:
        """Release what `start` took."""

    def is_urgent(self, message: Received) -> bool:
        """Whether to prepare this message before others that wait."""
        return message.urgent

    @abstractmethod
    def prepare(self, message: Received) -> Prepared:
        """The stateless, heavy work. Runs on many threads at once, in any order."""

    @abstractmethod
    def apply(self, prepared: Prepared, state: State) -> Iterable[Message]:
        """The stateful work. Runs off the event loop, one call at a time for a state.

        Messages of one partition come in order. The same state and input must give the same ids.
        """

    def tick(self, now: datetime, state: State) -> Iterable[Message]:
        """Called in turn with `apply`, a few times a second, while no input is waiting.

        To act on silence, return a message for the stage's own input: it is written to the
        state's own partition, so that a replay meets it in the same place.
        """
        return ()

    def flush(self) -> None:
        """Make the side effects of `apply` durable. Called before offsets are committed."""
