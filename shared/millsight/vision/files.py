"""Which files are pictures or videos, and in what order they come."""

import os
import re
from pathlib import Path

from millsight.errors import InputError
from millsight.vision.pictures import MAX_MEGAPIXELS, Picture, decode_picture

# These cannot be decoded, but they are photographs: refuse them aloud, never skip them.
_UNREADABLE_SUFFIXES = frozenset(
    {".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2", ".jxl"}
)
PICTURE_SUFFIXES = _UNREADABLE_SUFFIXES | frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp"}
    | {".heic", ".heif", ".hif", ".avif"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".dav"}
    | {".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".mjpg", ".mjpeg"}
    | {".h264", ".264", ".h265", ".265", ".hevc"}
)
# The largest picture that we decode, uncompressed, with four channels of 16 bits.
_MAX_FILE_BYTES = MAX_MEGAPIXELS * 8_000_000
# Hidden folders, and those where a disk or a file server keeps deleted files and thumbnails.
_SYSTEM_FOLDER = re.compile(r"\.|(@eaDir|\$RECYCLE\.BIN|#recycle|lost\+found)$")


def is_picture_file(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".")


def is_video_file(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith(".")


def is_readable_file(path: Path) -> bool:
    """A picture or a video, and not a raw file."""
    is_raw = path.suffix.lower() in _UNREADABLE_SUFFIXES
    return (is_picture_file(path) and not is_raw) or is_video_file(path)


def name_order(path: Path) -> list[str | int]:
    """Sort as a file manager does, so that frame 2 comes before frame 10."""
    parts = re.split(r"(\d+)", path.as_posix().casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def find_pictures(path: Path, *, videos_too: bool = False) -> list[Path]:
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
        paths = [Path(place, name) for name in files]
        found += _without_raw_twins([*filter(is_picture_file, paths)])
        if videos_too:
            found += filter(is_video_file, paths)
    return sorted(found, key=lambda file: (name_order(file), file))


def read_picture(path: Path) -> Picture:
    """Decode a file, or raise InputError with its name and the cause."""
    try:
        return decode_picture(read_picture_bytes(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_picture_bytes(path: Path) -> bytes:
    # By its name, since a raw file looks like a TIFF of its own thumbnail.
    if path.suffix.lower() in _UNREADABLE_SUFFIXES:
        raise InputError(f"{path.suffix} pictures cannot be read: export it as a JPEG")
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(f"the file has more than {_MAX_FILE_BYTES:,} bytes")
    return path.read_bytes()


def _without_raw_twins(pictures: list[Path]) -> list[Path]:
    """A camera may save each photograph twice, as IMG_1.JPG and IMG_1.CR2."""
    raw = {file for file in pictures if file.suffix.lower() in _UNREADABLE_SUFFIXES}
    readable = {file.stem for file in pictures if file not in raw} if raw else set()
    return [file for file in pictures if file not in raw or file.stem not in readable]
