"""Sources with models, classes and confidences of their own, in one process."""

import hashlib
import itertools
import json
import shutil
from collections import defaultdict

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import records
import red_clips
from api_helpers import LINE, SOURCES, listed, metrics, path_of, reload, wait_for_state

PETS = {"cat": [0.7, 0.6], "dog": [0.4], "bird": [0.2]}


def save_model(path, scores):
    """A detector that finds boxes of these labels and scores, side by side, in any picture."""
    rows = []
    for index, values in enumerate(scores.values()):
        for score in values:
            rows.append([4 + 6 * len(rows), 16, 4, 4, score, *np.eye(len(scores))[index]])
    rows = np.array([rows], np.float32)
    constants = {
        "flat": np.array([1, 1, -1]),
        "zeros": np.zeros((3 * 32 * 32, rows.shape[2]), np.float32),
        "rows": rows,
    }
    graph = helper.make_graph(
        [
            helper.make_node("Reshape", ["images", "flat"], ["pixels"]),
            helper.make_node("MatMul", ["pixels", "zeros"], ["nothing"]),
            helper.make_node("Add", ["nothing", "rows"], ["output0"]),
        ],
        "constant",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 32, 32])],
        [helper.make_tensor_value_info("output0", TensorProto.FLOAT, rows.shape)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, {"names": repr(dict(enumerate(scores)))})
    onnx.save(model, path)
    return {"path": str(path), "family": "yolov5"}


@pytest.fixture
def clip(tmp_path):
    return red_clips.write(tmp_path / "red.avi", 6)


@pytest.fixture
def pets(tmp_path):
    return save_model(tmp_path / "pets.onnx", PETS)


@pytest.fixture
def plates(tmp_path):
    return save_model(tmp_path / "plates.onnx", {"plate": [0.3], "sign": [0.8]})


@pytest.fixture
def command(saccade, clip, tmp_path):
    """Runs a command on a config with one source for each of these `model` sections."""

    def run(models, *args, name="run", **config):
        sources = [{"name": key, "url": clip, "model": model} for key, model in models.items()]
        path = tmp_path / "config.yaml"
        whole = {"device": "cpu", "sources": sources, **config}
        path.write_text(json.dumps(whole, default=str))
        return saccade(name, "-c", path, *args)

    return run


def labels_of(frame):
    return " ".join(detection["label"] for detection in frame["detections"])


def found_in(result):
    """For each source, the labels that every one of its frames has."""
    assert result.returncode == 0, result.stderr
    seen = defaultdict(list)
    for frame in records.of_type(records.parse(result.stdout), "frame"):
        seen[frame["source"]].append(labels_of(frame))
    assert all(each == each[:1] * 6 for each in seen.values()), seen
    return {source: each[0] for source, each in seen.items()}


def identity(model):
    with open(model["path"], "rb") as file:
        digest = hashlib.sha256(file.read()).hexdigest()
    return {"name": model["path"].rpartition("/")[2], "sha256": digest}


def camera(name, clip, model=None, **keys):
    return {"name": name, "url": clip, "loop": True, "model": model, **keys}


def loaded(daemon):
    return [model["name"] for model in daemon.get("/api/v1/status").json()["models"]]


def wait_for_labels(daemon, source, labels):
    def latest():
        return [labels_of(frame) for frame in daemon.records("frame", source)[-1:]]

    daemon.wait_until(lambda: latest() == [labels], f"{labels} in {source}")


@pytest.mark.parametrize("tracker", [True, False])
def test_sources_share_an_engine_and_keep_their_own_boxes(command, pets, tmp_path, device, tracker):
    models = {
        "plain": None,
        "wider": {"classes": [], "confidence": 0.15, "max_detections": 9},
        "narrower": {"classes": ["Dog"]},
        "linked": {"path": tmp_path / "link.onnx", "confidence": 0.5},
        "fewer": {"max_detections": 1},
        # The cats are weak boxes here, and outscore the dog.
        "by class": {"class_confidence": {"cat": 0.9}, "max_detections": 1},
    }
    (tmp_path / "link.onnx").symlink_to(pets["path"])
    model = {**pets, "classes": ["cat", "dog"], "max_detections": 2}
    result = command(models, model=model, device=device, tracker={"enabled": tracker})
    assert found_in(result) == {
        "plain": "cat cat",
        "wider": "cat cat dog bird",
        "narrower": "dog",
        "linked": "cat cat",
        "fewer": "cat",
        "by class": "dog",
    }
    assert result.stderr.count("running ") == 1


def test_records_and_traces_name_another_network(command, pets, plates, tmp_path, device):
    model = {**pets, "confidence": 0.5, "classes": ["cat"]}
    trace = tmp_path / "trace.json"
    result = command(
        {"a": None, "b": plates, "c": plates}, "--trace", trace, model=model, device=device
    )
    assert found_in(result) == {"a": "cat cat", "b": "sign plate", "c": "sign plate"}
    assert result.stderr.count("running ") == 2
    assert '"lane ' in trace.read_text()
    assert '"plates.onnx for b lane ' in trace.read_text()
    run, *rest = records.parse(result.stdout)
    assert run["model"] == identity(pets)
    for record in rest:
        assert record.get("model") == (None if record["source"] == "a" else identity(plates))


def test_tune_searches_for_the_network_of_the_most_sources(command, pets, plates):
    limits = ("--seconds", 0.5, "--trial-seconds", 0.02, "--set", "pipeline.lanes=1")
    result = command({"a": None, "b": plates, "c": plates}, *limits, name="tune", model=pets)
    assert result.returncode == 0, result.stderr
    assert "tuning for that of b, which 2 of 3 use" in result.stderr


def test_the_default_model_is_not_fetched_when_no_source_uses_it(command, pets, plates):
    assert found_in(command({"a": pets, "b": plates})) == {"a": "cat cat dog", "b": "sign plate"}


@pytest.mark.parametrize("name", ["run", "check"])
def test_a_mistake_names_its_source(command, pets, plates, tmp_path, name):
    cats = {"lines": [{**LINE, "classes": ["cat"]}]}
    eight = {str(index): {"iou": index / 10} for index in range(7)} | {"odd": {"iou": 0.9}}
    for models, defaults, cause in [
        ({"odd": {"path": tmp_path / "absent.onnx"}}, {}, "absent.onnx"),
        ({"odd": {"class_confidence": {"cot": 0.5}}}, {}, "no label 'cot'"),
        ({"fine": None, "odd": plates}, cats, "no class named cat"),
        ({"fine": None, "odd": {"classes": ["dog"]}}, cats, "no class named cat"),
        (eight, {}, "at most 8 networks"),
    ]:
        result = command(models, name=name, model=pets, source_defaults=defaults)
        assert result.returncode == 2
        lines = (result.stdout + result.stderr).splitlines()
        assert any("odd: " in line and cause in line for line in lines), lines


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_resume_holds_each_source_to_its_model(command, pets, plates, tmp_path, output):
    path = tmp_path / output
    assert command({"a": None, "b": plates}, "-o", path, model=pets).returncode == 0
    written = path.read_bytes()
    for models, source in [({"a": plates, "b": plates}, "a"), ({"a": None, "b": None}, "b")]:
        result = command(models, "-o", path, "--resume", model=pets)
        assert result.returncode == 2
        assert f"{source} was analysed with another model" in result.stderr
    result = command({"a": None, "b": plates, "c": plates}, "-o", path, "--resume", model=pets)
    assert "2 sources are already done" in result.stderr
    assert path.read_bytes().startswith(written)
    assert path.read_text().count("sign") == 2 * 6


def test_reloads_move_a_camera_between_models_with_no_frame_lost(
    start_daemon, clip, pets, plates, tmp_path, device
):
    def config(model, run=pets):
        sources = [camera("a", clip, model), camera("b", clip, {"confidence": 0.75})]
        return {
            "device": device,
            "model": run,
            "pipeline": {"max_lag_ms": 60_000},
            "sources": sources,
        }

    daemon = start_daemon(config(None))
    wait_for_labels(daemon, "a", "cat cat dog")
    reload(daemon, config({"classes": ["dog"]}))
    wait_for_labels(daemon, "a", "dog")
    reload(daemon, config(plates))
    wait_for_labels(daemon, "a", "sign plate")
    assert loaded(daemon) == ["pets.onnx", "plates.onnx"]
    assert listed(daemon)["a"]["model"] == identity(plates)

    daemon.reload(config({"path": clip}))
    daemon.wait_for_log("the reload is refused")
    save_model(tmp_path / "plates.onnx", {"tag": [0.8], "other": []})
    reload(daemon, config(plates))
    wait_for_labels(daemon, "a", "tag")
    # The source that only has a confidence follows the run's model.
    reload(daemon, config(None, run=plates))
    wait_for_labels(daemon, "b", "tag")
    assert loaded(daemon) == ["plates.onnx"]
    assert daemon.stop() == 0
    assert daemon.log.count("running pets") == 1
    assert daemon.log.count("running plates") == 2
    for name, expected in [("a", ["cat cat dog", "dog", "sign plate", "tag"]), ("b", ["", "tag"])]:
        frames = daemon.records("frame", name)
        assert [frame["frame"] for frame in frames] == list(range(len(frames)))
        assert [labels for labels, _ in itertools.groupby(map(labels_of, frames))] == expected


def test_the_api_loads_keeps_and_frees_a_model(start_daemon, clip, pets, plates, tmp_path):
    config = {"model": pets, "http": {"allowed_folders": [tmp_path]}}
    daemon = start_daemon(config)
    threads = daemon.usage()["threads"]
    body = camera("a", clip, {**plates, "path": "plates.onnx"})
    assert daemon.request("POST", SOURCES, body).json()["model"] == identity(plates)
    wait_for_labels(daemon, "a", "sign plate")
    for model, status, cause in [
        ({"path": "red.avi"}, 400, "red.avi"),
        ({"classes": ["cat"]}, 400, "no label 'cat'"),
        ({"path": None, "name": "yolox-s"}, 403, "saccade model get yolox-s"),
    ]:
        reply = daemon.request("PATCH", path_of("a"), {"model": model})
        assert (reply.status, cause in reply.text) == (status, True), reply.text
    patch = {"model": {"class_confidence": {"sign": 0.9}}}
    assert daemon.request("PATCH", path_of("a"), patch).status == 200
    wait_for_labels(daemon, "a", "plate")
    assert [each["state"] for each in daemon.records("source")] == ["connecting", "running"]
    assert metrics(daemon)["saccade_models"] == 2

    assert daemon.stop() == 0
    daemon.start()
    wait_for_labels(daemon, "a", "plate")
    # What runs needs its files only at a reload.
    shutil.move(pets["path"], tmp_path / "moved")
    assert daemon.request("POST", SOURCES, camera("b", clip, {"classes": ["dog"]})).status == 201
    wait_for_labels(daemon, "b", "dog")
    shutil.move(tmp_path / "moved", pets["path"])
    (tmp_path / "plates.onnx").write_text("not a model")
    reload(daemon, config)
    assert "plates.onnx" in wait_for_state(daemon, "a", "refused")["cause"]
    assert loaded(daemon) == ["pets.onnx"]
    assert daemon.request("DELETE", path_of("b")).status == 204
    daemon.wait_until(lambda: daemon.usage()["threads"] <= threads, "the lanes' threads to end")
