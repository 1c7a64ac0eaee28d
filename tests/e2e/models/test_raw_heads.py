"""Undecoded heads, NMS inside, and pictures that are bytes or have their channels last."""

# ruff: noqa: F811 - fixtures are imported by name

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto

import raw_heads as raw
import small_detectors as small
from test_families import (  # noqa: F401
    HEIGHT,
    WIDTH,
    detections,
    pixels,
    reference,
    refusal,
    run,
    show,
    with_metadata,
)
from test_recognition import YOLOV5, changed

SIZE = (WIDTH, HEIGHT)
EXACT = ("model.precision=fp32", "pipeline.batch=1", "model.max_detections=1000")


def table_of(result):
    """Score, corners, class, and any keypoints."""
    return np.array(
        [
            [each["score"], *each["box"], each["class"], *np.ravel(each.get("keypoints", []))]
            for each in detections(result)
        ]
    )


def face_table(scores, corners, points):
    points = np.clip(points.reshape(len(scores), -1, 2), 0, SIZE)
    points = np.dstack([points, np.ones(points.shape[:2])]).reshape(len(scores), -1)
    return np.c_[scores, np.clip(corners, 0, SIZE * 2), np.zeros(len(scores)), points]


def assert_among(found, expected):
    assert len(found) > 3
    gaps = np.abs(found[:, None] - expected[None])
    assert ((gaps[..., 0] < 2e-3) & (gaps.max(2) < 0.11)).any(1).all()


def assert_same(found, expected):
    assert_among(found, expected)
    assert_among(expected, found)


def test_yunet_finds_what_opencv_does(run, pixels, device, tmp_path):
    result = run(raw.yunet(*SIZE), *EXACT, "model.confidence=0.3", "model.iou=1", device=device)
    model = raw.yunet(*SIZE)
    onnx.save(onnx.shape_inference.infer_shapes(model), tmp_path / "opencv.onnx")
    detector = cv2.FaceDetectorYN.create(str(tmp_path / "opencv.onnx"), "", SIZE, 0.3, 1.0)
    faces = detector.detect(np.ascontiguousarray(pixels[..., ::-1]))[1]
    corners = np.c_[faces[:, :2], faces[:, :2] + faces[:, 2:4]]
    assert_among(table_of(result), face_table(faces[:, -1], corners, faces[:, 4:-1]))
    assert detections(result)[0]["label"] == "face"


@pytest.mark.parametrize(("points", "batched"), [(True, False), (False, True)])
def test_scrfd_has_two_anchors_in_each_cell(run, pixels, device, points, batched):
    model = raw.scrfd(*SIZE, points, batched)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    picture = (pixels.transpose(2, 0, 1)[None] - np.float32(127.5)) / 128
    outputs = [each.reshape(-1, each.shape[-1]) for each in session.run(None, {"images": picture})]
    cells = [small.cells(*SIZE, stride).reshape(-1, 2).repeat(2, 0) for stride in small.STRIDES]
    strides = np.repeat(small.STRIDES, [len(each) for each in cells])[:, None]
    cells = np.concatenate(cells)
    scores, sides = np.concatenate(outputs[:3]), np.concatenate(outputs[3:6])
    corners = np.c_[cells - sides[:, :2], cells + sides[:, 2:]] * strides
    marks = (np.concatenate(outputs[6:]) + np.tile(cells, 5)) * strides if points else corners
    expected = face_table(scores, corners, marks)[:, : None if points else 6]
    found = table_of(run(model, *EXACT, "model.confidence=0.3", device=device))
    assert_among(found, expected)
    assert found[0, 0] == pytest.approx(scores.max(), abs=1e-3)


def test_a_yolov5s_landmarks_are_its_keypoints(run, pixels, device):
    model = raw.yolov5(*SIZE, "landmarks", classes=11)
    rows = reference(model, pixels)
    corners = np.c_[rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2]
    expected = face_table(rows[:, 4] * rows[:, 15], corners, rows[:, 5:15])
    assert_among(table_of(run(model, *EXACT, device=device)), expected)


@pytest.mark.parametrize("form", ["table", "by anchor", "planes"])
def test_a_raw_yolov5_is_decoded_with_the_anchors_that_it_states(run, device, form):
    anchors = list(range(8, 44, 2))
    expected = table_of(run(raw.yolov5(*SIZE, "decoded", anchors=anchors)))
    model = raw.yolov5(*SIZE, form)
    assert "set `anchors` in its metadata to the 18 numbers" in refusal(run(model))
    if form == "by anchor":
        unread = np.array(anchors, np.float32).reshape(3, 1, 3, 1, 1, 2)
        model.graph.initializer.append(onnx.numpy_helper.from_array(unread, "model.24.anchor_grid"))
    else:
        with_metadata(model, anchors=str(np.reshape(anchors, (3, 6)).tolist()))
    assert_same(table_of(run(model, *EXACT[:2], device=device)), expected)


def test_yolov5_lite_has_cocos_anchors_with_cocos_classes(run):
    result = run(raw.yolov5(*SIZE, "table", classes=80))
    assert_same(table_of(result), table_of(run(raw.yolov5(*SIZE, "decoded", classes=80))))
    assert "with YOLOv5's anchors for COCO" in result.stderr
    # A YOLOv7 gives this form, and has other anchors.
    assert "set `anchors`" in refusal(run(raw.yolov5(*SIZE, "by anchor", classes=80)))


@pytest.mark.parametrize(("form", "points"), [("joined", 0), ("joined", 5), ("apart", 0)])
def test_a_raw_yolov8_is_decoded(run, device, form, points):
    expected = table_of(run(raw.yolov8(*SIZE, "decoded", points)))
    assert_same(table_of(run(raw.yolov8(*SIZE, form, points), *EXACT, device=device)), expected)


@pytest.mark.parametrize("ending", ["none", "ranked", "tensorrt"])
def test_boxes_and_scores_apart_become_a_table(run, device, ending):
    expected = table_of(run(small.yolov8(*SIZE)))
    assert_same(table_of(run(raw.lists(*SIZE, ending), *EXACT, device=device)), expected)


@pytest.mark.parametrize(
    ("model", "nms"),
    [(YOLOV5, raw.yolov7_nms), (small.pose(*SIZE), raw.filtered_nms)],
    ids=["yolov7", "pose"],
)
def test_a_table_is_found_before_its_nms(run, model, nms):
    assert_same(table_of(run(changed(model, after=nms))), table_of(run(model)))


@pytest.mark.parametrize(
    ("kind", "channels_last"),
    [(TensorProto.UINT8, False), (TensorProto.INT8, True), (TensorProto.FLOAT, True)],
    ids=["bytes", "signed bytes last", "reals last"],
)
def test_a_picture_may_be_bytes_and_have_its_channels_last(run, device, kind, channels_last):
    def prepare(p, x):
        x = p("Transpose", x, perm=[0, 3, 1, 2]) if channels_last else x
        if kind == TensorProto.INT8:
            return p("DequantizeLinear", x, 1 / 255, np.int8(-128))
        return p("Div", p("Cast", x, to=1), 255.0) if kind == TensorProto.UINT8 else x

    model = raw.taking(changed(small.yolov5(96, 96), before=prepare), kind, channels_last)
    found = table_of(run(model, *EXACT, f"model.size={list(SIZE)}", device=device))
    assert_same(found, table_of(run(YOLOV5, *EXACT)))


def test_bytes_are_never_given_fractions(show):
    model = changed(YOLOV5, before=lambda p, x: p("Cast", x, to=1))
    facts = show(raw.taking(model, TensorProto.UINT8, channels_last=False))
    assert facts["pixels"] == "RGB from 0 to 255, padded"
