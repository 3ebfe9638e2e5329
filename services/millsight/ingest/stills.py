"""One picture file as a frame."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from millsight.errors import InputError
from millsight.ingest.frames import encode_frame
from millsight.ingest.sources import printable
from millsight.vision.pictures import MAX_MEGAPIXELS, decode_picture

_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_PNG_START, _PNG_END = b"\x89PNG", b"IEND\xaeB`\x82"
# The largest picture that we decode, uncompressed, with four channels of 16 bits.
_MAX_FILE_BYTES = MAX_MEGAPIXELS * 8_000_000


@dataclass(frozen=True, slots=True)
class Still:
    """A picture file as it was at one moment."""

    path: Path
    name: str
    """Within the source."""
    size_bytes: int
    modified_ns: int
    arrived_at: datetime
    """A copy may keep the modification time of its original, but not this."""

    @classmethod
    def at(cls, path: Path, source: Path) -> Self:
        status = path.stat()
        name = printable(path.relative_to(source).as_posix() if path != source else path.name)
        arrived_at = datetime.fromtimestamp(status.st_ctime, UTC)
        return cls(path, name, status.st_size, status.st_mtime_ns, arrived_at)

    @property
    def mark(self) -> str:
        return f"{self.size_bytes} {self.modified_ns}"

    @property
    def modified_at(self) -> datetime:
        return datetime.fromtimestamp(self.modified_ns / 1e9, UTC)

    def read(self) -> bytes:
        if self.size_bytes > _MAX_FILE_BYTES:
            raise InputError(f"the file has more than {_MAX_FILE_BYTES:,} bytes")
        return self.path.read_bytes()


def has_end_marker(content: bytes) -> bool:
    """Other formats may decode well before their writer has filled them in."""
    return content.endswith((_JPEG_END, _PNG_END))


def as_frame(content: bytes, limit_bytes: int) -> bytes:
    """The file itself where it can travel as a frame. Raises InputError unless it is whole."""
    picture = decode_picture(content)
    if content.startswith((_JPEG_START, _PNG_START)) and len(content) <= limit_bytes:
        return content
    return encode_frame(picture, limit_bytes, full_colour=True)


def as_live_frame(content: bytes, limit_bytes: int) -> bytes:
    """Spare a live JPEG the check: if it is damaged, the detector makes it a dead letter."""
    fit = content.startswith(_JPEG_START) and len(content) <= limit_bytes
    return content if fit else as_frame(content, limit_bytes)
