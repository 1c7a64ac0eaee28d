"""`skip_still`: frames that have not changed repeat the last boxes."""

import json

import cv2
import numpy as np
import onnx
import pytest

import blob
import records
import tint
import walks
from api_helpers import SOURCES, metrics, path_of, reload

ON = ["--set", "source_defaults.skip_still=true"]
# It stands, walks, stands for two seconds, and leaves.
PATH = [60] * 10 + list(range(70, 170, 10)) + [160] * 50 + [None] * 10


@pytest.fixture
def run(saccade, blob_model, device):
    def run(*arguments):
        result = saccade("run", "--model", blob_model, "--device", device, *arguments)
        assert result.returncode == 0, result.stderr
        assert "skip_still:" not in result.stderr
        result.records = records.parse(result.stdout)
        return result

    return run


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    return walks.write(tmp_path_factory.mktemp("still") / "walk.avi", PATH)


def analysed(frames):
    return [frame["frame"] for frame in frames if "still" not in frame]


def config_file(folder, **config):
    path = folder / "run.yaml"
    path.write_text(json.dumps(config, default=str), encoding="utf-8")
    return path


def write_pictures(path, pictures):
    codec = cv2.VideoWriter_fourcc(*"MJPG")
    writer = cv2.VideoWriter(str(path), cv2.CAP_OPENCV_MJPEG, codec, 25, (320, 192))
    for picture in pictures:
        writer.write(picture.clip(0, 255).astype(np.uint8))
    writer.release()
    return path


@pytest.mark.parametrize("setting", ["lanes=1", "lanes=3", "batch=4", "graph=false"])
def test_changes_and_one_frame_a_second_are_analysed(run, walk, tmp_path, setting):
    sources = [{"name": name, "url": walk} for name in ("one", "two")]
    sources.append({"name": "off", "url": walk, "skip_still": False})
    config = config_file(tmp_path, source_defaults={"skip_still": True}, sources=sources)
    result = run("-c", config, "--set", f"pipeline.{setting}")
    plain = records.frames(result.records, "off")
    assert analysed(plain) == list(range(len(PATH)))
    for name in ("one", "two"):
        frames = records.frames(result.records, name)
        assert analysed(frames) == [0, *range(10, 20), 25, 50, 70, 75]
        assert all(frame.get("still", True) is True for frame in frames)
        for frame, expected in zip(frames, plain, strict=True):
            for box, other in zip(frame["detections"], expected["detections"], strict=True):
                assert box["box"] == pytest.approx(other["box"], abs=0.5)
                assert box["track"] == other["track"] == 1
    assert "still: 130 of those frames (54%)" in result.stderr


def test_it_is_off_by_default(run, walk):
    result = run(walk)
    assert analysed(records.frames(result.records)) == list(range(len(PATH)))
    assert "still:" not in result.stderr


def test_noise_is_still_but_a_small_object_and_a_slow_drift_are_not(run, tmp_path):
    noisy = np.random.default_rng(1).normal(128, 6, (20, 192, 320, 1)).repeat(3, axis=3)
    noisy[12:, 100:106, 150:156] = (0, 0, 255)
    fading = [np.full((192, 320, 3), 100 + 2 * step) for step in range(20)]
    clips = write_pictures(tmp_path / "a.avi", noisy), write_pictures(tmp_path / "b.avi", fading)
    found = run(*clips, *ON).records
    frames = records.frames(found, clips[0])
    assert analysed(frames) == [0, 12]
    assert [len(frame["detections"]) for frame in frames] == [0] * 12 + [1] * 8
    assert analysed(records.frames(found, clips[1])) == [0, 5, 10, 15]


def test_a_new_size_is_analysed(run, tmp_path):
    pictures = [np.full((side, side, 3), 128, np.uint8) for side in [64] * 3 + [96] * 3]
    clip = tmp_path / "sizes.mjpeg"
    clip.write_bytes(b"".join(cv2.imencode(".jpg", picture)[1].tobytes() for picture in pictures))
    frames = records.frames(run(clip, *ON).records)
    assert [frame["width"] for frame in frames] == [64] * 3 + [96] * 3
    assert analysed(frames) == [0, 3]


@pytest.mark.parametrize("tracked", [True, False])
def test_rules_and_classifiers_go_on_through_still_frames(run, walk, tmp_path, tracked):
    zone = {"name": "spot", "points": [[0.4, 0], [0.6, 0], [0.6, 1], [0.4, 1]], "dwell": 1.5}
    source = {"url": walk, "zones": [zone] if tracked else []}
    config = config_file(
        tmp_path,
        tracker={"enabled": tracked},
        classifiers=[{"name": "tint", "path": tint.write(tmp_path / "tint.onnx")}],
        sources=[{**source, "name": "on", "skip_still": True}, {**source, "name": "off"}],
    )
    found = run("-c", config).records
    on, off = (
        [(event["kind"], event["pts"]) for event in records.of_type(found, "event", name)]
        for name in ("on", "off")
    )
    assert on == off
    assert [kind for kind, _ in on] == (["enter", "dwell", "exit"] if tracked else [])
    frames = records.frames(found, "on")[:70]
    assert len(analysed(frames)) == 13
    assert all("tint" in frame["detections"][0]["attributes"] for frame in frames)


def test_the_api_and_a_reload_turn_it_on_and_it_is_counted(start_daemon, device, tmp_path):
    clip = walks.write(tmp_path / "stand.avi", [60] * 10)
    config = {"device": device, "sources": [{"name": "door", "url": clip, "loop": True}]}
    daemon = start_daemon(config)
    daemon.wait_for_frames("door", 5)
    source = daemon.get(path_of("door")).json()
    assert (source["skip_still"], source["frames"]["still"]) == (False, 0)

    reload(daemon, {**config, "source_defaults": {"skip_still": True}})
    series = 'saccade_source_frames_still_total{source="door"}'
    daemon.wait_until(lambda: metrics(daemon).get(series, 0) > 0, "still frames")
    source = daemon.get(path_of("door")).json()
    assert source["skip_still"]
    assert 0 < source["frames"]["still"] < source["frames"]["analysed"]

    reload(daemon, {**config, "http": {"allowed_folders": [tmp_path]}})
    body = {"name": "added", "url": clip, "skip_still": True}
    assert daemon.request("POST", SOURCES, body).status == 201
    daemon.wait_until(lambda: len(daemon.records("frame", "added")) == 10, "the added file")
    assert analysed(daemon.records("frame", "added")) == [0]


def test_no_frame_repeats_the_boxes_of_an_earlier_model(start_daemon, device, tmp_path):
    other = blob.build()
    onnx.helper.set_model_props(other, {"stride": "32", "names": "{0: 'spot', 1: 'other'}"})
    onnx.save(other, tmp_path / "other.onnx")
    clip = walks.write(tmp_path / "stand.avi", [60] * 100)
    source = {"name": "door", "url": clip, "loop": True, "skip_still": True}
    daemon = start_daemon({"device": device, "sources": [source]})
    for model in ({"path": tmp_path / "other.onnx"}, {"confidence": 0.95}, {}):
        daemon.wait_for_frames("door", 3)
        reload(daemon, {"device": device, "sources": [{**source, "model": model}]})
    daemon.wait_for_frames("door", 3)
    frames = daemon.records("frame", "door")
    labels = [[box["label"] for box in frame["detections"]] for frame in frames]
    firsts = [at for at in range(len(frames)) if at == 0 or labels[at] != labels[at - 1]]
    assert [labels[at] for at in firsts] == [["blob"], ["spot"], [], ["blob"]]
    assert not any("still" in frames[at] for at in firsts)
    assert any("still" in frame for frame in frames)
