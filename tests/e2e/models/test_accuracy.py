"""Saccade against OpenCV and ONNX Runtime, on generated models and on trained ones."""

import dataclasses
import json
import os
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

import compare
import red_clips
import tools
from boxes import Detection, have_partners
from reference import read_frames
from seeded import detr as seeded_detr
from seeded import yolox as seeded_yolox

OUTPUT_LIMITS = {"cpu": 1e-4, "cuda": 1e-2}
AGREEMENT = 0.97
# From OpenCV and ONNX Runtime for the YOLOs, and from transformers for DETR.
REFERENCE_AP = {"yolox_nano.onnx": 29.4, "yolov5n_fp16.onnx": 30.4, "detr-r50": 41.4}
SIZE = (320, 256)


def scene(seed):
    """Soft coloured shapes."""
    random = np.random.default_rng(seed)
    picture = np.full((SIZE[1], SIZE[0], 3), 120, np.uint8)
    for _ in range(60):
        centre, axes = random.integers(0, SIZE).tolist(), random.integers(4, 50, 2).tolist()
        colour = random.integers(0, 256, 3).tolist()
        cv2.ellipse(picture, centre, axes, random.uniform(0, 180), 0, 360, colour, cv2.FILLED)
    return cv2.GaussianBlur(picture, (0, 0), 1)


@pytest.fixture(scope="module")
def program(saccade):
    return compare.program(saccade.path, saccade.environment())


@pytest.fixture(scope="module", params=[seeded_yolox, seeded_detr], ids=["yolox-s", "detr-r50"])
def seeded_model(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("seeded") / "model.onnx"
    onnx.save(request.param.build([scene(0), scene(1)], boxes=40, size=SIZE), path)
    yield path
    path.unlink()


@pytest.fixture(scope="module", params=REFERENCE_AP)
def trained_model(request, test_data, program, saccade):
    if request.param != "detr-r50":
        return request.param, test_data / "models" / request.param
    weights = Path(os.environ.get("SACCADE_TEST_DETR") or test_data / "models/detr_r50.safetensors")
    if not weights.is_file():
        pytest.skip(f"{weights} is missing")
    (saccade.cache / "models").mkdir(exist_ok=True)
    shutil.copyfile(weights, saccade.cache / "models" / "detr_r50.safetensors")
    return request.param, Path(program("model", "get", "detr-r50").strip())


def test_a_partner_needs_the_same_class_and_a_close_box_and_score():
    wanted = Detection(3, 0.6, [0, 0, 100, 100])
    close = Detection(3, 0.64, [0, 0, 100, 91])
    assert have_partners([wanted, wanted], [close]) == [True, False]
    for change in ({"class_id": 4}, {"score": 0.66}, {"box": [0, 0, 100, 89]}):
        assert have_partners([wanted], [dataclasses.replace(close, **change)]) == [False]


def test_seeded_outputs_match_onnx_runtime(program, device, seeded_model):
    errors = compare.compare_outputs(program, device, seeded_model, scene(2))
    assert errors["error"] < OUTPUT_LIMITS[device]


def test_seeded_boxes_match_the_reference(program, device, seeded_model, tmp_path):
    sources = [tmp_path / f"{seed}.bmp" for seed in range(4)]
    for seed, source in enumerate(sources):
        cv2.imwrite(str(source), scene(seed))
    result = compare.compare_boxes(program, device, seeded_model, sources, frames=1)
    assert result["reference_boxes"] >= 30
    assert result["agreement"] >= AGREEMENT


@pytest.mark.parametrize("seeded_model", [seeded_yolox], ids=["yolox-s"], indirect=True)
def test_a_jpeg_gives_the_very_boxes_of_opencvs_pixels(program, seeded_model, tmp_path):
    picture = scene(0)[:251, :317]
    sampling = cv2.IMWRITE_JPEG_SAMPLING_FACTOR
    kinds = {
        "420": (picture, [sampling, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420]),
        "422": (picture, [sampling, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422]),
        "444": (picture, [sampling, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]),
        "progressive": (picture, [cv2.IMWRITE_JPEG_PROGRESSIVE, 1]),
        "grey": (picture[..., 1], []),
    }
    for name, (pixels, options) in kinds.items():
        jpeg = str(tmp_path / f"{name}.jpg")
        cv2.imwrite(jpeg, pixels, options)
        cv2.imwrite(str(tmp_path / f"{name}.bmp"), cv2.imread(jpeg))
    options = ("--model", seeded_model, "--device", "cpu", "--confidence", 0.05)
    records = compare.frame_records(program("run", tmp_path, *options))
    found = {Path(record["source"]).name: record["detections"] for record in records}
    for name in kinds:
        assert found[f"{name}.bmp"], name
        assert found[f"{name}.jpg"] == found[f"{name}.bmp"], name


def test_centred_letterboxes_match_the_reference(program, device, blob_model, tmp_path):
    sizes = [(640, 360), (333, 777), (1511, 629), (200, 150)]
    sources = [tmp_path / f"{width}.bmp" for width, _ in sizes]
    for (width, height), source in zip(sizes, sources, strict=True):
        picture = np.full((height, width, 3), 128, np.uint8)
        picture[height // 5 : height // 2, width // 2 : width - 9] = (0, 0, 255)
        cv2.imwrite(str(source), picture)
    result = compare.compare_boxes(program, device, blob_model, sources, frames=1)
    assert (result["reference_boxes"], result["agreement"]) == (len(sizes), 1)


def test_the_benchmarks_check_a_models_answers(saccade, blob_model, tmp_path):
    clip, report = red_clips.write(tmp_path / "clip.avi"), tmp_path / "report.json"
    command = [sys.executable, tools.ROOT / "bench/run_all.py", clip, "--parts", "accuracy"]
    command += ["--models", blob_model, "--device", "cpu", "--saccade", saccade.path]
    tools.run(*command, "--work", tmp_path, "--json", report, env=saccade.environment())
    (figures,) = json.loads(report.read_text())["models"].values()
    assert figures["outputs: error"] < OUTPUT_LIMITS["cpu"]
    assert (figures["boxes: reference_boxes"], figures["boxes: agreement"]) == (10, 1)


def test_trained_outputs_match_onnx_runtime(program, device, trained_model, test_data):
    picture = next(read_frames(min((test_data / "coco" / "images").iterdir())))
    errors = compare.compare_outputs(program, device, trained_model[1], picture)
    assert errors["error"] < OUTPUT_LIMITS[device]


def test_trained_boxes_match_the_reference(program, device, trained_model, test_data):
    pictures = sorted((test_data / "coco" / "images").iterdir())
    result = compare.compare_boxes(program, device, trained_model[1], pictures, frames=1)
    assert result["agreement"] >= AGREEMENT


def test_trained_ap_is_the_references(program, device, trained_model, test_data):
    name, path = trained_model
    records = compare.frame_records(compare.run_on_coco(program, device, path, test_data / "coco"))
    ap = compare.average_precision(records, test_data / "coco")
    assert ap == pytest.approx(REFERENCE_AP[name], abs=0.5)
