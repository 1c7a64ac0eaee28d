"""`saccade tune` and `saccade bench pipeline`, with awkward sources and with Ctrl-C."""

import json
import os
import signal
import subprocess

import cv2
import numpy as np
import pytest

import red_clips

PATIENCE = 60
BOTH = pytest.mark.parametrize("command", [["tune"], ["bench", "pipeline"]], ids=" ".join)


@pytest.fixture
def clip(tmp_path):
    return red_clips.write(tmp_path / "clip.avi", frames=30)


@pytest.fixture
def start(saccade, blob_model, tmp_path):
    processes = []

    def call(*args):
        flags = ["--model", blob_model, "--device", "cpu", "--json", "report.json"]
        command = [saccade.path, *map(str, [*args, *flags])]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(command, env=saccade.environment(), cwd=tmp_path, **streams)
        processes.append(process)
        return process

    yield call
    for process in processes:
        process.kill()
        process.wait()


def interrupt_at(process, text):
    assert any(text in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    return output


@BOTH
def test_a_pipe_is_refused_wherever_it_is_listed(start, clip, tmp_path, command):
    os.mkfifo(tmp_path / "pipe.mp4")
    process = start(*command, *[clip] * 30, "pipe.mp4")
    _, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 1
    assert "pipe.mp4: a benchmark reads its sources many times" in errors


@BOTH
def test_a_file_that_is_cut_short_is_named_once(start, clip, command):
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    # Long enough for a slow machine to reach the cut within the first step.
    process = start(*command, clip.name, "--seconds", 60)
    output, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, output) == (1, "")
    (line,) = [line for line in errors.splitlines() if "error" in line]
    assert "clip.avi: " in line


def test_an_interrupted_ladder_keeps_its_finished_steps(start, clip, tmp_path):
    process = start("bench", "pipeline", clip, "--seconds", 0.5, "--repeats", 1)
    assert "Interrupted" in interrupt_at(process, "measuring opencv")
    report = json.loads((tmp_path / "report.json").read_text())
    assert [line["key"] for line in report["tables"]["ladder"]["lines"]] == ["opencv"]


def test_an_interrupted_search_prints_its_best_so_far(start, clip, tmp_path):
    process = start("tune", clip, "--trial-seconds", 0.5, "--exhaustive")
    output = interrupt_at(process, "batch auto, lanes auto: ")
    assert "# Interrupted" in output
    assert "pipeline:\n  batch: auto\n" in output
    assert list(json.loads((tmp_path / "report.json").read_text())["tables"]) == ["search"]


def test_very_slow_cameras_do_not_stall_a_trial(start, clip):
    process = start("tune", clip, "--seconds", 2, "--fps", 0.01, "--latency-ms", 5000)
    output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    assert "Tuned for a p99 latency" in output


def test_a_still_picture_counts_no_cameras(start, tmp_path):
    cv2.imwrite(str(tmp_path / "still.jpg"), np.full((128, 160, 3), 128, np.uint8))
    output, errors = start("tune", "still.jpg", "--seconds", 1).communicate(timeout=PATIENCE)
    assert "the sources state no frame rate" in output, errors
    assert "Cameras like" not in output
