"""Manifests from a file or a folder, once or as they arrive."""

import os
from collections.abc import Iterable
from pathlib import Path

from millsight.errors import InputError
from millsight.manifests.parsing import JSON_SUFFIXES, ManifestFile, parse_manifests
from millsight.sheets.reading import SHEET_SUFFIXES, listed, sheet_bytes

__all__ = ["ManifestFile", "ManifestWatcher", "parse_manifests", "read_manifests"]

_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")
_Version = tuple[int, int] | None
"""A file's size and time of change."""


def read_manifests(path: Path, *, species_only: bool = False) -> ManifestFile:
    """Read a file, or every file in a folder."""
    if not path.is_dir():
        return parse_manifests(sheet_bytes(path), str(path), species_only=species_only)
    if files := _files_in(path):
        return _read_each(files, species_only)
    return ManifestFile(notes=[f"{path}: the folder holds no manifests"])


class ManifestWatcher:
    """Notices files that are added or changed after it is made."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen = self._versions()
        self._read = dict(self._seen)

    def read_changes(self) -> ManifestFile:
        """Look once. A file is read when two looks find it the same, as it may be half copied."""
        earlier, self._seen = self._seen, self._versions()
        settled = {
            file: version
            for file, version in self._seen.items()
            if version == earlier.get(file) and version != self._read.get(file)
        }
        self._read |= settled
        return _read_each(settled, species_only=False)

    def _versions(self) -> dict[Path, _Version]:
        files = _files_in(self._path) if self._path.is_dir() else [self._path]
        return {file: version for file in files if (version := _version(file))}


def _version(file: Path) -> _Version:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _files_in(folder: Path) -> list[Path]:
    """With the folders that cannot be entered, so that they are named too."""
    found: list[Path] = []
    walk = os.walk(folder, onerror=lambda error: found.append(Path(error.filename)))
    for place, folders, files in walk:
        folders[:] = filter(_is_users_own, folders)
        found.extend(Path(place, name) for name in files if _is_users_own(name))
        found.extend(Path(place, name) for name in folders if Path(place, name).is_symlink())
    return sorted(found)


def _is_users_own(name: str) -> bool:
    """Excel keeps a lock file, named ~$..., beside an open workbook."""
    return not name.startswith((".", "~$")) and name.casefold() not in _SYSTEM_FILES


def _read_each(files: Iterable[Path], species_only: bool) -> ManifestFile:
    found = ManifestFile()
    others = []
    for file in files:
        if file.suffix.lower() not in (*SHEET_SUFFIXES, *JSON_SUFFIXES):
            others.append(file)
            continue
        try:
            one = parse_manifests(sheet_bytes(file), str(file), species_only=species_only)
        except InputError as error:
            one = ManifestFile(problems=[str(error)])
        except OSError as error:
            one = ManifestFile(problems=[f"{file}: {error.strerror}"])
        found.manifests.extend(one.manifests)
        found.problems.extend(one.problems)
        found.notes.extend(one.notes)
    for parent in dict.fromkeys(file.parent for file in others):
        names = listed(file.name for file in others if file.parent == parent)
        found.notes.append(f"{parent}: passed over, as not CSV, JSON or a workbook: {names}")
    return found
