"""Masks and oriented boxes, held to ONNX Runtime and OpenCV."""

# ruff: noqa: F811 - fixtures are imported by name

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

import small_detectors as small
from boxes import mask_runs
from mask_cases import bitmap, with_maps
from operator_cases import Pack
from test_families import HEIGHT, WIDTH, detections, pixels, reference, refusal, run  # noqa: F401
from test_pose import corners

PROTOTYPES = 4


def with_extras(values, task, end_to_end=False, finish=lambda p, extras: extras):
    """As Ultralytics builds a segmenter, or with `task` "obb" a model of oriented boxes."""
    p = Pack(13, images=[1, 3, HEIGHT, WIDTH])
    boxes, scores = small.yolov8_parts(p, WIDTH, HEIGHT, corners=end_to_end and task != "obb")
    levels = small.pyramid(p, WIDTH, HEIGHT)
    flat = [p("Reshape", p.conv(x, small.WIDTH, values, (1, 1)), [1, values, -1]) for x in levels]
    extras = finish(p, p("Concat", *flat, axis=2))
    table = p("Concat", boxes, scores, extras, axis=1)
    if end_to_end:
        boxes, scores, extras = (p("Transpose", x, perm=[0, 2, 1]) for x in (boxes, scores, extras))
        best, index = p("TopK", p("Flatten", scores), [20], outputs=2)
        rows = p("Unsqueeze", p("Div", index, small.CLASSES), [2])
        boxes, extras = (
            p("GatherElements", each, p("Expand", rows, [1, 20, size]), axis=1)
            for each, size in ((boxes, 4), (extras, values))
        )
        chosen = small.six_values(p, boxes, best, p("Mod", index, small.CLASSES))
        table = p("Concat", chosen, extras, axis=2)
    maps = {} if task == "obb" else {"output1": p.conv(levels[0], small.WIDTH, PROTOTYPES)}
    return small.finish(p, {"task": task}, output0=table, **maps)


def outputs(model, pixels):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    batch = pixels.transpose(2, 0, 1)[None] / np.float32(255)
    return [each[0] for each in session.run(None, {session.get_inputs()[0].name: batch})]


def expect_masks(found, model, pixels, end_to_end=False, scale=1, border=0):
    """Only pixels whose logit is nearly 0, or that lie on a box's edge, may differ."""
    table, prototypes = outputs(model, pixels)
    table = table if end_to_end else table.T
    boxes = table[:, :4] if end_to_end else corners(table)
    size = np.multiply([WIDTH, HEIGHT - 2 * border], scale)
    boxes = np.clip((boxes.reshape(-1, 2, 2) - [0, border]) * scale, 0, size).reshape(-1, 4)
    x, y = np.arange(size[0]) + 0.5, np.arange(size[1])[:, None] + 0.5
    mixed = 0
    for each in found:
        weights = table[np.abs(boxes - each["box"]).max(1).argmin(), -PROTOTYPES:]
        logits = cv2.resize(np.tensordot(weights, prototypes, 1), (WIDTH * scale, HEIGHT * scale))
        logits = logits[border * scale :][: size[1]]
        left, top, right, bottom = each["box"]
        depth = np.minimum(np.minimum(x - left, right - x), np.minimum(y - top, bottom - y))
        is_clear = (np.abs(logits) > 0.02) & (np.abs(depth) > 0.06)
        wanted = (logits > 0) & (depth > 0)
        np.testing.assert_array_equal(bitmap(each["mask"])[is_clear], wanted[is_clear])
        mixed += 0 < wanted.sum() < (depth > 0).sum()
    assert mixed >= 5


@pytest.mark.parametrize("end_to_end", [False, True])
def test_each_box_has_its_rows_mask(run, pixels, device, end_to_end):
    model = with_extras(PROTOTYPES, "segment", end_to_end)
    expect_masks(detections(run(model, device=device)), model, pixels, end_to_end)


def test_masks_come_back_through_the_letterbox(run, pixels, device, tmp_path):
    border, scale = 16, 7
    pixels[:border] = pixels[-border:] = 114
    larger = pixels[border:-border].repeat(scale, 0).repeat(scale, 1)
    cv2.imwrite(str(tmp_path / "picture.bmp"), larger[..., ::-1])
    model = with_extras(PROTOTYPES, "segment")
    found = detections(run(model, "model.max_detections=20", device=device))
    expect_masks(found, model, pixels, scale=scale, border=border)


@pytest.mark.parametrize(("map_side", "side"), [(12, 100), (1000, 2000)])
def test_a_querys_map_is_not_cut_to_its_box(run, device, tmp_path, map_side, side):
    """The larger has more edges than a GPU first makes room for."""
    maps = np.random.default_rng(5).normal(size=(2, map_side, map_side))
    cv2.imwrite(str(tmp_path / "picture.bmp"), np.full((side, side, 3), 255, np.uint8))
    found = detections(run(with_maps(maps), "pipeline.batch=1", device=device))
    logits = cv2.resize(maps[0], (side, side))
    is_clear = np.abs(logits) > 0.01
    assert [each["class"] for each in found] == [1, 2]
    for each in found:
        np.testing.assert_array_equal(bitmap(each["mask"])[is_clear], logits[is_clear] > 0)


def test_runs_go_on_from_one_column_to_the_next(run):
    found = detections(run(with_maps(np.full((2, 4, 4), 1.0))))
    assert mask_runs(found[0]["mask"]["counts"]) == [0, WIDTH * HEIGHT]


def test_an_object_with_an_empty_mask_is_left_out(run):
    assert detections(run(with_maps(np.full((2, 4, 4), -1.0)))) == []


@pytest.mark.parametrize("hide", [[], [[[0.9, 0], [1, 0], [1, 0.1]]]])
def test_a_mask_is_drawn_unless_anything_is_concealed(saccade, tmp_path, hide):
    maps = np.full((2, 8, 8), -1.0)
    maps[:, :, :2] = 1
    onnx.save(with_maps(maps), tmp_path / "model.onnx")
    cv2.imwrite(str(tmp_path / "in.bmp"), np.full((400, 400, 3), 255, np.uint8))
    flags = ("--annotate", "out.mp4", "--set", f"source_defaults.hide={hide}")
    result = saccade("run", "in.bmp", "--model", "model.onnx", *flags, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    drawn = cv2.VideoCapture(str(tmp_path / "out.mp4")).read()[1]
    assert (drawn[350, 40].min() > 240) == bool(hide)
    assert drawn[350, 360].min() > 240


def to_radians(p, logits):
    return p("Mul", p("Sub", p("Sigmoid", logits), 0.25), np.pi)


def probabilistic_iou(rows):
    """Between each two, from the Bhattacharyya distance."""
    cos, sin = np.cos(rows[:, -1]), np.sin(rows[:, -1])
    turns = np.stack([cos, -sin, sin, cos], 1).reshape(-1, 2, 2)
    spreads = turns * (rows[:, None, 2:4] ** 2 / 12) @ turns.transpose(0, 2, 1)
    both, sizes = (spreads[:, None] + spreads) / 2, np.linalg.det(spreads)
    apart = rows[:, None, :2] - rows[:, :2]
    distance = np.einsum("abi,abij,abj->ab", apart, np.linalg.inv(both), apart) / 8
    distance += np.log(np.linalg.det(both) / np.sqrt(sizes[:, None] * sizes)) / 2
    return 1 - np.sqrt(1 - np.exp(-distance.clip(0)))


@pytest.mark.parametrize("end_to_end", [False, True])
def test_oriented_boxes_are_their_makers(run, pixels, device, end_to_end):
    model = with_extras(1, "obb", end_to_end, to_radians)
    rows = reference(model, pixels).astype(float)
    if not end_to_end:
        rows = rows.T[np.argsort(-rows.T[:, 4:-1].max(1), kind="stable")]
        rows = rows[rows[:, 4:-1].max(1) >= 0.25]
        classes = rows[:, 4:-1].argmax(1)
        rivals = np.triu(probabilistic_iou(rows) * (classes[:, None] == classes), 1)
        rows = rows[rivals.max(0) < 0.45]
    found = detections(run(model, "model.precision=fp32", device=device))
    assert len(found) == len(rows) >= 10
    for each, row in zip(found, rows, strict=True):
        wanted = cv2.boxPoints((row[:2], row[2:4], np.degrees(row[-1])))
        ours = np.array(each["corners"])
        assert np.abs(ours[:, None] - wanted).max(2).min(0).max() < 0.1
        hull = np.clip([*ours.min(0), *ours.max(0)], 0, [WIDTH, HEIGHT] * 2)
        np.testing.assert_allclose(each["box"], hull, atol=0.11)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda: with_extras(1, "obb", finish=lambda p, x: p("Sigmoid", x)), "not an angle"),
        (lambda: with_extras(2, "obb", end_to_end=True), "not a box, scores and an angle"),
        (lambda: with_extras(2, "segment"), "a weight for each of its 4 prototypes"),
        (lambda: with_extras(6, "segment", end_to_end=True), "a weight for each of its 4"),
    ],
)
def test_extras_that_would_be_misread_are_refused(run, model, cause):
    assert cause in refusal(run(model()))
