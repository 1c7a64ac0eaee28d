"""A tiny classifier that tells whether a crop has more green or more blue."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

NAMES = ["greenish", '<b>"blü"']
GAIN = 4


def write(path, shape=(1, 3, 8, 8), softmax=False, name="x", output="y", metadata=None):
    """Its two logits are GAIN times the means of the input's second and third channels."""
    last = shape[3] == 3
    weights = np.zeros((2, 3, 8, 8), np.float32)
    weights[0, 1] = weights[1, 2] = GAIN / 64
    nodes = [
        helper.make_node("Transpose", [name], ["planes"], perm=[0, 3, 1, 2])
        if last
        else helper.make_node("Identity", [name], ["planes"]),
        helper.make_node("Conv", ["planes", "weights"], ["sums"]),
        helper.make_node("Flatten", ["sums"], ["row"]),
        helper.make_node("Softmax" if softmax else "Identity", ["row"], [output]),
    ]
    graph = helper.make_graph(
        nodes,
        "tint",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, 2])],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    plain = {"names": json.dumps(NAMES), "mean": "0", "std": "1"}
    helper.set_model_props(model, plain if metadata is None else metadata)
    onnx.save(model, path)
    return path
