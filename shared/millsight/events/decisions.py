"""The bin of a conveyor log."""

from typing import Literal

from pydantic import AwareDatetime

from millsight.events.base import Event, Topic


class Decision(Event):
    topic = Topic.DECISIONS

    type: Literal["decision"] = "decision"
    log_id: str
    camera_id: str
    load_id: str
    bin: int | None
    """Null when the decision expired."""
    reason: str
    expired: bool
    decided_at: AwareDatetime
    latency_ms: float
    diameter_mm: float | None = None
    species: str | None = None

    @property
    def key(self) -> str:
        return self.camera_id
