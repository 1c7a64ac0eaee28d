"""What a classifier's outputs, and the files beside it, are taken to mean."""

import json

import cv2
import numpy as np
import onnx
import pytest

import records
import tint
from operator_cases import END, Pack

LOGITS = np.array([0.5, 2.0, -1.0])
SHARES = np.exp(LOGITS) / np.exp(LOGITS).sum()


def sigmoid(logit):
    return 1 / (1 + np.exp(-logit))


def write(path, ending, labels=None):
    """`ending` makes the outputs from LOGITS, which any picture gives."""
    p = Pack(13, x=[1, 3, 8, 8])
    gate = p("Sigmoid", p("Flatten", "x"))
    outputs = ending(p, p("Gemm", gate, np.zeros((192, 3)), LOGITS))
    for index, tensor in enumerate(outputs):
        p.case(f"output{index}", tensor)
    model = p.model()
    onnx.helper.set_model_props(model, {"names": json.dumps(labels)} if labels else {})
    onnx.save(model, path)
    return str(path)


@pytest.fixture
def run(saccade, blob_model, tmp_path):
    pixels = np.full((128, 160, 3), 128, np.uint8)
    pixels[30:90, 40:100] = (0, 70, 255)
    cv2.imwrite(str(tmp_path / "still.bmp"), pixels)

    def run(paths, device="cpu", cwd=tmp_path):
        listed = json.dumps([{"name": name, "path": path} for name, path in paths.items()])
        flags = ("--model", blob_model, "--device", device, "--set", f"classifiers={listed}")
        return saccade("run", tmp_path / "still.bmp", *flags, cwd=cwd)

    return run


def answers(result):
    assert result.returncode == 0, result.stderr
    (frame,) = records.frames(records.parse(result.stdout))
    attributes = frame["detections"][0]["attributes"]
    return {name: (each["label"], each["score"]) for name, each in attributes.items()}


def check(run, device, folder, cases):
    """Each case is an ending, its labels, and the answer's label and score."""
    paths = {name: write(folder / f"{name}.onnx", *case[:2]) for name, case in cases.items()}
    assert answers(run(paths, device)) == {
        name: (label, pytest.approx(score, abs=0.002)) for name, (*_, label, score) in cases.items()
    }


def test_logits_get_a_softmax_and_probabilities_get_no_second(run, device, tmp_path):
    def spelled_out(p, x):
        powers = p("Exp", x)
        return [p("Div", powers, p("ReduceSum", powers, [1]))]

    endings = {
        "logits": lambda p, x: [x],
        "clamped": lambda p, x: [p("Clip", p("Softmax", x), 1e-6, 1.0)],
        "averaged": lambda p, x: [p("Div", p("Add", p("Softmax", x), p("Softmax", x)), 2.0)],
        "exponential": lambda p, x: [p("Exp", p("LogSoftmax", x))],
        "logarithm": lambda p, x: [p("Log", p("Softmax", x))],
        "gated": lambda p, x: [p("Mul", x, p("Sigmoid", p("Add", x, 50.0)))],
        "spelled out": spelled_out,
        "with index": lambda p, x: [p("Cast", p("ArgMax", x, axis=1), to=1), p("Softmax", x)],
        "with logits": lambda p, x: [x, p("Softmax", x)],
    }
    cases = {name: (ending, None, "1", SHARES[1]) for name, ending in endings.items()}
    cases["cut"] = (
        lambda p, x: [p("Slice", p("Softmax", x), [1], [END], [1])],
        None,
        "0",
        SHARES[1],
    )
    check(run, device, tmp_path, cases)


def test_one_score_with_two_labels_gives_either(run, device, tmp_path):
    def logit(index):
        return lambda p, x: [p("Gather", x, [index], axis=1)]

    def share(index):
        return lambda p, x: [p("Sigmoid", p("Gather", x, index, axis=1))]

    two = ["no", "yes"]
    cases = {
        "high logit": (logit(1), two, "yes", sigmoid(2)),
        "low logit": (logit(2), two, "no", sigmoid(1)),
        "high share": (share(1), two, "yes", sigmoid(2)),
        "low share": (share(2), two, "no", sigmoid(1)),
        "one label": (logit(2), ["yes"], "yes", sigmoid(-1)),
    }
    check(run, device, tmp_path, cases)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (lambda p, x: [p("ArgMax", x, axis=1)], "picks its own classes"),
        (lambda p, x: [p("Greater", x, 0.0)], "picks its own classes"),
        (lambda p, x: p("TopK", p("Softmax", x), [2], outputs=2)[:1], "picks its own classes"),
        (lambda p, x: [p("ReduceMax", x), p("ArgMax", x, axis=1)], "picks its own classes"),
        (lambda p, x: [x, p("Neg", x)], "name the one to read 'logits'"),
    ],
    ids=["index", "verdicts", "best two", "best", "two heads"],
)
def test_outputs_that_do_not_score_each_class_are_refused(run, tmp_path, ending, message):
    result = run({"k": write(tmp_path / "k.onnx", ending)})
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("folder", "path"),
    [
        (".", "onnx/model.onnx"),
        ("onnx", "model.onnx"),
        ("onnx", "./model.onnx"),
        ("onnx/inner", "../model.onnx"),
    ],
)
def test_a_hubs_files_are_found_from_any_folder_and_may_hold_nulls(run, tmp_path, folder, path):
    (tmp_path / "onnx/inner").mkdir(parents=True)
    (tmp_path / "config.json").write_text('{"id2label": {"0": "green", "1": "blue"}}')
    unset = ["do_center_crop", "crop_size", "do_rescale", "rescale_factor", "do_normalize"]
    preprocessor = {
        "image_mean": 0,
        "image_std": 0.5,
        "size": {"width": None, "height": None, "shortest_edge": 8},
        **dict.fromkeys(unset),
    }
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    tint.write(tmp_path / "onnx/model.onnx", ["n", 3, "h", "w"], name="pixel_values", metadata={})
    score = pytest.approx(sigmoid(tint.GAIN * 2 * 70 / 255), abs=0.004)
    assert answers(run({"k": path}, cwd=tmp_path / folder)) == {"k": ("green", score)}
