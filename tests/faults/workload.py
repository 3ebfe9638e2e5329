"""A simulated mill with several lines, so that there are cameras for replicas to share."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from itertools import count

from tests.support.footage import START

from millsight.events.base import Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.events.manifests import Manifest
from millsight.simulator import mill
from millsight.simulator.feed import JPEG_QUALITY
from millsight.streams.messages import Message
from millsight.vision.pictures import encode_jpeg

LINES = ("north", "east", "south")
DRAWN_DELIVERIES = 3
QUIET_S = 3600
"""The cameras pause while a slow fault lasts, and a real silence would rightly close a load."""


def camera_settings() -> str:
    return "".join(
        f'[cameras.{camera}-{line}]\nkind = "{kind}"\nmm_per_px = {mill.MM_PER_PX}\n'
        f"log_length_m = {mill.LOG_LENGTH_M}\ndiameter_range_px = {list(mill.DIAMETER_RANGE_PX)}\n"
        f"quiet_s = {QUIET_S}\n"
        for line in LINES
        for camera, kind in ((mill.GATE, "truck"), (mill.BELT, "conveyor"))
    )


def make_messages(least_frames: int) -> tuple[list[Message], list[Message]]:
    """The manifests, and the frames of whole loads with the lines taking turns."""
    manifests: list[Message] = []
    lines: dict[str, list[Message]] = {line: [] for line in LINES}
    for number in count():
        if sum(map(len, lines.values())) >= least_frames:
            break
        line = LINES[number % len(LINES)]
        manifest, *frames = _delivery(number, line)
        manifests.append(manifest)
        lines[line] += frames
    # Every line lasts the whole trial, so that none falls silent in mid-load.
    turns = [
        (index / len(frames), line, frame)
        for line, frames in lines.items()
        for index, frame in enumerate(frames)
    ]
    return manifests, [frame for *_, frame in sorted(turns, key=lambda turn: turn[:2])]


def _delivery(number: int, line: str) -> Iterator[Message]:
    manifest, shots = _drawn(1 + (number + number // len(LINES)) % DRAWN_DELIVERIES)
    load_id = f"LOAD-{number}"
    yield Message.of(
        manifest.model_copy(
            update={"id": load_id, "load_id": load_id, "document": f"D-{number + 1}"}
        )
    )
    for camera, jpeg, headers in shots:
        own = {
            "load_id": load_id,
            "frame_id": f"{load_id}/{headers.frame_id}",
            "captured_at": headers.captured_at + timedelta(minutes=number),
        }
        written = headers.model_copy(update=own).write()
        yield Message(Topic.FRAMES, f"{camera}-{line}", jpeg, written, urgent=camera == mill.BELT)


@cache
def _drawn(number: int) -> tuple[Manifest, list[tuple[str, bytes, FrameHeaders]]]:
    delivery = mill.deliver(number)
    return delivery.manifest, [
        (shot.camera_id, encode_jpeg(shot.picture, JPEG_QUALITY, full_colour=True), shot.headers)
        for shot in delivery.shots(START)
    ]
