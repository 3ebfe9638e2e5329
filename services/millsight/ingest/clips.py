"""Sends a video file as clips of its own packets, going on from where a stopped run left off."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import av

from millsight.errors import InputError
from millsight.ingest.frames import name_frame
from millsight.ingest.videos import FilePacket
from millsight.vision.clips import Packet, PacketLabel

CLIP_PACKETS = 6
"""More would spread a message's cost further, but a sorting deadline starts at the clip's first."""


class ClipProgress(NamedTuple):
    """Every frame up to this one, counted from 1 in the order of showing, has been sent."""

    frame_count: int
    captured_at: datetime


class Batch(NamedTuple):
    packets: list[Packet]
    progress: ClipProgress
    is_last: bool


class Damage(NamedTuple):
    error: InputError
    progress: ClipProgress
    is_new: bool
    """The stopped run did not get this far."""


@dataclass
class ClipCutter:
    file_name: str
    digest: str
    started_at: datetime
    resumed: ClipProgress | None
    limit_bytes: int
    _count: int = field(init=False)
    _offset: timedelta = timedelta()
    _ahead: dict[int, timedelta] = field(default_factory=dict)
    """Frames that were sent before an earlier one, which is decoded from them."""

    def __post_init__(self) -> None:
        self._count = self._sent_count

    def cut(self, packets: Iterable[FilePacket | InputError]) -> Iterator[Batch | Damage | None]:
        """None gives the caller a chance to stop, while what was sent before is passed over."""
        batch: list[Packet] = []
        try:
            for item in self._unsent(packets):
                if item is None or isinstance(item, Damage):
                    if item and batch:
                        yield Batch(batch, self._progress, False)
                        batch = []
                    yield item
                    continue
                size_bytes = sum(len(packet.data) for packet in batch) + len(item.data)
                if len(batch) == CLIP_PACKETS or (batch and size_bytes > self.limit_bytes / 2):
                    yield Batch(batch, self._progress, False)
                    batch = []
                batch.append(self._labelled(item))
        except (InputError, OSError, av.FFmpegError):
            if batch:
                yield Batch(batch, self._progress, True)
            raise
        if batch:
            yield Batch(batch, self._progress, True)

    @property
    def _sent_count(self) -> int:
        return self.resumed.frame_count if self.resumed else 0

    @property
    def _progress(self) -> ClipProgress:
        if self.resumed and self._count <= self._sent_count:
            return self.resumed
        return ClipProgress(self._count, self.started_at + self._offset)

    def _unsent(
        self, packets: Iterable[FilePacket | InputError]
    ) -> Iterator[FilePacket | Damage | None]:
        """From the last key frame but one that was sent: the detector may have lost its decoder."""
        earlier: list[FilePacket] = []
        latest: list[FilePacket] = []
        unmet, is_new = set(range(1, self._sent_count + 1)), self.resumed is None
        for item in packets:
            if isinstance(item, InputError):
                yield Damage(item, self._progress, is_new)
                continue
            if item.is_key and not self._is_unsent_among(latest):
                earlier, latest = latest, []
            latest.append(item)
            unmet.discard(item.frame_number or 0)
            if self.resumed and item.frame_number == self._sent_count:
                self.started_at = self.resumed.captured_at - item.offset
            if not unmet and self._is_unsent_among(latest):
                yield from (*earlier, *latest)
                earlier, latest, is_new = [], [], True
            else:
                yield None

    def _is_unsent_among(self, packets: list[FilePacket]) -> bool:
        return any((packet.frame_number or 0) > self._sent_count for packet in packets)

    def _labelled(self, packet: FilePacket) -> Packet:
        frame_id, number = None, packet.frame_number or 0
        if number > self._sent_count:
            frame_id = name_frame(f"{self.file_name}#{number}", self.digest)
            self._ahead[number] = packet.offset
            while self._count + 1 in self._ahead:
                self._count, self._offset = self._count + 1, self._ahead.pop(self._count + 1)
        label = PacketLabel(
            number=packet.number,
            frame_id=frame_id,
            captured_at=self.started_at + packet.offset,
            is_key=packet.is_key,
        )
        return Packet(label, packet.data)
