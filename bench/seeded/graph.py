"""Builds an ONNX graph while running it on one input, so that each layer can be scaled to fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, helper, numpy_helper

from reference import Array, softmax


@dataclass(frozen=True)
class Value:
    name: str
    data: Array  # What it holds for the sample input.

    @property
    def channels(self) -> int:
        return int(self.data.shape[1])


def _windows(data: Array, size: int, stride: int, padding: float) -> Array:
    """A view of shape [channels, rows, columns, size, size]."""
    margin = (size // 2, size // 2)
    padded = np.pad(data[0], [(0, 0), margin, margin], constant_values=padding)
    return sliding_window_view(padded, (size, size), (1, 2))[:, ::stride, ::stride]


def _window_attributes(size: int, stride: int) -> dict[str, Any]:
    return {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}


class SeededGraph:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.flops = 0
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, Array] = {}

    def constant(self, values: Any, dtype: type = np.float32) -> Value:
        value = Value(f"constant_{len(self._constants)}", np.array(values, dtype))
        self._constants[value.name] = value.data
        return value

    def node(self, kind: str, inputs: Sequence[Value], result: Array, **attributes: Any) -> Value:
        name = f"{kind}_{len(self._nodes)}"
        names = [value.name for value in inputs]
        self._nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return Value(name, result)

    def bias_of(self, layer: Value) -> Array:
        """The stored bias of a conv or linear layer, which the caller may still change."""
        node = next(node for node in self._nodes if node.name == layer.name)
        return self._constants[node.input[-1]]

    def _fit(self, inputs: Array, filters: int, mean: Any, deviation: Any) -> tuple[Array, ...]:
        """Weights, bias and results for columns of inputs, with a normalisation folded in."""
        self.flops += 2 * filters * inputs.size
        weights = self.random.standard_normal((filters, len(inputs)), np.float32)
        results = weights @ inputs
        # Inputs that hardly vary would otherwise have their rounding errors blown up.
        spread = np.maximum(results.std(1), 0.3 * np.sqrt(np.square(results).mean())) + 1e-3
        scale = (deviation / spread).astype(np.float32)[:, None]
        results *= scale
        bias = (mean - results.mean(1)).astype(np.float32)
        return weights * scale, bias, results + bias[:, None]

    def conv(
        self, x: Value, filters: int, size: int, stride: int, *, mean: Any, deviation: Any
    ) -> Value:
        """A convolution whose output channels have about this mean and deviation."""
        windows = _windows(x.data, size, stride, 0).transpose(0, 3, 4, 1, 2)
        inputs = windows.reshape(x.channels * size * size, -1)
        weights, bias, results = self._fit(inputs, filters, mean, deviation)
        constants = [self.constant(weights.reshape(filters, -1, size, size)), self.constant(bias)]
        result = results.reshape(1, filters, *windows.shape[3:])
        return self.node("Conv", [x, *constants], result, **_window_attributes(size, stride))

    def linear(self, x: Value, filters: int, *, mean: Any = 0, deviation: Any = 1) -> Value:
        weights, bias, results = self._fit(x.data[0].T, filters, mean, deviation)
        product = self.node("MatMul", [x, self.constant(weights.T)], (results.T - bias)[None])
        return self.add(product, self.constant(bias))

    def max_pool(self, x: Value, size: int, stride: int) -> Value:
        windows = _windows(x.data, size, stride, -np.inf)
        result = np.maximum.reduce([windows[..., i, j] for i, j in np.ndindex(size, size)])
        return self.node("MaxPool", [x], result[None], **_window_attributes(size, stride))

    def add(self, a: Value, b: Value) -> Value:
        return self.node("Add", [a, b], a.data + b.data)

    def relu(self, x: Value) -> Value:
        return self.node("Relu", [x], np.maximum(x.data, 0))

    def sigmoid(self, x: Value) -> Value:
        return self.node("Sigmoid", [x], 1 / (1 + np.exp(-x.data)))

    def silu(self, x: Value) -> Value:
        gate = self.sigmoid(x)
        return self.node("Mul", [x, gate], x.data * gate.data)

    def softmax(self, x: Value) -> Value:
        return self.node("Softmax", [x], softmax(x.data))

    def matmul(self, a: Value, b: Value) -> Value:
        self.flops += 2 * a.data.size * b.data.shape[-1]
        return self.node("MatMul", [a, b], a.data @ b.data)

    def layer_norm(self, x: Value) -> Value:
        scale = self.constant(self.random.normal(1, 0.05, x.data.shape[-1]))
        bias = self.constant(self.random.normal(0, 0.05, x.data.shape[-1]))
        centred = x.data - x.data.mean(-1, keepdims=True)
        normal = centred / np.sqrt(x.data.var(-1, keepdims=True) + 1e-5)
        return self.node("LayerNormalization", [x, scale, bias], normal * scale.data + bias.data)

    def concat(self, values: Sequence[Value], axis: int = 1) -> Value:
        result = np.concatenate([value.data for value in values], axis)
        return self.node("Concat", values, result, axis=axis)

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        return self.node("Reshape", [x, self.constant(shape, np.int64)], x.data.reshape(shape))

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        return self.node("Transpose", [x], x.data.transpose(order), perm=order)

    def every_other(self, x: Value, start: int, axis: int) -> Value:
        bounds = [self.constant([n], np.int64) for n in (start, np.iinfo(np.int64).max, axis, 2)]
        result = x.data.take(range(start, x.data.shape[axis], 2), axis)
        return self.node("Slice", [x, *bounds], result)

    def upsample(self, x: Value) -> Value:
        return self.node(
            "Resize",
            [x, self.constant([]), self.constant([1, 1, 2, 2])],
            x.data.repeat(2, 2).repeat(2, 3),
            coordinate_transformation_mode="asymmetric",
            mode="nearest",
            nearest_mode="floor",
        )

    def to_model(self, picture: Value, outputs: dict[str, Value], opset: int) -> onnx.ModelProto:
        def describe(name: str, value: Value) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, value.data.shape)

        renamed = {value.name: name for name, value in outputs.items()}
        for node in self._nodes:
            node.output[0] = renamed.get(node.name, node.name)
        graph = helper.make_graph(
            self._nodes,
            "seeded",
            [describe(picture.name, picture)],
            [describe(name, value) for name, value in outputs.items()],
            [numpy_helper.from_array(data, name) for name, data in self._constants.items()],
            doc_string=f"Seeded weights, not trained. {self.flops / 1e9:.1f} GFLOP.",
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8
        )
