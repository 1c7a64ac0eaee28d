"""`saccade evaluate`, held to pycocotools."""

import json

import cv2
import numpy as np
import onnx
import pytest

import records
import small_detectors as small
from test_families import HEIGHT, WIDTH
from test_masks import PROTOTYPES, with_extras

labelled_sets = pytest.importorskip("labelled_sets", reason="it needs pycocotools")


@pytest.fixture
def evaluate(saccade, tmp_path):
    def run_evaluate(*arguments):
        result = saccade("evaluate", *arguments, "--json", "report.json", cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        report = json.loads((tmp_path / "report.json").read_text())
        assert result.stdout.startswith(report["answer"])
        return report

    return run_evaluate


def save(folder, truth, frames):
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "run.jsonl").write_text("".join(json.dumps(frame) + "\n" for frame in frames))


def expect_figures(report, truth, frames, measure, tolerance=1e-3):
    total, classes = labelled_sets.score(truth, frames, measure)
    assert 1 < total["ap"] < 99
    assert {key: report[measure][key] for key in total} == pytest.approx(total, abs=tolerance)
    ours = {name: each["ap"] for name, each in report[measure]["classes"].items()}
    assert ours == pytest.approx(classes, abs=tolerance)


@pytest.mark.parametrize("measure", ["boxes", "masks", "keypoints"])
def test_every_figure_is_that_of_pycocotools(evaluate, tmp_path, measure):
    truth, frames = labelled_sets.generate(measure, pictures=12, classes=3, seed=1)
    save(tmp_path, truth, frames[::-1])
    expect_figures(evaluate("truth.json", "--records", "run.jsonl"), truth, frames, measure)


@pytest.fixture
def pictures(tmp_path):
    (tmp_path / "images").mkdir()
    for seed in range(3):
        pixels = np.random.default_rng(seed).integers(
            0, 256, (HEIGHT // 4, WIDTH // 4, 3), np.uint8
        )
        cv2.imwrite(str(tmp_path / f"images/{seed}.bmp"), pixels.repeat(4, 0).repeat(4, 1))


@pytest.mark.parametrize("measure", ["masks", "keypoints"])
def test_a_model_is_scored_as_it_would_run(saccade, evaluate, pictures, tmp_path, device, measure):
    """The labels are an export of what it finds at other settings."""
    model = with_extras(PROTOTYPES, "segment") if measure == "masks" else small.pose(WIDTH, HEIGHT)
    onnx.save(model, tmp_path / "model.onnx")
    flags = ["--model", "model.onnx", "--device", device]
    region = ["--set", "source_defaults.region=[0, 0, 0.95, 1]"]
    fewer = ["--set", "model.max_detections=20"]
    saccade("run", "images", *flags, *fewer, "-o", "labels.jsonl", cwd=tmp_path)
    saccade("export", "labels.jsonl", "--format", "coco", "-o", "truth.json", cwd=tmp_path)
    usual = ["--confidence", 0.01, "--set", "model.iou=0.65"]
    run = saccade("run", "images", *flags, *usual, *region, cwd=tmp_path)
    frames = records.frames(records.parse(run.stdout))
    truth = json.loads((tmp_path / "truth.json").read_text())

    report = evaluate("truth.json", *flags, *region)
    # The records are rounded.
    for each in ("boxes", measure):
        assert report[each]["ap"] == pytest.approx(
            labelled_sets.score(truth, frames, each)[0]["ap"], abs=0.3
        )
        assert 0 < report[each]["ap"] < 90
    assert evaluate("truth.json", "--records", "labels.jsonl")[measure]["ap50"] > 99
    settings = evaluate("truth.json", *flags, "--set", "model.iou=0.45")["conditions"]
    assert (settings["confidence"], settings["iou"]) == ("0.01", "0.45")


@pytest.mark.parametrize("measure", ["boxes", "masks", "keypoints"])
def test_ultralytics_labels_score_as_cocos_do(evaluate, tmp_path, measure):
    truth, frames = labelled_sets.generate(measure, pictures=6, classes=2, seed=2, plain=True)
    save(tmp_path, truth, frames)
    labelled_sets.write_ultralytics(tmp_path, truth, measure)
    expect_figures(evaluate("data.yaml", "--records", "run.jsonl"), truth, frames, measure, 0.1)


@pytest.fixture
def truth(pictures):
    image = {"id": 7, "file_name": "0.bmp", "width": WIDTH, "height": HEIGHT}
    return {
        "images": [image],
        "categories": [{"id": 1, "name": "Blob"}, {"id": 2, "name": "cat"}],
        "annotations": [{"image_id": 7, "category_id": n, "bbox": [1, 2, 3, 4]} for n in (1, 2)],
    }


def test_classes_that_only_one_side_has_are_named(evaluate, blob_model, tmp_path, truth):
    save(tmp_path, truth, [])
    report = evaluate("truth.json", "--model", blob_model, "--device", "cpu")
    assert report["boxes"]["classes"]["cat"]["ap"] == 0
    assert "scores 0: cat." in report["notes"][0]
    assert "not scored: other." in report["notes"][1]


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("categories", {"name": "dog"}, "truth.json has dog, cat, and the model has blob, other"),
        ("images", {"file_name": "9.bmp"}, "9.bmp is not near it; name the folder with --images"),
        ("images", {"width": 99}, f"0.bmp is {WIDTH}x{HEIGHT} when upright, but its labels"),
        ("annotations", {"image_id": 8}, "truth.json: annotations[0]: image_id: expected an id"),
        ("annotations", {"bbox": [1, 2]}, "annotations[0]: bbox: expected"),
        ("annotations", {"segmentation": [[1, 2, 3]]}, "an x and a y for each corner"),
        ("annotations", {"segmentation": {"size": [HEIGHT, WIDTH], "counts": [5]}}, "do not fill"),
    ],
)
def test_no_score_comes_of_bad_labels(saccade, blob_model, tmp_path, truth, part, change, message):
    truth[part][0].update(change)
    save(tmp_path, truth, [])
    flags = ["--model", blob_model, "--device", "cpu"]
    result = saccade("evaluate", "truth.json", *flags, cwd=tmp_path)
    assert (result.returncode > 0, result.stdout) == (True, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 0.5 0.5 0.1 0.1", "labels/0.txt:2: the class 1 is not among"),
        ("0 50 50 10 10", "labels/0.txt:2: expected fractions"),
        ("0 0.5 0.5 0.1 0.1 0.9", "labels/0.txt:2: expected 5 numbers"),
        ("0 0.5 0.5 0.1 0.1", "no result for 3 of the 3 pictures"),
    ],
)
def test_no_score_comes_of_bad_rows_or_too_few_records(saccade, pictures, tmp_path, row, message):
    (tmp_path / "data.yaml").write_text("{val: images, names: [blob]}")
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/0.txt").write_text(f"\n{row}\n")
    result = saccade("evaluate", "data.yaml", "--records", "/dev/null", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
