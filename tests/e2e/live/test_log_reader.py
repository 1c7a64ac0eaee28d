"""Nothing waits for whoever reads standard error."""

import contextlib
import os
import pty
import re
import subprocess
import termios
import urllib.request

import pytest

import red_clips
from receivers import reserve_port, wait_until

PATIENCE = 90


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return red_clips.write(tmp_path_factory.mktemp("clips") / "clip.avi")


@pytest.fixture
def full_pipe():
    """Its ends, with no room for another byte."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    with open(reader, "rb") as reading, open(writer, "wb") as writing:
        yield reading, writing


@pytest.fixture
def start(saccade, blob_model, tmp_path):
    with contextlib.ExitStack() as stack:

        def call(log, *args):
            command = [saccade.path, "run", "--model", blob_model, "--device", "cpu", *args]
            command += ["-o", "out.jsonl", "--set", "state_folder=state"]
            process = subprocess.Popen(command, env=saccade.environment(), cwd=tmp_path, stderr=log)
            stack.callback(stack.enter_context(process).kill)
            return process

        yield call


def test_a_daemon_starts_works_and_stops_unread(start, full_pipe, clip, tmp_path):
    with reserve_port() as holder:
        address = "{}:{}".format(*holder.getsockname())
        sets = ["--set", "source_defaults.loop=true", "--set", f"http.listen={address}"]
        process = start(full_pipe[1], clip, *sets)
        output = tmp_path / "out.jsonl"
        wait_until(lambda: output.exists() and output.read_text().count("\n") > 10, "records")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{address}/metrics") as reply:
        assert re.search(rb"^saccade_log_dropped_lines_total 0$", reply.read(), re.M)
    process.terminate()
    assert process.wait(PATIENCE) == 0


def test_an_error_ends_the_program_unread(start, full_pipe):
    assert start(full_pipe[1], "--set", "nonsense=1").wait(PATIENCE) == 2


def test_a_stopped_terminal_does_not_stop_a_run(start, clip, tmp_path):
    ours, theirs = pty.openpty()
    termios.tcflow(theirs, termios.TCOOFF)
    assert start(theirs, clip).wait(PATIENCE) == 0
    assert '"state":"done"' in (tmp_path / "out.jsonl").read_text()
    os.close(ours)
    os.close(theirs)
