"""What a running pipeline prints."""

import json
import sys
from collections import Counter, OrderedDict
from collections.abc import Collection
from typing import Any, Literal

import structlog

from millsight.cli import wording
from millsight.cli.console import complain
from millsight.events.base import Topic
from millsight.streams.messages import Message
from millsight.streams.transport import StreamStopped

RESULT_TYPES = ("frame", "log", "decision", "load", "verdict", "alert")
REMEMBERED = 100_000


class Results:
    """Prints each result once, although a replay may send it again."""

    def __init__(
        self, style: Literal["json", "text", "none"], cameras: Collection[str] = ()
    ) -> None:
        """With `cameras`, what other cameras left unfinished on the topics is not printed."""
        self._style = style
        self._cameras = cameras
        self._printed: OrderedDict[object, None] = OrderedDict()
        self._faults: dict[str, str | None] = {}
        self._counts: Counter[str] = Counter()
        self.load_ids: set[str] = set()
        """The loads whose verdicts and alerts belong to this run."""
        self.had_problem = False

    def note_problem(self, problem: str) -> None:
        complain(problem)
        self.had_problem = True

    def take(self, message: Message) -> None:
        if message.topic == Topic.DEAD_LETTERS:
            self._take_dead_letter(message)
        if self._style == "none" or message.headers.get("type") not in RESULT_TYPES:
            return
        event = json.loads(message.value)
        if not self._is_ours(event):
            return
        is_new = self._is_first((event["type"], event["id"]))
        self._counts[event["type"]] += is_new
        if self._is_first(hash(message.value)) if "revision" in event else is_new:
            self._print(message.value.decode() if self._style == "json" else self._words(event))

    def sum_up(self) -> None:
        if self._style == "text":
            kinds = ("frame", "log", "load", "alert")
            self._print(", ".join(wording.counted(self._counts[kind], kind) for kind in kinds))

    def _take_dead_letter(self, letter: Message) -> None:
        is_frame = letter.headers["stage"] == "detector"
        if self._style == "none" or (
            is_frame and self._cameras and letter.key not in self._cameras
        ):
            structlog.get_logger().warning(
                "dead letter", detail=wording.describe_dead_letter(letter)
            )
        else:
            self.note_problem(f"dead letter: {wording.describe_dead_letter(letter)}")

    def _is_ours(self, event: dict[str, Any]) -> bool:
        if not self._cameras:
            return True
        if event["type"] in ("verdict", "alert"):
            return event["load_id"] in self.load_ids
        faces = [face for stack in event.get("stacks", ()) for face in stack["faces"]]
        is_ours = any(part.get("camera_id") in self._cameras for part in (event, *faces))
        # A load whose wood a second reading gave to another has no face left to tell by.
        is_ours = is_ours or event.get("status") == "void"
        if is_ours and event["type"] == "load":
            self.load_ids.add(event["load_id"])
        return is_ours

    def _is_first(self, identity: object) -> bool:
        is_new = identity not in self._printed
        self._printed[identity] = None
        if len(self._printed) > REMEMBERED:
            self._printed.popitem(last=False)
        return is_new

    def _words(self, event: dict[str, Any]) -> str | None:
        if event["type"] == "frame" and event["fault"] != self._faults.get(event["camera_id"]):
            self._faults[event["camera_id"]] = event["fault"]
            return f"{event['camera_id']}: {event['fault'] or 'the picture is good again'}"
        return wording.describe(event)

    def _print(self, line: str | None) -> None:
        try:
            if line:
                sys.stdout.write(line + "\n")
                sys.stdout.flush()
        except OSError as error:
            raise StreamStopped(f"cannot print results: {error.strerror}") from None
