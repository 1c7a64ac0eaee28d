"""Files from ONNX Runtime's quantiser run with real weights, and keep their activations' clamps."""

# ruff: noqa: F811 - fixtures are imported by name

from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

import raw_heads as raw
import small_detectors as small
from operator_cases import Pack
from test_families import HEIGHT, WIDTH, detections, pixels, refusal, rows, run  # noqa: F401
from test_onnx_nodes import evaluate

FORMS = {
    "qdq": {},
    "qdq for each channel": {"per_channel": True, "activation_type": quantization.QuantType.QUInt8},
    "operators": {
        "quant_format": quantization.QuantFormat.QOperator,
        "activation_type": quantization.QuantType.QUInt8,
        "per_channel": True,
    },
    "dynamic": None,
}


def quantised(model, form, picture, folder):
    source, target = folder / "real.onnx", folder / "quantised.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(model), source)
    if FORMS[form] is None:
        quantization.quantize_dynamic(source, target, weight_type=quantization.QuantType.QUInt8)
    else:
        feeds = iter([{"images": picture}])
        reader = SimpleNamespace(get_next=lambda: next(feeds, None))
        quantization.quantize_static(source, target, reader, **FORMS[form])
    return onnx.load(target)


def rectified():
    """The quantiser removes its ReLU and its ReLU6."""
    p = Pack(13, images=[1, 3, 16, 16])
    x = p("Clip", p.conv(p("Mul", "images", 12.0), 3, 8), 0.0, 6.0)
    x = p("MaxPool", p("Relu", p("Add", x, p.conv(x, 8, 8))), kernel_shape=[2, 2], strides=[2, 2])
    x = p("Concat", x, p.silu(p.conv(x, 8, 8)), axis=1)
    x = p("Flatten", p("GlobalAveragePool", x))
    x = p("Relu", p("Gemm", x, p.normal(12, 16) / 4, p.normal(12), transB=1))
    return small.finish(p, logits=p.linear(x, 12, 10))


def outputs(saccade, folder, model, picture, device="cpu"):
    result = evaluate(saccade, folder, model, [picture], "--device", device)
    assert result.returncode == 0, result.stderr
    return np.load(folder / "0.npy")


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_what_the_real_network_does(saccade, tmp_path, form, device):
    picture = np.random.default_rng(1).random((1, 3, 16, 16), np.float32)
    model = quantised(rectified(), form, picture, tmp_path)
    if form != "dynamic":
        assert not {"Relu", "Clip"} & {node.op_type for node in model.graph.node}
    session = onnxruntime.InferenceSession(rectified().SerializeToString())
    (expected,) = session.run(None, {"images": picture})
    found = outputs(saccade, tmp_path, model, picture, device)
    assert np.linalg.norm(found - expected) < 0.03 * np.linalg.norm(expected)


def through_integers(p, x, scale, zero):
    return p("DequantizeLinear", p("QuantizeLinear", x, scale, zero), scale, zero)


@pytest.mark.parametrize(
    ("zero", "least", "most"), [(np.uint8(0), 0, 2.55), (np.int8(7), -1.35, 1.2)]
)
def test_an_activation_is_clamped_but_not_rounded(saccade, tmp_path, zero, least, most):
    p = Pack(13, images=[1, 64])
    model = small.finish(p, output=through_integers(p, "images", 0.01, zero))
    numbers = np.linspace(-3, 3, 64, dtype=np.float32)[None]
    found = outputs(saccade, tmp_path, model, numbers)
    np.testing.assert_allclose(found, numbers.clip(least, most), atol=1e-6)


def test_weights_that_the_file_quantises_itself_are_rounded(saccade, tmp_path):
    p = Pack(13, images=[1, 3])
    weights = through_integers(p, [[0.26], [-0.34], [99.0]], 0.1, np.int8(0))
    model = small.finish(p, output=p("MatMul", "images", weights))
    found = outputs(saccade, tmp_path, model, np.eye(3, dtype=np.float32))
    np.testing.assert_allclose(found.ravel(), [0.3, -0.3, 12.7], atol=1e-5)


def test_weights_may_have_a_scale_for_each_block(saccade, tmp_path):
    p = Pack(21, images=[1, 2])
    levels = np.array([[1, 2, 3], [4, 5, 6]], np.int8)
    weights = p("DequantizeLinear", levels, [[0.1, 1], [10, 100]], axis=1, block_size=2)
    model = small.finish(p, output=p("MatMul", "images", weights))
    found = outputs(saccade, tmp_path, model, np.eye(2, dtype=np.float32))
    np.testing.assert_allclose(found, [[0.1, 0.2, 3], [40, 50, 600]], rtol=1e-6)


@pytest.mark.parametrize("form", ["qdq", "dynamic"])
def test_a_quantised_pose_model_keeps_its_scores_and_its_grids(run, pixels, tmp_path, form):
    """One scale serves its pixels and its scores, and it is calibrated at a smaller size."""
    picture = pixels[:64, :96].transpose(2, 0, 1)[None] / np.float32(255)
    model = quantised(raw.yolov8(96, 64, "decoded", 5), form, picture, tmp_path)
    onnx.helper.set_model_props(model, {"kpt_shape": "[5, 3]"})
    found = detections(run(model, f"model.size=[{WIDTH}, {HEIGHT}]", "model.iou=1"))

    def numbers(each):
        points = np.array(each["keypoints"])
        return [*each["box"], *points[:, :2].ravel(), 50 * each["score"]]

    ours = np.array([numbers(each) for each in found])
    expected = detections(run(raw.yolov8(WIDTH, HEIGHT, "decoded", 5), "model.iou=1"))[:50]
    gaps = [np.abs(ours - numbers(each)).max(1).min() for each in expected]
    assert np.median(gaps) < 1.5


def test_a_detector_keeps_the_clamps_that_stand_for_its_activations(run, pixels, tmp_path):
    model = small.yolox(WIDTH, HEIGHT)
    for node in model.graph.node:
        node.op_type = "Relu" if node.op_type == "Tanh" else node.op_type
    keys = ("model.deviation=1", "model.channels=rgb", "model.iou=1")
    expected = rows(run(model, *keys))[:50, 4]
    model = quantised(model, "qdq", pixels.transpose(2, 0, 1)[None] / np.float32(255), tmp_path)
    assert "Relu" not in {node.op_type for node in model.graph.node}
    np.testing.assert_allclose(rows(run(model, *keys))[:50, 4], expected, atol=0.02)


def test_a_form_that_cannot_be_rewritten_is_refused_with_its_node(run):
    p = Pack(13, images=[1, 3, 32, 32])
    model = small.finish(p, output=through_integers(p, "images", [0.1] * 3, np.zeros(3, np.uint8)))
    assert "QuantizeLinear 'QuantizeLinear0_0': an activation must have one" in refusal(run(model))
