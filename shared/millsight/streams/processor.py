"""Calls a stage, and decides whose fault an exception is.

- InputError is the message's: it becomes a dead letter.
- One of MACHINE_FAULTS is the machine's: the runner replays from the checkpoint until it passes.
- Unreadable state or a damaged database stops the stage, which keeps its input.
- Anything else may be chance, so the message is a dead letter only after ATTEMPTS of them.
"""

import sqlite3
from collections import Counter
from dataclasses import dataclass
from typing import Any

import structlog

from millsight.errors import InputError
from millsight.events.base import Topic
from millsight.streams import metrics
from millsight.streams.messages import Message, Received
from millsight.streams.stage import Stage, State
from millsight.streams.transport import Interrupted, StreamStopped

_log = structlog.get_logger()

MACHINE_FAULTS = (OSError, MemoryError, sqlite3.OperationalError)
ATTEMPTS = 3


class ApplyFailed(Interrupted):
    """The state may be half changed, so the next attempt must start from the checkpoint."""


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why a message becomes a dead letter."""

    reason: str


class Processor:
    """Outlives rebalances and replays, and so can count a message's attempts."""

    def __init__(self, stage: Stage[Any], most_dead_letters_in_a_row: int) -> None:
        self.stage = stage
        self.dead_letters_in_a_row = 0
        self._most_in_a_row = most_dead_letters_in_a_row
        self._failures: Counter[tuple[Topic, int, int]] = Counter()
        self._given_up: dict[tuple[Topic, int, int], Refusal] = {}
        self._preparing = metrics.WORK.labels(stage.name, "prepare")
        self._applying = metrics.WORK.labels(stage.name, "apply")

    def prepare(self, message: Received) -> Any:
        """What the stage prepared, or a Refusal. With no state to restore, it retries at once."""
        while not (refusal := self._given_up.get(_place(message))):
            try:
                with self._preparing.time():
                    return self.stage.prepare(message)
            except InputError as error:
                return Refusal(str(error))
            except Exception as error:
                self._count_failure(message, error)
        return refusal

    def apply(self, message: Received, prepared: Any, state: State) -> list[Message] | Refusal:
        if isinstance(prepared, Refusal):
            return prepared
        try:
            with self._applying.time():
                return list(self.stage.apply(prepared, state))
        except InputError as error:
            return Refusal(str(error))
        except Exception as error:
            self._count_failure(message, error)
            raise ApplyFailed(f"a message broke off in mid-step: {error!r}") from error

    def count_outcome(self, refusal: Refusal | None) -> None:
        """When nothing gets through, the fault is likely ours: stop, and leave the input be."""
        if refusal and self.dead_letters_in_a_row >= self._most_in_a_row:
            raise StreamStopped(
                f"the {self.stage.name} stage stopped after {self.dead_letters_in_a_row} dead "
                f"letters in a row; the next would be: {refusal.reason}. The rest of its input is "
                "kept. Mend the cause, or raise streams.max_dead_letters_in_a_row to get past them"
            )
        self.dead_letters_in_a_row = self.dead_letters_in_a_row + 1 if refusal else 0

    def _count_failure(self, message: Received, error: Exception) -> None:
        """Raises what cannot be the message's fault."""
        if isinstance(error, (StreamStopped, *MACHINE_FAULTS)):
            raise error
        # SQLite raises this very class for a corrupt file, and subclasses for bad statements.
        if type(error) is sqlite3.DatabaseError:
            raise StreamStopped(
                f"the {self.stage.name} stage met a damaged database ({error}): "
                "`millsight check` names the file"
            ) from error
        place = _place(message)
        self._failures[place] += 1
        attempt = self._failures[place]
        _log.exception(
            "unexpected error", stage=self.stage.name, offset=message.offset, attempt=attempt
        )
        if attempt >= ATTEMPTS:
            self._given_up[place] = Refusal(f"unexpected error: {error!r}")


def _place(message: Received) -> tuple[Topic, int, int]:
    return message.topic, message.partition, message.offset
