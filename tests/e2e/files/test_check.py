"""`saccade check`, against a real RTSP server."""

import contextlib
import json
import os
import re
import socket
import subprocess
import threading
import urllib.parse

import pytest

import red_clips
from cameras import FFMPEG, HOST, PASSWORD, USERNAME
from tools import has_gpu

ZONE = {"name": "porch", "points": [[0, 0], [1, 0], [1, 1]]}


class Report:
    def __init__(self, result):
        self.status = result.returncode
        self.text = result.stdout + result.stderr
        *self.lines, self.totals = result.stdout.splitlines()

    def about(self, subject):
        """The one line about it, as its first word and its text."""
        pattern = re.compile(rf"(\w+) +{re.escape(subject)}: (.*)")
        (found,) = filter(None, map(pattern.fullmatch, self.lines))
        return found[1], found[2]

    def expect(self, subject, word, *parts):
        found, text = self.about(subject)
        assert found == word, self.text
        assert all(part in text for part in parts), self.text


@pytest.fixture
def check(saccade, blob_model, tmp_path):
    def run(config, *args, device="cpu"):
        base = {"model": {"path": blob_model}, "device": device, "http": {"listen": "off"}}
        path = tmp_path / "saccade.yaml"
        path.write_text(json.dumps(base | config, default=str, indent=1))
        folders = {"SACCADE_CACHE": tmp_path / "cache", "SACCADE_STATE": tmp_path / "state"}
        return Report(saccade("check", "-c", path, *args, env=folders, timeout=120))

    return run


@contextlib.contextmanager
def closed_port():
    with socket.socket() as holder:
        holder.bind((HOST, 0))
        yield holder.getsockname()[1]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_sound_config_passes_and_nothing_changes(
    check, media_server, camera_clip, tmp_path, device
):
    (tmp_path / "old.jsonl").write_text('{"type":"run","id":"kept"}\n')
    red_clips.write(tmp_path / "clips/a.avi")
    with media_server.publish(camera_clip, protected=True) as camera:
        door = {"name": "door", "url": camera.url(), "username": USERNAME, "password": PASSWORD}
        config = {
            "sources": [door | {"zones": [ZONE | {"evidence": ["clip"]}]}, {"url": "clips"}],
            "sinks": [{"type": "file", "path": name} for name in ("old.jsonl", "new/a.jsonl")],
            "http": {"listen": f"{HOST}:0"},
        }
        before = contents(tmp_path)
        report = check(config, device=device)
    assert (report.status, report.totals) == (0, "0 problems, 0 warnings"), report.text
    report.expect("source door", "ok", "h264", "160x128", "NVDEC" if device == "cuda" else "CPU")
    report.expect("source clips/a.avi", "ok", "160x128", "25 frames/s")
    for subject in ("config", "model", "rules", "state folder", "evidence", "http"):
        report.expect(subject, "ok")
    (tmp_path / "saccade.yaml").unlink()
    assert contents(tmp_path) == before


def test_each_kind_of_bad_camera_is_told_apart(check, media_server, camera_clip, tmp_path):
    sound = tmp_path / "sound.m4a"
    subprocess.run([*FFMPEG, "-f", "lavfi", "-i", "sine=r=8000:d=2", sound], check=True)
    wrong = "wr0ng pa/ss"
    with (
        media_server.publish(camera_clip, protected=True) as locked,
        media_server.publish(sound) as radio,
        closed_port() as port,
    ):
        sources = {
            "down": {"url": locked.url(port=port, credentials=True)},
            "wrong": {"url": locked.url(), "username": USERNAME, "password": wrong},
            "mistyped": {"url": radio.url() + "-typo"},
            "radio": {"url": radio.url()},
            "good": {"url": locked.url(credentials=True)},
        }
        config = {"sources": [{"name": name, **keys} for name, keys in sources.items()]}
        report = check(config, "--log-level", "debug")
    assert (report.status, report.totals) == (1, "4 problems, 0 warnings"), report.text
    report.expect("source down", "PROBLEM", "unreachable")
    report.expect("source wrong", "PROBLEM", "login refused")
    report.expect("source mistyped", "PROBLEM", "no such stream")
    report.expect("source radio", "PROBLEM", "no video")
    report.expect("source good", "ok")
    for secret in (PASSWORD, wrong):
        assert secret not in urllib.parse.unquote(report.text)


def test_silent_cameras_are_waited_for_together(check):
    """The server holds every connection until it has them all."""
    count = 6
    with socket.create_server((HOST, 0)) as server:
        server.settimeout(60)
        waited = []

        def serve():
            with contextlib.ExitStack() as stack:
                held = [stack.enter_context(server.accept()[0]) for _ in range(count)]
                waited.append(len(held))
                server.close()

        urls = [f"rtsp://{HOST}:{server.getsockname()[1]}/{index}" for index in range(count)]
        thread = threading.Thread(target=serve)
        thread.start()
        report = check({"source_defaults": {"open_timeout": 100}}, *urls)
        thread.join()
    assert waited == [count]
    assert [line.split()[2] for line in report.lines[-count:]] == [f"{url}:" for url in urls]
    assert report.status == 1


def test_every_fault_is_reported_and_the_worst_sets_the_status(check, tmp_path):
    (tmp_path / "model.onnx").write_text("not a model")
    (tmp_path / "plain").write_text("")
    with socket.create_server((HOST, 0)) as taken:
        config = {
            "model": {"path": "model.onnx"},
            "tracker": {"enabled": False},
            "sources": [{"url": "absent.mp4", "zones": [ZONE]}],
            "sinks": [{"type": "file", "path": "plain/out.jsonl"}],
            "state_folder": "plain",
            "http": {"listen": f"{HOST}:{taken.getsockname()[1]}"},
        }
        report = check(config, device="cuda:63")
    assert (report.status, report.totals) == (2, "7 problems, 0 warnings"), report.text
    report.expect("device cuda:63", "PROBLEM", "device: cpu")
    report.expect("model", "PROBLEM", "not an ONNX model")
    report.expect("rules of absent.mp4", "PROBLEM", "porch", "tracker")
    report.expect("output", "PROBLEM", "Not a directory")
    report.expect("state folder", "PROBLEM", "state_folder")
    report.expect("http", "PROBLEM", "in use")
    report.expect("source absent.mp4", "PROBLEM", "No such file")


def test_a_class_that_the_model_lacks_gets_one_line_for_all_sources(check, tmp_path):
    clips = [red_clips.write(tmp_path / f"{name}.avi") for name in "abc"]
    report = check({"source_defaults": {"zones": [ZONE | {"classes": ["unicorn"]}]}}, *clips)
    assert report.status == 2
    report.expect(f"rules of {clips[0]} and 2 more", "PROBLEM", "unicorn")


def test_a_bad_config_names_its_line_and_the_device_is_still_checked(check):
    report = check({"pipeline": {"lanez": 2}}, "--device", "cpu")
    assert report.status == 2
    report.expect("config", "PROBLEM", "saccade.yaml:10", "lanez")
    report.expect("device", "ok")


def test_each_card_of_a_list_gets_a_line(check):
    report = check({}, device=["cuda:62", "cuda:63"])
    assert report.status == 2
    for subject in ("device cuda:62", "device cuda:63"):
        report.expect(subject, "PROBLEM")


def test_an_output_may_not_replace_a_source(check, tmp_path):
    clip = red_clips.write(tmp_path / "a.avi")
    report = check({}, clip, "-o", clip)
    assert report.status == 2
    report.expect("run", "PROBLEM", "a.avi")
    report.expect(f"source {clip}", "ok")


def test_sources_that_the_api_added_are_checked_too(saccade, start_daemon, tmp_path):
    clip = red_clips.write(tmp_path / "clips/a.avi")
    daemon = start_daemon({"http": {"allowed_folders": [clip.parent]}})
    body = {"name": "added", "url": clip, "loop": True}
    assert daemon.request("POST", "/api/v1/sources", body).status == 201
    assert daemon.stop() == 0
    Report(saccade("check", "-c", daemon.config_path)).expect("source added", "ok", "160x128")

    (stored,) = daemon.state_folder.glob("*.json")
    stored.write_text("{")
    report = Report(saccade("check", "-c", daemon.config_path))
    assert report.status == 1
    report.expect("stored sources", "PROBLEM", stored.name)


def test_a_pipe_is_left_unread(check, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    report = check({"sources": [{"url": "pipe"}]})
    assert report.status == 0
    report.expect("source pipe", "warning", "not checked")


def test_a_new_machine_gets_warnings_and_no_download(saccade, tmp_path):
    report = Report(saccade("check", env={"SACCADE_CACHE": tmp_path / "cache"}))
    assert report.status == 0
    report.expect("model", "warning", "saccade model get yolox-s")
    report.expect("sources", "warning")
    if not has_gpu():
        report.expect("device", "warning", "CPU")
    assert contents(tmp_path) == {}
