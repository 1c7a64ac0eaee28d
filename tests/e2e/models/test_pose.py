"""Keypoints from pose models, held to ONNX Runtime."""

# ruff: noqa: F811 - fixtures are imported by name

import re

import cv2
import numpy as np
import onnx
import pytest

import small_detectors as small
from test_families import HEIGHT, WIDTH, detections, pixels, reference, refusal, run  # noqa: F401


def with_shape(model, text):
    onnx.helper.set_model_props(model, {"kpt_shape": text, "task": "pose"})
    return model


def expect_keypoints(found, table, boxes, columns, scale=1, border=0):
    """Each detection has the points of the row whose box it has."""

    def shown(points):
        return np.clip(
            (points - [0, border]) * scale, 0, np.multiply([WIDTH, HEIGHT - 2 * border], scale)
        )

    assert len(found) >= 10
    boxes = shown(boxes.reshape(-1, 2, 2)).reshape(-1, 4)
    for each in found:
        row = table[np.abs(boxes - each["box"]).max(1).argmin()]
        points = row[-small.KEYPOINTS * columns :].reshape(-1, columns)
        ours = np.array(each["keypoints"])
        np.testing.assert_allclose(ours[:, :2], shown(points[:, :2]), atol=0.5 * scale)
        np.testing.assert_allclose(ours[:, 2], points[:, 2] if columns == 3 else 1, atol=0.01)


def corners(table):
    return np.hstack([table[:, :2] - table[:, 2:4] / 2, table[:, :2] + table[:, 2:4] / 2])


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize("columns", [2, 3])
@pytest.mark.parametrize("end_to_end", [False, True])
def test_each_box_has_its_rows_keypoints(run, pixels, device, end_to_end, columns, stated):
    model = small.pose(WIDTH, HEIGHT, columns, end_to_end)
    if stated:
        with_shape(model, f"[{small.KEYPOINTS}, {columns}]")
    table = reference(model, pixels) if end_to_end else reference(model, pixels).T
    found = detections(run(model, device=device))
    expect_keypoints(found, table, table[:, :4] if end_to_end else corners(table), columns)


def test_keypoints_come_back_through_the_letterbox(run, pixels, device, tmp_path):
    border = 16
    pixels[:border] = pixels[-border:] = 114
    larger = pixels[border:-border].repeat(2, 0).repeat(2, 1)
    cv2.imwrite(str(tmp_path / "picture.bmp"), larger[..., ::-1])
    model = small.pose(WIDTH, HEIGHT)
    table = reference(model, pixels).T
    found = detections(run(model, device=device))
    inside = [each for each in found if each["box"][3] - each["box"][1] > 1]
    expect_keypoints(inside, table, corners(table), 3, scale=2, border=border)


def test_a_pose_model_takes_another_size(run):
    def keypoints(*arguments):
        return [each["keypoints"] for each in detections(run(*arguments))]

    resized = keypoints(small.pose(64, 64), f"model.size=[{WIDTH}, {HEIGHT}]")
    np.testing.assert_allclose(resized, keypoints(small.pose(WIDTH, HEIGHT)), atol=0.11)


def test_a_detector_has_no_keypoints(run):
    assert all("keypoints" not in each for each in detections(run(small.yolov8(WIDTH, HEIGHT))))


@pytest.mark.parametrize(
    ("options", "shape", "cause"),
    [
        ({}, "many", "is not a number of points"),
        ({}, "[50, 3]", "not a box, scores and 50 keypoints"),
        ({}, "[3, 3]", "more keypoints than|no sigmoid|value \\d+ of"),
        ({"end_to_end": True}, "[3, 3]", "not a box, scores and 3 keypoints"),
        ({"decoded": False}, "[5, 3]", "not decoded into pixels"),
        ({"scored": False}, "[5, 3]", "scores have no sigmoid"),
    ],
)
def test_keypoints_that_would_be_misread_are_refused(run, options, shape, cause):
    model = with_shape(small.pose(WIDTH, HEIGHT, **options), shape)
    assert re.search(cause, refusal(run(model)))
