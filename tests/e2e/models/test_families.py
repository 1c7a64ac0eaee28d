"""Each family's conventions, `model.size`, files that are refused, and `saccade model show`."""

import hashlib
import json

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

import small_detectors as small
import tint
from operator_cases import Pack

WIDTH, HEIGHT = 160, 128


@pytest.fixture
def pixels(tmp_path):
    """The picture, in RGB. Its first pixel is red."""
    rgb = np.random.default_rng(3).integers(0, 256, (HEIGHT // 4, WIDTH // 4, 3), np.uint8)
    rgb[:3, :3] = [255, 0, 0]
    rgb = rgb.repeat(4, 0).repeat(4, 1)
    cv2.imwrite(str(tmp_path / "picture.bmp"), rgb[..., ::-1])
    return rgb


@pytest.fixture
def run(saccade, tmp_path, pixels):
    def run_model(model, *settings, device="cpu"):
        if model is not None:
            onnx.save(model, tmp_path / "model.onnx")
        flags = [word for setting in settings for word in ("--set", setting)]
        flags += ["--model", "model.onnx", "--device", device]
        return saccade("run", "picture.bmp", *flags, cwd=tmp_path)

    return run_model


@pytest.fixture
def show(saccade, tmp_path):
    def show_model(model, *flags):
        if model is not None:
            onnx.save(model, tmp_path / "model.onnx")
        result = saccade("model", "show", *flags, "model.onnx", cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        facts = {}
        for key, value in (line.split(maxsplit=1) for line in result.stdout.splitlines()):
            facts[key] = f"{facts[key]}\n{value}" if key in facts else value
        return facts

    return show_model


def detections(result):
    assert result.returncode == 0, result.stderr
    (frame,) = [r for r in map(json.loads, result.stdout.splitlines()) if r["type"] == "frame"]
    return frame["detections"]


def rows(result):
    """Corners, score and class."""
    return np.array([[*each["box"], each["score"], each["class"]] for each in detections(result)])


def refusal(result):
    assert result.returncode == 2, result.stderr
    return result.stderr


def reference(model, pixels):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {"images": pixels.transpose(2, 0, 1)[None] / np.float32(255)})[0][0]


def clipped(boxes):
    return np.clip(boxes, 0, [WIDTH, HEIGHT] * 2)


@pytest.mark.parametrize("transposed", [False, True])
def test_yolov8_gives_each_anchors_best_class_after_nms(run, pixels, transposed):
    table = reference(small.yolov8(WIDTH, HEIGHT), pixels).T
    scores, classes = table[:, 4:].max(1), table[:, 4:].argmax(1)
    boxes = np.hstack([table[:, :2] - table[:, 2:4] / 2, table[:, 2:4]])
    kept = cv2.dnn.NMSBoxesBatched(boxes.tolist(), scores.tolist(), classes.tolist(), 0.25, 0.45)
    assert 10 < len(kept) < (scores > 0.25).sum()
    boxes[:, 2:] += boxes[:, :2]
    found = rows(run(small.yolov8(WIDTH, HEIGHT, transposed)))
    np.testing.assert_allclose(found[:, :4], clipped(boxes[kept]), atol=0.06)
    np.testing.assert_allclose(found[:, 4:], np.c_[scores, classes][kept], atol=1e-3)


@pytest.mark.parametrize("corners", [False, True])
def test_a_yolov8_with_nms_inside_finds_what_one_without_does(run, corners):
    expected = rows(run(small.yolov8(WIDTH, HEIGHT)))
    np.testing.assert_allclose(
        rows(run(small.with_nms(WIDTH, HEIGHT, corners))), expected, atol=0.11
    )


def test_an_end_to_end_yolo_is_not_suppressed(run, pixels):
    model = small.yolov10(WIDTH, HEIGHT)
    expected = reference(model, pixels)
    found = rows(run(model, "model.iou=0.01"))
    np.testing.assert_allclose(found[:, :4], clipped(expected[:, :4]), atol=0.06)
    np.testing.assert_allclose(found[:, 4:], expected[:, 4:], atol=1e-3)


UNIT_RED, IMAGENET_RED = 1, (1 - 0.485) / 0.229


@pytest.mark.parametrize(
    ("model", "logits"),
    [
        pytest.param(small.from_transformers(3), [UNIT_RED, 0.5], id="rt-detr"),
        pytest.param(small.from_transformers(3, masked=True), [UNIT_RED, 0.5], id="masked"),
        pytest.param(small.from_transformers(16), [IMAGENET_RED, 0.5], id="rf-detr"),
        pytest.param(small.rf_detr(), [IMAGENET_RED, 0.5], id="roboflow"),
        pytest.param(small.from_authors(), [UNIT_RED, 0.5], id="authors"),
        pytest.param(small.from_ultralytics(True), [UNIT_RED, 0.5], id="ultralytics"),
        pytest.param(small.from_ultralytics(False), [UNIT_RED], id="older ultralytics"),
    ],
)
def test_a_transformer_gets_its_own_pixels_and_scores(run, model, logits, device):
    expected = [[40, 32, 120, 96, 1 / (1 + np.exp(-x)), 1 + at] for at, x in enumerate(logits)]
    np.testing.assert_allclose(rows(run(model, device=device)), expected, atol=2e-3)


def test_the_family_can_be_overridden(run):
    found = rows(run(small.from_transformers(3), "model.family=RF-DETR"))
    assert found[0, 4] == pytest.approx(1 / (1 + np.exp(-IMAGENET_RED)), abs=1e-3)


def test_rf_detr_has_sparse_ids_or_a_spare_last_class(run, tmp_path):
    assert [each["label"] for each in detections(run(small.rf_detr(91)))] == ["person", "bicycle"]
    (tmp_path / "labels.txt").write_text("cat\ndog\n")
    found = detections(run(small.rf_detr(3), "model.labels=labels.txt"))
    assert [each["label"] for each in found] == ["dog"]


def test_chosen_rows_still_have_their_labels_counted(run, tmp_path):
    (tmp_path / "labels.txt").write_text("cat\ndog\n")
    assert "it has 3 classes" in refusal(run(small.from_authors(), "model.labels=labels.txt"))


@pytest.mark.parametrize(
    "build",
    [
        small.yolov8,
        small.yolov10,
        small.yolov5,
        small.yolox,
        lambda *size: small.yolov8(*size, bands=4),
        lambda *size: small.yolov8(*size, averaged=True),
    ],
    ids=["yolov8", "yolov10", "yolov5", "yolox", "bands", "averaged"],
)
def test_a_resized_model_finds_what_an_export_at_that_size_does(run, build):
    expected = detections(run(build(WIDTH, HEIGHT), "model.confidence=0.1"))
    assert len(expected) > 10
    # Nothing tells a square's rows from its columns but their order.
    resized = run(build(192, 192), "model.confidence=0.1", f"model.size=[{WIDTH}, {HEIGHT}]")
    assert detections(resized) == expected


@pytest.mark.parametrize(
    ("model", "size", "reason"),
    [
        (small.yolov8(128, 128), [128, 100], "multiples of 32"),
        (small.yolov8(128, 128, bands=4), [128, 96], "4 equal bands"),
        (small.yolov8(128, 128, embedded=True), [128, 64], "position embedding"),
        (small.yolov8(128, 128, scale=128.0), [128, 64], "the picture's size among its constants"),
        (small.yolov10(128, 128, count=100), [64, 64], "more anchors"),
        (small.from_authors(), [64, 64], "cannot change it from 48x32 to 64x64"),
    ],
    ids=["stride", "bands", "embedding", "fractions", "anchors", "transformer"],
)
def test_a_size_that_would_change_the_meaning_is_refused(run, model, size, reason):
    assert reason in refusal(run(model, f"model.size={size}"))


@pytest.mark.parametrize(
    "build",
    [small.yolov10, small.yolov5, small.yolox, lambda *size: small.yolov8(*size, bands=4)],
    ids=["yolov10", "yolov5", "yolox", "bands"],
)
def test_a_fixed_batch_finds_what_a_batch_of_one_does_for_the_same_work(run, show, build):
    expected = detections(run(build(WIDTH, HEIGHT)))
    assert len(expected) > 5
    flops = show(None)["FLOPs"]
    size = f"model.size=[{WIDTH}, {HEIGHT}]"
    assert detections(run(small.with_batch(build(192, 192), 4), size)) == expected
    assert show(None, "--set", size)["FLOPs"] == flops


def test_the_sizes_beside_a_fixed_batch_are_given_for_each_picture(run):
    p = Pack(13, images=[3, 3, 32, 48], orig_target_sizes=[3, 2])
    zero = p("Mul", p("Reshape", p("ReduceMax", "images", axes=[1, 2, 3]), [3, 1]), 0.0)
    corners = p("Mul", p("Tile", "orig_target_sizes", [1, 2]), [0.25, 0.25, 0.5, 0.5])
    boxes = p("Reshape", p("Add", corners, zero), [3, 1, 4])
    model = small.finish(p, labels=zero, boxes=boxes, scores=p("Add", zero, 0.75))
    np.testing.assert_allclose(rows(run(model)), [[40, 32, 80, 64, 0.75, 0]])


def test_nodes_that_tell_a_fixed_batchs_pictures_apart_get_copies(run, pixels):
    p = Pack(13, images=[3, 3, HEIGHT, WIDTH])
    x = p.conv("images", 3, 2, strides=[16, 16])
    x = p("Add", x, p("ReduceMean", p("Mul", x, p.normal(3, 1, 1, 1)), axes=[0]))
    x = p("Gather", p("Reshape", x, [6, 8, 10]), [5, 2, 0, 1, 3, 4])
    x = p("Sigmoid", p.conv(p("Reshape", x, [3, 2, 8, 10]), 2, 2, (7, 7)))
    boxes = np.tile(np.arange(80.0) * [[2], [1], [0], [0]] + 1, (3, 1, 1))
    model = small.finish(p, output0=p("Concat", boxes, p("Reshape", x, [3, 2, 80]), axis=1))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    copies = np.stack([pixels.transpose(2, 0, 1) / np.float32(255)] * 3)
    scores = session.run(None, {"images": copies})[0][0, 4:].max(0)
    result = run(model, "model.family=yolov8", "model.confidence=0.001")
    np.testing.assert_allclose(rows(result)[:, 4], np.sort(scores)[::-1], atol=1e-3)
    assert "its fixed batch of 3" in result.stderr


@pytest.mark.parametrize("transposed", [False, True])
def test_as_many_anchors_as_values_are_told_apart(run, monkeypatch, tmp_path, pixels, transposed):
    monkeypatch.setattr(small, "CLASSES", 80)
    cv2.imwrite(str(tmp_path / "picture.bmp"), pixels[:64, :64, ::-1])
    table = reference(small.yolov8(64, 64), pixels[:64, :64])
    assert table.shape == (84, 84)
    found = rows(run(small.yolov8(64, 64, transposed)))
    scores = table[4:]
    np.testing.assert_allclose(found[0, 4:], [scores.max(), scores.max(1).argmax()], atol=1e-3)


def test_a_yolov8_whose_boxes_are_fractions_is_refused(run):
    assert "not in pixels" in refusal(run(small.yolov8(128, 128, scale=128.0)))


def with_metadata(model, **metadata):
    onnx.helper.set_model_props(model, metadata)
    return model


def ending_in(operator, *operands, **attributes):
    p = Pack(13, images=[1, 3, 32, 32])
    return small.finish(p, output=p(operator, p.conv("images", 3, 4), *operands, **attributes))


def with_nms_in_a_branch():
    def branch(operator, *inputs):
        output = onnx.helper.make_tensor_value_info(operator, 1, None)
        node = onnx.helper.make_node(operator, inputs, [operator])
        return onnx.helper.make_graph([node], operator, [], [output])

    nms, none = branch("NonMaxSuppression", "images", "images"), branch("Identity", "images")
    return ending_in("If", then_branch=nms, else_branch=none)


def segmenter():
    p = Pack(13, images=[1, 3, 64, 64])
    table = p("Concat", *small.yolov8_parts(p, 64, 64), axis=1)
    return small.finish(p, output0=table, output1=p.conv("images", 3, 4))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (with_metadata(small.yolov8(64, 64), task="obb"), "oriented boxes"),
        (small.yolov8(64, 64, extra=3), "a pose model"),
        (segmenter(), "a segmentation model"),
        (ending_in("Flatten"), "a classifier"),
        (ending_in("QLinearWhere"), "quantised"),
        (ending_in("NonMaxSuppression", "images"), "leaving out nms=True"),
        (with_nms_in_a_branch(), "it has NMS inside"),
    ],
    ids=["obb", "pose", "segmentation", "classifier", "quantised", "nms", "branch"],
)
def test_other_kinds_are_refused_by_name_whatever_the_family(run, model, name):
    assert name in refusal(run(model, "model.family=yolov8"))


def test_four_values_that_may_be_classes_point_to_the_classifiers(run):
    p = Pack(13, images=[1, 3, 32, 32])
    model = small.finish(p, output=p("Flatten", p("GlobalMaxPool", p.conv("images", 3, 4))))
    assert "list it under `classifiers`" in refusal(run(model))


def test_a_network_may_choose_more_than_a_thousand_rows(run):
    model = small.yolov10(320, 256, count=1500)
    expected = detections(run(model, "model.family=yolo26"))
    assert len(expected) > 10
    assert detections(run(model)) == expected


def save_apart(model, path):
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=64)


def test_weights_in_another_file_are_read_and_hashed(run, show, tmp_path):
    expected = detections(run(small.yolov8(64, 64)))
    save_apart(small.yolov8(64, 64), tmp_path / "model.onnx")
    assert detections(run(None)) == expected
    weights = tmp_path / "weights.bin"
    before = show(None)["sha256"]
    weights.write_bytes(b"\1\2" + weights.read_bytes()[2:])
    assert show(None)["sha256"] != before
    weights.write_bytes(weights.read_bytes()[:-1])
    assert "'weights.bin' has only" in refusal(run(None))
    weights.unlink()
    assert "'weights.bin', which cannot be read" in refusal(run(None))


def test_weights_must_lie_in_the_models_folder(saccade, tmp_path):
    save_apart(small.yolov8(64, 64), tmp_path / "model.onnx")
    inner = tmp_path / "inner"
    inner.mkdir()
    (inner / "weights.bin").symlink_to("../weights.bin")
    model = onnx.load(tmp_path / "model.onnx", load_external_data=False)
    for location in ("../weights.bin", str(tmp_path / "weights.bin"), "weights.bin"):
        for tensor in model.graph.initializer:
            if tensor.external_data:
                tensor.external_data[0].value = location
        (inner / "model.onnx").write_bytes(model.SerializeToString())
        assert "outside its folder" in saccade("model", "show", inner / "model.onnx").stdout
    (inner / "link.onnx").symlink_to("../model.onnx")
    assert "unsupported  nothing" in saccade("model", "show", inner / "link.onnx").stdout


def test_show_describes_a_detector(show, tmp_path):
    model = with_metadata(small.yolov8(64, 64), names="['a', 'b', 'c\\x1b']")
    facts = show(model)
    assert facts["family"].startswith("yolov8 (")
    assert facts["sha256"] == hashlib.sha256((tmp_path / "model.onnx").read_bytes()).hexdigest()
    assert (facts["inputs"], facts["size"]) == ("'images' 1x3x64x64", "64x64")
    assert facts["labels"] == "3: a, b, c\\x1b"
    assert facts["unsupported"] == "nothing"
    assert show(None, "--set", "model.size=[96, 64]")["outputs"] == "'output0' 1x7x126"


def test_show_counts_a_classifiers_parameters_and_flops(show):
    facts = show(ending_in("Flatten"))
    assert facts["family"] == "none: it is a classifier"
    assert facts["parameters"] == str(4 * 3 * 3 * 3 + 4)
    assert float(facts["FLOPs"].split()[0]) == pytest.approx(2 * 4 * 27 * 32 * 32 / 1e9, rel=0.01)
    assert facts["unsupported"] == "nothing"


def test_show_judges_a_classifier_as_a_run_would(show, tmp_path):
    tint.write(tmp_path / "model.onnx", shape=[1, 8, 8, 3])
    facts = show(None)
    assert (facts["size"], facts["unsupported"]) == ("8x8", "nothing")
    assert float(facts["FLOPs"].split()[0]) == pytest.approx(2 * 2 * 3 * 64 / 1e9, rel=0.01)
    tint.write(tmp_path / "model.onnx", shape=[1, 1, 8, 8])
    assert "a classifier takes one picture" in show(None)["unsupported"]


def test_show_names_all_that_keeps_a_file_from_running(show):
    model = small.yolov8(64, 64)
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("output0", 1, [1, 7, 84]))
    first, second, *_ = (node for node in model.graph.node if node.op_type == "Tanh")
    first.op_type, second.op_type = "Det", "Hardmax"
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 4
    facts = show(model)
    assert "Det, Hardmax" in facts["unsupported"]
    assert "a detector takes batch x 3" in facts["unsupported"]
    assert facts["FLOPs"] == "unknown"
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 3
    assert show(model)["family"].startswith("yolov8")
