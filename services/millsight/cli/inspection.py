"""What `inspect` does with one picture."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from millsight.api import Detector, LogEnds, SeenEnd, SpeciesModel, measure
from millsight.config.cameras import CameraSettings
from millsight.config.settings import Settings
from millsight.errors import UsageError
from millsight.vision.crops import cut_end, save_crop
from millsight.vision.drawing import draw_ends
from millsight.vision.faults import assess
from millsight.vision.files import find_pictures
from millsight.vision.pictures import Picture, encode_jpeg


@dataclass(frozen=True)
class Inspection:
    source: str
    width: int
    height: int
    ends: LogEnds
    logs: list[SeenEnd]
    fault: str | None
    warning: str | None

    def as_json(self, *, contours: bool) -> str:
        logs: Sequence[object] = self.logs
        if contours:
            outlines = self.ends.contours.astype(float).round(2).tolist()
            pairs = zip(self.logs, outlines, strict=True)
            logs = [end.model_dump() | {"contour": outline} for end, outline in pairs]
        size = {"width": self.width, "height": self.height}
        line = {"source": self.source, **size, "fault": self.fault, "logs": logs}
        return to_json(line, ensure_ascii=True).decode()


class Inspector:
    def __init__(
        self,
        settings: Settings,
        camera: CameraSettings,
        mm_per_px: float | None,
        marker_mm: float | None,
    ) -> None:
        self._detector = Detector.load(settings.detector_model)
        self._species = SpeciesModel.load(path) if (path := settings.species_model) else None
        self._camera = camera
        self._mm_per_px = mm_per_px or camera.mm_per_px
        self._marker_mm = marker_mm
        self._drawings: tuple[Path, Path] | None = None
        self.crops_folder: Path | None = None

    def draw_into(self, folder: Path, sources: Sequence[Path]) -> None:
        """Drawings keep the pictures' places under their common folder, so that none collide."""
        folders = [(path if path.is_dir() else path.parent).resolve() for path in sources]
        self._drawings = folder.resolve(), Path(os.path.commonpath(folders))
        # Or earlier drawings would be counted as photographs, or photographs be drawn over.
        is_searched = any(folder.resolve().is_relative_to(path.resolve()) for path in sources)
        if is_searched and folder.exists() and find_pictures(folder):
            raise UsageError("--draw needs an empty folder, or one outside those that are searched")

    def inspect(self, path: Path, picture: Picture) -> Inspection:
        ends = self._detector.detect(picture, self._camera.region, self._camera.diameter_range_px)
        ends = ends.select(_reading_order(ends))
        logs = measure(
            picture,
            ends,
            mm_per_px=self._mm_per_px,
            marker_mm=self._marker_mm,
            calibration=self._camera.calibration,
            species_model=self._species,
        )
        if self._drawings:
            _save_drawing(draw_ends(picture, ends, logs), path, *self._drawings)
        if self.crops_folder:
            for row in np.flatnonzero(~ends.cut_by_edge):
                crop = cut_end(picture, ends.ellipses[row])
                save_crop(crop, self.crops_folder, f"{path.parent.name}-{path.stem}-{row + 1}")
        fault = assess(picture).fault(shows_ends=bool(logs), may_be_plain=False)
        height, width = picture.shape[:2]
        source = os.fsencode(path).decode(errors="replace")
        return Inspection(source, width, height, ends, logs, fault, self._warning(fault, logs))

    def _warning(self, fault: str | None, logs: Sequence[SeenEnd]) -> str | None:
        if fault:
            return f"camera fault ({fault}): logs may have been missed"
        unmeasured = sum(end.diameter_mm is None for end in logs)
        calibration = self._camera.calibration
        if unmeasured and (self._marker_mm or (calibration and calibration.has_scale)):
            return f"{unmeasured} ends have no size in mm: no marker or point is near enough"
        return None


def _reading_order(ends: LogEnds) -> list[int]:
    """Row by row, so that a person can find a number in the drawing."""
    row_px = np.median(ends.diameters_px) + 1 if len(ends) else 1
    return list(np.lexsort((ends.ellipses[:, 0], ends.ellipses[:, 1] // row_px)).tolist())


def _save_drawing(drawn: Picture, source: Path, folder: Path, common: Path) -> None:
    place = source.parent.resolve()
    target = folder / (place.relative_to(common) if place.is_relative_to(common) else "")
    is_jpeg = source.suffix.lower() in (".jpg", ".jpeg")
    # Beside the photograph, a drawing must not take its name.
    ending = ".drawn.jpg" if (target / source.name).resolve() == source.resolve() else ".jpg"
    name = source.name if is_jpeg and ending == ".jpg" else source.name + ending
    target.mkdir(parents=True, exist_ok=True)
    (target / name).write_bytes(encode_jpeg(drawn, full_colour=True))
