"""What the trackers keep between frames is saved as JSON, to the last bit."""

import base64
import io
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator


class Saved(BaseModel):
    """The value of one key of the stage's state."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    version: Literal[1] = 1


def _to_text(array: NDArray[Any]) -> str:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return base64.b64encode(file.getvalue()).decode()


def _from_text(value: str | NDArray[Any]) -> NDArray[Any]:
    if isinstance(value, str):
        return np.asarray(np.load(io.BytesIO(base64.b64decode(value)), allow_pickle=False))
    return value


Array = Annotated[NDArray[Any], PlainValidator(_from_text), PlainSerializer(_to_text)]
