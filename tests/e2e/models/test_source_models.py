"""Sources with models, classes and confidences of their own, in one process."""

import hashlib
import itertools
import json
import os
import shutil
from collections import defaultdict

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import records
import red_clips
import tint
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


def save_deep_model(path, depth):
    """A detector of any size, which holds `depth` tensors as large as its input at once."""
    nodes = []

    def add(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [str(len(nodes))], **attributes))
        return nodes[-1].output[0]

    def blur(picture):
        return add("Conv", picture, "weights", pads=[1] * 4)

    held = ["images"]
    for _ in range(depth):
        held.append(blur(held[-1]))
    total = held.pop()
    while held:
        total = blur(add("Add", total, held.pop()))
    nothing = add("MatMul", add("Reshape", add("GlobalMaxPool", total), "flat"), "zeros")
    rows = add("Add", nothing, "rows")
    constants = {
        "weights": np.full((3, 3, 3, 3), 1 / 54, np.float32),
        "flat": np.array([1, 1, 3]),
        "zeros": np.zeros((3, 6), np.float32),
        "rows": np.zeros((1, 9, 6), np.float32),
    }
    graph = helper.make_graph(
        nodes,
        "deep",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, "h", "w"])],
        [helper.make_tensor_value_info(rows, TensorProto.FLOAT, [1, 9, 6])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return {"path": str(path), "family": "yolov5"}


def move_weights_out(path):
    """Gives the file that they are then in."""
    location = path.with_suffix(".weights")
    options = {"location": location.name, "size_threshold": 100}
    onnx.save(onnx.load(path), path, save_as_external_data=True, **options)
    return location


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


def test_a_network_stays_until_the_api_removes_its_last_source(
    start_daemon, clip, pets, plates, tmp_path
):
    daemon = start_daemon({"model": pets, "http": {"allowed_folders": [tmp_path]}})
    for name, keys in [("a", {}), ("b", {"classes": ["plate"]}), ("c", {"classes": ["plate"]})]:
        assert daemon.request("POST", SOURCES, camera(name, clip, {**plates, **keys})).status == 201
    for name in "ab":
        assert daemon.request("DELETE", path_of(name)).status == 204
        daemon.wait_for_frames("c", 2)
        wait_for_labels(daemon, "c", "plate")
    assert daemon.log.count("running plates.onnx") == 1
    assert daemon.request("DELETE", path_of("c")).status == 204
    assert loaded(daemon) == ["pets.onnx"]


def test_a_model_is_told_by_its_weights_too(start_daemon, clip, tmp_path):
    paths, weights = {}, {}
    for name, scores in [("old", PETS), ("new", {**PETS, "dog": [0.9]})]:
        (tmp_path / name).mkdir()
        paths[name] = tmp_path / name / "pets.onnx"
        save_model(paths[name], scores)
        weights[name] = move_weights_out(paths[name])
    # As in a cache that keeps equal files once.
    paths["new"].unlink()
    paths["new"].symlink_to(paths["old"])
    old, new = ({"path": path, "family": "yolov5"} for path in paths.values())
    classifier = tint.write(tmp_path / "tint.onnx")
    tints = move_weights_out(classifier)
    config = {
        "model": old,
        "classifiers": [{"name": "tint", "path": classifier, "min_side": 1}],
        "sources": [camera("a", clip), camera("b", clip, new)],
    }
    daemon = start_daemon(config)
    wait_for_labels(daemon, "a", "cat cat dog")
    wait_for_labels(daemon, "b", "dog cat cat")

    def compiled_after_reload():
        reload(daemon, config)
        return daemon.log.count("running pets"), daemon.log.count("classifier tint is")

    assert compiled_after_reload() == (2, 1)
    before = weights["old"].stat()
    shutil.copy(weights["new"], weights["old"])
    os.utime(weights["old"], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert compiled_after_reload() == (3, 1)
    wait_for_labels(daemon, "a", "dog cat cat")
    tints.write_bytes(bytes(tints.stat().st_size))
    assert compiled_after_reload() == (3, 2)

    def is_undecided():
        detection = daemon.records("frame", "a")[-1]["detections"][0]
        return detection.get("attributes", {}).get("tint", {}).get("score") == 0.5

    daemon.wait_until(is_undecided, "the classifier's new weights")


def test_a_network_too_large_for_memory_costs_only_its_own_source(
    start_daemon, clip, pets, plates, tmp_path
):
    config = {
        "model": pets,
        "pipeline": {"lanes": 16},
        "http": {"allowed_folders": [tmp_path]},
        "sources": [camera("a", clip)],
    }
    daemon = start_daemon(config)
    huge = {**save_deep_model(tmp_path / "deep.onnx", 256), "size": [8192, 8192]}
    reply = daemon.request("POST", SOURCES, camera("b", clip, huge))
    assert reply.status == 400
    assert "b: 16 lane(s) need " in reply.text

    # One that was stored, and whose file has grown, holds up neither a reload nor the next source.
    small = save_model(tmp_path / "grows.onnx", PETS)
    for name, model in [("b", small), ("c", plates)]:
        assert daemon.request("POST", SOURCES, camera(name, clip, model)).status == 201
    grown = onnx.load(huge["path"])
    helper.set_model_props(grown, {"imgsz": "[8192, 8192]"})
    onnx.save(grown, small["path"])
    reload(daemon, {**config, "model": {**pets, "classes": ["dog"]}})
    assert "that is free" in wait_for_state(daemon, "b", "refused")["cause"]
    wait_for_labels(daemon, "a", "dog")
    assert listed(daemon)["c"]["model"] == identity(plates)
    assert loaded(daemon) == ["pets.onnx", "plates.onnx"]
    assert daemon.stop() == 0


def test_a_large_input_has_longer_before_its_lane_counts_as_hung(
    start_daemon, clip, pets, tmp_path
):
    large = {**save_deep_model(tmp_path / "deep.onnx", 1), "size": [2048, 1024]}
    config = {
        "model": pets,
        "pipeline": {"lane_timeout": 0.001, "lanes": 2},
        "sources": [camera("a", clip, large, realtime=False)],
    }
    daemon = start_daemon(config, ready=False)
    assert daemon.wait() == 1
    assert "its batch has taken over 0.002 s" in daemon.log
