"""`saccade model eval` against ONNX Runtime, and what it refuses."""

import numpy as np
import onnx
import onnxruntime
import pytest

from operator_cases import PACKS, Pack
from random_networks import random_network

TOLERANCE = {"cpu": 1e-4, "cuda": 1e-2}


def evaluate(saccade, folder, pack, tensors, device="cpu"):
    onnx.save(pack.model(), folder / "model.onnx")
    paths = [folder / f"input{index}.npy" for index in range(len(tensors))]
    for path, tensor in zip(paths, tensors, strict=True):
        np.save(path, tensor)
    files = ("--input", *paths, "--output", folder / "out")
    return saccade("model", "eval", folder / "model.onnx", *files, "--device", device)


def reference_outputs(pack, tensors):
    """Runs one sample at a time, and joins the results."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        pack.model().SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    samples = [
        session.run(None, {name: row[None] for name, row in zip(pack.inputs, rows, strict=True)})
        for rows in zip(*tensors, strict=True)
    ]
    if len(samples) == 1:
        return samples[0]
    return [np.concatenate(np.atleast_1d(*parts)) for parts in zip(*samples, strict=True)]


def fault(ours, expected, tolerance):
    if ours.shape != expected.shape:
        return f"shape {ours.shape}, not {expected.shape}"
    errors = np.abs(ours - expected) / (np.abs(expected).max() or 1)
    if errors.max() < tolerance:
        return None
    wrong = np.argwhere(~(errors < tolerance))
    return f"error {errors.max():.3g} in {len(wrong)} of {ours.size}, first at {wrong[0].tolist()}"


def one_operator(operator, *constants, shape=(1, 2, 4, 4), **attributes):
    pack = Pack(17, x=list(shape))
    pack.case("y", pack(operator, "x", *constants, **attributes))
    return pack


def check_pack(saccade, device, folder, pack, batch):
    tensors = [pack.normal(batch, *shape[1:]).astype(np.float32) for shape in pack.inputs.values()]
    result = evaluate(saccade, folder, pack, tensors, device)
    assert result.returncode == 0, result.stderr
    faults = {
        case: fault(np.load(folder / "out" / f"{index}.npy"), expected, TOLERANCE[device])
        for index, (case, expected) in enumerate(
            zip(pack.cases, reference_outputs(pack, tensors), strict=True)
        )
    }
    failures = [f"{case}: {text}" for case, text in faults.items() if text]
    assert not failures, "\n".join(failures)
    return result


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("name", PACKS)
def test_outputs_match_onnx_runtime(saccade, device, tmp_path, name, batch):
    result = check_pack(saccade, device, tmp_path, PACKS[name](), batch)
    assert "no fast code" not in result.stderr


@pytest.mark.parametrize("seed", range(24))
def test_random_networks_match_onnx_runtime(saccade, device, tmp_path, seed):
    check_pack(saccade, device, tmp_path, random_network(seed), 1 + seed % 2 * 2)


def test_every_unsupported_operator_is_named_at_once(saccade, tmp_path):
    pack = Pack(17, x=[1, 4])
    pack.case("y", pack("Tan", pack("Relu", pack("Cosh", pack("Det", "x")))))
    result = evaluate(saccade, tmp_path, pack, [np.zeros((1, 4))])
    assert result.returncode == 2
    assert "Cosh, Det, Tan" in result.stderr
    assert "Relu" not in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("pack", "cause"),
    [
        (one_operator("Resize", "", [1.0, 1.0, 2.0, 2.0], mode="area"), "area"),
        (one_operator("Resize", "", [1.0, 1.0, 0.1, 1.0]), "1 to 65536"),
        (one_operator("Gather", [0, 2], axis=1), "out of range"),
        (one_operator("TopK", [5], outputs=1), "5 of 4"),
        (one_operator("Cast", to=onnx.TensorProto.BFLOAT16), "type 16"),
        (one_operator("Einsum", equation="abcc->ab"), "diagonals"),
        (one_operator("MaxPool", kernel_shape=[2, 2], dilations=[2, 2]), "dilations"),
        (one_operator("Conv", "x"), "constant"),
        (one_operator("Conv", np.ones((4, 3, 1, 1))), "2 channels"),
        (one_operator("Reshape", [5, -1]), "1x2x4x4"),
    ],
)
def test_an_unsupported_variant_is_refused_with_its_node(saccade, tmp_path, pack, cause):
    result = evaluate(saccade, tmp_path, pack, [np.zeros((1, 2, 4, 4))])
    assert result.returncode == 2
    assert pack.nodes[0].output[0] in result.stderr
    assert cause in result.stderr


def test_every_unsupported_variant_is_named_at_once(saccade, tmp_path):
    pack = Pack(17, x=[1, 4])
    pack.case("y", pack("Relu", pack("Reshape", "x", [3])))
    pack.case("z", pack("Softmax", "x", axis=2))
    result = evaluate(saccade, tmp_path, pack, [np.zeros((1, 4))])
    assert result.returncode == 2
    assert "Reshape 'Reshape0_0'" in result.stderr
    assert "Softmax 'Softmax3_0'" in result.stderr
    assert "Relu" not in result.stderr


def test_indices_out_of_range_at_run_time_read_within_the_data(saccade, device, tmp_path):
    pack = Pack(17, x=[1, 6])
    indices = pack("Cast", "x", to=onnx.TensorProto.INT64)
    table = np.float32([[1, 2, 3]])
    pack.case("slices", pack("Gather", table, indices, axis=1))
    pack.case("elements", pack("GatherElements", table, indices, axis=1))
    pack.case("points", pack("GatherND", table, pack("Reshape", indices, [3, 2])))
    grid = pack("Reshape", "x", [1, 1, 3, 2])
    for padding in ("border", "reflection"):
        pack.case(padding, pack("GridSample", table[None, None], grid, padding_mode=padding))
    wild = np.float32([[3, -4, 3e38, -np.inf, np.nan, 2**31]])
    result = evaluate(saccade, tmp_path, pack, [wild], device)
    assert result.returncode == 0, result.stderr
    for index in range(len(pack.cases)):
        found = np.load(tmp_path / "out" / f"{index}.npy")
        assert ((found >= 1) & (found <= 3)).all(), pack.cases[index]


@pytest.mark.parametrize("share", [0, 0.1, 0.6])
def test_a_model_that_is_cut_short_is_refused(saccade, tmp_path, share):
    whole = PACKS["blocks"]().model().SerializeToString()
    model = tmp_path / "cut.onnx"
    model.write_bytes(whole[: int(len(whole) * share)])
    np.save(tmp_path / "x.npy", np.zeros((1, 16, 12, 10)))
    result = saccade("model", "eval", model, "--input", tmp_path / "x.npy", "--output", tmp_path)
    assert result.returncode == 2
    assert "cut.onnx" in result.stderr
    assert "damaged" in result.stderr


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f2", "<f4", "<f8", "i1", "u1", "<i2", "<u4", "<i8", "?"])
def test_any_numeric_array_is_read(saccade, tmp_path, dtype, order):
    tensor = np.arange(-12, 12).reshape(2, 3, 4).astype(dtype, order=order)
    result = evaluate(saccade, tmp_path, one_operator("Neg", shape=(2, 3, 4)), [tensor])
    assert result.returncode == 0, result.stderr
    assert np.array_equal(np.load(tmp_path / "out" / "0.npy"), -tensor.astype(np.float32))


def test_open_dimensions_take_the_inputs_sizes(saccade, tmp_path):
    tensor = np.arange(30.0).reshape(3, 2, 5)
    result = evaluate(saccade, tmp_path, one_operator("Neg", shape=("n", 2, "w")), [tensor])
    assert result.returncode == 0, result.stderr
    assert np.array_equal(np.load(tmp_path / "out" / "0.npy"), -tensor)


@pytest.mark.parametrize(
    ("tensors", "cause"),
    [
        ([np.zeros((1, 4, 4, 2))], "input0.npy: its shape is 1x4x4x2"),
        ([np.zeros((2, 4, 4))], "takes 1x2x4x4"),
        ([np.zeros((1, 2, 4, 4), complex)], "input0.npy: its type is '<c16'"),
        ([np.zeros((1, 2, 4, 4), ">f4")], "its type is '>f4'; convert it with astype"),
        ([np.zeros((0, 2, 4, 4))], "no numbers"),
        ([np.zeros((257, 2, 4, 4))], "limit of 256"),
        ([np.zeros((1, 2, 4, 4))] * 2, "2 file(s)"),
    ],
)
def test_unfit_inputs_are_refused(saccade, tmp_path, tensors, cause):
    result = evaluate(saccade, tmp_path, one_operator("Neg"), tensors)
    assert result.returncode == 2
    assert cause in result.stderr


def test_no_output_overwrites_an_input(saccade, tmp_path):
    model, source = tmp_path / "model.onnx", tmp_path / "0.npy"
    onnx.save(one_operator("Neg").model(), model)
    np.save(source, np.ones((1, 2, 4, 4)))
    result = saccade("model", "eval", model, "--input", source, "--output", ".", cwd=tmp_path)
    assert result.returncode == 2
    assert "0.npy" in result.stderr
    assert (np.load(source) == 1).all()
