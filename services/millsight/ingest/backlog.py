"""What a live camera has given and the pipeline has not yet taken, and what of it is shed."""

import time
from collections import deque
from collections.abc import Callable, Sequence

from millsight.ingest.frames import LiveFrame, LivePacket
from millsight.vision.clips import Clip, Packet

LONGEST_WAIT_S = 0.15
"""Nothing is shed before it has waited this long, so the burst after a network stall is kept."""
WAITING_PICTURES = 3
WAITING_PACKETS = 5
"""Older ones are still decoded, since later frames build on them, but they are not looked at."""
DECODED_PACKETS = 30
"""With more waiting, not even decoding keeps up: the next key frame starts afresh."""
MOST_PACKETS = 1000
"""Past this, packets are dropped until that key frame comes."""


class Backlog:
    def __init__(
        self,
        on_shed: Callable[[int], None],
        limit_bytes: int,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._on_shed = on_shed
        self._limit_bytes = limit_bytes
        self._clock = clock
        self._pictures: deque[tuple[LiveFrame, float]] = deque()
        self._packets: deque[tuple[LivePacket, float]] = deque()
        """Each, like each picture, with the time from which it may be shed."""
        self._awaits_key = False

    def add(self, frame: LiveFrame | LivePacket) -> None:
        due_s = self._clock() + LONGEST_WAIT_S
        if isinstance(frame, LiveFrame):
            self._pictures.append((frame, due_s))
            self._shed_pictures()
            return
        is_key, waiting = frame.packet.label.is_key, len(self._packets)
        self._awaits_key = not is_key and (self._awaits_key or waiting >= MOST_PACKETS)
        if self._awaits_key or (is_key and self._is_overdue(self._packets, DECODED_PACKETS)):
            self._on_shed(waiting + self._awaits_key)
            self._packets.clear()
        if not self._awaits_key:
            self._packets.append((frame, due_s))

    def take(self) -> LiveFrame | Clip | None:
        if not self._packets:
            self._shed_pictures()
            return self._pictures.popleft()[0] if self._pictures else None
        first, packets, size_bytes = self._packets[0][0], list[Packet](), 0
        while self._packets and len(packets) < DECODED_PACKETS:
            packet = self._packets[0][0].packet
            size_bytes += len(packet.data)
            if packets and size_bytes > self._limit_bytes / 2:
                break
            if self._is_overdue(self._packets, WAITING_PACKETS):
                self._on_shed(1)
                packet = Packet(packet.label.model_copy(update={"frame_id": None}), packet.data)
            packets.append(packet)
            self._packets.popleft()
        return Clip(first.stream_id, first.format, packets)

    def _shed_pictures(self) -> None:
        while self._is_overdue(self._pictures, WAITING_PICTURES):
            self._on_shed(1)
            self._pictures.popleft()

    def _is_overdue(self, waiting: Sequence[tuple[object, float]], most: int) -> bool:
        return len(waiting) > most and self._clock() >= waiting[0][1]
