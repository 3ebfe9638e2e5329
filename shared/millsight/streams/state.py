"""A stage's keyed state, held in memory between checkpoints."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TypeVar, cast

from pydantic import BaseModel, ValidationError

from millsight.errors import explain
from millsight.streams.transport import StreamStopped

ModelT = TypeVar("ModelT", bound=BaseModel)

IDLE_S = 60
"""A value unused for this long is held as bytes: a year of loads would slow each collection."""


class State:
    """Keyed state, saved together with the offsets of the messages that made it."""

    def __init__(self, saved: Mapping[str, bytes] | None = None, owner: str = "a stage") -> None:
        self._owner = owner
        self._values: dict[str, BaseModel | bytes] = dict(saved or {})
        self._changed: set[str] = set()
        self._used_at: dict[str, float] = {}

    @property
    def is_empty(self) -> bool:
        return not self._values

    @property
    def has_changes(self) -> bool:
        return bool(self._changed)

    def get(self, key: str, model: type[ModelT]) -> ModelT | None:
        """The live object: after changing it, `put` it again."""
        value = self._values.get(key)
        if isinstance(value, bytes):
            value = self._values[key] = self._read(key, value, model)
        if value is not None:
            self._used_at[key] = time.monotonic()
        return cast("ModelT | None", value)

    def put(self, key: str, value: BaseModel) -> None:
        """Cheap: changed values are serialised, as JSON, only at a checkpoint."""
        self._values[key] = value
        self._used_at[key] = time.monotonic()
        self._changed.add(key)

    def delete(self, key: str) -> None:
        if self._values.pop(key, None) is not None:
            self._changed.add(key)
            self._used_at.pop(key, None)

    def keys(self, prefix: str = "") -> Iterator[str]:
        """Sorted, so that a restored state gives the same order. Deleting meanwhile is safe."""
        return iter(sorted(key for key in list(self._values) if key.startswith(prefix)))

    def take_changes(self) -> dict[str, bytes | None]:
        """What changed since the last call, with None for a deleted key."""
        self._pack_idle_values()
        changed, self._changed = self._changed, set()
        return {key: _serialise(self._values.get(key)) for key in changed}

    def _read(self, key: str, saved: bytes, model: type[ModelT]) -> ModelT:
        """The message that needs a value is not to blame if it is unreadable."""
        # The first failure may be chance, in a library that a validator calls.
        with suppress(Exception):
            return model.model_validate_json(saved)
        try:
            return model.model_validate_json(saved)
        except MemoryError:
            raise
        except Exception as error:
            cause = explain(error) if isinstance(error, ValidationError) else repr(error)
            raise StreamStopped(
                f"the saved state {key!r} of {self._owner} cannot be read ({cause[:300]}). Its "
                'input is kept: see "Backup and restore" in the operations manual'
            ) from error

    def _pack_idle_values(self) -> None:
        idle_since = time.monotonic() - IDLE_S
        for key in [key for key, used_at in self._used_at.items() if used_at < idle_since]:
            del self._used_at[key]
            self._values[key] = _serialise(self._values[key]) or b""

    def restarted(self) -> "State":
        """A copy as a stage would find it after a checkpoint and a restart."""
        return State({key: _serialise(value) or b"" for key, value in self._values.items()})


def _serialise(value: BaseModel | bytes | None) -> bytes | None:
    return value.model_dump_json().encode() if isinstance(value, BaseModel) else value
