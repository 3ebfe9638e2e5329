"""One camera."""

import re
from pathlib import Path
from typing import Self

from pydantic import (
    AwareDatetime,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from millsight.config.calibration import Calibration, Point
from millsight.config.section import Section, beside_settings
from millsight.events.base import CameraKind, EndSeen
from millsight.events.frame_headers import MmPerPx
from millsight.events.manifests import LogLength

QUIET_S: dict[CameraKind, float] = {"conveyor": 30.0, "truck": 10.0}


class CameraSettings(Section):
    """A `[cameras.NAME]` table. The defaults are an uncalibrated conveyor camera."""

    kind: CameraKind = "conveyor"
    source: str | None = Field(default=None, repr=False)
    """A folder, a video or an address, which may hold a password."""
    certificate_sha256: str | None = None
    """The fingerprint of the one certificate that an https or rtsps source may show."""
    load_per_folder: bool = False
    """Each subfolder of the source is one load, with the folder's name as its id."""
    region: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = None
    """x, y, width and height of the part of the picture that logs pass through."""
    diameter_range_px: tuple[PositiveFloat, PositiveFloat] | None = None
    decision_line: tuple[Point, Point] | None = None
    """Two points, in pixels. By default it crosses the belt in the middle of the region."""
    quiet_s: PositiveFloat | None = None
    """A load closes after this long without logs, or without frames."""
    mm_per_px: MmPerPx | None = None
    calibration: Calibration | None = None
    view_checked_at: AwareDatetime | None = None
    """When someone last found the scale right. Changing it accepts the camera's present view."""
    log_length_m: LogLength | None = None
    end_seen: EndSeen = "mixed"
    pale_bark: bool | None = None
    """The bark is as pale as the wood, so an outline that finds no ring of it takes it in.

    If it is not set, such an end is taken to be under bark, and is marked `bark_assumed`.
    """
    distance_tolerance: float | None = Field(default=None, ge=0, lt=1)
    """How far the distance to the ends may vary, as a share of it: 0.5 m at 5 m is 0.1.

    By default 0.08 at a gate whose scale is fixed, since trucks stop where they like; else 0.
    """

    @field_validator("source")
    @classmethod
    def _path_beside_settings(cls, source: str | None, info: ValidationInfo) -> str | None:
        if source is None or "://" in source:
            return source
        return str(beside_settings(Path(source), info))

    @field_validator("certificate_sha256")
    @classmethod
    def _as_openssl_writes_it(cls, fingerprint: str | None) -> str | None:
        if fingerprint is None:
            return None
        digits = re.sub(r"[\s:]", "", fingerprint.rpartition("=")[2])
        if not re.fullmatch("[0-9a-fA-F]{64}", digits):
            raise ValueError("must be 64 hexadecimal digits, as `millsight check` shows them")
        return bytes.fromhex(digits).hex(":").upper()

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.diameter_range_px and self.diameter_range_px[0] > self.diameter_range_px[1]:
            raise ValueError("diameter_range_px must give the least diameter first")
        if self.decision_line and self.decision_line[0] == self.decision_line[1]:
            raise ValueError("decision_line needs two different points")
        if self.mm_per_px and self.calibration and self.calibration.has_scale:
            raise ValueError("give mm_per_px, or a calibration with a scale, but not both")
        return self
