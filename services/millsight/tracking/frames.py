"""A frame with everything that can be found out without looking at other frames."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.config.cameras import QUIET_S, CameraSettings
from millsight.errors import InputError
from millsight.events.base import CameraKind, derive_id
from millsight.events.doubts import Doubt, DoubtCode
from millsight.events.frame_headers import FrameHeaders
from millsight.events.frames import SeenEnd
from millsight.vision.calibration import Plane, describe_ends, find_plane
from millsight.vision.crops import cut_end, encode_crop
from millsight.vision.faults import Quality, assess
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture, encode_jpeg
from millsight.vision.reidentification.descriptors import Float32Array, descriptors_of
from millsight.vision.reidentification.geometry import DIAMETER, spots_of, usual_diameter

LEAST_SCORE: dict[CameraKind, float] = {"conveyor": 0.015, "truck": 0.5}
"""On a belt an end proves itself by riding along, so even faint ones are followed."""
LISTED_SCORE = 0.5
MOST_BYTES_A_PIXEL = 0.5
CHECKED_ROWS = 32
"""So many rows of a decoded picture give its checksum."""
EVEN_SCALE = 0.02
"""A scale that differs by less than this share, from place to place, is taken as one."""

ASSUMED = 0.5

Window: TypeAlias = tuple[float, float, float, float]
"""Left, top, right and bottom."""


class Reading(NamedTuple):
    """One end in one frame. Millimetres are 0 where the frame has no calibration."""

    diameter_px: float
    diameter_mm: float
    least_mm: float
    greatest_mm: float
    score: float
    under_bark: float
    """1, 0, or ASSUMED."""
    cut_by_edge: float


@dataclass(frozen=True)
class EncodedFrame:
    """A frame as it arrived."""

    camera_id: str
    encoded: bytes
    """Empty for a frame of a clip."""
    headers: FrameHeaders
    frame_id: str
    written_at: datetime


@dataclass(frozen=True)
class Moment:
    frame_id: str
    captured_at: datetime
    read_at: datetime


@dataclass(frozen=True)
class Corrections:
    """How the second look's ends differ from the fast detector's."""

    is_added: NDArray[np.bool_]
    """For each end: the fast detector missed it, or outlined it otherwise."""
    rejected: Float32Array
    """The spots of the fast detector's other ends."""
    is_photo: bool
    """No other frame is likely to show the same."""


@dataclass(frozen=True)
class ArrivedFrame:
    """What is known of a frame without looking at it."""

    id: str
    """Depends on the picture too, since producers reuse their frame ids."""
    camera_id: str
    camera: CameraSettings
    headers: FrameHeaders
    moment: Moment
    written_at: datetime
    encoded: bytes
    checksum: int

    @classmethod
    def of(cls, sent: EncodedFrame, camera: CameraSettings) -> Self:
        headers, checksum = sent.headers, zlib.crc32(sent.encoded)
        captured_at = headers.captured_at or sent.written_at
        return cls(
            id=derive_id(sent.camera_id, headers.load_id or "", sent.frame_id, checksum),
            camera_id=sent.camera_id,
            camera=camera,
            headers=headers,
            moment=Moment(sent.frame_id, captured_at, headers.read_at or captured_at),
            written_at=sent.written_at,
            encoded=sent.encoded,
            checksum=checksum,
        )

    @property
    def is_live(self) -> bool:
        """From a camera that we read ourselves, and that never pauses on purpose."""
        return "://" in (self.camera.source or "")

    @property
    def is_photo(self) -> bool:
        """A picture of a stack that may be the only one, and not a frame of a video."""
        return self.camera.kind == "truck" and not (self.headers.video or self.is_live)

    @property
    def quiet_s(self) -> float:
        return self.camera.quiet_s or QUIET_S[self.camera.kind]


@dataclass(frozen=True)
class Frame(ArrivedFrame):
    picture: Picture
    quality: Quality
    plane: Plane | None
    ends: LogEnds
    seen: list[SeenEnd]
    spots: Float32Array
    """(n, 4): each end's centre, its diameter, and 1 if the picture's edge cuts it."""
    descriptors: Float32Array
    readings: Float32Array
    window: Window
    """The part of the picture that was searched."""
    scale_doubt: Doubt | None = None
    corrections: Corrections | None = None
    """Set if the ends are the second look's."""
    least_sought_px: float = 0.0
    """Smaller ends were not sought everywhere."""

    @classmethod
    def measure(
        cls, arrived: ArrivedFrame, picture: Picture, ends: LogEnds, least_sought_px: float = 0.0
    ) -> Self:
        headers, camera, plane, scale_doubt = arrived.headers, arrived.camera, None, None
        try:
            plane = _plane(headers, camera, picture) if len(ends) else None
        except InputError as error:
            # A calibration that does not fit costs the millimetres, but not the count.
            message = f"logs from camera {arrived.camera_id} were not measured: {error}"
            scale_doubt = Doubt(code=DoubtCode.SCALE_CHANGED, message=message)
        seen = describe_ends(ends, plane, pale_bark=camera.pale_bark)
        known = {field.name: getattr(arrived, field.name) for field in fields(ArrivedFrame)}
        if not arrived.encoded:
            known["checksum"] = zlib.crc32(picture[:: len(picture) // CHECKED_ROWS + 1].tobytes())
        return cls(
            **known,
            picture=picture,
            quality=assess(picture),
            plane=plane,
            ends=ends,
            seen=seen,
            spots=spots_of(ends),
            descriptors=descriptors_of(picture, np.ascontiguousarray(ends.ellipses)),
            readings=_readings(seen),
            window=_window(picture, camera),
            scale_doubt=scale_doubt,
            least_sought_px=least_sought_px,
        )

    def with_ends(self, ends: LogEnds) -> Self:
        return self.measure(self, self.picture, ends)

    def unmeasured(self) -> Self:
        """The same frame without millimetres."""
        seen = describe_ends(self.ends, None, pale_bark=self.camera.pale_bark)
        return replace(self, plane=None, seen=seen, readings=_readings(seen))

    @property
    def size(self) -> tuple[int, int]:
        return self.picture.shape[1], self.picture.shape[0]

    @cached_property
    def listed(self) -> list[SeenEnd]:
        """The ends that this frame alone vouches for."""
        return [end for end in self.seen if end.score >= LISTED_SCORE]

    @cached_property
    def usual_diameter_px(self) -> float:
        return usual_diameter(self.spots)

    def crop(self, end: int) -> bytes:
        return encode_crop(cut_end(self.picture, self.ends.ellipses[end]))

    def small_jpeg(self, longest_px: int, quality: int = 85) -> bytes:
        """The camera's own JPEG if it is small and carries no EXIF data, which costs nothing."""
        is_small = len(self.encoded) <= MOST_BYTES_A_PIXEL * longest_px**2
        if is_small and self.encoded.startswith(b"\xff\xd8") and b"Exif\0\0" not in self.encoded:
            return self.encoded
        picture = self.picture
        while max(picture.shape) > longest_px and min(picture.shape[:2]) > 1:
            # Exact halving is several times as fast as any other smooth reduction.
            height, width = picture.shape[0] // 2, picture.shape[1] // 2
            even = picture[: 2 * height, : 2 * width]
            picture = np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        return encode_jpeg(picture, quality)

    def even_mm_per_px(self) -> float | None:
        """The scale, unless perspective makes it differ across the middle of the picture."""
        try:
            plane = self.plane or _plane(self.headers, self.camera, self.picture)
        except InputError:
            return None
        if plane is None or self.scale_doubt:
            return None
        width, height = self.size
        circles = [(x * width, y * height, 1, 1, 0) for x in (0.25, 0.75) for y in (0.25, 0.75)]
        scales = plane.diameters_mm(circles)[:, 0]
        return float(scales.mean()) if np.ptp(scales) < EVEN_SCALE * scales.mean() else None

    def scale_error(self) -> float:
        return self.plane.scale_error(self.spots[:, :DIAMETER]) if self.plane else 0.0


def _readings(seen: Sequence[SeenEnd]) -> Float32Array:
    """A row for each end, with the fields of `Reading` as columns."""
    rows = [
        (
            end.diameter_px,
            end.diameter_mm or 0,
            end.least_diameter_mm or 0,
            end.greatest_diameter_mm or 0,
            end.score,
            ASSUMED if end.bark_assumed else end.under_bark,
            end.cut_by_edge,
        )
        for end in seen
    ]
    return np.array(rows, np.float32).reshape(len(rows), len(Reading._fields))


def _plane(headers: FrameHeaders, camera: CameraSettings, picture: Picture) -> Plane | None:
    calibration = None if headers.mm_per_px else camera.calibration
    return find_plane(
        picture, headers.mm_per_px or camera.mm_per_px, calibration, headers.marker_mm
    )


def _window(picture: Picture, camera: CameraSettings) -> Window:
    height, width = picture.shape[:2]
    x, y, across, down = camera.region or (0, 0, width, height)
    return float(x), float(y), float(min(x + across, width)), float(min(y + down, height))
