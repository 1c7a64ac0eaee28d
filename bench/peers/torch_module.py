"""Turns an ONNX file into a PyTorch module for a batch of pictures.

The result is what a person would write by hand: constants are folded, and SiLU, linear layers and
attention use PyTorch's fused functions.
"""

import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch.nn import functional

from reference import dimensions


def _divide(a: Any, b: Any) -> Any:
    return torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc")


SIMPLE: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Div": _divide,
    "Erf": torch.erf,
    "Exp": torch.exp,
    "Log": torch.log,
    "MatMul": torch.matmul,
    "Mod": torch.remainder,
    "Mul": torch.mul,
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "Sqrt": torch.sqrt,
    "Sub": torch.sub,
}
REDUCTIONS = {"ReduceMax": torch.amax, "ReduceMean": torch.mean, "ReduceSum": torch.sum}


def _expand(x: Any, shape: list[int]) -> Any:
    return x.expand(torch.broadcast_shapes(x.shape, shape))


def _attention(query: Any, keys_across: Any, value: Any, scale: float) -> Any:
    if value.ndim == 3:  # The fused kernels take four axes.
        return _attention(query[None], keys_across[None], value[None], scale)[0]
    query = query.expand(value.shape[0], -1, -1, -1)
    return functional.scaled_dot_product_attention(
        query, keys_across.transpose(-1, -2), value, scale=scale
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

    def __init__(self, model: onnx.ModelProto, batch: int) -> None:
        self.opsets = {item.domain: item.version for item in model.opset_import}
        self.root = torch.nn.Module()
        self.graph = torch.fx.Graph()
        self.values: dict[str, Any] = {
            tensor.name: self._tensor(numpy_helper.to_array(tensor))
            for tensor in model.graph.initializer
        }
        picture = self.graph.placeholder("picture")
        first, *others = (item for item in model.graph.input if item.name not in self.values)
        fixed_batch, channels, height, width = dimensions(first)
        # Shapes alone. A file for one picture must keep it on each tensor's first axis.
        shape = (fixed_batch or batch, channels, height, width)
        self.samples = {picture: torch.empty(shape, device="meta")}
        self.values[first.name] = picture
        for sizes in others:
            self.values[sizes.name] = torch.tensor([[width, height]] * shape[0])
        for node in _in_order(model.graph):
            self._add(node)
        self.graph.output(tuple(self.values[output.name] for output in model.graph.output))

    @staticmethod
    def _tensor(values: Any) -> Any:
        tensor = torch.from_numpy(np.array(values))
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
        if not any(isinstance(value, torch.fx.Node) for value in inputs):
            self._fold(node)
            return
        attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
        result = self._fuse(node.op_type, inputs)
        if result is None:
            result = self._translate(node.op_type, inputs, attributes)
        if node.op_type in ("Split", "TopK"):
            for index, name in enumerate(node.output):
                self.values[name] = self._call(operator.getitem, result, index)
        else:
            self.values[node.output[0]] = result

    def _fold(self, node: onnx.NodeProto) -> None:
        known = {name: self.values[name].numpy() for name in node.input if name}
        inputs, outputs = (
            [onnx.ValueInfoProto(name=name) for name in names] for names in (known, node.output)
        )
        graph = helper.make_graph([node], "fold", inputs, outputs)
        results = ReferenceEvaluator(graph, opsets=self.opsets).run(None, known)
        self.values.update(zip(node.output, map(self._tensor, results), strict=True))

    def _constant(self, node: Any) -> Any:
        stored = isinstance(node, torch.fx.Node) and node.op == "get_attr"
        return getattr(self.root, node.target).data if stored else None

    def _fuse(self, kind: str, inputs: list[Any]) -> Any:
        def made_by(value: Any, function: Callable[..., Any]) -> bool:
            return isinstance(value, torch.fx.Node) and value.target is function

        if kind == "Mul" and made_by(inputs[1], torch.sigmoid) and inputs[1].args[0] is inputs[0]:
            return self._call(functional.silu, inputs[0])
        for product, bias in (inputs, inputs[::-1]) if kind == "Add" else ():
            if made_by(product, torch.matmul) and self._sample(bias).ndim == 1:
                x, weights = product.args[0], self._constant(product.args[1])
                if weights is not None:
                    return self._call(functional.linear, x, weights.T.contiguous(), bias)
        if kind == "MatMul" and made_by(inputs[0], torch.softmax):
            scores, scale = inputs[0].args[0], 1.0
            factor = self._constant(scores.args[1]) if made_by(scores, torch.mul) else None
            if factor is not None and factor.numel() == 1:
                scores, scale = scores.args[0], factor.item()
            if made_by(scores, torch.matmul):
                return self._call(_attention, *scores.args, inputs[1], scale)
        return None

    def _translate(self, kind: str, inputs: list[Any], attributes: dict[str, Any]) -> Any:
        call, get = self._call, attributes.get
        x = inputs[0]
        match kind:
            case "Identity" | "Cast":
                return x
            case "Shape":
                return torch.tensor(self._sample(x).shape[get("start") : get("end")])
            case "Conv":
                bias = inputs[2] if len(inputs) > 2 else None
                window = get("strides", 1), get("pads", [0, 0])[:2], get("dilations", 1)
                return call(torch.conv2d, x, inputs[1], bias, *window, get("group", 1))
            case "MaxPool":
                window = get("kernel_shape"), get("strides", 1), get("pads", [0, 0])[:2]
                return call(functional.max_pool2d, x, *window)
            case "AveragePool":
                window = get("kernel_shape"), get("strides", 1), get("pads", [0, 0])[:2]
                edges = bool(get("ceil_mode")), bool(get("count_include_pad"))
                return call(functional.avg_pool2d, x, *window, *edges)
            case "GridSample":
                corners = bool(get("align_corners"))
                return call(functional.grid_sample, *inputs, align_corners=corners)
            case "Gemm" if get("transB") and not get("transA"):
                return call(functional.linear, *inputs)
            case "Clip":
                bounds = [None if bound is None else bound.item() for bound in inputs[1:]]
                return call(torch.clamp, x, *bounds)
            case "ReduceMax" | "ReduceMean" | "ReduceSum":
                axes = get("axes") or inputs[1].tolist()
                return call(REDUCTIONS[kind], x, axes, bool(get("keepdims", 1)))
            case "TopK":
                return call(torch.topk, x, inputs[1].item(), get("axis", -1))
            case "GatherElements":
                return call(torch.gather, x, get("axis", 0), inputs[1])
            case "Expand":
                return call(_expand, x, inputs[1].tolist())
            case "Tile":
                return call(torch.tile, x, inputs[1].tolist())
            case "Resize":
                return call(functional.interpolate, x, scale_factor=inputs[2][2:].tolist())
            case "Pow":
                return call(torch.pow, x, inputs[1].item())
            case "Concat":
                return call(torch.cat, inputs, attributes["axis"])
            case "Split":
                return call(torch.split, x, get("split") or inputs[1].tolist(), get("axis", 0))
            case "Slice":
                ranges = [item.tolist() for item in inputs[1:]]
                return call(operator.getitem, x, _slices(self._sample(x).ndim, *ranges))
            case "Gather":
                return call(torch.select, x, get("axis", 0), inputs[1].item())
            case "Unsqueeze":
                return call(torch.unsqueeze, x, *(get("axes") or inputs[1].tolist()))
            case "Squeeze":
                return call(torch.squeeze, x, get("axes") or inputs[1].tolist())
            case "Flatten":
                return call(torch.reshape, x, [-1, self._sample(x).shape[get("axis", 1) :].numel()])
            case "Reshape":
                sample = self._sample(x)
                sides = [side or sample.shape[axis] for axis, side in enumerate(inputs[1].tolist())]
                return call(torch.reshape, x, [-1, *sample.reshape(sides).shape[1:]])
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
    rank: int, starts: list[int], ends: list[int], axes: list[int], steps: list[int] | None = None
) -> tuple[slice, ...]:
    slices = [slice(None)] * rank
    for start, end, axis, step in zip(starts, ends, axes, steps or [1] * len(axes), strict=True):
        slices[axis] = slice(start, None if end >= 2**31 else end, step)
    return tuple(slices)


def load(path: Path, device: str, batch: int = 1) -> Any:
    """The module on this device, in the layout and precision that `to_device` gives its input."""
    translator = _Translator(onnx.load(path), batch)
    translator.graph.eliminate_dead_code()
    module = torch.fx.GraphModule(translator.root, translator.graph).eval()
    for parameter in module.parameters():
        parameter.data = to_device(parameter.data, device)
    return module


def to_device(tensor: Any, device: str) -> Any:
    """Channels last, and FP16 on a GPU."""
    moved = tensor.to(device)
    if moved.is_floating_point():
        moved = moved.to(torch.float32 if device == "cpu" else torch.float16)
    return moved.contiguous(memory_format=torch.channels_last) if moved.ndim == 4 else moved
