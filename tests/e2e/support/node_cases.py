"""ONNX's own node tests, many to a model, since starting the program takes longer than a case."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

INTEGERS = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
TYPES = {getattr(TensorProto, name) for name in ("FLOAT16", "FLOAT", "DOUBLE", "BOOL", *INTEGERS)}

# The cases give weights, shapes and axes as inputs, where real files have constants.
SETTINGS_AFTER_DATA = (
    "BatchNormalization|Conv.*|CumSum|Dropout|Expand|Pad|Reduce.*|Reshape|Resize|"
    "Slice|Split|Squeeze|Tile|TopK|Trilu|Unsqueeze|Upsample"
)


def is_setting(operator, index):
    if operator in ("ConstantOfShape", "If", "Range"):
        return True
    if operator.startswith("Scatter"):
        return index == 1
    return index > 0 and re.fullmatch(SETTINGS_AFTER_DATA, operator) is not None


@dataclass
class Case:
    """Its tensors and nodes are named after it, so that it can share a model."""

    name: str
    operator: str  # The one that it tests, whether as a node or spelled out in others.
    spelled_out: bool
    opset: int
    graph: onnx.GraphProto
    feeds: list[np.ndarray]
    expected: list[np.ndarray]
    rtol: float
    atol: float

    def foreign_types(self):
        """Those of its inputs and constants that a file may not have."""
        attributes = [attribute for node in self.graph.node for attribute in node.attribute]
        tensors = [*self.graph.initializer, *(one.t for one in attributes if one.HasField("t"))]
        types = {port.type.tensor_type.elem_type for port in self.graph.input}
        return (types | {tensor.data_type for tensor in tensors}) - TYPES


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else value


def rename(graph, prefix):
    for index, node in enumerate(graph.node):
        node.name = f"{prefix}{index}"
        for names in (node.input, node.output):
            names[:] = [name and prefix + name for name in names]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                rename(attribute.g, prefix)
    for named in (*graph.input, *graph.output, *graph.initializer):
        named.name = prefix + named.name


def make_case(test, operator, folded):
    """When `folded`, every input is a constant, so the importer works out the result."""
    name = test.name + (" at load" if folded else "")
    graph = onnx.GraphProto()
    graph.CopyFrom(test.model.graph)
    rename(graph, f"{name}/")
    inputs, outputs = ([as_array(value) for value in part] for part in test.data_sets[0])
    ports, feeds = [], []
    for index, (port, value) in enumerate(zip(graph.input, inputs, strict=True)):
        is_tensor = port.type.HasField("tensor_type")
        if is_tensor and (folded or np.size(value) == 0 or is_setting(operator, index)):
            graph.initializer.append(numpy_helper.from_array(np.asarray(value), port.name))
        else:
            ports.append(port)
            known = port.type.tensor_type.elem_type in TYPES
            feeds.append(np.asarray(value) if known else np.zeros(1))
    graph = helper.make_graph(graph.node, name, ports, graph.output, graph.initializer)
    opset = next(entry.version for entry in test.model.opset_import if not entry.domain)
    # A case has the opset in which its operator last changed, which can be older than any we read.
    opset = max(opset, 7)
    spelled_out = "_expanded" in test.name
    return Case(name, operator, spelled_out, opset, graph, feeds, outputs, test.rtol, test.atol)


def collect(operators):
    """The cases that use only these operators. Those of one node also come with constant inputs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = collect_testcases()
    tested = {test.name: test.model.graph.node[0].op_type for test in tests}
    cases = []
    for test in tests:
        operator = tested[test.name.split("_expanded")[0]]
        used = {node.domain + node.op_type for node in test.model.graph.node}
        if used | {operator} <= operators:
            cases.append(make_case(test, operator, folded=False))
            if cases[-1].feeds and not cases[-1].spelled_out:
                cases.append(make_case(test, operator, folded=True))
    return cases


def pack(cases):
    """One model of cases that share an opset, and its inputs."""
    spare = helper.make_tensor_value_info("spare", TensorProto.FLOAT, [])
    graph = helper.make_graph([], "cases", [spare], [])
    for case in cases:
        graph.MergeFrom(case.graph)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", cases[0].opset)])
    return model, [np.zeros(()), *(feed for case in cases for feed in case.feeds)]
