"""The speed baseline: YOLOv5n at 640 x 640 on ONNX Runtime.

The network has YOLOv5n's published layer shapes and random weights, which cost the same time as
trained ones. Box decoding and suppression are left out, in the baseline's favour.
"""

import os
from pathlib import Path

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper

# It reports to Microsoft unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

SIDE_PX = 640
Tensor = tuple[str, int]  # name, channels


class Network:
    def __init__(self) -> None:
        self.nodes, self.weights = [], []
        self.random = np.random.default_rng(0)

    def node(self, kind: str, *inputs: str, **attributes) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, values: np.ndarray) -> str:
        self.weights.append(numpy_helper.from_array(values.astype("f4"), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def linear(self, x: Tensor, channels: int, size: int = 1, stride: int = 1) -> str:
        kernel = self.random.normal(0, (x[1] * size**2) ** -0.5, (channels, x[1], size, size))
        bias = self.random.normal(0, 0.5, channels)
        shape = {"strides": [stride] * 2, "pads": [(size - 1) // 2] * 4}
        return self.node("Conv", x[0], self.constant(kernel), self.constant(bias), **shape)

    def conv(self, x: Tensor, channels: int, size: int = 1, stride: int = 1) -> Tensor:
        y = self.linear(x, channels, size, stride)
        return self.node("Mul", y, self.node("Sigmoid", y)), channels

    def join(self, *parts: Tensor) -> Tensor:
        return self.node("Concat", *(p[0] for p in parts), axis=1), sum(p[1] for p in parts)

    def block(self, x: Tensor, channels: int, repeats: int = 1, residual: bool = False) -> Tensor:
        half = channels // 2
        y = self.conv(x, half)
        for _ in range(repeats):
            z = self.conv(self.conv(y, half), half, 3)
            y = (self.node("Add", y[0], z[0]), half) if residual else z
        return self.conv(self.join(y, self.conv(x, half)), channels)

    def doubled(self, x: Tensor) -> Tensor:
        return self.node("Resize", x[0], "", self.constant(np.array([1, 1, 2, 2]))), x[1]


def baseline(threads: int) -> onnxruntime.InferenceSession:
    net = Network()
    x, levels = net.conv(("image", 3), 16, 6, 2), []
    for channels, repeats in ((32, 1), (64, 2), (128, 3), (256, 1)):
        x = net.block(net.conv(x, channels, 3, 2), channels, repeats, residual=True)
        levels.append(x)
    pools = [net.conv(x, 128)]
    for _ in range(3):
        pools.append((net.node("MaxPool", pools[-1][0], kernel_shape=[5, 5], pads=[2] * 4), 128))
    coarse = net.conv(net.conv(net.join(*pools), 256), 128)
    middle = net.conv(net.block(net.join(net.doubled(coarse), levels[2]), 128), 64)
    small = net.block(net.join(net.doubled(middle), levels[1]), 64)
    medium = net.block(net.join(net.conv(small, 64, 3, 2), middle), 128)
    large = net.block(net.join(net.conv(medium, 128, 3, 2), coarse), 256)
    heads = [net.node("Sigmoid", net.linear(head, 18)) for head in (small, medium, large)]
    graph = helper.make_graph(
        net.nodes,
        "baseline",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, SIDE_PX, SIDE_PX])],
        [helper.make_tensor_value_info(head, TensorProto.FLOAT, None) for head in heads],
        net.weights,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def run_on_file(session: onnxruntime.InferenceSession, path: Path) -> None:
    """Decode, letterbox and run the network."""
    run_on_picture(session, cv2.imread(str(path)))


def run_on_picture(session: onnxruntime.InferenceSession, picture: np.ndarray) -> None:
    scale = SIDE_PX / max(picture.shape[:2])
    picture = cv2.resize(picture, None, fx=scale, fy=scale)
    canvas = np.full((SIDE_PX, SIDE_PX, 3), 114, "u1")
    canvas[: picture.shape[0], : picture.shape[1]] = picture
    session.run(None, {"image": cv2.dnn.blobFromImage(canvas, 1 / 255, swapRB=True)})
