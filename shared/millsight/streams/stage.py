"""What a service implements so that the runner can bind it to topics."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import datetime
from typing import ClassVar, Generic, TypeVar

from millsight.config.settings import Settings
from millsight.events.base import Topic
from millsight.streams.messages import Message, Received
from millsight.streams.state import State
from millsight.streams.transport import Reader

__all__ = ["Stage", "State"]

Prepared = TypeVar("Prepared")


class Stage(ABC, Generic[Prepared]):
    """An InputError from `prepare` or `apply` makes the message a dead letter.

    `apply` must raise it before changing the state. Other exceptions are tried again first:
    see processor.py.
    """

    name: ClassVar[str]
    inputs: ClassVar[tuple[Topic, ...]]
    partitioned: ClassVar[bool] = False
    """Whether the work is heavy, so that threads and replicas share the one input's partitions.

    Each partition then has two states, one for urgent messages and one for the rest. Otherwise
    one replica reads every partition into one state, and the others stand by.
    """
    holds_up_sorting: ClassVar[bool] = False
    """Whether a decision waits for this stage. Its urgent messages then have the right of way."""

    @property
    def reader(self) -> Reader:
        return Reader(self.name, self.inputs, self.partitioned, self.holds_up_sorting)

    async def start(self) -> None:
        """Compile kernels and open ports. The stage reports ready when this returns."""

    async def stop(self) -> None:
        """Release what `start` took."""

    def reconfigure(self, settings: Settings) -> None:
        """Take changed cameras or a changed sort plan. Called on any thread."""

    def is_urgent(self, message: Received) -> bool:
        """Whether this message overtakes those that are not. Runs on the event loop.

        Messages that must stay in order must get the same answer.
        """
        return message.urgent

    def is_sequential(self, message: Received) -> bool:
        """Whether its heavy work is in `apply`, and touches only the state of its own key.

        It is then not prepared ahead, and is applied side by side with those of other keys.
        Runs on the event loop.
        """
        return False

    @abstractmethod
    def prepare(self, message: Received) -> Prepared:
        """The stateless, heavy work. May run on many threads at once, in any order."""

    @abstractmethod
    def apply(self, prepared: Prepared, state: State) -> Iterable[Message]:
        """The stateful work. Runs off the event loop, one call at a time for a state.

        Messages of one partition and urgency come in order, but see `is_sequential`. The same
        state and input must give the same ids.
        """

    def tick(self, now: datetime, state: State) -> Iterable[Message]:
        """Called in turn with `apply`, a few times a second, while no input is waiting.

        To act on silence, return a message for the stage's own input: it is written to the
        state's own partition, so that a replay meets it in the same place.
        """
        return ()

    def finish(self, state: State) -> Iterable[Message]:
        """Give up waiting: the sources of a `run --once` have ended, and all input is applied."""
        return ()

    def needed_from(self, state: State) -> int | None:
        """For a partitioned stage: the offset of the first message that it would need again.

        What cannot be saved, such as a video decoder, is rebuilt from these. After a restart they
        come first, marked `is_recalled`, unless the transport no longer holds them.
        """
        return None

    def flush(self) -> None:
        """Make the side effects of `apply` durable. Called before offsets are committed."""
