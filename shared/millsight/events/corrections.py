"""What a person may change about a delivery."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AwareDatetime, Field, StringConstraints, computed_field, model_validator

from millsight.events.base import CameraKind, Record
from millsight.events.manifests import LogLength, Manifest, Name

LEAST_POINT_DISTANCE_PX = 50
"""A click is a pixel or two off, and volume goes with the square of the scale."""

Reason = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]
_Pixels = Annotated[float, Field(ge=0, le=1_000_000)]
_DiameterPx = Annotated[float, Field(ge=3, le=20_000)]
_StackNumber = Annotated[int, Field(ge=1, le=1000)]


class EndsChange(Record):
    log_ids: list[str] = Field(min_length=1, max_length=5000)
    """One `log_id` will also do."""

    @model_validator(mode="before")
    @classmethod
    def _allow_one(cls, given: Any) -> Any:
        is_one = isinstance(given, dict) and "log_id" in given and "log_ids" not in given
        return given | {"log_ids": [given["log_id"]]} if is_one else given

    @computed_field  # type: ignore[prop-decorator]
    @property
    def log_id(self) -> str:
        """The first of them."""
        return self.log_ids[0]


class RemoveEnds(EndsChange):
    """For what is no log."""

    action: Literal["remove", "restore"]


class CullLogs(EndsChange):
    """A culled log is counted, and its volume is kept apart from the load's."""

    action: Literal["cull", "uncull"]


class GradeLogs(EndsChange):
    action: Literal["grade"]
    grade: Name | None = None


class SetSpecies(EndsChange):
    action: Literal["set_species"]
    species: Name | None = None
    """Null is unknown."""


class SetLogLength(EndsChange):
    action: Literal["set_log_length"]
    length_m: LogLength | None = None
    """Null goes back to the length of their stack."""


class ResizeEnd(EndsChange):
    action: Literal["resize"]
    diameter_px: _DiameterPx


class FaceChange(Record):
    """Its places are in the pixels of the face's picture."""

    face_id: str


class AddEnd(FaceChange):
    action: Literal["add"]
    x: _Pixels
    y: _Pixels
    diameter_px: _DiameterPx


class DiscardFace(FaceChange):
    """For a photo of the wrong load."""

    action: Literal["discard_face", "restore_face"]


class SetScale(FaceChange):
    """Two points among the ends, and the distance between them."""

    action: Literal["set_scale"]
    x1: _Pixels
    y1: _Pixels
    x2: _Pixels
    y2: _Pixels
    distance_mm: float = Field(ge=10, le=500_000)


class SetWidth(FaceChange):
    """The scale from a tape, laid from the first end of the face to the last."""

    action: Literal["set_width"]
    width_m: float = Field(ge=0.2, le=500)


class SetLength(Record):
    action: Literal["set_length"]
    stack: int
    length_m: LogLength | None = None
    """Null goes back to the length that the load came with."""


class EnterStack(Record):
    """A stack that no camera saw, by its outer measures."""

    action: Literal["enter_stack"]
    stack: _StackNumber
    width_m: float = Field(ge=0.2, le=500)
    height_m: float = Field(ge=0.1, le=15)
    length_m: LogLength
    species: Name | None = None
    solid_share: float | None = Field(None, ge=0.2, le=0.95)
    """By default, that of the stacks that were seen."""


class RemoveStack(Record):
    """Takes back an entered stack."""

    action: Literal["remove_stack"]
    stack: _StackNumber


class Rename(Record):
    """The delivery takes this label, and a manifest that waits under it."""

    action: Literal["rename"]
    load_id: Name


class Merge(Record):
    """The delivery takes all of another: its wood, or a manifest that has no load."""

    action: Literal["merge"]
    delivery_id: str


class Split(Record):
    """These faces become a delivery of their own."""

    action: Literal["split"]
    face_ids: list[str] = Field(min_length=1, max_length=2000)
    load_id: Name


class Declare(Record):
    """What this gives replaces what the delivery's manifest gave."""

    action: Literal["declare"]
    manifest: Manifest


class RemoveManifest(Record):
    action: Literal["remove_manifest"]


class SetStatus(Record):
    """An approved load is frozen, and a void one counts for nothing, until it is reopened."""

    action: Literal["approve", "void", "reopen"]


Change: TypeAlias = Annotated[
    RemoveEnds
    | CullLogs
    | GradeLogs
    | SetSpecies
    | SetLogLength
    | ResizeEnd
    | AddEnd
    | DiscardFace
    | SetScale
    | SetWidth
    | SetLength
    | EnterStack
    | RemoveStack
    | Rename
    | Merge
    | Split
    | Declare
    | RemoveManifest
    | SetStatus,
    Field(discriminator="action"),
]


class Anchor(Record):
    """The photograph that a correction is about, so that it outlives a second reading of it."""

    face_id: str
    fingerprints: list[int]
    width: int | None
    height: int | None
    ends: dict[str, tuple[float, float, float]] = {}
    """The centre and diameter in pixels of each end that it names, by the id that it had then."""


class Correction(Record):
    id: str
    """A repeat of it changes nothing."""
    kind: CameraKind
    """Which of the delivery's loads it is about."""
    change: Change
    by: str | None = None
    at: AwareDatetime
    reason: Reason = ""
    revision: int | None = None
    """Of the load that the person saw. If it is given, a load that has changed since is refused."""
    anchors: list[Anchor] = []
    """Filled in when the correction is accepted."""
