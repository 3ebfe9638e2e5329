"""The model file: a zip of one JSON description and named NumPy arrays. It holds no code."""

import io
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, JsonValue, ValidationError

from millsight.errors import InputError, explain

Metadata = TypeVar("Metadata", bound=BaseModel)
Scalar = TypeVar("Scalar", bound=np.generic)

MAX_MEGABYTES = 2000
_DESCRIPTION = "millsight.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, MemoryError, OSError, ValueError)


class _Description(BaseModel):
    kind: str
    version: int
    metadata: JsonValue


@dataclass(frozen=True)
class Archive(Generic[Metadata]):
    path: Path
    metadata: Metadata
    arrays: Mapping[str, NDArray[Any]]

    def array(self, name: str, dtype: type[Scalar], *shape: int | None) -> NDArray[Scalar]:
        """A contiguous array of this type and shape, with no NaN. None stands for any length."""
        array = self.arrays.get(name)
        if array is None:
            raise self.damaged(f"{name} is missing")
        fits = array.ndim == len(shape) and all(
            wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
        )
        if array.dtype != dtype or not fits:
            raise self.damaged(f"{name} has the wrong type or shape")
        if array.dtype.kind == "f" and np.isnan(array).any():
            raise self.damaged(f"{name} holds values that are not numbers")
        return np.asarray(array, order="C")

    def damaged(self, cause: str) -> InputError:
        """The error to raise when a model's own checks fail."""
        return _damaged(self.path, cause)


@dataclass(frozen=True)
class ArchiveFormat(Generic[Metadata]):
    """One kind of model, such as `ArchiveFormat("species", 1, SpeciesMetadata)`."""

    kind: str
    version: int
    metadata_type: type[Metadata]

    def write(self, path: Path, metadata: Metadata, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Replace the file in one step. The same content gives the same bytes."""
        if sum(array.nbytes for array in arrays.values()) > MAX_MEGABYTES * 1e6:
            raise InputError(f"{path}: a model cannot hold over {MAX_MEGABYTES} MB")
        description = _Description(
            kind=self.kind, version=self.version, metadata=metadata.model_dump(mode="json")
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f".{secrets.token_hex(8)}.part")
        try:
            with zipfile.ZipFile(unfinished, "w") as file:
                text = description.model_dump_json(indent=1)
                file.writestr(zipfile.ZipInfo(_DESCRIPTION), text, zipfile.ZIP_DEFLATED)
                for name, array in arrays.items():
                    with file.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                        np.save(member, array, allow_pickle=False)
            # Or a power cut could leave an empty file as the model in use.
            with unfinished.open("r+b") as written:
                os.fsync(written.fileno())
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)

    def read(self, path: Path) -> Archive[Metadata]:
        """Read a model of this kind and version, or raise InputError with the cause."""
        try:
            encoded = path.open("rb")
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        with encoded:
            if encoded.read(2) != b"PK":
                raise self._foreign(path)
            try:
                with _open_zip(encoded) as file:
                    return self._unpack(path, file)
            except InputError:
                raise
            except ValidationError as error:
                raise _damaged(path, explain(error)) from None
            except _DAMAGE as error:
                raise _damaged(path, str(error)) from None

    def _unpack(self, path: Path, file: zipfile.ZipFile) -> Archive[Metadata]:
        if _DESCRIPTION not in file.namelist():
            raise self._foreign(path)
        if sum(member.file_size for member in file.infolist()) > MAX_MEGABYTES * 1e6:
            raise InputError(f"{path}: a model cannot hold over {MAX_MEGABYTES} MB")
        description = _Description.model_validate_json(file.read(_DESCRIPTION))
        if description.kind != self.kind:
            raise InputError(f"{path}: this is a {description.kind} model, not a {self.kind} model")
        if description.version != self.version:
            remedy = "upgrade millsight" if description.version > self.version else "train it again"
            raise InputError(
                f"{path}: the model is in format {description.version}, "
                f"and this release reads format {self.version}: {remedy}"
            )
        arrays = {
            # Reading the whole member first is what checks its CRC.
            name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(file.read(name)))
            for name in file.namelist()
            if name != _DESCRIPTION
        }
        return Archive(path, self.metadata_type.model_validate(description.metadata), arrays)

    def _foreign(self, path: Path) -> InputError:
        return InputError(f"{path}: not a model file from `millsight train {self.kind}`")


def kind_of(path: Path) -> str:
    """The kind of model that a file says it holds. Empty for any other file: `read` says why."""
    try:
        with _open_zip(path) as file, file.open(_DESCRIPTION) as member:
            return _Description.model_validate_json(member.read(MAX_MEGABYTES * 10**6)).kind
    except (KeyError, *_DAMAGE):
        return ""


@contextmanager
def _open_zip(source: Path | BinaryIO) -> Iterator[zipfile.ZipFile]:
    """Each Python knows further ways to compress, and each of those has errors of its own."""
    with zipfile.ZipFile(source) as file:
        methods = {member.compress_type for member in file.infolist()}
        if not methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise zipfile.BadZipFile("a part is compressed in an unknown way")
        yield file


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: the model file is cut short or damaged: {cause}")
