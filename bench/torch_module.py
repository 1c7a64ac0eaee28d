"""Turns an ONNX file into a PyTorch module for any batch size.

The result is what a person would write by hand: constants are folded, and SiLU, linear layers and
attention use PyTorch's fused functions.
"""

import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch.nn import functional

from reference import dimensions

SIMPLE: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Div": torch.div,
    "Exp": torch.exp,
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "Sub": torch.sub,
}


def _reshape(x: Any, shape: list[int]) -> Any:
    return x.reshape(x.shape[0], *shape)


def _attention(query: Any, keys_across: Any, value: Any) -> Any:
    query = query.expand(value.shape[0], -1, -1, -1)
    return functional.scaled_dot_product_attention(
        query, keys_across.transpose(-1, -2), value, scale=1.0
    )


def _in_order(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Tools that convert a file to FP16 can leave a node ahead of those that it reads."""
    makers = {name: index for index, node in enumerate(graph.node) for name in node.output}
    needs = {
        index: [makers[name] for name in node.input if name in makers]
        for index, node in enumerate(graph.node)
    }
    ordered: dict[int, onnx.NodeProto] = {}

    def visit(index: int) -> None:
        if index not in ordered:
            for need in needs[index]:
                visit(need)
            ordered[index] = graph.node[index]

    for index in needs:
        visit(index)
    return list(ordered.values())


class _Translator:
    """A value is a tensor while it is known at load, and a node of the graph otherwise."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.root = torch.nn.Module()
        self.graph = torch.fx.Graph()
        self.values: dict[str, Any] = {
            tensor.name: self._tensor(tensor) for tensor in model.graph.initializer
        }
        picture = self.graph.placeholder("picture")
        # Shapes alone, for a batch of 1.
        self.samples = {picture: torch.empty(dimensions(model.graph.input[0]), device="meta")}
        self.values[model.graph.input[0].name] = picture
        for node in _in_order(model.graph):
            self._add(node)
        self.graph.output(tuple(self.values[output.name] for output in model.graph.output))

    @staticmethod
    def _tensor(proto: onnx.TensorProto) -> Any:
        tensor = torch.from_numpy(numpy_helper.to_array(proto).copy())
        return tensor.float() if tensor.is_floating_point() else tensor

    def _call(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        leaves: list[Any] = []
        torch.fx.node.map_aggregate(arguments, leaves.append)
        if not any(isinstance(leaf, torch.fx.Node) for leaf in leaves):
            return function(*arguments, **keywords)
        sample = function(*torch.fx.node.map_aggregate(arguments, self._sample), **keywords)
        stored = torch.fx.node.map_aggregate(arguments, self._store)
        node = self.graph.call_function(function, stored, keywords)
        self.samples[node] = sample
        return node

    def _sample(self, value: Any) -> Any:
        if isinstance(value, torch.fx.Node):
            return self.samples[value]
        return value.to("meta") if isinstance(value, torch.Tensor) else value

    def _store(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        name = f"constant_{len(self.graph.nodes)}"
        self.root.register_parameter(name, torch.nn.Parameter(value, requires_grad=False))
        node = self.graph.get_attr(name)
        self.samples[node] = value.to("meta")
        return node

    def _add(self, node: onnx.NodeProto) -> None:
        inputs = [self.values.get(name) for name in node.input]
        attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
        result = self._fuse(node.op_type, inputs)
        if result is None:
            result = self._translate(node.op_type, inputs, attributes)
        if node.op_type == "Split":
            for index, name in enumerate(node.output):
                self.values[name] = self._call(operator.getitem, result, index)
        else:
            self.values[node.output[0]] = result

    def _fuse(self, kind: str, inputs: list[Any]) -> Any:
        def made_by(value: Any, function: Callable[..., Any]) -> bool:
            return isinstance(value, torch.fx.Node) and value.target is function

        if kind == "Mul" and made_by(inputs[1], torch.sigmoid) and inputs[1].args[0] is inputs[0]:
            return self._call(functional.silu, inputs[0])
        if kind == "Add" and made_by(inputs[0], torch.matmul):
            x, weights = inputs[0].args
            if weights.op == "get_attr" and self._sample(inputs[1]).ndim == 1:
                rows = getattr(self.root, weights.target).data.T.contiguous()
                return self._call(functional.linear, x, rows, inputs[1])
        if kind == "MatMul" and made_by(inputs[0], torch.softmax):
            scores = inputs[0].args[0]
            if made_by(scores, torch.matmul):
                return self._call(_attention, *scores.args, inputs[1])
        return None

    def _translate(self, kind: str, inputs: list[Any], attributes: dict[str, Any]) -> Any:
        call, get = self._call, attributes.get
        x = inputs[0] if inputs else None
        match kind:
            case "Constant":
                return self._tensor(attributes["value"])
            case "Identity" | "Cast":
                return x
            case "Shape":
                return torch.tensor(self._sample(x).shape)
            case "Conv":
                bias = inputs[2] if len(inputs) > 2 else None
                window = get("strides", 1), get("pads", [0, 0])[:2], get("dilations", 1)
                return call(torch.conv2d, x, inputs[1], bias, *window, get("group", 1))
            case "MaxPool":
                window = get("kernel_shape"), get("strides", 1), get("pads", [0, 0])[:2]
                return call(functional.max_pool2d, x, *window)
            case "Resize":
                return call(functional.interpolate, x, scale_factor=inputs[2][2:].tolist())
            case "Pow":
                return call(torch.pow, x, inputs[1].item())
            case "Concat":
                return call(torch.cat, inputs, attributes["axis"])
            case "Split":
                return call(torch.split, x, get("split") or inputs[1].tolist(), get("axis", 0))
            case "Slice":
                return call(operator.getitem, x, _slices(*(item.tolist() for item in inputs[1:])))
            case "Gather":
                return call(torch.select, x, get("axis", 0), inputs[1].item())
            case "Unsqueeze":
                return call(torch.unsqueeze, x, *(get("axes") or inputs[1].tolist()))
            case "Reshape":
                return call(_reshape, x, inputs[1].tolist()[1:])
            case "Transpose":
                return call(torch.permute, x, attributes["perm"])
            case "Softmax":
                return call(torch.softmax, x, get("axis", -1))
            case "LayerNormalization":
                shape = list(inputs[1].shape)
                return call(functional.layer_norm, x, shape, *inputs[1:], get("epsilon", 1e-5))
        if kind not in SIMPLE:
            raise NotImplementedError(f"the PyTorch peer lacks the operator {kind}")
        return call(SIMPLE[kind], *inputs)


def _slices(
    starts: list[int], ends: list[int], axes: list[int], steps: list[int] | None = None
) -> tuple[slice, ...]:
    slices = [slice(None)] * (max(axes) + 1)
    for start, end, axis, step in zip(starts, ends, axes, steps or [1] * len(axes), strict=True):
        slices[axis] = slice(start, None if end >= 2**31 else end, step)
    return tuple(slices)


def load(path: Path, device: str) -> Any:
    """The module on this device, in the layout and precision that `to_device` gives its input."""
    translator = _Translator(onnx.load(path))
    translator.graph.eliminate_dead_code()
    module = torch.fx.GraphModule(translator.root, translator.graph).eval()
    for parameter in module.parameters():
        parameter.data = to_device(parameter.data, device)
    return module


def to_device(tensor: Any, device: str) -> Any:
    """Channels last, and FP16 on a GPU."""
    moved = tensor.to(device).to(torch.float32 if device == "cpu" else torch.float16)
    return moved.contiguous(memory_format=torch.channels_last) if moved.ndim == 4 else moved
