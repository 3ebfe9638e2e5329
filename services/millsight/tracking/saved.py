"""What the trackers keep between frames is saved as JSON, to the last bit."""

import base64
import io
from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from numpy.lib.format import dtype_to_descr, write_array_header_1_0
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator


class Saved(BaseModel):
    """The value of one key of the stage's state."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    version: Literal[1] = 1


def _to_text(array: NDArray[Any]) -> str:
    """As a .npy file. A belt saves hundreds of arrays at once, while its next frame waits."""
    return base64.b64encode(_header(array.dtype, array.shape) + array.tobytes()).decode()


@lru_cache
def _header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    file = io.BytesIO()
    fields = {"descr": dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    write_array_header_1_0(file, fields)
    return file.getvalue()


def _from_text(value: str | NDArray[Any]) -> NDArray[Any]:
    if isinstance(value, str):
        return np.asarray(np.load(io.BytesIO(base64.b64decode(value)), allow_pickle=False))
    return value


Array = Annotated[NDArray[Any], PlainValidator(_from_text), PlainSerializer(_to_text)]
