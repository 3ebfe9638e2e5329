"""What `inspect` does with one picture: count, measure, draw and cut out its ends."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from millsight.api.functions import find_fault, measure
from millsight.config.cameras import CameraSettings
from millsight.detector.finder import Detector
from millsight.errors import UsageError
from millsight.events.frames import SeenEnd
from millsight.species.model import SpeciesModel
from millsight.vision.calibration import find_plane, why_no_plane
from millsight.vision.crops import cut_end, save_crop
from millsight.vision.drawing import draw_doubts, draw_ends, draw_settings
from millsight.vision.files import find_pictures
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture, encode_jpeg


class Drawings:
    """Drawings keep the pictures' places under their common folder, so that none collide."""

    def __init__(self, folder: Path, sources: Sequence[Path]) -> None:
        self._folder = folder.resolve()
        places = [(path if path.is_dir() else path.parent).resolve() for path in sources]
        self._common_folder = Path(os.path.commonpath(places))
        # Or earlier drawings would be counted as photographs, or photographs be drawn over.
        is_searched = any(self._folder.is_relative_to(path.resolve()) for path in sources)
        if is_searched and folder.exists() and find_pictures(folder):
            raise UsageError("--draw needs an empty folder, or one outside those that are searched")

    def save(self, drawn: Picture, source: Path) -> None:
        place, folder = source.parent.resolve(), self._folder
        if place.is_relative_to(self._common_folder):  # A link may lead elsewhere.
            folder /= place.relative_to(self._common_folder)
        if (folder / source.name).resolve() == source.resolve():
            name = f"{source.name}.drawn.jpg"
        elif source.suffix.lower() in (".jpg", ".jpeg"):
            name = source.name
        else:
            name = f"{source.name}.jpg"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encode_jpeg(drawn, full_colour=True))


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
        line = {
            "source": self.source,
            **size,
            "fault": self.fault,
            "doubts": self.ends.doubts,
            "logs": logs,
        }
        return to_json(line, ensure_ascii=True).decode()


@dataclass(frozen=True, kw_only=True)
class Inspector:
    detector: Detector
    species_model: SpeciesModel | None
    camera: CameraSettings
    fast: bool
    mm_per_px: float | None
    marker_mm: float | None
    drawings: Drawings | None
    crops_folder: Path | None

    def inspect(self, path: Path, picture: Picture) -> Inspection:
        camera = self.camera
        ends = self.detector.detect(
            picture, camera.region, camera.diameter_range_px, fast=self.fast
        )
        ends = ends.select(_reading_order(ends))
        logs = measure(
            picture,
            ends,
            mm_per_px=None if self.marker_mm else self.mm_per_px or self.camera.mm_per_px,
            marker_mm=self.marker_mm,
            calibration=self.camera.calibration,
            pale_bark=self.camera.pale_bark,
            species_model=self.species_model,
        )
        if self.drawings:
            drawn = draw_ends(picture, ends, logs)
            draw_settings(drawn, camera.region, camera.decision_line)
            draw_doubts(drawn, ends.doubts)
            self.drawings.save(drawn, path)
        if self.crops_folder:
            for row in np.flatnonzero(~ends.cut_by_edge):
                crop = cut_end(picture, ends.ellipses[row])
                save_crop(crop, self.crops_folder, f"{path.parent.name}-{path.stem}-{row + 1}")
        fault = find_fault(picture, ends)
        height, width = picture.shape[:2]
        source = os.fsencode(path).decode(errors="replace")
        warning = self._warning(fault, logs, picture)
        return Inspection(source, width, height, ends, logs, fault, warning)

    def _warning(self, fault: str | None, logs: Sequence[SeenEnd], picture: Picture) -> str | None:
        if fault:
            return f"camera fault ({fault}): logs may have been missed"
        unmeasured = sum(end.diameter_mm is None for end in logs)
        calibration = self.camera.calibration
        marker_mm = self.marker_mm or (calibration and calibration.marker_mm)
        if marker_mm and unmeasured and not find_plane(picture, None, calibration, marker_mm):
            return f"{unmeasured} ends have no size in mm: {why_no_plane(picture)}"
        if unmeasured and (self.marker_mm or (calibration and calibration.has_scale)):
            return f"{unmeasured} ends have no size in mm: no marker or point is near enough"
        return None


def _reading_order(ends: LogEnds) -> list[int]:
    """Row by row, so that a person can find a number in the drawing."""
    row_px = np.median(ends.diameters_px) + 1 if len(ends) else 1
    return list(np.lexsort((ends.ellipses[:, 0], ends.ellipses[:, 1] // row_px)).tolist())
