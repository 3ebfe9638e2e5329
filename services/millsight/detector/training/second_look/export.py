"""Writes a trained network as an ONNX file, with its larger weights in single bytes."""

import io
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

_LEAST_SHRUNK_WEIGHTS = 20_000


def export(
    network: torch.nn.Module, shape: tuple[int, ...], free_axes: list[int], path: Path
) -> None:
    """The runtime turns the bytes back into floats as it loads the file."""
    encoded = io.BytesIO()
    torch.onnx.export(
        network.eval(),
        (torch.zeros(shape),),
        encoded,
        input_names=["input"],
        dynamic_axes={"input": {axis: f"axis{axis}" for axis in free_axes}},
        dynamo=False,
    )
    model = onnx.load_from_string(encoded.getvalue())
    for tensor in list(model.graph.initializer):
        weights, name = numpy_helper.to_array(tensor), tensor.name
        if weights.size < _LEAST_SHRUNK_WEIGHTS:
            continue
        step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / np.float32(127) + np.float32(
            1e-12
        )
        tensor.CopyFrom(
            numpy_helper.from_array(np.rint(weights / step).astype(np.int8), f"{name}.bytes")
        )
        model.graph.initializer.append(numpy_helper.from_array(step, f"{name}.step"))
        cast = helper.make_node(
            "Cast", [f"{name}.bytes"], [f"{name}.steps"], to=onnx.TensorProto.FLOAT
        )
        model.graph.node.insert(
            0, helper.make_node("Mul", [f"{name}.steps", f"{name}.step"], [name])
        )
        model.graph.node.insert(0, cast)
    onnx.save(model, path)
