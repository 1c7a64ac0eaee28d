"""`region` and `tiles`, by where a red rectangle is found."""

import json
import random

import cv2
import numpy as np
import onnx
import pytest

from mask_cases import bitmap, with_maps

WIDTH, HEIGHT = 1280, 720


def write(path, box, size=(WIDTH, HEIGHT)):
    picture = np.full((size[1], size[0], 3), 114, np.uint8)
    picture[box[1] : box[3], box[0] : box[2]] = [0, 0, 255]
    cv2.imwrite(str(path), picture)


@pytest.fixture
def run(saccade, blob_model, tmp_path):
    def run_config(sources, *args, command="run", device="cpu", **keys):
        config = {"model": {"path": str(blob_model)}, "device": device, "sources": sources, **keys}
        (tmp_path / "config.yaml").write_text(json.dumps(config))
        return saccade(command, "-c", "config.yaml", *args, cwd=tmp_path)

    return run_config


def found_in(result):
    assert result.returncode == 0, result.stderr
    lines = map(json.loads, result.stdout.splitlines())
    return {each["source"]: each["detections"] for each in lines if each["type"] == "frame"}


def test_a_rectangle_anywhere_is_found_once_and_whole(run, tmp_path, device):
    """Sources of every kind share the batches."""
    dice = random.Random(7)
    kinds = [{"tiles": [3, 2]}, {"tiles": "auto"}, {"tiles": [2, 1]}, {"skip_still": True}]
    boxes, sources = {}, []
    for index in range(24):
        width, height = (dice.choice([12, 60, 250, 600]) for _ in range(2))
        left, top = dice.randrange(WIDTH - width), dice.randrange(HEIGHT - height)
        boxes[name := f"{index}.bmp"] = [left, top, left + width, top + height]
        write(tmp_path / name, boxes[name])
        sources.append({"url": name, **kinds[index % len(kinds)]})
    found = found_in(run(sources, device=device))
    for name, box in boxes.items():
        assert [each["box"] for each in found[name]] == [pytest.approx(box, abs=4)], name


def test_tiles_find_what_shrinking_loses(run, tmp_path, device):
    box = [1000, 500, 1002, 502]
    write(tmp_path / "small.bmp", box, (2560, 1440))
    sources = [
        {"url": "small.bmp", "name": str(tiles), "tiles": tiles} for tiles in ([1, 1], "auto")
    ]
    found = found_in(run(sources, device=device))
    assert found["[1, 1]"] == []
    assert [each["box"] for each in found["auto"]] == [pytest.approx(box, abs=1.5)]


@pytest.mark.parametrize("tiles", [[1, 1], [2, 2]])
def test_only_the_region_is_seen_and_boxes_are_in_the_frames_pixels(run, tmp_path, device, tiles):
    boxes = {"in": [700, 400, 900, 500], "out": [100, 100, 300, 200], "over": [500, 400, 800, 500]}
    for name, box in boxes.items():
        write(tmp_path / f"{name}.bmp", box)
    keys = {"region": [0.5, 0.25, 1, 1], "tiles": tiles}
    found = found_in(run([f"{name}.bmp" for name in boxes], source_defaults=keys, device=device))
    assert {name: [each["box"] for each in found[name]] for name in found} == {
        "in.bmp": [pytest.approx(boxes["in"], abs=2)],
        "out.bmp": [],
        "over.bmp": [pytest.approx([640, 400, 800, 500], abs=2)],
    }


def test_a_tiles_mask_lies_in_the_frame(run, tmp_path, device):
    """The model gives each picture a box half its size, and a mask of its middle."""
    maps = np.full((2, 8, 8), -1.0)
    maps[:, 2:6, 2:6] = 1
    onnx.save(with_maps(maps), tmp_path / "masks.onnx")
    write(tmp_path / "red.bmp", [0, 0, WIDTH, HEIGHT])
    model = {"path": "masks.onnx", "confidence": 0.7}
    sources = [{"url": "red.bmp", "tiles": [3, 3]}]
    found = found_in(run(sources, model=model, device=device))["red.bmp"]
    assert len(found) >= 8
    for each in found:
        left, top, width, height = cv2.boundingRect(bitmap(each["mask"]).astype(np.uint8))
        assert [left, top, left + width, top + height] == pytest.approx(each["box"], abs=1)


@pytest.mark.parametrize("blur", [[], ["blob"]])
def test_blurring_blacks_out_what_the_region_leaves_out(run, tmp_path, blur):
    write(tmp_path / "in.bmp", [100, 100, 300, 200])
    sources = [{"url": "in.bmp", "region": [0.5, 0.25, 0.9, 0.75]}]
    result = run(sources, "--annotate", "out.mp4", privacy={"blur": blur})
    assert result.returncode == 0, result.stderr
    drawn = cv2.VideoCapture(str(tmp_path / "out.mp4")).read()[1]
    assert drawn[200:520, 660:1130].min() > 100
    drawn[170:550, 630:1160] = 0
    assert (drawn.max() < 10) == bool(blur)


@pytest.mark.parametrize(
    ("keys", "advised"),
    [({}, True), ({"tiles": "auto"}, False), ({"region": [0, 0, 0.5, 1]}, False)],
)
def test_check_suggests_tiles_for_a_picture_that_is_shrunk_much(run, tmp_path, keys, advised):
    write(tmp_path / "wide.bmp", [0, 0, 1, 1], (1600, 400))
    result = run([{"url": "wide.bmp", **keys}], command="check")
    assert result.returncode == 0, result.stdout
    assert ("shrunk 5.0 times" in result.stdout) == advised


def test_check_warns_of_a_rule_outside_the_region(run, tmp_path):
    write(tmp_path / "in.bmp", [0, 0, 9, 9])
    lines = [{"name": f"at {x}", "from": [x, 0], "to": [x, 1]} for x in (0.4, 0.7)]
    result = run([{"url": "in.bmp", "region": [0, 0, 0.5, 1], "lines": lines}], command="check")
    assert "at 0.7 lies outside its region" in result.stdout
    assert "at 0.4" not in result.stdout


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"region": [0.5, 0, 0.5, 1]}, "region: it holds nothing"),
        ({"region": [0, 0, 640, 480]}, "region[2]: expected a fraction"),
        ({"tiles": 4}, "tiles: expected auto, or columns and rows"),
        ({"tiles": [8, 4]}, "at most 31 tiles"),
        ({"tiles": "auto", "skip_still": True}, "would miss the small objects"),
    ],
)
def test_mistakes_are_refused(run, keys, cause):
    result = run([{"url": "absent.bmp", **keys}])
    assert result.returncode == 2
    assert cause in result.stderr


@pytest.mark.gpu
def test_tiles_that_no_batch_holds_are_refused(run, tmp_path):
    write(tmp_path / "in.bmp", [0, 0, 9, 9])
    result = run([{"url": "in.bmp", "tiles": [3, 2]}], device="cuda", pipeline={"batch": 4})
    assert result.returncode == 2
    assert "need a batch of 7" in result.stderr
