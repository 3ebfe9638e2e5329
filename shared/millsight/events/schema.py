"""The JSON Schema of everything that users read from the topics."""

from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from millsight.events.alerts import Alert, Verdict
from millsight.events.frames import CameraStatus, FrameResult
from millsight.events.loads import Load
from millsight.events.logs import Decision, FaceEnd, Log
from millsight.events.manifests import Manifest

PublishedEvent = Annotated[
    FrameResult | Log | FaceEnd | Decision | Load | Manifest | Verdict | Alert | CameraStatus,
    Field(discriminator="type"),
]
EVENTS: TypeAdapter[PublishedEvent] = TypeAdapter(PublishedEvent)


def event_schema() -> dict[str, Any]:
    dialect = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "millsight event",
    }
    return dialect | EVENTS.json_schema(mode="serialization")
