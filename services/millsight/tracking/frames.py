"""A frame with everything that can be found out without looking at other frames."""

import zlib
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from millsight.config.cameras import QUIET_S, CameraSettings
from millsight.errors import InputError
from millsight.events.base import CameraKind, derive_id
from millsight.events.frame_headers import FrameHeaders
from millsight.events.frames import SeenEnd
from millsight.streams.messages import Received
from millsight.telemetry import health
from millsight.tracking.looks import Floats, looks_of
from millsight.tracking.measures import readings_of
from millsight.vision.calibration import Plane, describe_ends, find_plane
from millsight.vision.crops import cut_end, encode_crop
from millsight.vision.faults import Quality, assess
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture

X, Y, DIAMETER, CUT = range(4)
"""The columns of `Frame.spots`."""

LEAST_SCORE: dict[CameraKind, float] = {"conveyor": 0.015, "truck": 0.5}
"""On a belt an end proves itself by riding along, so even faint ones are followed."""
LISTED_SCORE = 0.5

Window: TypeAlias = tuple[float, float, float, float]
"""Left, top, right and bottom."""


def usual_diameter(spots: Floats) -> float:
    """Weighted by size, so that a crowd of small ends in the background hardly counts."""
    diameters = spots[:, DIAMETER]
    return float(diameters @ diameters / diameters.sum())


@dataclass(frozen=True)
class Moment:
    frame_id: str
    captured_at: datetime
    read_at: datetime


@dataclass(frozen=True)
class Frame:
    id: str
    """Depends on the picture too, since producers reuse their frame ids."""
    camera_id: str
    camera: CameraSettings
    headers: FrameHeaders
    moment: Moment
    written_at: datetime
    encoded: bytes
    picture: Picture
    quality: Quality
    plane: Plane | None
    ends: LogEnds
    seen: list[SeenEnd]
    spots: Floats
    """(n, 4): each end's centre, its diameter, and 1 if the picture's edge cuts it."""
    looks: Floats
    readings: Floats
    window: Window
    """The part of the picture that was searched."""

    @classmethod
    def measure(
        cls,
        message: Received,
        headers: FrameHeaders,
        camera: CameraSettings,
        picture: Picture,
        ends: LogEnds,
    ) -> Self:
        plane = _plane(message.key, headers, camera, picture) if len(ends) else None
        seen = describe_ends(ends, plane, pale_bark=camera.pale_bark)
        frame_id = headers.frame_id or f"{message.partition}-{message.offset}"
        captured_at = headers.captured_at or message.written_at
        spots = np.empty((len(ends), 4), np.float32)
        spots[:, :DIAMETER] = ends.ellipses[:, :2]
        spots[:, DIAMETER], spots[:, CUT] = np.maximum(ends.diameters_px, 1), ends.cut_by_edge
        return cls(
            id=derive_id(message.key, headers.load_id or "", frame_id, zlib.crc32(message.value)),
            camera_id=message.key,
            camera=camera,
            headers=headers,
            moment=Moment(frame_id, captured_at, headers.read_at or captured_at),
            written_at=message.written_at,
            encoded=message.value,
            picture=picture,
            quality=assess(picture),
            plane=plane,
            ends=ends,
            seen=seen,
            spots=spots,
            looks=looks_of(picture, np.ascontiguousarray(ends.ellipses)),
            readings=readings_of(seen),
            window=_window(picture, camera),
        )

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

    @property
    def quiet_s(self) -> float:
        return self.camera.quiet_s or QUIET_S[self.camera.kind]

    def crop(self, end: int) -> bytes:
        return encode_crop(cut_end(self.picture, self.ends.ellipses[end]))

    def scale_error(self) -> float:
        return self.plane.scale_error(self.spots[:, :DIAMETER]) if self.plane else 0.0


def _plane(
    camera_id: str, headers: FrameHeaders, camera: CameraSettings, picture: Picture
) -> Plane | None:
    """A calibration that does not fit costs the millimetres, but not the count."""
    calibration = None if headers.mm_per_px else camera.calibration
    mm_per_px, part = headers.mm_per_px or camera.mm_per_px, f"calibration of camera {camera_id}"
    try:
        plane = find_plane(picture, mm_per_px, calibration, headers.marker_mm)
    except InputError as error:
        health.report(part, str(error))
        return None
    health.clear(part)
    return plane


def _window(picture: Picture, camera: CameraSettings) -> Window:
    height, width = picture.shape[:2]
    x, y, across, down = camera.region or (0, 0, width, height)
    return float(x), float(y), float(min(x + across, width)), float(min(y + down, height))
