"""What the Set-up and Sorting pages ask of the host, which knows the cameras and the file."""

from collections.abc import Sequence
from typing import Annotated, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, SecretStr

from millsight.config.calibration import Calibration, Point
from millsight.config.sorting import Bin, SortRule
from millsight.events.base import CameraKind
from millsight.events.frames import SeenEnd
from millsight.events.logs import Log
from millsight.events.manifests import LogLength


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class CameraChange(_Request):
    """A field that is left out stays as it is, and null removes it."""

    kind: CameraKind | None = None
    source: Annotated[SecretStr, Field(max_length=2000)] | None = None
    """An address or a folder. It replaces the old one whole, with any login in that."""
    user: Annotated[str, Field(max_length=200)] = ""
    password: Annotated[SecretStr, Field(max_length=200)] | None = None
    certificate_sha256: str | None = None
    load_per_folder: bool | None = None
    log_length_m: LogLength | None = None
    region: tuple[int, int, int, int] | None = None
    decision_line: tuple[Point, Point] | None = None
    calibration: Calibration | None = None
    view_checked: bool = False
    """Someone has found the scale right for what the camera sees now."""


class CameraSetup(BaseModel):
    """A camera's settings, without what may be secret."""

    camera_id: str
    kind: CameraKind
    place: str | None
    """Its folder; or the scheme and host of its address, since the rest may hold a password."""
    certificate_sha256: str | None
    load_per_folder: bool
    log_length_m: float | None
    region: tuple[int, int, int, int] | None
    decision_line: tuple[Point, Point] | None
    mm_per_px: float | None
    calibration: Calibration | None


class Advice(BaseModel):
    topic: str
    text: str


class Look(BaseModel):
    """One picture from a camera, measured as the changed settings would."""

    picture_id: str
    picture: str
    """As a `data:` address, perhaps reduced."""
    width: int
    height: int
    frames_per_second: float | None
    ends: list[SeenEnd]
    advice: list[Advice]


class ScaleMarks(_Request):
    """What was clicked on a picture, and how large it really is."""

    picture_id: str
    method: Literal["length", "rectangle", "markers"]
    points: Annotated[list[Point], Field(max_length=4)] = []
    """The two ends of a length, or the four corners of a rectangle in any order."""
    length_mm: Annotated[float, Field(ge=10, le=100_000)]
    """Of the length, the rectangle's width, or a marker's black square."""
    height_mm: Annotated[float, Field(ge=10, le=100_000)] | None = None


class NumberedRule(_Request):
    number: Annotated[int, Field(ge=1)] | None = None
    """Its place in the plan that was read, from 1, so that its comments can move with it."""
    rule: SortRule


class PlanChange(_Request):
    version: str
    """Of the plan that was read. If someone has changed it since, this change is refused."""
    default_bin: Bin
    deadline_ms: PositiveFloat
    rules: Annotated[list[NumberedRule], Field(max_length=1000)]


class RuleInWords(BaseModel):
    number: int
    bin: int
    name: str | None
    asks: str
    cameras: list[str] | None
    """None for every line."""


class Plan(PlanChange):
    in_words: list[RuleInWords]
    warnings: list[str]


class BinOutcome(BaseModel):
    camera_id: str
    bin: int
    now: int
    """Logs that the plan in force sends there."""
    then: int
    """Logs that the changed plan would."""


class PlanPreview(BaseModel):
    log_count: int
    moved_count: int
    bins: list[BinOutcome]
    logs_by_rule: list[int]
    warnings: list[str]


class Commissioner(Protocol):
    """Each method may take seconds, and raises InputError with words for the administrator."""

    @property
    def settings_file(self) -> str | None: ...

    def cameras(self) -> list[CameraSetup]: ...

    def look(self, camera_id: str, change: CameraChange, picture_id: str | None) -> Look: ...

    def find_scale(self, camera_id: str, marks: ScaleMarks) -> Calibration: ...

    def save_camera(self, camera_id: str, change: CameraChange) -> CameraSetup: ...

    def remove_camera(self, camera_id: str) -> None: ...

    def plan(self) -> Plan: ...

    def preview_plan(self, change: PlanChange, logs: Sequence[Log]) -> PlanPreview: ...

    def save_plan(self, change: PlanChange) -> Plan: ...
