"""A crop is one log end, black outside its cut face, so that it needs no data beside it."""

import hashlib
import math
import re
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from millsight.errors import InputError
from millsight.events.manifests import as_typed
from millsight.vision.files import find_pictures, name_order
from millsight.vision.pictures import Picture, encode_jpeg

MAX_CROP_PX = 2048
"""Larger ends are shrunk to this, so that the views of one log fit in one message."""

_QUALITY = 97
_SUBPIXELS = 16
_MOST_NAME_BYTES = 180


def cut_end(picture: Picture, ellipse: ArrayLike) -> Picture:
    """Cut out a row of `LogEnds.ellipses`. Pixels are copied: resampling would blur the grain."""
    x, y, major, minor, degrees = np.asarray(ellipse, float).tolist()
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    columns = _span(x, math.hypot(major * cos, minor * sin), picture.shape[1])
    rows = _span(y, math.hypot(major * sin, minor * cos), picture.shape[0])
    window = picture[rows, columns]
    face = np.zeros(window.shape[:2], np.uint8)
    # OpenCV puts the middle of a pixel, not its corner, at whole numbers.
    middle = [round((at - span.start - 0.5) * _SUBPIXELS) for at, span in ((x, columns), (y, rows))]
    radii = [round(diameter / 2 * _SUBPIXELS) for diameter in (major, minor)]
    cv2.ellipse(face, middle, radii, degrees, 0, 360, 1, cv2.FILLED, shift=4)
    crop = cv2.copyTo(window, face)
    if (shrink := MAX_CROP_PX / max(window.shape[:2])) < 1:
        size = [max(1, round(side * shrink)) for side in (window.shape[1], window.shape[0])]
        crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
    return np.asarray(crop, np.uint8)


def encode_crop(crop: Picture) -> bytes:
    """A JPEG fine enough to keep the grain, and the colour of every pixel."""
    return encode_jpeg(crop, _QUALITY, full_colour=True)


def save_crop(crop: Picture | bytes, folder: Path, log: str, view: int = 1) -> Path:
    """Save a view of a log into a training folder, such as `DIR/oak`, and return its path.

    `log` is any text that tells this log from others. Training keeps the views of one log on one
    side of every split. The name ends in a digest of the crop, so a crop never overwrites another,
    and saving it twice makes one file.
    """
    encoded = crop if isinstance(crop, bytes) else encode_crop(crop)
    stem = (
        re.sub(r"[^\w-]+", "_", log)
        .encode()[-_MOST_NAME_BYTES:]
        .decode(errors="ignore")
        .strip("_-")
    )
    digest = hashlib.blake2b(encoded, digest_size=4).hexdigest()
    path = folder / f"{stem or 'log'}.view{view}.{digest}.jpg"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        path.write_bytes(encoded)
    except OSError:
        # A full disk leaves a cut file, which training would refuse.
        path.unlink(missing_ok=True)
        raise
    return path


def load_folder_name(load_id: str) -> str:
    """The folder of a load's crops: its id, with %XX for what a file's name cannot hold."""
    name = re.sub(r'^\.|[. ]$|[/\\:*?"<>|\x00-\x1f]', lambda bad: f"%{ord(bad[0]):02X}", load_id)
    if len(name.encode()) <= _MOST_NAME_BYTES:
        return name or "_"
    digest = hashlib.blake2b(name.encode(), digest_size=4).hexdigest()
    return f"{name.encode()[:_MOST_NAME_BYTES].decode(errors='ignore')}-{digest}"


def log_of_crop(path: Path) -> Path:
    """What the saved views of one log have in common. Any other picture is a log of its own."""
    return path.with_name(re.sub(r"\.view\d+\.[0-9a-f]{8}\.jpg$", "", path.name))


def photo_of_crop(path: Path) -> str | None:
    """What the crops that `inspect` cut from one photo have in common: all but their number."""
    numbered = re.fullmatch(r"(.+)-\d{1,4}", log_of_crop(path).name)
    return numbered[1] if numbered and log_of_crop(path) != path else None


def find_load_folders(folder: Path, load_ids: Iterable[str]) -> dict[str, Path]:
    """The subfolders by load: those of these loads, in any letter case, and the rest by name."""
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    rest = {as_typed(path.name): path for path in folder.glob("[!.]*") if path.is_dir()}
    any_case = {name.casefold(): name for name in rest}
    found = {}
    for load_id in load_ids:
        own = load_folder_name(load_id)
        if (name := own if own in rest else any_case.get(own.casefold(), load_id)) in rest:
            found[load_id] = rest.pop(name)
    return dict(sorted(rest.items(), key=lambda each: name_order(each[1]))) | found


def find_views(load_folder: Path) -> dict[Path, list[Path]]:
    """The pictures of each log: one file, the saved crops of a log, or a subfolder of views."""
    views: dict[Path, list[Path]] = {}
    for file in find_pictures(load_folder):
        first, *deeper = file.relative_to(load_folder).parts
        views.setdefault(load_folder / first if deeper else log_of_crop(file), []).append(file)
    return views


def _span(middle: float, extent: float, limit: int) -> slice:
    start = min(max(round(middle - extent / 2), 0), limit - 1)
    return slice(start, min(max(round(middle + extent / 2), start + 1), limit))
