"""Which files are pictures, and in what order they come."""

import re
from pathlib import Path

from millsight.errors import InputError
from millsight.vision.pictures import Picture, decode_picture

# HEIC and AVIF cannot be decoded, but they are photographs: refuse them aloud, never skip them.
PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp"}
    | {".heic", ".heif", ".avif"}
)


def is_picture_file(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".")


def name_order(path: Path) -> list[str | int]:
    """Sort as a file manager does, so that frame 2 comes before frame 10."""
    parts = re.split(r"(\d+)", path.as_posix().casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def find_pictures(path: Path) -> list[Path]:
    """A folder's pictures, with those of its subfolders, in name order; or the file itself."""
    if not path.is_dir():
        return [path]
    found = (
        file
        for file in path.rglob("*")
        if is_picture_file(file)
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and not file.is_dir()
    )
    return sorted(found, key=lambda file: (name_order(file), file))


def read_picture(path: Path) -> Picture:
    """Decode a file, or raise InputError with its name and the cause."""
    try:
        return decode_picture(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
