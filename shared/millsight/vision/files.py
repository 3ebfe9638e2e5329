"""Which files are pictures, and in what order they come."""

import os
import re
from pathlib import Path

from millsight.errors import InputError
from millsight.vision.pictures import Picture, decode_picture

# HEIC and AVIF cannot be decoded, but they are photographs: refuse them aloud, never skip them.
PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp"}
    | {".heic", ".heif", ".avif"}
)
# Hidden folders, and those where a disk or a file server keeps deleted files and thumbnails.
_SYSTEM_FOLDER = re.compile(r"\.|(@eaDir|\$RECYCLE\.BIN|#recycle|lost\+found)$")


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
    found: list[Path] = []
    roots = [path.resolve()]

    def keep_unreadable(error: OSError) -> None:
        # Reading it then names it with the cause, so that it is not lost in silence.
        if isinstance(error, PermissionError):
            found.append(Path(error.filename))

    def is_new(folder: Path) -> bool:
        """A link is followed unless it leads to pictures that are searched anyway."""
        if not folder.is_symlink():
            return True
        target = folder.resolve()
        if any(target.is_relative_to(root) or root.is_relative_to(target) for root in roots):
            return False
        roots.append(target)
        return True

    for place, folders, files in os.walk(path, onerror=keep_unreadable, followlinks=True):
        shown = (name for name in sorted(folders) if not _SYSTEM_FOLDER.match(name))
        folders[:] = [name for name in shown if is_new(Path(place, name))]
        found += filter(is_picture_file, (Path(place, name) for name in files))
    return sorted(found, key=lambda file: (name_order(file), file))


def read_picture(path: Path) -> Picture:
    """Decode a file, or raise InputError with its name and the cause."""
    try:
        return decode_picture(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
