"""A daemon's files and standard output."""

import contextlib
import fcntl
import subprocess

import pytest

import records
import red_clips
from receivers import wait_until


def count_lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


@pytest.fixture
def start_camera(saccade, blob_model, tmp_path):
    """Starts a looping clip in tmp_path, with small pipes for its output and its log."""
    clip = red_clips.write(tmp_path / "clip.avi")
    with contextlib.ExitStack() as stack:

        def start(sinks):
            settings = ["source_defaults.loop=true", "http.listen=127.0.0.1:0", f"sinks={sinks}"]
            run = [saccade.path, "run", clip, "--model", blob_model, "--device", "cpu"]
            process = subprocess.Popen(
                run + [word for setting in settings for word in ("--set", setting)],
                cwd=tmp_path,
                env=saccade.environment(),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, 4096)
            return process

        yield start


def test_a_pipe_that_nobody_reads_holds_up_neither_the_camera_nor_the_end(start_camera, tmp_path):
    process = start_camera("[{type: stdout}, {path: out.jsonl}]")
    wait_until(lambda: count_lines(tmp_path / "out.jsonl") > 40, "more than the pipe holds")
    process.terminate()
    assert process.wait(90) == 0
    printed = records.parse(process.stdout.read().decode())
    written = records.read(tmp_path / "out.jsonl")
    assert printed == written[: len(printed)]
    assert (
        f"stdout: dropped {len(written) - len(printed)} records" in process.stderr.read().decode()
    )


def test_a_closed_pipe_ends_a_daemon_that_has_no_other_output(start_camera):
    process = start_camera("[{type: stdout}]")
    process.stdout.readline()
    process.stdout.close()
    assert process.wait(90) == 1
    assert b"standard output: cannot write: Broken pipe" in process.stderr.read()


def test_files_rotate_by_time_and_a_restart_appends(start_camera, tmp_path):
    for runs in (1, 2):
        process = start_camera("[{path: all.jsonl}, {path: logs/a.jsonl, rotate_minutes: 0.01}]")
        goal = len(list(tmp_path.glob("logs/*"))) + 3
        wait_until(lambda goal=goal: len(list(tmp_path.glob("logs/*"))) >= goal, "rotation")
        process.terminate()
        assert process.wait(90) == 0
        whole = records.read(tmp_path / "all.jsonl")
        assert len(records.of_type(whole, "run")) == runs
    parts = [records.read(path) for path in sorted(tmp_path.glob("logs/*"))]
    assert all(part[0]["type"] == "run" for part in parts)
    assert [frame for part in parts for frame in records.frames(part)] == records.frames(whole)
