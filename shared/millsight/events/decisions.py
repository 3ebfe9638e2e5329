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
    """Null when a live camera's decision expired."""
    rule: int | None = None
    """The rule that fitted, numbered from 1."""
    rule_name: str | None = None
    """Its name, or else what it asks for."""
    reason: str
    expired: bool
    """Past its deadline, so never shown to the PLC."""
    decided_at: AwareDatetime
    latency_ms: float
    """From the capture of the frame in which the log crossed, or from reading a recording's."""
    deadline_ms: float | None = None
    clock_skew_ms: float = 0
    """How far at least the camera's clock was ahead. The latency allows for it."""
    diameter_mm: float | None = None
    species: str | None = None

    @property
    def key(self) -> str:
        return self.camera_id
