"""The volume stage alone, on a clock of its own, restarted after each sending."""

from datetime import UTC, datetime, timedelta

from millsight.config.settings import Settings
from millsight.events.base import Topic
from millsight.events.loads import Load
from millsight.events.logs import FaceEnd
from millsight.streams.messages import Message, Received
from millsight.streams.state import State
from millsight.volume.stage import VolumeStage

START = datetime(2026, 5, 4, tzinfo=UTC)
SETTINGS = Settings()


class Mill:
    def __init__(self):
        self.stage, self.state = VolumeStage(SETTINGS), State()

    def send(self, *events, day=0):
        loads = []
        for event in events:
            sent = Message.of(event, topic=Topic.LOGS if isinstance(event, FaceEnd) else None)
            place = {"partition": 0, "offset": 0, "written_at": START + timedelta(days=day)}
            received = Received(sent.topic, sent.key, sent.value, sent.headers, **place)
            loads += self.stage.apply(self.stage.prepare(received), self.state)
        self.checkpoint_bytes = sum(
            len(value or b"") for value in self.state.take_changes().values()
        )
        self.state = self.state.restarted()
        return [message.parse(Load) for message in loads if message.topic == Topic.LOADS]
