"""`saccade run`: transfer modes, the closing summary and the trace."""

import collections
import json
import re
import signal
import subprocess
import time

import pytest

import records
import red_clips

VARIANTS = [
    ["transfer=pageable"],
    ["transfer=managed"],
    ["transfer=mapped"],
    ["transfer=managed", "prefetch=false"],
    ["write_combined=true", "completion=callback"],
    ["transfer=mapped", "write_combined=true", "graph=false"],
    ["transfer=pageable", "graph=false", "completion=callback"],
    ["transfer=managed", "graph=false"],
    ["host_memory_mb=1"],
]


@pytest.fixture
def clip(tmp_path):
    return red_clips.write(tmp_path / "clip.avi", frames=30)


@pytest.fixture
def run(saccade, blob_model, tmp_path):
    def call(*args, device="cpu", status=0):
        result = saccade("run", "--model", blob_model, "--device", device, *args, cwd=tmp_path)
        assert result.returncode == status, (args, result.stderr)
        return result

    return call


def read_rows(path):
    """Each row's slices by its group and name, having checked that they nest."""
    events = json.loads(path.read_text(encoding="utf-8"))["traceEvents"]
    groups = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    rows = collections.defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            rows[groups[event["pid"]], names[event["tid"]]].append(event)
    for slices in rows.values():
        ends = []
        for event in slices:
            ends = [end for end in ends if end > event["ts"]]
            assert all(event["ts"] + event["dur"] <= end for end in ends), event
            ends.append(event["ts"] + event["dur"])
    return rows


def frames_in(slices, stage):
    return sum(event["args"]["frames"] for event in slices if event["name"] == stage)


def test_every_transfer_mode_gives_the_same_records(run, clip, device):
    if device == "cpu":
        result = run(clip, "--transfer", "mapped")
        assert result.stderr.count("the transfer settings have no effect") == 1
        assert "no effect" not in run(clip).stderr
        return

    def analyse(settings):
        flags = [word for setting in settings for word in ("--set", f"pipeline.{setting}")]
        result = run(clip, "--decoder", "cpu", "--set", "pipeline.batch=4", *flags, device=device)
        assert re.search(r"copies: [1-9].* up", result.stderr), (settings, result.stderr)
        return records.frames(records.parse(result.stdout))

    expected = analyse([])
    assert [len(frame["detections"]) for frame in expected] == [1] * 30
    assert [settings for settings in VARIANTS if analyse(settings) != expected] == []


def test_the_trace_and_the_summary_hold_every_stage(run, clip, tmp_path, device):
    odd = red_clips.write(tmp_path / "plain.avi").rename(tmp_path / 'a "b"\\\n\udcff.avi')
    flags = ["--decoder", "cpu", "--set", "pipeline.batch=4", "--trace", "new/trace.json"]
    summary = run(clip.name, odd.name, *flags, device=device).stderr
    rows = read_rows(tmp_path / "new/trace.json")

    assert frames_in(rows["sources", "clip.avi"], "decode") == 30
    assert frames_in(rows["sources", 'a "b"\\\n\ufffd.avi'], "decode") == 10
    written = [frames_in(row, "write") for (group, _), row in rows.items() if group == "sinks"]
    assert sum(written) == 40
    groups = dict.fromkeys(["preprocess", "network", "postprocess", "compute"], "lanes")
    if device == "cuda":
        groups = dict.fromkeys([*groups, "upload", "download"], "streams")
    for stage, group in {**groups, "batch": "lanes"}.items():
        counts = [frames_in(slices, stage) for row, slices in rows.items() if row[0] == group]
        assert sum(counts) == 40, stage
        assert stage == "compute" or re.search(rf"{stage} +[\d.]+ +[\d.]+ +\d+%", summary), summary
    assert len(re.findall(r"bottleneck: (decoder|bus|GPU|CPU|sink) ", summary)) == 1
    assert ("hidden behind compute" in summary) == (device == "cuda")


def test_annotation_is_timed(saccade, blob_model, clip, tmp_path):
    flags = ["--device", "cpu", "--annotate", "out.mp4", "--trace", "trace.json"]
    result = saccade("run", clip, "--model", blob_model, *flags, cwd=tmp_path)
    if "no H.264 encoder" in result.stderr:
        pytest.skip("no H.264 encoder")
    slices = read_rows(tmp_path / "trace.json")["sinks", "out.mp4"]
    for stage in ("draw", "encode"):
        assert frames_in(slices, stage) == 30
        assert re.search(rf"{stage} +[\d.]+ +\d+%", result.stderr)


@pytest.mark.parametrize("path", [".", "clip.avi/trace.json"])
def test_a_trace_path_that_cannot_be_written_is_refused_first(run, clip, tmp_path, path):
    result = run(clip, "--trace", path, "-o", "out.jsonl", status=2)
    assert f"--trace {path}: cannot write" in result.stderr
    assert not (tmp_path / "out.jsonl").exists()


def test_a_trace_that_cannot_be_written_fails_alone(run, clip):
    result = run(clip, "--trace", "/dev/full", status=1)
    assert "/dev/full: cannot write" in result.stderr
    assert len(records.frames(records.parse(result.stdout))) == 30


def test_a_blocked_pipe_is_named_and_an_interrupt_keeps_the_trace(saccade, blob_model, tmp_path):
    clip = red_clips.write(tmp_path / "long.avi", frames=1000)
    padding = f"source_defaults.tags.padding={'x' * 20_000}"
    command = [saccade.path, "run", clip, "--model", blob_model, "--device", "cpu"]
    command += ["--set", padding, "--trace", tmp_path / "trace.json"]
    with subprocess.Popen(
        command, env=saccade.environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert any(b"finishing the batches" in line for line in process.stderr)
        summary = process.communicate(timeout=60)[1].decode()
    assert process.returncode == 0
    assert "bottleneck: sink" in summary
    assert "the program that reads the records" in summary
    assert 0 < frames_in(read_rows(tmp_path / "trace.json")["sources", str(clip)], "decode") < 1000


def test_a_pool_past_its_budget_says_so_and_loses_nothing(run, tmp_path):
    picture = tmp_path / "large.ppm"
    picture.write_bytes(b"P6 1000 1000 255\n" + bytes(3_000_000))
    result = run(picture, picture, "--set", "pipeline.host_memory_mb=1")
    assert result.stderr.count("has used its budget of 1.0 MB (pipeline.host_memory_mb)") == 1
    assert re.search(r"host pool: .* [1-9][\d.]* MB overflowed", result.stderr)
    assert len(records.frames(records.parse(result.stdout))) == 2
    assert " 0 B overflowed" in run(picture).stderr
