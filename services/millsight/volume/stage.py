"""Logs and manifests in, loads out."""

from collections.abc import Iterable
from datetime import datetime
from typing import TypeAlias

from millsight.config.settings import Settings
from millsight.events.base import Topic
from millsight.events.logs import FaceEnd, Log
from millsight.events.manifests import Manifest
from millsight.streams.messages import Message, Received
from millsight.streams.stage import Stage
from millsight.streams.state import State
from millsight.volume.ledger import Ledger

News: TypeAlias = tuple[Log | FaceEnd | Manifest, datetime]


class VolumeStage(Stage[News]):
    name = "volume"
    inputs = (Topic.LOGS, Topic.MANIFESTS)

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def prepare(self, message: Received) -> News:
        if message.topic == Topic.MANIFESTS:
            return message.parse(Manifest), message.written_at
        if message.headers.get("type") == "face_end":
            return message.parse(FaceEnd), message.written_at
        return message.parse(Log), message.written_at

    def apply(self, prepared: News, state: State) -> Iterable[Message]:
        event, written_at = prepared
        ledger = Ledger(state, written_at, self._settings)
        match event:
            case Log():
                loads = ledger.add_log(event)
            case FaceEnd():
                loads = ledger.end_face(event)
            case Manifest():
                loads = ledger.declare(event)
        ledger.forget_old()
        return [Message.of(load) for load in loads]
