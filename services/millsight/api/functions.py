"""Detect, identify and measure, one picture at a time. All are safe on any number of threads."""

import math
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np

from millsight.config.calibration import Calibration
from millsight.detector.finder import Detector
from millsight.errors import InputError
from millsight.events.frames import SeenEnd
from millsight.species.model import Identification, SpeciesModel
from millsight.vision.calibration import describe_ends, find_plane
from millsight.vision.crops import cut_end
from millsight.vision.faults import assess
from millsight.vision.files import read_picture
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture, as_picture, decode_picture

PictureSource: TypeAlias = str | PathLike[str] | bytes | Picture
"""A file, its bytes, or an 8-bit array: grey, or in OpenCV's BGR order."""


def detect(
    picture: PictureSource, detector: Detector | None = None, *, fast: bool = False
) -> LogEnds:
    """Find and outline the log ends, in pixels. `fast` leaves out the second look and doubts."""
    return (detector or _shipped_detector()).detect(_as_picture(picture), fast=fast)


def find_fault(picture: PictureSource, ends: LogEnds) -> str | None:
    """Why `ends` may be too few: the picture is "black", "blown out", "blurred" or "covered"."""
    return assess(_as_picture(picture)).fault(shows_ends=len(ends) > 0, may_be_plain=False)


def identify(model: SpeciesModel, *views: PictureSource) -> Identification:
    """Name the species of one log from one or more close-ups of its end."""
    if not views:
        raise InputError("give at least one close-up")
    return model.identify([_as_picture(view) for view in views])


def measure(
    picture: PictureSource,
    ends: LogEnds | None = None,
    *,
    mm_per_px: float | None = None,
    marker_mm: float | None = None,
    calibration: Calibration | None = None,
    pale_bark: bool | None = None,
    species_model: SpeciesModel | None = None,
) -> list[SeenEnd]:
    """Describe each end, as `millsight inspect` does. With no `ends`, they are detected first."""
    for name, value in (("mm_per_px", mm_per_px), ("marker_mm", marker_mm)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} must be a number above 0")
    if mm_per_px and marker_mm:
        raise InputError("give mm_per_px or marker_mm, not both")
    pixels = _as_picture(picture)
    ends = detect(pixels) if ends is None else ends
    plane = find_plane(pixels, mm_per_px, calibration, marker_mm)
    seen = describe_ends(ends, plane, pale_bark=pale_bark)
    if species_model is None:
        return seen
    crops = (cut_end(pixels, ellipse) for ellipse in ends.ellipses)
    answers = (species_model.identify([crop], always_rank=False) for crop in crops)
    return [
        end.model_copy(update={"species": answer.species})
        for end, answer in zip(seen, answers, strict=True)
    ]


@cache
def _shipped_detector() -> Detector:
    return Detector.load()


def _as_picture(source: PictureSource) -> Picture:
    if isinstance(source, bytes):
        return decode_picture(source)
    return as_picture(source) if isinstance(source, np.ndarray) else read_picture(Path(source))
