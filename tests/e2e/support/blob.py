"""A tiny detector in YOLOv5's conventions that finds one red rectangle on a grey background.

It reports class 0, "blob", with a score of 0.9. It never reports class 1, "other", and finds
nothing in a picture without red. A weaker anchor fires on the same box, so NMS has work to do.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIZE = 320
SCORE = 0.9
LABELS = ("blob", "other")
ANCHORS = 3 * sum((SIZE // stride) ** 2 for stride in (8, 16, 32))
CHANNELS = 8


def _constants():
    # Redness is R - (G + B) / 2. The mask rises from 0 to 1 as that goes from 0.25 to 0.65.
    redness = np.tile([2.5, -1.25, -1.25], (CHANNELS, 1)).reshape(CHANNELS, 3, 1, 1)
    # Positions are fractions measured from the middle, which keeps their sums exact enough in FP16.
    positions = (np.arange(SIZE) + 0.5) / SIZE - 0.5
    anchors = np.zeros((1, ANCHORS, 5 + len(LABELS)))
    anchors[0, 7] = [1, 1, 1, 1, SCORE / 2, 1, 0]
    anchors[0, ANCHORS - 3] = [1, 1, 1, 1, SCORE, 1, 0]
    floats = {
        "redness": redness,
        "threshold": np.full(CHANNELS, -0.625),
        "zero": 0,
        "one": 1,
        "small": 0.01,
        "size": SIZE,
        "middle": SIZE / 2,
        "ones": np.full((CHANNELS * SIZE, 1), 1 / CHANNELS),
        "positions": np.tile(positions / CHANNELS, CHANNELS)[:, None],
        "anchors": anchors,
    }
    shapes = {"flat": [1, CHANNELS * SIZE], "row_shape": [1, 1, 5 + len(LABELS)]}
    return [
        numpy_helper.from_array(np.asarray(value, dtype), name)
        for group, dtype in ((floats, np.float32), (shapes, np.int64))
        for name, value in group.items()
    ]


def _measure(axis, window):
    """Nodes that give the mask's extent and centre along one axis."""
    node = helper.make_node
    return [
        node("MaxPool", ["mask"], [f"{axis}_pooled"], kernel_shape=window),
        node("Reshape", [f"{axis}_pooled", "flat"], [f"{axis}_profile"]),
        node("MatMul", [f"{axis}_profile", "ones"], [f"{axis}_extent"]),
        node("MatMul", [f"{axis}_profile", "positions"], [f"{axis}_moment"]),
        node("Max", [f"{axis}_extent", "small"], [f"{axis}_divisor"]),
        node("Div", [f"{axis}_moment", f"{axis}_divisor"], [f"{axis}_fraction"]),
        node("Mul", [f"{axis}_fraction", "size"], [f"{axis}_offset"]),
        node("Add", [f"{axis}_offset", "middle"], [f"{axis}_centre"]),
    ]


def build():
    node = helper.make_node
    columns = ["x_centre", "y_centre", "x_extent", "y_extent", "found", "found", "found"]
    nodes = [
        node("Conv", ["images", "redness", "threshold"], ["red"], kernel_shape=[1, 1]),
        node("Clip", ["red", "zero", "one"], ["mask"]),
        *_measure("x", [SIZE, 1]),
        *_measure("y", [1, SIZE]),
        node("Min", ["x_extent", "one"], ["found"]),
        node("Concat", columns, ["columns"], axis=1),
        node("Reshape", ["columns", "row_shape"], ["row"]),
        node("Mul", ["row", "anchors"], ["output0"]),
    ]
    graph = helper.make_graph(
        nodes,
        "blob",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, SIZE, SIZE])],
        [helper.make_tensor_value_info("output0", TensorProto.FLOAT, [1, ANCHORS, len(columns)])],
        _constants(),
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, {"stride": "32", "names": repr(dict(enumerate(LABELS)))})
    onnx.checker.check_model(model, full_check=True)
    return model
