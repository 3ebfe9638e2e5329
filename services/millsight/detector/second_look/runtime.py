"""Runs the networks that ship in this folder, on ONNX Runtime."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from threading import Lock

import numpy as np

from millsight.detector.boxes import Float32Array

MAP_FILE = Path(__file__).with_name("face-map.onnx")
OUTLINE_FILE = Path(__file__).with_name("outline.onnx")

Inference = Callable[[Float32Array], Float32Array]

_LOADING = Lock()


def load_network(path: Path) -> Inference:
    """Each file is read once. A call runs on the caller's thread, and so keeps its priority."""
    with _LOADING:
        return _load(path)


@cache
def _load(path: Path) -> Inference:
    # Its wheels report to Microsoft, and keep a device id, unless this is set before they load.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Pictures come in every size, and the arena would keep the memory of the largest.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    return lambda batch: session.run(None, {"input": np.ascontiguousarray(batch)})[0]
