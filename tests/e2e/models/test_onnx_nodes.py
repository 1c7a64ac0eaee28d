"""Every case of ONNX's own node tests for our operators passes, or is refused for a known cause."""

import collections
import os
import re
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import node_cases

# The variants that the manual leaves out, as the importer words them.
REFUSALS = [
    "the output '.*' is empty",
    "(Gemm|MatMul|ReduceMax|ReduceMin) '.*': one of its inputs is empty",
    "Attention '.*': (caches|windows|its output 3)",
    "AveragePool '.*': dilations are not supported with both",
    "(BatchNormalization|Dropout) '.*': export the model for inference",
    "Cast '.*': ONNX data type",
    "ConvTranspose '.*': (groups|only convolutions in two dimensions)",
    "(Dropout|MaxPool) '.*': its output 1",
    "Einsum '.*': diagonals",
    "GridSample '.*': (mode 'cubic'|only images with two dimensions)",
    "MaxPool '.*': (dilations|integers|only images with two dimensions)",
    "Pow '.*': powers of integers",
    "Resize '.*': tf_crop_and_resize",
    "Scatter(Elements|ND) '.*': reductions",
    "SequenceConstruct 'test_if_.*': the operator is not supported",
]


def listed_operators():
    manual = (Path(__file__).resolve().parents[3] / "docs/reference/models.md").read_text()
    section = manual.split("## Operators")[1].split("\n## ")[0]
    first_cells = "".join(re.findall(r"^\|[^|]*", section, re.MULTILINE))
    return set(re.findall(r"`([A-Z]\w+)`", first_cells))


@pytest.fixture(scope="module")
def cases():
    return node_cases.collect(listed_operators())


def evaluate(saccade, folder, model, feeds, *flags):
    onnx.save(model, folder / "model.onnx")
    for index, feed in enumerate(feeds):
        np.save(folder / f"in{index}.npy", feed)
    inputs = [f"in{index}.npy" for index in range(len(feeds))]
    files = ("model.onnx", "--input", *inputs, "--output", ".")
    return saccade("model", "eval", *files, *flags, cwd=folder)


def mismatch(case, found):
    for index, (ours, expected) in enumerate(zip(found, case.expected, strict=True)):
        expected = np.asarray(expected)
        if ours.shape != expected.shape:
            return f"output {index} is {ours.shape}, not {expected.shape}"
        # Outputs are FP32 whatever the file says, and doubles are computed in it.
        exact = expected.dtype.kind in "iub"
        with np.errstate(over="ignore"):
            ours = ours.astype(np.float16) if expected.dtype == np.float16 else ours
            expected = expected.astype(np.float32)
        rtol, atol = (0, 0) if exact else (case.rtol, max(case.atol, 1e-6))
        close = np.isclose(ours, expected, rtol, atol, equal_nan=True)
        if not close.all():
            return f"output {index} has {ours[~close][:3]}, not {expected[~close][:3]}"
    return None


def run_together(saccade, folder, cases, flags):
    """Returns the refusal of each case that is refused, and the fault of each that goes wrong."""
    refused = {}
    while cases:
        result = evaluate(saccade, folder, *node_cases.pack(cases), *flags)
        if result.returncode == 0:
            break
        assert result.returncode == 2, result.stderr
        named = {name: line for line, name in re.findall(r"(.*'(test_[^'/]+)/.*)", result.stderr)}
        assert named, result.stderr
        refused |= named
        cases = [case for case in cases if case.name not in named]
    paths = (folder / f"{index}.npy" for index in range(sum(len(case.expected) for case in cases)))
    faults = {
        case.name: mismatch(case, [np.load(next(paths)) for _ in case.expected]) for case in cases
    }
    return refused, {name: fault for name, fault in faults.items() if fault}


def test_each_case_passes_or_is_refused(saccade, device, tmp_path, cases):
    by_opset = collections.defaultdict(list)
    for case in cases:
        if not case.foreign_types():
            by_opset[case.opset].append(case)
    # The cases' tolerances are for FP32. test_operators.py tries FP16.
    flags = ("--device", device, "--precision", "fp32")
    # Each output is synced to its disk, which would take most of the time.
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else tmp_path
    refused, faults = {}, {}
    for group in by_opset.values():
        with tempfile.TemporaryDirectory(dir=memory) as folder:
            outcome = run_together(saccade, Path(folder), group, flags)
        refused |= outcome[0]
        faults |= outcome[1]
    known = re.compile("|".join(REFUSALS))
    faults |= {name: line for name, line in refused.items() if not known.search(line)}
    assert not faults, "\n".join(f"{name}: {fault}" for name, fault in faults.items())

    passed = [case for group in by_opset.values() for case in group if case.name not in refused]
    print(f"{len(passed)} cases pass and {len(refused)} are refused")
    proven = {c.operator for c in passed if not c.spelled_out and not c.name.endswith("at load")}
    assert proven == listed_operators()


def test_cases_with_other_types_are_refused_for_them(saccade, tmp_path, cases):
    """The reader refuses a whole file for a type, whatever reads it, so one case stands for all."""
    examples = {min(case.foreign_types()): case for case in cases[::-1] if case.foreign_types()}
    assert TensorProto.BFLOAT16 in examples
    for case in examples.values():
        result = evaluate(saccade, tmp_path, *node_cases.pack([case]))
        assert result.returncode == 2
        assert re.search(rf"'{case.name}/.*' (has ONNX data type|is not floating)", result.stderr)


def test_the_manual_lists_exactly_the_operators_that_are_imported(saccade, tmp_path):
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    # These have a message of their own.
    names = {name for name in names if not re.search("uantize|QLinear|Integer", name)}
    describe = helper.make_tensor_value_info
    graph = helper.make_graph(
        [helper.make_node(name, ["x"], [name]) for name in names],
        "all",
        [describe("x", TensorProto.FLOAT, [1])],
        [describe(name, TensorProto.FLOAT, None) for name in names],
    )
    result = evaluate(saccade, tmp_path, helper.make_model(graph), [np.zeros(1)])
    unsupported = re.search(r"unsupported operators: ([\w, ]+)\.", result.stderr)[1].split(", ")
    assert names - set(unsupported) == listed_operators()
