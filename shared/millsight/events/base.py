"""What every event has."""

import hashlib
import json
from enum import StrEnum
from typing import ClassVar, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict

CameraKind: TypeAlias = Literal["conveyor", "truck"]
EndSeen: TypeAlias = Literal["top", "butt", "mixed"]


class Topic(StrEnum):
    FRAMES = "frames"
    DETECTIONS = "detections"
    ENDS = "ends"
    LOGS = "logs"
    DECISIONS = "decisions"
    LOADS = "loads"
    MANIFESTS = "manifests"
    CORRECTIONS = "corrections"
    DELIVERIES = "deliveries"
    REVIEWS = "reviews"
    VERDICTS = "verdicts"
    ALERTS = "alerts"
    PICTURES = "pictures"
    CAMERAS = "cameras"
    HEALTH = "health"
    DEAD_LETTERS = "dead-letters"


class Record(BaseModel):
    """Fields that a later release adds are ignored, so old readers keep working."""

    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        ser_json_bytes="base64",
        val_json_bytes="base64",
        use_attribute_docstrings=True,
    )


class Event(Record):
    topic: ClassVar[Topic]

    type: str
    schema_version: Literal[1] = 1
    id: str
    """The same whenever the same input is processed again."""

    @property
    def key(self) -> str:
        """Events with one key stay in order."""
        raise NotImplementedError


def derive_id(*parts: str | int) -> str:
    """An id that depends only on its input, so that a replay repeats it."""
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=12).hexdigest()
