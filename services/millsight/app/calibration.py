"""Calibrating a camera: from what was found in its picture to settings and a check picture."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError

from millsight.config.calibration import Calibration, Point
from millsight.config.editing import with_camera, write_text
from millsight.config.loading import load_settings, read_settings_text
from millsight.errors import InputError, UsageError, explain
from millsight.ingest.sources import is_address
from millsight.vision.calibration import Plane, find_plane, why_no_plane
from millsight.vision.calibration.check_picture import draw_check
from millsight.vision.calibration.chessboard import LensFit, find_board, fit_lens
from millsight.vision.files import read_picture
from millsight.vision.pictures import Picture, encode_jpeg

Warn = Callable[[str], None]


class CalibrationResult(NamedTuple):
    calibration: Calibration
    check_jpeg: bytes
    mm_per_px: float | None
    """None for a lens that has no scale yet."""
    measurable_share: float


@dataclass(frozen=True)
class Calibrator:
    """One camera, a picture from it, and the calibration that it has now."""

    picture: Picture
    camera_id: str
    present: Calibration
    warn: Warn

    @classmethod
    def of(cls, source: str, camera_id: str | None, config: Path | None, warn: Warn) -> Self:
        """`source` is a picture's file, or a camera's address."""
        settings = load_settings(config if config and config.exists() else None)
        cameras = settings.cameras
        if camera_id is None and "://" in source:
            camera_id = next((name for name in cameras if cameras[name].source == source), None)
        if camera_id is None and len(cameras) > 1:
            raise UsageError(f"say which --camera this is: {', '.join(cameras)} or a new one")
        camera_id = camera_id or next(iter(cameras), "camera")
        if cameras and camera_id not in cameras:
            warn(f"adding the camera {camera_id!r}, beside {', '.join(cameras)}")
        present = cameras[camera_id].calibration if camera_id in cameras else None
        if is_address(source):
            from millsight.ingest.stills import take_picture

            picture = take_picture(source, settings.camera(camera_id), settings.ingest)
        else:
            picture = read_picture(Path(source))
        return cls(picture, camera_id, present or Calibration(), warn)

    def from_markers(self, marker_mm: float, *, moving: bool) -> CalibrationResult:
        plane = find_plane(self.picture, None, self._merged(), marker_mm)
        if plane is None:
            raise InputError(why_no_plane(self.picture))
        corners = plane.markers.reshape(-1, 2)
        if moving:
            return self._checked(self._merged(marker_mm=marker_mm), corners)
        pairs = zip(corners.round(2).tolist(), plane.to_mm(corners).round(2).tolist(), strict=True)
        return self._checked(self._merged(points=[{"px": p, "mm": mm} for p, mm in pairs]), corners)

    def from_points(self, points: list[list[float]]) -> CalibrationResult:
        """Each point is x and y in pixels, then x and y in millimetres."""
        known = [{"px": point[:2], "mm": point[2:]} for point in points]
        return self._checked(self._merged(points=known), [point[:2] for point in points])

    def from_rectangle(
        self, corners_px: Sequence[Point], width_mm: float, height_mm: float
    ) -> CalibrationResult:
        """The corners come in any order. The width is of the sides that lie more nearly level."""
        offsets = np.array(corners_px) - np.mean(corners_px, axis=0)
        clockwise = np.array(corners_px)[np.arctan2(offsets[:, 1], offsets[:, 0]).argsort()]
        across, down = np.abs(clockwise[1] - clockwise[0] + clockwise[2] - clockwise[3])
        first, second = (width_mm, height_mm) if across >= down else (height_mm, width_mm)
        places_mm = [(0, 0), (first, 0), (first, second), (0, second)]
        return self.from_points(np.hstack([clockwise, places_mm]).tolist())

    def from_stick(
        self, from_px: list[float], to_px: list[float], length_mm: float
    ) -> CalibrationResult:
        stick = {"from_px": from_px, "to_px": to_px, "length_mm": length_mm}
        return self._checked(self._merged(stick=stick), [from_px, to_px])

    def from_lens(self, measured: "MeasuredLens") -> CalibrationResult:
        return self._checked(self._merged(lens=measured.fit.lens), measured.outer_corners)

    def save(self, result: CalibrationResult, config: Path) -> None:
        before = read_settings_text(config) if config.exists() else ""
        write_text(config, self.in_settings(result, before))

    def in_settings(self, result: CalibrationResult, text: str = "") -> str:
        """The settings, with this calibration in place of the camera's present one."""
        return with_camera(text, self.camera_id, {"calibration": result.calibration})

    def _merged(self, **found: object) -> Calibration:
        """A new scale keeps the camera's lens, and a new lens its scale."""
        size = self.picture.shape[1::-1]
        kept = dict(self.present) if "lens" in found else {"lens": self.present.lens}
        if any(kept.values()) and self.present.picture_size not in (None, size):
            self.warn("the present calibration is for another picture size, and is not kept")
            kept = {}
        # Markers alone hold at any resolution.
        size_matters = kept.get("lens") or "marker_mm" not in found
        try:
            return Calibration.model_validate(
                kept | found | {"picture_size": size if size_matters else None}
            )
        except ValidationError as error:
            raise UsageError(explain(error)) from None

    def _checked(self, calibration: Calibration, marks_px: ArrayLike) -> CalibrationResult:
        plane = find_plane(self.picture, None, calibration)
        drawn = draw_check(
            self.picture,
            plane or Plane.scaled(1, calibration.lens),
            marks_px,
            has_scale=plane is not None,
        )
        return CalibrationResult(
            calibration,
            encode_jpeg(drawn.picture, full_colour=True),
            drawn.mm_per_px if plane else None,
            drawn.measurable_share,
        )


class MeasuredLens(NamedTuple):
    fit: LensFit
    boards: int
    example: Path
    """One of the pictures."""
    outer_corners: NDArray[np.float32]
    """Of the board in that picture."""


class Chessboard(NamedTuple):
    """What one picture shows."""

    picture_size: tuple[int, int]
    corners: NDArray[np.float32] | None

    @classmethod
    def find(cls, picture: Picture, inner_corners: tuple[int, int]) -> Self:
        return cls((picture.shape[1], picture.shape[0]), find_board(picture, inner_corners))


def measure_lens(
    pictures: Iterable[tuple[Path, Chessboard]], inner_corners: tuple[int, int], warn: Warn
) -> MeasuredLens:
    boards: dict[Path, NDArray[np.float32]] = {}
    sizes = set()
    for path, (size, corners) in pictures:
        if corners is None:
            warn(f"{path}: no whole chessboard; passed over")
        else:
            boards[path] = corners
            sizes.add(size)
    if len(sizes) > 1:
        raise InputError("the pictures differ in size; all must be as the camera sends them")
    fit = fit_lens(list(boards.values()), inner_corners, min(sizes, default=(0, 0)))
    example, corners = next(iter(boards.items()))
    across = inner_corners[0]
    return MeasuredLens(fit, len(boards), example, corners[[0, across - 1, -across, -1]])
