"""How `saccade run` reads a detector's file: its family, size and labels."""

import json

import cv2
import numpy as np
import onnx
import pytest

from operator_cases import Pack


def fixed_detector(outputs, shape=(1, 3, 32, 64), last="Identity"):
    """A network that gives the same outputs for any picture."""
    pack = Pack(13, images=list(shape))
    zero = pack("Mul", pack("Slice", "images", [0] * 4, [1] * 4), 0.0)
    for name, values in outputs.items():
        pack.case(name, pack(last, pack("Add", pack("Reshape", zero, [1]), values)))
    return pack.model()


def one_row(rows, values):
    output = np.zeros((1, rows, len(values)))
    output[0, 9] = values
    return output


def yolov5(rows=126, shape=(1, 3, 32, 64), **metadata):
    model = fixed_detector({"output": one_row(rows, [16, 8, 8, 4, 1, 0, 0.5])}, shape)
    onnx.helper.set_model_props(model, metadata)
    return model


@pytest.fixture
def run(saccade, tmp_path):
    cv2.imwrite(str(tmp_path / "picture.bmp"), np.zeros((64, 128, 3), np.uint8))

    def run_model(model, *settings):
        onnx.save(model, tmp_path / "model.onnx")
        flags = [word for setting in settings for word in ("--set", setting)]
        flags += ["--model", "model.onnx", "--device", "cpu"]
        return saccade("run", "picture.bmp", *flags, cwd=tmp_path)

    return run_model


def found(result):
    assert result.returncode == 0, result.stderr
    (frame,) = [r for r in map(json.loads, result.stdout.splitlines()) if r["type"] == "frame"]
    return [(each["label"], each["class"], each["box"]) for each in frame["detections"]]


def refusal(result):
    assert result.returncode == 2
    return result.stderr


def test_a_model_without_labels_gets_numbers(run):
    assert found(run(yolov5())) == [("1", 1, [24, 12, 40, 20])]


def test_yolox_boxes_are_decoded_by_their_cell(run):
    model = fixed_detector({"output": one_row(42, [0.5, 0.5, 0, 0, 1, 1] + [0] * 79)})
    assert found(run(model)) == [("person", 0, [16, 16, 32, 32])]


def test_yolox_boxes_that_the_file_decodes_are_not_decoded_again(run):
    logarithms = np.log(one_row(42, [16, 8, 8, 4, 1, 1]) + 1e-9)
    assert found(run(fixed_detector({"output": logarithms}, last="Exp"))) == [
        ("0", 0, [24, 12, 40, 20])
    ]


def test_detr_reports_the_usual_classes_above_its_own_confidence(run):
    logits = np.full((1, 3, 92), -20.0)
    logits[0, 0, 13] = logits[0, 1, 12] = 0
    logits[0, 2, [1, 91]] = [0.5, 0]
    model = fixed_detector({"logits": logits, "pred_boxes": np.full((1, 3, 4), 0.5)})
    assert found(run(model)) == [("stop sign", 11, [32, 16, 96, 48])]


def test_an_open_size_comes_from_the_metadata_or_else_the_family(run):
    shape = ("batch", 3, "height", "width")
    assert found(run(yolov5(126, shape, imgsz="[32, 64]")))[0][2] == [24, 12, 40, 20]
    model = fixed_detector({"output": one_row(25200, [320, 320, 100, 50, 1, 1])}, shape)
    assert found(run(model))[0][2] == [54, 27, 74, 37]


def test_six_values_with_one_label_and_no_ranking_are_yolov5s(run):
    model = fixed_detector({"output": one_row(100, [16, 8, 8, 4, 1, 0.5])})
    onnx.helper.set_model_props(model, {"names": "['cat']"})
    assert found(run(model)) == [("cat", 0, [24, 12, 40, 20])]


def test_queries_under_other_names_need_their_family_named(run):
    logits = np.full((1, 3, 92), -20.0)
    logits[0, 0, 13] = 0
    model = fixed_detector({"first": np.full((1, 3, 4), 0.5), "second": logits})
    assert "Set model.family to detr" in refusal(run(model))
    assert found(run(model, "model.family=detr")) == [("stop sign", 11, [32, 16, 96, 48])]


def test_an_unknown_family_is_refused_until_it_is_named(run):
    assert "model.family" in refusal(run(yolov5(100)))
    assert len(found(run(yolov5(100), "model.family=yolov5"))) == 1


def test_a_label_file_beats_the_metadata_and_must_have_the_right_count(run, tmp_path):
    model = yolov5(names="['cat', 'dog']")
    assert found(run(model))[0][0] == "dog"
    (tmp_path / "labels.txt").write_text("chat\r\nchien égaré\r\n", encoding="utf-16")
    assert found(run(model, "model.labels=labels.txt"))[0][0] == "chien égaré"
    (tmp_path / "labels.txt").write_text("a\nb\nc\n")
    assert "labels.txt has 3 labels" in refusal(run(model, "model.labels=labels.txt"))


def test_classes_filter_and_a_misspelt_one_gets_the_nearest(run):
    model = yolov5(names="{0: 'cat', 1: 'dog'}")
    assert len(found(run(model, "model.classes=[DOG]"))) == 1
    assert found(run(model, "model.classes=[cat]")) == []
    assert "did you mean dog?" in refusal(run(model, "model.classes=[dogs]"))


def test_decoded_boxes_in_the_shape_of_yolox_are_not_taken_for_it(run):
    model = fixed_detector({"output": one_row(42, [8, 4, 4, 2, 0.5, 0, 0.25])})
    model.graph.node[-1].output[0] = "halved"
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(2, np.float32), "two"))
    model.graph.node.append(onnx.helper.make_node("Mul", ["halved", "two"], ["output"]))
    model.graph.node[0].input[0] = "mixed"
    weights = np.ones((3, 3, 1, 1), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    model.graph.node.append(onnx.helper.make_node("Conv", ["images", "weights"], ["mixed"]))
    assert "model.family" in refusal(run(model))
    assert found(run(model, "model.family=yolov5")) == [("1", 1, [24, 12, 40, 20])]


def test_a_tensor_that_nothing_reads_may_have_any_type(run):
    model = yolov5()
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros(2, np.int16), "unused"))
    assert found(run(model)) == [("1", 1, [24, 12, 40, 20])]


def test_a_small_file_cannot_ask_for_a_huge_constant(run):
    pack = Pack(13, images=[1, 3, 32, 64])
    pack.case("output", pack("Add", "images", pack("ConstantOfShape", [1 << 26, 1, 1, 1])))
    assert "past the limit" in refusal(run(pack.model()))


def test_full_precision_holds_from_the_picture_to_the_boxes(saccade, device, tmp_path):
    """FP16 would overflow in the first layer, and a picture in FP16 would move the box."""
    cv2.imwrite(str(tmp_path / "picture.bmp"), np.full((32, 64, 3), 100, np.uint8))
    pack = Pack(13, images=[1, 3, 32, 64])
    level = pack("Conv", "images", np.full((1, 3, 1, 1), 63750.0))
    shift = pack("Sub", pack("Slice", level, [0] * 4, [1] * 4), 75000.0)
    moved = pack("Mul", pack("Reshape", shift, [1]), one_row(126, [1, 0, 0, 0, 0, 0, 0]))
    pack.case("output", pack("Add", moved, one_row(126, [16, 8, 8, 4, 1, 0, 0.5])))
    onnx.save(pack.model(), tmp_path / "model.onnx")
    flags = ("--model", "model.onnx", "--device", device, "--set", "model.precision=fp32")
    result = saccade("run", "picture.bmp", *flags, "--set", "pipeline.batch=1", cwd=tmp_path)
    ((_, _, box),) = found(result)
    assert box == pytest.approx([12, 6, 20, 10], abs=0.11)
