"""What the trackers keep between frames, and how it is saved: as JSON, to the last bit."""

import base64
import io
import threading
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Protocol, TypeVar

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

ModelT = TypeVar("ModelT", bound=BaseModel)

_NPY_LOCK = threading.Lock()
"""np.load parses with `ast`, which fails on several threads at once (CPython gh-106905)."""


class Store(Protocol):
    """Keyed values that outlive a restart."""

    def get(self, key: str, model: type[ModelT]) -> ModelT | None:
        """The live object: after changing it, `put` it again."""

    def put(self, key: str, value: BaseModel) -> None: ...

    def delete(self, key: str) -> None: ...

    def keys(self, prefix: str = "") -> Iterator[str]: ...


class Saved(BaseModel):
    """The value of one key of the store."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    version: Literal[1] = 1


def _write_array(array: NDArray[Any]) -> dict[str, Any]:
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": dtype_to_descr(array.dtype), "shape": array.shape, "bytes": data}


def _read_array(value: dict[str, Any] | str | NDArray[Any]) -> NDArray[Any]:
    if isinstance(value, dict):
        data = bytearray(base64.b64decode(value["bytes"]))
        return np.ndarray(value["shape"], descr_to_dtype(value["dtype"]), data)
    if isinstance(value, str):  # The first release saved .npy files.
        with _NPY_LOCK:
            return np.asarray(np.load(io.BytesIO(base64.b64decode(value)), allow_pickle=False))
    return value


Array = Annotated[NDArray[Any], PlainValidator(_read_array), PlainSerializer(_write_array)]
