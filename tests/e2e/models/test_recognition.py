"""Exports that differ from their family's ways are read rightly, or refused with the cause."""

# Fixtures are imported, and then named as arguments.
# ruff: noqa: F811

import json

import numpy as np
import onnx
import pytest

import small_detectors as small
from operator_cases import END, Pack
from test_detectors import fixed_detector, one_row
from test_families import HEIGHT, WIDTH, detections, pixels, refusal, rows, run, show  # noqa: F401

MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).reshape(2, 3, 1, 1)
YOLOV5, YOLOX, YOLOV10 = (
    each(WIDTH, HEIGHT) for each in (small.yolov5, small.yolox, small.yolov10)
)
YOLOV8 = small.yolov8(WIDTH, HEIGHT, transposed=True)
RT_DETR = small.from_ultralytics(True)


def changed(model, before=None, after=None):
    """A copy with more nodes: `before` gets the picture, and `after` the table."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    graph = model.graph
    p = Pack(13)
    p.nodes, p.constants = list(graph.node), list(graph.initializer)
    if before:
        readers = list(p.nodes)
        picture = before(p, "images")
        for node in readers:
            node.input[:] = [picture if name == "images" else name for name in node.input]
    if after:
        (last,) = (node for node in p.nodes if node.output[0] == graph.output[0].name)
        last.input[0] = after(p, last.input[0])
    graph.node.extend(p.nodes[len(graph.node) :])
    graph.initializer.extend(p.constants[len(graph.initializer) :])
    return model


def without(model, *operators):
    """Nodes of those types hand on their first input."""
    model = changed(model)
    for node in model.graph.node:
        if node.op_type in operators:
            node.op_type = "Identity"
            del node.input[1:]
    return model


def columns(p, table, first, last=END):
    return p("Slice", table, [first], [last], [2])


def with_boxes(convert):
    """`convert` makes new pairs of columns from the first two pairs."""

    def after(p, table):
        pairs = convert(p, columns(p, table, 0, 2), columns(p, table, 2, 4))
        return p("Concat", *pairs, columns(p, table, 4), axis=2)

    return after


def with_scores(convert):
    """`convert` makes the columns that follow the box from the whole table."""
    return lambda p, table: p("Concat", columns(p, table, 0, 4), *convert(p, table), axis=2)


def corners(p, centre, size):
    half = p("Mul", size, 0.5)
    return p("Sub", centre, half), p("Add", centre, half)


def corners_by_matrix(p, table):
    matrix = [[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]]
    return p("Concat", p("MatMul", columns(p, table, 0, 4), matrix), columns(p, table, 4), axis=2)


def centres(p, first, last):
    return p("Div", p("Add", first, last), 2.0), p("Sub", last, first)


def decoded_as_yolox(p, centre, size, exponential=True):
    grids = [small.cells(WIDTH, HEIGHT, stride).reshape(-1, 2) for stride in small.STRIDES]
    strides = np.repeat(small.STRIDES, [len(grid) for grid in grids])[:, None] * 1.0
    size = p("Exp", size) if exponential else size
    return p("Mul", p("Add", centre, np.concatenate(grids)), strides), p("Mul", size, strides)


def whole_scores(p, table):
    return p("Mul", columns(p, table, 5), columns(p, table, 4, 5))


def points_then_classes(p, table):
    return columns(p, table, 4, 5), columns(p, table, 0, 2), columns(p, table, 5)


def scaled(*factors):
    return with_boxes(lambda p, *pairs: [p("Mul", pair, list(factors)) for pair in pairs])


def reversed_channels(p, x):
    return p("Gather", x, [2, 1, 0], axis=1)


def in_halves(p, x):
    return p("Cast", p("Mul", p("Cast", x, to=10), np.float16(1 / 256)), to=1)


def normalised(p, x):
    return p("Div", p("Sub", x, MEAN), DEVIATION)


SAME_AS = {
    "corners": (YOLOV5, {"after": with_boxes(corners)}),
    "corners by a matrix": (YOLOV8, {"after": corners_by_matrix}),
    "corner and size": (YOLOV8, {"after": with_boxes(lambda p, c, s: (corners(p, c, s)[0], s))}),
    "chosen centres": (YOLOV10, {"after": with_boxes(centres)}),
    "decoded yolox": (YOLOX, {"after": with_boxes(decoded_as_yolox)}),
    "transformer's corners": (RT_DETR, {"after": with_boxes(corners)}),
    "transformer's pixels": (RT_DETR, {"after": scaled(48.0, 32.0)}),
    "points": (YOLOV5, {"after": with_scores(points_then_classes)}),
    "no objectness": (YOLOV5, {"after": with_scores(lambda p, t: [whole_scores(p, t)])}),
    "objectness applied": (
        YOLOX,
        {"after": with_scores(lambda p, t: [columns(p, t, 4, 5), whole_scores(p, t)])},
    ),
    "class first": (YOLOV10, {"after": lambda p, t: p("Gather", t, [0, 1, 2, 3, 5, 4], axis=2)}),
    "divides": (YOLOV5, {"before": lambda p, x: p("Div", x, 255.0)}),
    "multiplies": (YOLOX, {"before": lambda p, x: p("Mul", x, 255.0)}),
    "wants a mean": (YOLOV5, {"before": lambda p, x: p("Add", p("Mul", x, DEVIATION), MEAN)}),
    "swaps": (YOLOX, {"before": reversed_channels}),
    "swaps by a layer": (
        YOLOV8,
        {"before": lambda p, x: p("Conv", x, np.eye(3)[::-1].reshape(3, 3, 1, 1) / 255)},
    ),
}
# The outputs of these do not tell their family.
NAMED = {
    "corners by a matrix": "yolov8",
    "corner and size": "yolov8",
    "transformer's corners": "rt-detr",
    "transformer's pixels": "rt-detr",
    "objectness applied": "yolox",
}


def assert_same(found, expected):
    assert len(expected) > 1
    np.testing.assert_allclose(found[:, 4], expected[:, 4], atol=2e-3)
    # Rounding decides the order of rows with equal scores.
    alike = (np.abs(found[:, None] - expected[None]) <= [0.11] * 4 + [2e-3] * 2).all(2)
    assert alike.any(0).all()
    assert alike.any(1).all()


@pytest.mark.parametrize("name", SAME_AS)
def test_what_the_graph_shows_is_read_rightly(run, name, device):
    model, changes = SAME_AS[name]
    keys = ["model.precision=fp32", "pipeline.batch=1", "model.max_detections=1000"]
    expected = rows(run(model, *keys, device=device))
    if name in NAMED:
        keys.append(f"model.family={NAMED[name]}")
    assert_same(rows(run(changed(model, **changes), *keys, device=device)), expected)


@pytest.mark.parametrize(
    ("model", "family"),
    [(YOLOX, "yolox"), (YOLOV8, "yolov8"), (YOLOV10, "yolov10")],
    ids=["yolox", "yolov8", "yolov10"],
)
def test_logits_get_their_sigmoid(run, model, family, tmp_path):
    (tmp_path / "labels.txt").write_text("a\nb\nc\n")
    keys = (f"model.family={family}", "model.labels=labels.txt")
    assert_same(rows(run(without(model, "Sigmoid"), *keys)), rows(run(model)))


def test_a_family_with_an_objectness_does_not_take_a_class_for_it(run):
    assert_same(rows(run(YOLOV8, "model.family=yolov5")), rows(run(YOLOV8)))


def test_a_narrow_grid_is_not_taken_for_one_with_y_first(show):
    assert show(small.yolov5(64, 416))["unsupported"] == "nothing"


def test_a_mean_inside_shows_the_scale_and_the_order_of_the_channels(run, show):
    inside = changed(YOLOX, before=normalised)
    assert show(inside)["pixels"] == "RGB from 0 to 1, padded at the right and bottom"
    keys = [f"model.mean={MEAN.ravel().tolist()}", f"model.deviation={DEVIATION.ravel().tolist()}"]
    assert_same(rows(run(inside)), rows(run(YOLOX, "model.channels=rgb", *keys)))
    caffe = changed(YOLOV5, before=lambda p, x: p("Sub", x, 255 * MEAN[::-1]))
    assert show(caffe)["pixels"] == "BGR from 0 to 255, padded"
    assert show(changed(YOLOV5, before=in_halves))["pixels"] == "RGB from 0 to 255, padded"


def with_first_layer(model, gain):
    """As in a trained network, an activation follows it."""
    model = changed(model)
    first = next(node for node in model.graph.node if node.op_type == "Conv")
    (weights,) = (each for each in model.graph.initializer if each.name == first.input[1])
    scaled_weights = onnx.numpy_helper.to_array(weights) * np.float32(gain)
    weights.CopyFrom(onnx.numpy_helper.from_array(scaled_weights, weights.name))
    model.graph.node.append(onnx.helper.make_node("Relu", ["stem"], [first.output[0]]))
    first.output[0] = "stem"
    return model


def test_a_scale_in_the_first_layer_is_refused_until_the_config_gives_it(run):
    folded = with_first_layer(YOLOV5, 10 / 255)
    assert "far too small for pictures in RGB from 0 to 1" in refusal(run(folded))
    expected = rows(run(with_first_layer(YOLOV5, 10)))
    assert_same(rows(run(folded, f"model.deviation={1 / 255}")), expected)
    assert "far too large" in refusal(run(with_first_layer(YOLOX, 10)))


def keypoint(p, table):
    return columns(p, table, 4), columns(p, table, 0, 2), columns(p, table, 4, 5)


def angle(p, table):
    turned = p("Mul", p("Sub", columns(p, table, 5, 6), 0.25), np.pi)
    return columns(p, table, 4, 5), turned, columns(p, table, 5)


def reordered(*order):
    return lambda p, table: p("Gather", table, list(order), axis=2)


Y_FIRST = reordered(1, 0, 3, 2, 4, 5, 6, 7)
REFUSED = {
    "undecoded yolov5": (without(YOLOV5, "Add", "Mul"), None, "no grid of anchors"),
    "undecoded, as yolov8": (YOLOX, "yolov8", "set model.family if it is a YOLOX"),
    "cells": (without(YOLOV8, "Mul"), "yolov8", "not in pixels"),
    "fractions": (changed(YOLOV5, after=scaled(1 / WIDTH, 1 / HEIGHT)), None, "not in pixels"),
    "chosen fractions": (changed(YOLOV10, after=scaled(0.01, 0.01)), None, "not in pixels"),
    "another size": (changed(YOLOV8, after=scaled(3.0, 3.0)), "yolov8", "not in pixels"),
    "logarithms": (
        changed(YOLOX, after=with_boxes(lambda *given: decoded_as_yolox(*given, False))),
        "yolox",
        "sizes are not decoded",
    ),
    "y first": (changed(YOLOV5, after=Y_FIRST), None, "do not start"),
    "yolox's y first": (changed(YOLOX, after=Y_FIRST), None, "do not start"),
    "yolox's size first": (
        changed(YOLOX, after=reordered(2, 3, 0, 1, 4, 5, 6, 7)),
        None,
        "do not start",
    ),
    "y first, then decoded": (
        changed(changed(YOLOX, after=Y_FIRST), after=with_boxes(decoded_as_yolox)),
        None,
        "do not start",
    ),
    "decoded, then y first": (
        changed(changed(YOLOX, after=with_boxes(decoded_as_yolox)), after=Y_FIRST),
        None,
        "do not start",
    ),
    "score first": (changed(YOLOV5, after=reordered(4, 0, 1, 2, 3, 5, 6, 7)), None, "do not start"),
    "objectness cut": (changed(YOLOV5, after=reordered(0, 1, 2, 3, 5, 6, 7)), None, "lack the obj"),
    "yolox's cut": (changed(YOLOX, after=reordered(0, 1, 2, 3, 5, 6, 7)), None, "no objectness"),
    "objectness as a class": (YOLOV5, "yolov8", "its fifth value is an objectness"),
    "keypoint": (changed(YOLOV5, after=with_scores(keypoint)), None, "pose model|value 9 of"),
    "angle": (changed(YOLOV5, after=with_scores(angle)), None, "OBB|pose model|value 6 of"),
    "no sigmoid at all": (without(YOLOV5, "Sigmoid"), None, "has no sigmoid|not decoded"),
    "logarithms of scores": (
        changed(YOLOV8, after=with_scores(lambda p, t: [p("Log", columns(p, t, 4))])),
        "yolov8",
        "has no sigmoid",
    ),
    "percent": (
        changed(YOLOV5, after=with_scores(lambda p, t: [p("Mul", columns(p, t, 4), 100.0)])),
        None,
        "ranges from 0 to 100",
    ),
    "two sigmoids": (
        changed(YOLOX, after=with_scores(lambda p, t: [p("Sigmoid", columns(p, t, 4))])),
        None,
        "ranges from 0.5 to 0.731",
    ),
    "distances": (changed(YOLOV8, after=corners_by_matrix), None, "which a YOLOX's are not"),
    "yolo as a transformer": (YOLOV8, "rt-detr", "as a YOLO's do"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_is_refused_with_the_cause(run, name):
    model, family, causes = REFUSED[name]
    message = refusal(run(model, *([f"model.family={family}"] if family else [])))
    assert any(cause in message for cause in causes.split("|")), message


def test_a_score_above_one_that_the_graph_does_not_show_reaches_no_record(run):
    table = one_row(126, [16, 8, 8, 4, 1, 0, 0.5])
    table[0, 20] = [40, 20, 8, 4, 1, 7, 0]
    result = run(fixed_detector({"output": table}))
    assert [each["score"] for each in detections(result)] == [0.5]
    assert "model.onnx gave a score of 7" in result.stderr


@pytest.mark.parametrize(
    ("fit", "box"),
    [("stretch", [30, 24, 50, 40]), ("pad", [0, 24, 32, 40]), ("middle", [30, 39, 50, 49])],
)
def test_boxes_come_back_through_the_fit(run, fit, box, device):
    """The picture is 160x128 and the input 64x32, so its middle is rows 24 to 104."""
    model = fixed_detector({"output": one_row(126, [16, 8, 8, 4, 1, 0, 0.5])})
    (found,) = detections(run(model, f"model.fit={fit}", device=device))
    assert found["box"] == box


def test_sources_that_prepare_one_file_differently_get_their_own_boxes(saccade, run, tmp_path):
    swapped = rows(run(changed(YOLOV5), "model.channels=bgr"))
    plain = rows(run(None))
    assert swapped.tolist() != plain.tolist()
    config = {
        "device": "cpu",
        "model": {"path": "model.onnx", "channels": "bgr"},
        "sources": [
            {"name": "inherits", "url": "picture.bmp", "model": {"max_detections": 300}},
            {"name": "own", "url": "picture.bmp", "model": {"channels": "rgb"}},
        ],
    }
    (tmp_path / "site.yaml").write_text(json.dumps(config))
    result = saccade("run", "-c", "site.yaml", cwd=tmp_path)
    frames = [each for each in map(json.loads, result.stdout.splitlines()) if "detections" in each]
    assert {each["source"]: [box["score"] for box in each["detections"]] for each in frames} == {
        "inherits": swapped[:, 4].tolist(),
        "own": plain[:, 4].tolist(),
    }
    report = saccade("check", "-c", "site.yaml", cwd=tmp_path).stdout
    assert "it gets BGR from 0 to 1, padded" in report
    assert "it gets RGB from 0 to 1, padded" in report


def pooled(p, x):
    return p("Flatten", p("GlobalAveragePool", x))


def head(p, x, count):
    return p("Gemm", pooled(p, x), p.normal(8, count), p.normal(count))


def unit_length(p, x):
    return p("Div", x, p("Clip", p("ReduceL2", x, axes=[1]), 1e-12))


def batch_norm(p, x):
    return p("BatchNormalization", x, *np.abs(p.normal(4, 128)))


def classifier(ending, before=lambda p, x: x, **metadata):
    p = Pack(17, images=[1, 3, 16, 16])
    x = p("Relu", p.conv(before(p, "images"), 3, 8))
    return small.finish(p, metadata, logits=ending(p, x))


FEATURES = {
    "pooled": pooled,
    "pooled block": lambda p, x: pooled(p, p("Relu", p("Add", x, p.conv(x, 8, 8, (1, 1))))),
    "pooled silu": lambda p, x: pooled(p, p.silu(p.conv(x, 8, 10, (1, 1)))),
    "pooled relu6": lambda p, x: pooled(p, p("Clip", p.conv(x, 8, 10, (1, 1)), 0.0, 6.0)),
    "pooled wide relu": lambda p, x: pooled(p, p("Relu", p.conv(x, 8, 128, (1, 1)))),
    "rectified": lambda p, x: p("Relu", batch_norm(p, head(p, x, 128))),
    "batch norm": lambda p, x: batch_norm(p, head(p, x, 128)),
    "layer norm": lambda p, x: p("LayerNormalization", head(p, x, 10), np.ones(10)),
    "unit length": lambda p, x: unit_length(p, head(p, x, 10)),
    "projection": lambda p, x: p("MatMul", pooled(p, x), p.normal(8, 128)),
}
CLASSIFIERS = {
    "linear": lambda p, x: head(p, x, 128),
    "squeezenet": lambda p, x: pooled(p, p("Relu", p.conv(x, 8, 100, (1, 1)))),
    "pooled logits": lambda p, x: pooled(p, p.conv(x, 8, 128, (1, 1))),
    "cosine": lambda p, x: p("MatMul", unit_length(p, head(p, x, 16)), p.normal(16, 10)),
    "log-softmax": lambda p, x: p("LogSoftmax", p("Relu", head(p, x, 128))),
}


@pytest.mark.parametrize("name", [*FEATURES, *CLASSIFIERS])
def test_features_are_no_classes_whatever_they_are_named(show, name):
    facts = show(classifier((FEATURES | CLASSIFIERS)[name]))
    if name in FEATURES:
        assert facts["family"] == "none: it is a network that gives only features"
        assert "it is not a classifier: it gives features" in facts["unsupported"]
    else:
        assert facts["unsupported"] == "nothing"


def test_labels_settle_an_ending_that_some_classifiers_have(show):
    names = json.dumps([str(number) for number in range(128)])
    assert show(classifier(FEATURES["batch norm"], names=names))["unsupported"] == "nothing"
    assert "gives features" in show(classifier(FEATURES["rectified"], names=names))["unsupported"]


def test_a_classifier_that_scales_its_own_input_is_not_normalised_too(show):
    model = classifier(CLASSIFIERS["linear"], lambda p, x: p("Div", x, 255.0))
    assert show(model)["pixels"] == "RGB from 0 to 255, stretched"
