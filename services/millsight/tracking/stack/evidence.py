"""The crops and frames of open views. Each has a key of its own, so that it is saved only once."""

from collections.abc import Iterable
from dataclasses import dataclass

from millsight.tracking.saved import Saved, Store

KEPT_CROPS = 2


class _Jpegs(Saved):
    jpegs: list[bytes]


@dataclass(frozen=True)
class Evidence:
    state: Store

    def add(self, key: str, jpeg: bytes, *, kept: int = KEPT_CROPS) -> None:
        """The newest comes first."""
        self.state.put(f"jpegs/{key}", _Jpegs(jpegs=[jpeg, *self.get(key)][:kept]))

    def get(self, key: str) -> list[bytes]:
        saved = self.state.get(f"jpegs/{key}", _Jpegs)
        return saved.jpegs if saved else []

    def discard(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.state.delete(f"jpegs/{key}")
