"""What a supplier says that a load holds."""

from typing import Literal

from millsight.events.base import Event, Record, Topic


class DeclaredSpecies(Record):
    species: str
    """As written: a scientific, trade or local name, or a group."""
    share: float | None = None
    """From 0 to 1."""


class Manifest(Event):
    """A later manifest for a load corrects the earlier one."""

    topic = Topic.MANIFESTS

    type: Literal["manifest"] = "manifest"
    load_id: str
    species: list[DeclaredSpecies]
    supplier: str | None = None
    document: str | None = None
    stacks: int | None = None
    log_lengths_m: list[float] = []
    """One for the whole load, or one for each stack."""
    log_count: int | None = None
    volume_m3: float | None = None

    @property
    def key(self) -> str:
        return self.load_id
