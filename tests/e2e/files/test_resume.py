"""`--resume` after real kills."""

import json
import os
import random
import shutil
import subprocess
import time

import cv2
import numpy as np
import pytest

import records
import red_clips
from receivers import wait_until

CLIPS = 120


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Every tenth has no detections, and two differ only in bytes that are not UTF-8."""
    folder = tmp_path_factory.mktemp("archive")
    kinds = [red_clips.write(folder / f"{frames}.avi", frames) for frames in (2, 3, 9)]
    (folder / "clips").mkdir()
    for index in range(CLIPS - 2):
        if index % 10 == 0:
            cv2.imwrite(str(folder / "clips" / f"{index:03}.png"), np.zeros((64, 64, 3), np.uint8))
        else:
            shutil.copy(kinds[index % 3], folder / "clips" / f"{index:03}.avi")
    for name in (b"0\xe8.avi", b"0\xe9.avi"):
        shutil.copy(kinds[0], folder / "clips" / os.fsdecode(name))
    return folder / "clips"


def command(clips, blob_model, *more):
    fixed = ["--device", "cpu", "--set", "pipeline.batch=1", "--set", "pipeline.max_open_sources=4"]
    return ["run", clips, "--model", blob_model, *fixed, *more]


def three_sinks(folder):
    sinks = [
        {"path": "all.jsonl"},
        {"path": "rows.csv"},
        {"path": "ends.jsonl", "records": "source"},
    ]
    return "sinks=" + json.dumps([{**sink, "path": str(folder / sink["path"])} for sink in sinks])


def content(folder):
    """Each file's lines but the `run` record, in an order that interleaving does not change."""
    lines = {path.name: path.read_bytes().splitlines(True) for path in folder.glob("[!.]*")}
    return {name: sorted(each[name == "all.jsonl" :]) for name, each in lines.items()}


def size_of(path):
    return path.stat().st_size if path.exists() else 0


def test_kills_at_any_moment_lose_and_double_nothing(saccade, blob_model, clips, tmp_path):
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    assert saccade(*command(clips, blob_model, "--set", three_sinks(whole))).returncode == 0
    total = size_of(whole / "all.jsonl")
    arguments = command(clips, blob_model, "--set", three_sinks(killed))
    seeded = random.Random(7)
    for turn, share in enumerate(sorted(seeded.uniform(0.02, 0.8) for _ in range(8))):
        process = subprocess.Popen(
            [saccade.path, *arguments, *(["--resume"] if turn else [])],
            env=saccade.environment(),
            stderr=subprocess.PIPE,
        )
        with process:
            if turn % 3 == 2:
                # This line comes just before the files are surveyed and cut.
                next(line for line in process.stderr if b"running" in line)
                time.sleep(seeded.uniform(0, 0.003))
            else:
                goal = share * total
                wait_until(lambda goal=goal: size_of(killed / "all.jsonl") > goal, "records")
            process.kill()
    last = saccade(*arguments, "--resume")
    assert last.returncode == 0, last.stderr
    assert "resuming: 0 " not in last.stderr
    assert content(killed) == content(whole)
    found = records.read(killed / "all.jsonl")
    assert [record["type"] for record in found].count("run") == 1
    assert found[0]["type"] == "run"

    before = {path: path.read_bytes() for path in killed.iterdir()}
    again = saccade(*arguments, "--resume")
    assert again.returncode == 0, again.stderr
    assert f"{CLIPS} sources are already done" in again.stderr
    assert {path: path.read_bytes() for path in killed.iterdir()} == before


def test_a_failed_source_runs_again_and_a_first_run_may_resume(saccade, blob_model, tmp_path):
    folder, output = tmp_path / "clips", tmp_path / "out.jsonl"
    red_clips.write(folder / "a.avi", 3)
    (folder / "b.avi").write_text("still being copied")
    arguments = command(folder, blob_model, "-o", output, "--resume")
    assert saccade(*arguments).returncode == 1
    red_clips.write(folder / "b.avi", 4)
    assert saccade(*arguments).returncode == 0
    found = records.read(output)
    ends = [(end["state"], end["frames"]) for end in records.of_type(found, "source")]
    assert ends == [("done", 3), ("done", 4)]
    assert len(records.frames(found)) == 7


def test_what_cannot_be_resumed_is_refused_and_left_alone(saccade, blob_model, clips, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("mine\n")
    for more, cause in [([], "standard output"), (["-o", notes], "Saccade did not write it")]:
        result = saccade(*command(clips, blob_model, "--resume", *more))
        assert (result.returncode, result.stdout) == (2, "")
        assert cause in result.stderr
    assert notes.read_text() == "mine\n"


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_each_frame_counts_once_whatever_becomes_of_its_file(saccade, blob_model, tmp_path, output):
    path, clip = tmp_path / output, red_clips.write(tmp_path / "clips/a.avi", 3)
    (tmp_path / "link").symlink_to("clips")

    def resume(source, cwd=tmp_path):
        result = saccade(*command(source, blob_model, "-o", path, "--resume"), cwd=cwd)
        return result.returncode, path.read_text().count("blob,") + path.read_text().count('"blob"')

    assert resume("clips") == resume("link") == resume("a.avi", cwd=clip.parent) == (0, 3)
    red_clips.write(clip, 5)
    assert resume("./link/../clips") == (0, 5)
    before = path.read_bytes()
    clip.write_text("no longer a video")
    assert resume("clips") == (1, 5)
    assert path.read_bytes() == before


def test_only_settings_that_change_results_are_refused(saccade, blob_model, tmp_path):
    clip, output = red_clips.write(tmp_path / "a.avi", 2), tmp_path / "out.jsonl"
    (tmp_path / "labels.txt").write_text("red\nother\n")
    (tmp_path / "classes.txt").write_text("red\r\nother")
    line = {"name": "gate", "from": [0.5, 0], "to": [0.5, 1]}
    first = {"model.labels": "labels.txt", "source_defaults.lines": [line]}

    def run(changes, *more, name="run"):
        settings = [f"--set={key}={json.dumps(to)}" for key, to in {**first, **changes}.items()]
        arguments = command(clip, blob_model, "-o", output, *settings, *more)[1:]
        return saccade(name, *arguments, cwd=tmp_path)

    assert run({}).returncode == 0
    written = output.read_bytes()
    (tmp_path / "others.txt").write_text("blue\nother\n")
    for key, value in {
        "source_defaults.fps": 5,
        "source_defaults.max_frames": 1,
        "source_defaults.keyframes_only": True,
        "source_defaults.lines": [{**line, "debounce": 1}],
        "model.confidence": 0.77,
        "model.classes": ["red"],
        "model.labels": "others.txt",
        "tracker.keep_lost": 9,
    }.items():
        refused = run({key: value}, "--resume")
        assert refused.returncode == 2
        assert f"`{key.removeprefix('source_defaults.')}`" in refused.stderr
    checked = run({"source_defaults.fps": 5}, "--resume", name="check")
    assert checked.returncode == 2
    assert "`fps` was its default, and is 5 now" in checked.stdout
    harmless = {
        "model.confidence": float(records.read(output)[0]["settings"]["model.confidence"]),
        "model.labels": "classes.txt",
        "pipeline.lanes": 1,
        "source_defaults.tags": {"batch": "2"},
    }
    assert run({}, "--resume", name="check").returncode == 0
    assert "1 sources are already done" in run(harmless, "--resume").stderr
    assert output.read_bytes() == written
