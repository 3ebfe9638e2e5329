"""What came of checking a load against its manifest."""

from typing import Literal, TypeAlias

from pydantic import AwareDatetime

from millsight.events.base import CameraKind, Event, Record, Topic

FindingKind: TypeAlias = Literal[
    "undeclared_species",
    "protected_species",
    "count",
    "volume",
    "document",
    "no_manifest",
    "delivered_twice",
    "steady_swap",
]


class Verdict(Event):
    topic = Topic.VERDICTS

    type: Literal["verdict"] = "verdict"
    revision: int = 1
    load_id: str
    delivery_id: str | None = None
    kind: CameraKind
    verdict: Literal["consistent", "suspect", "inconclusive"]
    reason: str
    undeclared_share: float | None = None
    undeclared_interval: tuple[float, float] | None = None
    species_model: str | None = None

    @property
    def key(self) -> str:
        return self.load_id


class StackSighting(Record):
    """A stack's face in one delivery."""

    load_event_id: str
    load_id: str
    supplier: str | None = None
    at: AwareDatetime
    picture_id: str | None = None


class Alert(Event):
    """A suspicion for a person to review."""

    topic = Topic.ALERTS

    type: Literal["alert"] = "alert"
    revision: int = 1
    """A withdrawal repeats the `id` with a higher revision."""
    raised_in_revision: int | None = None
    """Later revisions only bring its supplier or figures up to date, and call for no new review."""
    status: Literal["raised", "withdrawn"] = "raised"
    finding: FindingKind
    load_id: str
    delivery_id: str | None = None
    supplier: str | None = None
    at: AwareDatetime
    """When the load ended; for a reused document, when its manifest came."""
    reason: str
    declared: str
    seen: str
    log_ids: list[str] = []
    sightings: list[StackSighting] = []
    """For `delivered_twice`: the stack as it first came, and as it came now."""
    species_model: str | None = None

    @property
    def key(self) -> str:
        return self.load_id


class AlertReview(Event):
    """What a person made of an alert. No later input withdraws one that is confirmed."""

    topic = Topic.REVIEWS

    type: Literal["review"] = "review"
    alert_id: str
    delivery_key: str
    confirmed: bool

    @property
    def key(self) -> str:
        return self.alert_id
