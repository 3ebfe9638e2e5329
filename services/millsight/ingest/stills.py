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
_MOST_PADDING_BYTES = 4096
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


def looks_finished(content: bytes) -> bool:
    """Only JPEG and PNG mark their end. Some cameras pad a picture after it."""
    ending = content[-_MOST_PADDING_BYTES:].rstrip(b"\0\r\n")
    return content.startswith((_JPEG_START, _PNG_START)) and ending.endswith((_JPEG_END, _PNG_END))


def as_frame(content: bytes, limit_bytes: int, *, prove_whole: bool = False) -> bytes:
    """The file itself where it can travel as a frame, or InputError if it is no whole picture.

    Decoding is half of a conveyor frame's cost, so damage inside a file that looks finished is
    left for the detector to find. Its dead letter names the frame, and so the file.
    """
    fits = content.startswith((_JPEG_START, _PNG_START)) and len(content) <= limit_bytes
    if fits and looks_finished(content) and not prove_whole:
        return content
    picture = decode_picture(content)
    return content if fits else encode_frame(picture, limit_bytes, full_colour=True)
