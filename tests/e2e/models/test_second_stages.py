"""Second stages that detect, read, embed or give several labels, and chains of them."""

import csv
import itertools
import json
import math

import cv2
import numpy as np
import onnxruntime
import pytest

import plates
import records
import tint
from operator_cases import Pack
from plates import ALPHABET, TEXTS, save

ZONE = {"name": "all", "points": [[0, 0], [1, 0], [1, 1], [0, 1]]}


@pytest.fixture
def run(saccade, blob_model, tmp_path):
    def run(config, *args, command="run"):
        path = tmp_path / "run.yaml"
        whole = {"model": {"path": blob_model}, "device": "cpu", **config}
        path.write_text(json.dumps(whole, default=str))
        return saccade(command, "-c", path, *args)

    return run


@pytest.fixture
def crop(tmp_path):
    """In RGB, the patch with a red rim that the blob model finds in still.bmp."""
    patch = np.full((41, 106, 3), (255, 0, 0), np.uint8)
    noise = np.random.default_rng(3).integers(0, 256, (5, 12, 3), np.uint8)
    patch[2:-2, 2:-2] = cv2.resize(noise, (102, 37), interpolation=cv2.INTER_NEAREST)
    pixels = np.full((320, 320, 3), 128, np.uint8)
    pixels[50:91, 70:176] = patch
    cv2.imwrite(str(tmp_path / "still.bmp"), pixels[..., ::-1])
    return patch


def parse(result):
    assert result.returncode == 0, result.stderr
    return records.parse(result.stdout)


def answers(run, device, stages):
    stages = [{**stage, "precision": "fp32"} for stage in stages]
    config = {"device": device, "classifiers": stages, "sources": ["still.bmp"]}
    (frame,) = records.frames(parse(run(config)))
    return frame["detections"][0]["attributes"]


def infer(path, tensor):
    return onnxruntime.InferenceSession(path).run(None, {"x": tensor[None]})[0][0]


def test_readers_agree_with_their_makers_decoding(run, crop, device, tmp_path):
    p = Pack(13, x=["n", 16, 32, 3])
    pixels = p("Transpose", p("Mul", p("Cast", "x", to=1), 1 / 255), perm=[0, 3, 1, 2])
    cells = p("Reshape", p.conv(pixels, 3, 37, (16, 4), strides=[16, 4], pads=[0] * 4), [0, 37, 8])
    logits = p("Mul", p("Transpose", cells, perm=[0, 2, 1]), 9.0)
    slots = save(p, p("Softmax", logits), tmp_path / "slots.onnx")
    p = Pack(13, x=["n", 3, 48, "w"])
    cells = p("Reshape", p.conv("x", 3, 5, (48, 2), strides=[48, 2], pads=[0] * 4), [0, 5, -1])
    logits = p("Mul", p("Transpose", cells, perm=[0, 2, 1]), 4.0)
    ctc = save(p, p("Softmax", logits), tmp_path / "ctc.onnx", character="a\n京\n_\n")

    rows = infer(slots, cv2.resize(crop, (32, 16)))
    # The first slot's symbol is made the empty one.
    symbols = list(ALPHABET)
    symbols[rows[0].argmax()], symbols[-1] = "_", symbols[rows[0].argmax()]
    kept = [row for row in rows if symbols[row.argmax()] != "_"]
    expected = {"slots": ("".join(symbols[row.argmax()] for row in kept), kept)}
    stages = [{"name": "slots", "path": slots, "alphabet": "".join(symbols)}]

    line = np.zeros((3, 48, 320), np.float32)
    width = math.ceil(48 * crop.shape[1] / crop.shape[0])
    line[..., :width] = cv2.resize(crop, (width, 48))[..., ::-1].transpose(2, 0, 1) / 127.5 - 1
    runs = [next(run) for _, run in itertools.groupby(infer(ctc, line), np.argmax)]
    kept = [row for row in runs if row.argmax() != 0]
    assert 3 < len(kept) < len(runs) < 100
    expected["ctc"] = ("".join("?a京_ "[row.argmax()] for row in kept), kept)
    stages.append({"name": "ctc", "path": ctc})

    assert answers(run, device, stages) == {
        name: {"text": text, "score": pytest.approx(np.max(rows, 1).mean(), abs=0.003)}
        for name, (text, rows) in expected.items()
    }


def test_each_sigmoid_that_applies_is_a_label_and_may_start_a_chain(run, crop, device, tmp_path):
    def write(name, ending):
        p = Pack(13, x=[1, 3, 8, 8])
        gate = p("Sigmoid", p("Flatten", "x"))
        logits = p("Gemm", gate, np.zeros((192, 3)), np.array([0.5, 2.0, -1.0]))
        names = json.dumps(["hat", "bag", "coat"])
        return save(p, p(ending, logits), tmp_path / f"{name}.onnx", names=names)

    hat, bag, coat = (round(1 / (1 + math.exp(-logit)), 4) for logit in (0.5, 2, -1))
    best = {"label": "bag", "class": 1, "score": bag}
    shares, logits = write("shares", "Sigmoid"), write("logits", "Identity")
    stages = [
        {"name": "wears", "path": shares},
        {"name": "logits", "path": logits, "task": "multilabel", "confidence": 0.2},
        {"name": "hat", "path": shares, "task": "classify", "after": "wears", "classes": "HAT"},
        {"name": "coat", "path": shares, "after": "wears", "classes": "coat"},
    ]
    assert answers(run, device, stages) == {
        "wears": {**best, "labels": {"hat": hat, "bag": bag}},
        "logits": {**best, "labels": {"hat": hat, "bag": bag, "coat": coat}},
        "hat": best,
    }


def test_a_crop_is_resized_and_trimmed_as_its_config_says(run, crop, device, tmp_path):
    image = pytest.importorskip("PIL.Image")
    timm = {"input_size": [3, 16, 16], "crop_pct": 0.9, "mean": [0], "std": [1]}
    plain = {"image_mean": 0, "image_std": 1}
    centre = {**plain, "do_center_crop": True, "crop_size": 16}
    # The file beside it, then the filter, the resized size and the corner that its package has.
    cases = [
        ({"pretrained_cfg": timm}, 3, (43, 17), (14, 0)),
        (
            {"pretrained_cfg": {**timm, "crop_mode": "squash", "crop_pct": 0.82}},
            3,
            (19, 19),
            (2, 2),
        ),
        ({"pretrained_cfg": {**timm, "interpolation": "bilinear"}}, 2, (43, 17), (14, 0)),
        ({**plain, "size": 16, "crop_pct": 0.82, "resample": 3}, 3, (49, 19), (16, 1)),
        ({**centre, "size": {"shortest_edge": 64}, "resample": 3}, 3, (165, 64), (74, 24)),
        ({**centre, "size": {"width": 21, "height": 20}, "resample": 2}, 2, (21, 20), (2, 2)),
    ]
    stages = []
    for index, (config, *_) in enumerate(cases):
        (folder := tmp_path / str(index)).mkdir()
        name = "config.json" if "pretrained_cfg" in config else "preprocessor_config.json"
        (folder / name).write_text(json.dumps(config))
        p = Pack(13, pixel_values=[1, 3, "h", "w"])
        same = p("Conv", "pixel_values", np.eye(3).reshape(3, 3, 1, 1))
        path = save(p, p("Flatten", same), folder / "model.onnx")
        stages.append({"name": f"case {index}", "path": path, "task": "embed"})
    found = answers(run, device, stages)
    for index, (_, resample, size, (left, top)) in enumerate(cases):
        resized = np.asarray(image.fromarray(crop).resize(size, resample), float)
        levels = resized[top : top + 16, left : left + 16].transpose(2, 0, 1).ravel()
        vector = np.array(found[f"case {index}"]["vector"])
        assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-4)
        gaps = np.abs(vector * np.linalg.norm(levels) - levels)
        assert gaps.max() < 1.5, index
        assert (gaps > 0.5).mean() < 0.05, index


def test_a_plate_is_found_voted_on_and_carried_everywhere(run, blob_model, device, tmp_path):
    readings = [None, 1, 0, 0, 0, 1, None, 0, 1, 1]
    plates.write_clip(tmp_path / "a.avi", readings)
    plate, number = plates.chain(blob_model, tmp_path)
    look = {"name": "look", "path": tint.write(tmp_path / "tint.onnx"), "task": "embed"}
    config = {
        "device": device,
        "classifiers": [plate, {**number, "refresh": 0}, {**look, "refresh": 0.2}],
        "sources": [
            {"name": "a", "url": "a.avi", "zones": [ZONE]},
            {"name": "b", "url": "a.avi", "classifiers": ["number"]},
        ],
    }
    sinks = [{"type": "stdout"}, {"path": "rows.csv"}, {"path": "saved.jsonl"}]
    found = parse(run({**config, "sinks": sinks}))
    said = [frame["detections"][0].get("attributes", {}) for frame in records.frames(found)]
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig", newline="") as rows:
        assert [json.loads(row["attributes"] or "{}") for row in csv.DictReader(rows)] == said
    for source, with_vectors in (("a", [0, 5]), ("b", [])):
        said = [f["detections"][0].get("attributes", {}) for f in records.frames(found, source)]
        assert [index for index, each in enumerate(said) if "look" in each] == with_vectors
        texts = [each.get("number", {}).get("text") for each in said]
        assert texts[:2] + texts[3:9] == [None, TEXTS[1]] + [TEXTS[0]] * 6
        assert [each.get("plate", {}).get("box") for each in said] == [
            None if reading is None else pytest.approx(plates.plate_box(index), abs=2)
            for index, reading in enumerate(readings)
        ]
    last = records.of_type(found, "event")[-1]
    assert (last["kind"], list(last["attributes"])) == ("exit", ["plate", "number"])
    replayed = parse(run(config, tmp_path / "saved.jsonl", command="replay"))
    assert [event.get("attributes") for event in records.of_type(replayed, "event")] == [
        event.get("attributes") for event in records.of_type(found, "event")
    ]


def test_a_plates_box_moves_with_its_car_and_its_text_is_in_the_history(
    start_daemon, blob_model, tmp_path
):
    clip = plates.write_clip(tmp_path / "a.avi", [0] * 6)
    source = {"name": "gate", "url": clip, "zones": [ZONE]}
    idle = {"name": "idle", "url": clip, "loop": True, "fps": 1, "classifiers": []}
    stages = plates.chain(blob_model, tmp_path)
    daemon = start_daemon({"sources": [source, idle], "classifiers": stages})

    def search(text):
        return daemon.get(f"/api/v1/history?attribute={text}").json()["events"]

    daemon.wait_until(lambda: len(search("ab1")) == 2 and daemon.records("source", "gate"))
    assert search(TEXTS[1]) == []
    assert [each["crops"] for each in daemon.get("/api/v1/status").json()["classifiers"]] == [1, 1]
    last = daemon.records("frame", "gate")[-1]["detections"][0]["attributes"]
    assert last["plate"]["box"] == pytest.approx(plates.plate_box(5), abs=2)


def test_the_trackers_embedder_sees_every_box_and_is_in_no_record(run, device, tmp_path):
    plates.write_clip(tmp_path / "a.avi", [0] * 5)
    tracker = {"appearance": tint.write(tmp_path / "tint.onnx")}
    config = {"device": device, "tracker": tracker, "sources": ["a.avi"]}
    result = run(config, "-o", tmp_path / "out.jsonl")
    assert "tracker.appearance: 5 crops in" in result.stderr
    written = (tmp_path / "out.jsonl").read_text()
    assert written.count('"track":1') == 5
    assert not any(word in written for word in ("attributes", "classifiers", "vector"))
    assert run(config, "-o", tmp_path / "out.jsonl", "--resume").returncode == 0
    assert "a vector of 2 numbers" in run({**config, "device": "cpu"}, command="check").stdout
    tint.write(tracker["appearance"], softmax=True)
    assert "tracker.appearance" in run(config, "-o", tmp_path / "out.jsonl", "--resume").stderr


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"alphabet": None}, "it does not say what its symbols are; set its `alphabet`"),
        ({"alphabet": "ABC"}, "its alphabet has 3 symbols"),
        ({"alphabet": ALPHABET[:-1]}, "with _ for an empty slot"),
        ({"task": "classify"}, "only a text reader has an `alphabet`"),
        ({"task": "embed", "alphabet": None}, "an embedder gives one row"),
        ({"after": "wrong"}, "no classifier above it has that name"),
        ({"after": "number"}, "which gives neither a box nor a label"),
        ({"classes": "car"}, "its `classes` are labels of plate, which has none named car"),
    ],
)
def test_what_cannot_be_settled_is_refused(run, blob_model, crop, tmp_path, keys, message):
    stages = plates.chain(blob_model, tmp_path)
    stages.append({**stages[1], "name": "wrong", **keys})
    config = {"classifiers": stages, "sources": ["still.bmp"]}
    for result in (run(config), run(config, command="check")):
        assert result.returncode == 2
        assert message in result.stdout + result.stderr


def test_model_show_knows_a_reader(saccade, tmp_path):
    shown = saccade("model", "show", plates.write_reader(tmp_path / "reader.onnx")).stdout
    assert "none: it is a text reader" in shown
    assert "set its `alphabet`" in shown
