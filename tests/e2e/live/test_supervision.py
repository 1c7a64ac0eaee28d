"""Signals, reloads, systemd and fatal faults, with looping files for cameras."""

import json
import os
import signal
import socket
import time

import onnx
import pytest

import blob
import records
import red_clips


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return red_clips.write(tmp_path_factory.mktemp("clips") / "red.avi", 25)


def cameras(clip, *names, **keys):
    return [{"name": name, "url": clip, "loop": True, "fps": 5, **keys} for name in names]


def states(daemon, source):
    return [record["state"] for record in daemon.records("source", source)]


def reload(daemon, config=None, refused=False):
    outcome = "the reload is refused" if refused else "reloaded "
    count = daemon.log.count(outcome)
    daemon.reload(config)
    daemon.wait_for_log(outcome, count + 1)


def save_model(path, labels):
    model = blob.build()
    del model.metadata_props[:]
    onnx.helper.set_model_props(model, {"names": str(dict(enumerate(labels)))})
    onnx.save(model, path)
    return path


def labels_of(frames):
    return [frame["detections"][0]["label"] for frame in frames]


def test_sigterm_ends_each_camera_with_every_frame_counted(start_daemon, clip, device):
    daemon = start_daemon({"device": device, "sources": cameras(clip, "a", "b")})
    daemon.wait_for_frames("a", 3)
    daemon.wait_for_frames("b", 1)
    assert daemon.stop() == 0
    for name in "ab":
        assert states(daemon, name) == ["connecting", "running", "stopped"]
        end = daemon.records("source", name)[-1]
        assert end["analysed"] == len(daemon.records("frame", name))
        assert end["skipped"] > 0
        parts = ("analysed", "skipped", "dropped", "undecoded")
        assert end["received"] == sum(end[part] for part in parts)
    assert "cameras' frames:" in daemon.log


def test_a_reload_restarts_only_what_changed(start_daemon, clip):
    daemon = start_daemon({"sources": cameras(clip, "same", "changed", "gone")})
    for name in ("same", "changed", "gone"):
        daemon.wait_for_frames(name)
    changed = cameras(clip, "changed", fps=20, tags={"site": "north"})
    reload(daemon, {"sources": cameras(clip, "same", "new") + changed})
    daemon.wait_for_frames("new")
    daemon.wait_until(lambda: "tags" in daemon.records("frame", "changed")[-1])
    daemon.wait_until(lambda: states(daemon, "gone")[-1] == "stopped")
    assert states(daemon, "same") == ["connecting", "running"]
    assert states(daemon, "changed") == ["connecting", "running", "stopped", *states(daemon, "new")]
    assert daemon.records("source", "gone")[-1]["cause"] == "removed"
    assert daemon.log.count("running blob") == 1


def test_a_bad_file_leaves_the_running_state_alone(start_daemon, clip, tmp_path):
    good = {"sources": cameras(clip, "a"), "sinks": [{"type": "stdout"}]}
    other = {**good, "sources": cameras(clip, "b")}
    zone = {"name": "z", "points": [[0, 0], [1, 0], [1, 1]], "classes": ["unicorn"]}
    blobs = {**zone, "classes": ["blob"]}
    daemon = start_daemon(good)
    for bad, cause in [
        ({**other, "pipeline": {"bach": 2}}, "did you mean batch"),
        ({**other, "model": {"path": tmp_path / "absent.onnx"}}, "absent.onnx"),
        ({**other, "sinks": [{"type": "file", "path": clip / "under-a-file"}]}, "under-a-file"),
        ({**other, "sinks": [{"type": "file", "path": clip}]}, "overwrite"),
        ({**good, "sources": cameras(clip, "b", zones=[zone])}, "unicorn"),
        ({"model": {"classes": ["other"]}, "sources": cameras(clip, "b", zones=[blobs])}, "blob"),
        ({**other, "http": {"listen": "0.0.0.0:0"}}, "token"),
        ({**other, "state_folder": tmp_path}, "restart"),
    ]:
        reload(daemon, bad, refused=True)
        errors = [line for line in daemon.log.splitlines() if " error: " in line]
        assert cause in errors[-2]
    daemon.config_path.write_text("sources: [")
    reload(daemon, refused=True)
    daemon.config_path.unlink()
    reload(daemon, refused=True)
    daemon.wait_for_frames("a", 2)
    assert states(daemon, "a") == ["connecting", "running"]
    assert not states(daemon, "b")
    assert daemon.stop() == 0


def test_a_changed_model_is_swapped_in_with_no_frame_lost(start_daemon, clip, tmp_path, device):
    path = save_model(tmp_path / "model.onnx", ["first", "other"])
    config = {"device": device, "model": {"path": path}, "sources": cameras(clip, "a", fps=None)}
    config["pipeline"] = {"max_lag_ms": 60_000}
    # On the CPU a busy machine would drop frames with or without a swap.
    config["sources"][0]["realtime"] = device == "cuda"
    daemon = start_daemon(config)
    daemon.wait_for_frames("a", 3)
    save_model(path, ["second", "other"])
    reload(daemon)
    daemon.wait_until(lambda: labels_of(daemon.records("frame"))[-1] == "second")
    assert daemon.stop() == 0
    frames = daemon.records("frame")
    assert [frame["frame"] for frame in frames] == list(range(len(frames)))
    assert labels_of(frames) == sorted(labels_of(frames))
    assert labels_of(frames)[0] == "first"
    assert states(daemon, "a") == ["connecting", "running", "stopped"]
    assert len(daemon.records("model")) == 1


def test_a_changed_decoder_restarts_the_cameras(start_daemon, clip, device):
    config = {"device": device, "sources": cameras(clip, "a")}
    daemon = start_daemon(config)
    daemon.wait_for_frames("a")
    reload(daemon, {**config, "pipeline": {"decoder": "cpu"}})
    daemon.wait_until(lambda: states(daemon, "a").count("running") == 2)
    daemon.wait_for_frames("a", 2)
    assert daemon.stop() == 0


def test_a_reload_changes_sinks_with_no_record_lost(start_daemon, clip, tmp_path):
    def config(name):
        sinks = [{"type": "stdout"}, {"type": "file", "path": tmp_path / name}]
        return {"sources": cameras(clip, "a"), "sinks": sinks}

    daemon = start_daemon(config("first.jsonl"))
    for name in ("second.jsonl", "first.jsonl"):
        daemon.wait_for_frames("a", 2)
        reload(daemon, config(name))
    assert daemon.stop() == 0
    texts = [(tmp_path / name).read_text() for name in ("first.jsonl", "second.jsonl")]
    filed = records.of_type(records.parse("".join(texts)), "frame")
    assert sorted(filed, key=lambda frame: frame["frame"]) == daemon.records("frame")
    assert len(daemon.records("run")) == 1


def test_a_watched_file_reloads_by_itself(start_daemon, clip):
    daemon = start_daemon({"watch": True, "sources": cameras(clip, "a")})
    daemon.write_config({"watch": True, "sources": cameras(clip, "b")})
    daemon.wait_for_frames("b")
    assert daemon.log.count("reloaded ") == 1


def test_a_daemon_outlives_its_last_camera(start_daemon, clip):
    daemon = start_daemon({"sources": cameras(clip, "a")})
    reload(daemon, {"sources": []})
    daemon.wait_until(lambda: "stopped" in states(daemon, "a"))
    reload(daemon, {"sources": cameras(clip, "b")})
    daemon.wait_for_frames("b")


def test_a_reload_retries_a_failed_source_and_the_failure_is_forgotten(
    start_daemon, clip, tmp_path
):
    late = tmp_path / "late.avi"
    daemon = start_daemon({"sources": [*cameras(clip, "a"), {"name": "late", "url": late}]})
    daemon.wait_until(lambda: states(daemon, "late") == ["failed"])
    late.write_bytes(clip.read_bytes())
    for _ in range(2):
        reload(daemon)
        daemon.wait_until(lambda: states(daemon, "late") == ["failed", "done"])
    assert daemon.stop() == 0
    assert len(daemon.records("frame", "late")) == 25


def test_a_source_from_the_api_does_not_block_a_reload(start_daemon, clip):
    config = {"http": {"allowed_folders": [clip.parent]}}
    daemon = start_daemon(config)
    line = {"name": "gate", "from": [0.5, 0], "to": [0.5, 1]}
    body = cameras(clip, "a", lines=[line])[0]
    assert daemon.request("POST", "/api/v1/sources", body).status == 201
    reload(daemon, {**config, "tracker": {"enabled": False}})
    assert daemon.get("/api/v1/sources/a").json()["state"] == "refused"
    reload(daemon, config)
    daemon.wait_for_frames("a", 2)


def test_a_run_of_files_that_gets_a_camera_keeps_its_records(start_daemon, clip, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    sources = [{"name": "file", "url": clip}, {"name": "pipe", "url": pipe}]
    daemon = start_daemon({"sources": sources})
    daemon.wait_until(lambda: states(daemon, "file") == ["done"])
    reload(daemon, {"sources": sources + cameras(clip, "a")})
    daemon.wait_for_frames("a", 2)
    assert daemon.stop() == 0
    assert len(daemon.records("frame", "file")) == 25
    # The sink was opened again, as one that never makes a camera wait.
    assert len(daemon.records("run")) == 2


def test_a_run_of_files_serves_http_once_a_reload_asks(start_daemon, clip, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    sources = [{"name": "file", "url": clip}, {"name": "pipe", "url": pipe}]
    daemon = start_daemon({"sources": sources, "http": None}, ready=False)
    daemon.wait_until(lambda: states(daemon, "file") == ["done"])
    assert "listening" not in daemon.log
    reload(daemon, {"sources": sources})
    assert daemon.get("/api/v1/sources/file").json()["frames"]["analysed"] == 25
    reload(daemon, {"sources": sources + cameras(clip, "a")})
    daemon.wait_until(lambda: '"running"' in daemon.get("/api/v1/events/recent?source=a").text)
    assert daemon.stop() == 0


def test_cameras_end_at_max_frames(saccade, blob_model, clip):
    sets = ("--set", "source_defaults.loop=true", "--set", "http.listen=off")
    result = saccade("run", clip, "--model", blob_model, "--max-frames", 4, *sets)
    assert result.returncode == 0, result.stderr
    found = records.parse(result.stdout)
    assert len(records.of_type(found, "frame")) == 4
    assert found[-1]["state"] == "done"


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_of_readiness_health_reloads_and_the_end(start_daemon, clip, abstract):
    name = f"saccade-test-{os.getpid()}"
    path = f"\0{name}" if abstract else f"/tmp/{name}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path)
        systemd.settimeout(90)
        env = {"NOTIFY_SOCKET": path.replace("\0", "@"), "WATCHDOG_USEC": 1_500_000}

        def next_news():
            while (message := systemd.recv(1000)) == b"WATCHDOG=1":
                pass
            return message

        try:
            daemon = start_daemon({"sources": cameras(clip, "a")}, env=env, ready=False)
            assert systemd.recv(1000) == b"READY=1"
            assert daemon.get("/readyz").status == 200
            assert [systemd.recv(1000) for _ in range(2)] == [b"WATCHDOG=1"] * 2
            daemon.reload()
            assert next_news().startswith(b"RELOADING=1\nMONOTONIC_USEC=")
            assert next_news() == b"READY=1"
            daemon.signal(signal.SIGTERM)
            assert next_news() == b"STOPPING=1"
            assert daemon.wait() == 0
        finally:
            if not abstract:
                os.unlink(path)


def test_a_hung_lane_ends_the_process(start_daemon, clip):
    # A batch of the blob model cannot take less than this for ever.
    pipeline = {"lane_timeout": 0.001, "lanes": 16}
    sources = cameras(clip, "a", "b", "c", fps=None, realtime=False)
    daemon = start_daemon({"pipeline": pipeline, "sources": sources}, ready=False)
    assert daemon.wait() == 1
    assert "a lane hangs" in daemon.log


def test_a_suspended_process_is_not_taken_for_hung(start_daemon, clip):
    sources = cameras(clip, "a", fps=None, realtime=False)
    daemon = start_daemon({"pipeline": {"lane_timeout": 2}, "sources": sources})
    daemon.wait_for_frames("a", 3)
    daemon.signal(signal.SIGSTOP)
    time.sleep(2.5)
    daemon.signal(signal.SIGCONT)
    daemon.wait_for_frames("a", 10)
    assert daemon.stop() == 0


def test_every_log_line_can_be_json(start_daemon, clip):
    config = {"log": {"format": "json", "level": "debug"}, "sources": cameras(clip, 'a "b"\\')}
    daemon = start_daemon(config)
    daemon.wait_for_frames('a "b"\\')
    reload(daemon, {**config, "devise": "cpu"}, refused=True)
    assert daemon.stop() == 0
    lines = [json.loads(line) for line in daemon.log.splitlines()]
    assert {"info", "error"} <= {line["level"] for line in lines}


def test_one_card_named_twice_shares_the_sources(saccade, start_daemon, blob_model, clip, device):
    if device == "cpu":
        pytest.skip("a list of devices takes cards")
    daemon = start_daemon({"device": ["cuda:0", "cuda:0"], "sources": cameras(clip, *"abcd")})
    for name in "abcd":
        daemon.wait_for_frames(name, 2)
    listed = daemon.get("/api/v1/sources").json()["sources"]
    assert sorted(source["device"] for source in listed) == [0, 0, 1, 1]
    assert daemon.stop() == 0
    assert set(labels_of(daemon.records("frame"))) == {"blob"}

    twice = ("--set", "device=[cuda:0, cuda:0]")
    result = saccade("run", *[clip] * 6, "--model", blob_model, *twice)
    assert result.returncode == 0, result.stderr
    assert labels_of(records.of_type(records.parse(result.stdout), "frame")) == ["blob"] * 150
