"""`classifiers:`, from the file to every output."""

import csv
import hashlib
import json

import cv2
import numpy as np
import pytest

import records
import red_clips
import tint
from tint import GAIN, NAMES

GREEN, BLUE = (0, 70, 255), (70, 0, 255)  # Both are red enough for the blob model.
ZONE = {"name": "all", "points": [[0, 0], [1, 0], [1, 1], [0, 1]]}


def picture(colour):
    pixels = np.full((128, 160, 3), 128, np.uint8)
    pixels[30:90, 40:100] = colour
    return pixels


def write_clip(path):
    """Green for 12 frames, then blue for 18."""
    codec = cv2.VideoWriter_fourcc(*"MJPG")
    writer = cv2.VideoWriter(str(path), cv2.CAP_OPENCV_MJPEG, codec, 25, (160, 128))
    for frame in range(30):
        writer.write(picture(GREEN if frame < 12 else BLUE))
    writer.release()
    return path


@pytest.fixture
def run(saccade, blob_model, tmp_path):
    def run(config, *args, command="run"):
        path = tmp_path / "run.yaml"
        whole = {"model": {"path": blob_model}, "device": "cpu", **config}
        path.write_text(json.dumps(whole, default=str, ensure_ascii=False), encoding="utf-8")
        return saccade(command, "-c", path, *args)

    return run


def attributes(frame):
    return frame["detections"][0].get("attributes", {})


def test_a_tracks_answer_is_refreshed_and_reaches_every_output(run, tmp_path, device):
    write_clip(tmp_path / "a.avi")
    path = tint.write(tmp_path / "tint.onnx")
    config = {
        "device": device,
        "classifiers": [
            {"name": "tint", "path": path, "classes": ["BLOB"], "refresh": 0.4},
            {"name": "never", "path": path, "classes": ["other"]},
        ],
        "sources": [
            {"name": "a", "url": "a.avi", "zones": [ZONE]},
            {"name": "b", "url": "a.avi"},
            {"name": "none", "url": "a.avi", "classifiers": []},
        ],
        "sinks": [{"type": "stdout"}, {"path": "rows.csv"}],
    }
    result = run(config, "--annotate", tmp_path / "videos")
    can_encode = "no H.264 encoder" not in result.stderr
    result = result if can_encode else run(config)
    assert result.returncode == 0, result.stderr
    found = records.parse(result.stdout)
    for source in "ab":
        answers = [attributes(frame) for frame in records.frames(found, source)]
        assert {name for each in answers for name in each} == {"tint"}
        assert [each["tint"]["label"] for each in answers] == [NAMES[0]] * 20 + [NAMES[1]] * 10
    assert [attributes(frame) for frame in records.frames(found, "none")] == [{}] * 30
    events = records.of_type(found, "event")
    assert [(event["kind"], event["attributes"]["tint"]["class"]) for event in events] == [
        ("enter", 0),
        ("exit", 1),
    ]
    assert "classifier tint: 6 crops in " in result.stderr
    assert "classifier never: 0 crops in 0 batches" in result.stderr
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig", newline="") as rows:
        cells = [json.loads(row["attributes"] or "{}") for row in csv.DictReader(rows)]
    assert cells == [attributes(frame) for frame in records.frames(found)]

    def caption_end(source):
        _, pixels = cv2.VideoCapture(str(tmp_path / "videos" / f"{source}.annotated.mp4")).read()
        return np.abs(pixels[16:26, 130:150].astype(int) - 128).mean()

    if can_encode:
        assert caption_end("none") < 10 < caption_end("b")


def test_every_convention_gives_the_score_that_its_arithmetic_does(run, tmp_path, device):
    cv2.imwrite(str(tmp_path / "still.bmp"), picture(GREEN))
    (tmp_path / "labels.txt").write_bytes("\ufeff0,a, b\r\n1,c\r\n".encode())
    hub = tmp_path / "hub"
    (hub / "onnx").mkdir(parents=True)
    (hub / "config.json").write_text('{"id2label": {"1": "d", "0": "e"}}')
    preprocessor = {"image_mean": [0.5, 0.4, 0.2], "image_std": [0.5] * 3, "size": 8}
    (hub / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    open_shape = ["n", 3, "h", "w"]
    green = 70 / 255
    imagenet = (green - 0.456) / 0.224 + 0.406 / 0.225
    in_levels = {"mean": "(0, 35.0, 0)", "std": "[255, 255, 255]"}
    ultralytics = {"task": "classify", "imgsz": "[8, 8]", "names": "{0: 'f', 1: 'g'}"}
    # The file, its keys, the label, and the first logit less the second over GAIN.
    cases = {
        "plain": ({}, {}, NAMES[0], green),
        "softmax": ({"softmax": True}, {"labels": "labels.txt"}, "a, b", green),
        "last": ({"shape": [1, 8, 8, 3]}, {}, NAMES[0], green),
        "batch": ({"shape": [4, 8, 8, 3]}, {}, NAMES[0], green),
        "bare": ({"metadata": {}}, {}, "0", imagenet),
        "levels": ({"metadata": in_levels}, {}, "0", green / 2),
        "ultralytics": ({"metadata": ultralytics, "shape": open_shape}, {}, "f", green),
        "sized": ({"shape": open_shape}, {"size": [8, 8], "deviation": 0.5}, NAMES[0], 2 * green),
        "bgr": ({}, {"channels": "bgr", "mean": [0.6, 0, 0]}, NAMES[1], green - 0.4),
        "hub/onnx/model": (
            {"name": "pixel_values", "metadata": {}, "shape": open_shape},
            {},
            "e",
            2 * (green - 0.2),
        ),
    }
    listed = [
        {"name": name, "path": tint.write(tmp_path / f"{name}.onnx", **file), **keys}
        for name, (file, keys, _, _) in cases.items()
    ]
    result = run({"device": device, "classifiers": listed, "sources": ["still.bmp"]})
    assert result.returncode == 0, result.stderr
    (frame,) = records.frames(records.parse(result.stdout))
    assert list(attributes(frame)) == list(cases)
    for name, (_, _, label, lead) in cases.items():
        score = pytest.approx(1 / (1 + np.exp(-GAIN * abs(lead))), abs=0.004)
        answer = attributes(frame)[name]
        assert (answer["label"], answer["score"]) == (label, score), name


@pytest.mark.parametrize(
    ("file", "keys", "message"),
    [
        (None, {"task": "classify"}, "it is not a classifier: it gives rows of boxes"),
        ({"metadata": {"task": "detect"}}, {}, "not a detector"),
        ({"output": "image_embeds"}, {}, "it gives features"),
        ({"shape": [1, 1, 8, 8]}, {}, "a classifier takes one picture"),
        ({}, {"size": [16, 16]}, "its input is fixed at 8x8"),
        ({"metadata": {"names": "['a']"}}, {}, "it has 2 classes, but its metadata has 1 labels"),
        ({"metadata": {"std": "[1, 0, 1]"}}, {}, "set the classifier's mean and deviation"),
        ({"metadata": {"mean": "imagenet"}}, {}, "'mean' metadata is not one number or three"),
        ({}, {"classes": ["blub"]}, "no model has a class named blub; did you mean blob?"),
    ],
)
def test_run_and_check_refuse_a_classifier_by_name(run, blob_model, tmp_path, file, keys, message):
    path = blob_model if file is None else tint.write(tmp_path / "bad.onnx", **file)
    config = {
        "classifiers": [{"name": "tint", "path": path, **keys}],
        "sources": [red_clips.write(tmp_path / "a.avi", 1)],
    }
    ran, checked = run(config), run(config, command="check")
    assert (ran.returncode, ran.stdout, checked.returncode) == (2, "", 2)
    for text in (ran.stderr, checked.stdout):
        assert "classifier tint" in text
        assert message in text


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_resume_holds_an_output_to_its_classifiers(run, tmp_path, output):
    clip, path = write_clip(tmp_path / "a.avi"), tmp_path / output
    first = {"name": "tint", "path": tint.write(tmp_path / "tint.onnx")}
    other = tint.write(tmp_path / "other.onnx", softmax=True)

    def resume(classifiers, names):
        sources = [{"name": name, "url": clip} for name in names]
        return run({"classifiers": classifiers, "sources": sources}, "-o", path, "--resume")

    assert resume([first], "a").returncode == 0
    written = path.read_bytes()
    if path.suffix == ".jsonl":
        digest = hashlib.sha256(first["path"].read_bytes()).hexdigest()
        assert json.loads(written.splitlines()[0])["classifiers"] == {"tint": digest}
    for changed in ([], [{**first, "path": other}], [{**first, "name": "hue"}]):
        result = resume(changed, "ab")
        assert result.returncode == 2
        assert "it was written with the classifier tint" in result.stderr
        assert path.read_bytes() == written
    moved = {**first, "path": first["path"].rename(tmp_path / "moved.onnx")}
    further = resume([{"name": "hue", "path": other}, moved], "ab")
    assert further.returncode == 2
    assert "`classifiers.hue` has been added" in further.stderr
    result = resume([moved], "ab")
    assert result.returncode == 0, result.stderr
    assert "1 sources are already done" in result.stderr
    assert path.read_bytes().startswith(written)
    assert len(path.read_bytes()) > len(written)


def test_reloads_add_change_and_remove_classifiers_under_a_running_camera(start_daemon, tmp_path):
    source = {"name": "door", "url": write_clip(tmp_path / "a.avi"), "loop": True, "fps": 10}
    entry = {"name": "tint", "path": tint.write(tmp_path / "tint.onnx"), "refresh": 0}
    (tmp_path / "labels.txt").write_text("new\nnew\n")
    daemon = start_daemon({"sources": [source]})

    def reload_until(classifiers, labels):
        def has_come():
            frames = daemon.records("frame")
            said = frames and [each["label"] for each in attributes(frames[-1]).values()]
            return frames and said == labels

        daemon.reload({"sources": [source], "classifiers": classifiers})
        daemon.wait_until(has_come, f"the labels {labels}")

    reload_until([entry], NAMES[:1])
    reload_until([{**entry, "confidence": 1}], [])
    assert daemon.log.count("classifier tint is tint.onnx") == 1
    reload_until([{**entry, "labels": tmp_path / "labels.txt"}], ["new"])
    daemon.reload({"sources": [source], "classifiers": [{**entry, "path": "missing.onnx"}]})
    daemon.wait_for_log("missing.onnx")
    (status,) = daemon.get("/api/v1/status").json()["classifiers"]
    assert (status["name"], status["model"], status["capped"]) == ("tint", "tint.onnx", 0)
    assert status["crops"] >= 3
    assert 'saccade_classifier_capped_total{classifier="tint"} 0' in daemon.get("/metrics").text
    reload_until([], [])
    assert "saccade_classifier" not in daemon.get("/metrics").text
    assert daemon.stop() == 0
    states = [record["state"] for record in daemon.records("source")]
    assert states == ["connecting", "running", "stopped"]
