"""`model.resize`: which filter each family gets at each scale."""

# Fixtures are imported, and then named as arguments.
# ruff: noqa: F811

import json

import cv2
import numpy as np
import onnx
import pytest

import small_detectors as small
from test_families import HEIGHT, WIDTH, pixels, refusal, rows, run  # noqa: F401

YOLOV5, RT_DETR = small.yolov5(WIDTH, HEIGHT), small.from_ultralytics(True)


def scores(result):
    found = rows(result)[:, 4].tolist()
    assert found
    return found


@pytest.fixture
def grainy(tmp_path, pixels):
    """Writes a picture, and one thrice its size with a grain that only an average cancels."""
    plain = pixels // 2 + 64
    grain = np.tile([[-7, -7, -7], [-7, 56, -7], [-7, -7, -7]], (HEIGHT, WIDTH))[..., None]
    cv2.imwrite(str(tmp_path / "picture.bmp"), plain)
    large = plain.repeat(3, 0).repeat(3, 1) + grain
    cv2.imwrite(str(tmp_path / "grainy.bmp"), large.astype(np.uint8))


def test_a_large_picture_is_averaged_unless_a_source_says_linear(saccade, tmp_path, grainy, device):
    sources = [
        {"name": "inherits", "url": "grainy.bmp"},
        {"name": "auto", "url": "grainy.bmp", "model": {"resize": "auto"}},
        {"name": "plain", "url": "picture.bmp", "model": {"resize": "auto"}},
    ]
    model = {"path": "model.onnx", "resize": "linear"}
    config = {"device": device, "model": model, "pipeline": {"batch": 1}, "sources": sources}
    onnx.save(YOLOV5, tmp_path / "model.onnx")
    (tmp_path / "site.yaml").write_text(json.dumps(config))
    result = saccade("run", "-c", "site.yaml", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    frames = [each for each in map(json.loads, result.stdout.splitlines()) if "detections" in each]
    found = {each["source"]: [box["score"] for box in each["detections"]] for each in frames}
    assert found["auto"] == found["plain"] != found["inherits"]


@pytest.mark.parametrize(
    ("model", "scale", "chosen"),
    [
        (YOLOV5, 1.75, "linear"),
        (YOLOV5, 2.25, "area"),
        (RT_DETR, 1.25, "linear"),
        (RT_DETR, 1.75, "area"),
    ],
    ids=["yolo-near", "yolo-far", "detr-near", "detr-far"],
)
def test_auto_goes_by_the_family_and_the_scale(run, tmp_path, model, scale, chosen):
    height, width = (each.dim_value for each in model.graph.input[0].type.tensor_type.shape.dim[2:])
    shape = (int(height * scale), int(width * scale), 3)
    noise = np.random.default_rng(1).integers(0, 256, shape, np.uint8)
    cv2.imwrite(str(tmp_path / "picture.bmp"), noise)
    low = "model.confidence=0.05"
    found = {name: scores(run(model, low, f"model.resize={name}")) for name in ("linear", "area")}
    assert found["linear"] != found["area"]
    assert scores(run(model, low)) == found[chosen]


def test_an_unknown_filter_is_refused(run):
    message = refusal(run(YOLOV5, "model.resize=cubic"))
    assert all(word in message for word in ("model.resize", "linear", "area", "cubic"))
