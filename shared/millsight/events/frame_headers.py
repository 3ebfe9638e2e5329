"""The headers of a message on the frames topic. A plain producer may send none of them."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    Field,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from millsight.errors import InputError, explain
from millsight.events.base import CameraKind, Record
from millsight.events.manifests import LogLength, as_typed

MOST_MM_PER_PX = 100
# Bounded, so that a value in the wrong unit is refused, and does not become a volume.
MmPerPx = Annotated[float, Field(gt=0, le=MOST_MM_PER_PX)]
MarkerMm = Annotated[float, Field(ge=10, le=2000)]
_Name = Annotated[str, Field(max_length=500)]
_DENIALS = frozenset({"false", "f", "no", "n", "off", "0", "none", "null"})
_HEADER_ROOM_BYTES = 4096


def picture_limit_bytes(max_message_mb: float) -> int:
    """What a frame's headers leave of a message."""
    return int(max_message_mb * 1e6) - _HEADER_ROOM_BYTES


class FrameHeaders(Record):
    frame_id: _Name | None = None
    captured_at: AwareDatetime | None = None
    read_at: AwareDatetime | None = None
    """When a recording's frame was read. The sorting deadline then starts here, not at capture."""
    reading: _Name | None = None
    """Names one pass over a folder or video. Another pass over its pictures replaces this one."""
    # Spelt as a manifest's is, or the two would never meet.
    load_id: Annotated[_Name, AfterValidator(as_typed)] | None = None
    load_end: bool = False
    """This is the load's last frame."""
    stack: PositiveInt | None = None
    """Numbered from 1 along the truck."""
    video: bool = False
    """It follows closely on the frame before, so it is searched only if it may show more."""
    kind: CameraKind | None = None
    """This and the next three replace the camera's settings, for this frame."""
    mm_per_px: MmPerPx | None = None
    marker_mm: MarkerMm | None = None
    log_length_m: LogLength | None = None
    opens: bool = False
    """The message holds no picture: until it is closed, frames with no `load_id` take this one."""
    closes: Literal["source_end", "quiet", "load_end"] | None = None
    """The message holds no picture: it closes the camera's open load, for this reason."""
    refused: str | None = None
    """The message holds no picture: it stands for a file that could not be read, and says why."""

    @field_validator("load_end", mode="before")
    @classmethod
    def _present_unless_denied(cls, value: object) -> bool:
        return str(value).strip().lower() not in _DENIALS

    @model_validator(mode="after")
    def _opens_a_named_load(self) -> Self:
        if self.opens and not self.load_id:
            raise ValueError("opens: it needs a load_id")
        return self

    @property
    def is_call(self) -> bool:
        """The weighbridge opens or closes a load."""
        return self.opens or self.closes == "load_end"

    @classmethod
    def parse(cls, headers: Mapping[str, str]) -> Self:
        """Read ours and ignore the rest, or raise InputError naming the bad header."""
        tidied = {name.lower().replace("-", "_"): text.strip() for name, text in headers.items()}
        # An empty header says nothing, except for the flag, which speaks by being there.
        given = {name: text for name, text in tidied.items() if text or name == "load_end"}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(f"bad frame header {explain(error)}") from None

    def write(self) -> dict[str, str]:
        given = self.model_dump(mode="json", exclude_defaults=True)
        return {name: "true" if value is True else str(value) for name, value in given.items()}
