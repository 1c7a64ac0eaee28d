"""`saccade run` as a process: signals, terminals, full disks and closed pipes."""

import contextlib
import fcntl
import os
import pty
import resource
import signal
import subprocess
import threading
import time

import pytest

import records
import red_clips

PATIENCE = 60


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    """Its records are many times what a small pipe holds, so an unread pipe keeps a run alive."""
    return red_clips.write(tmp_path_factory.mktemp("clips") / "long.avi", frames=1000)


@pytest.fixture
def start(saccade, blob_model, tmp_path):
    processes = []

    def call(*args, model=blob_model, **options):
        command = [saccade.path, "run", "--model", model, "--device", "cpu", *map(str, args)]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0, **options}
        process = subprocess.Popen(command, env=saccade.environment(), cwd=tmp_path, **streams)
        processes.append(process)
        if process.stdout:
            fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, 4096)
        return process

    yield call
    for process in processes:
        process.kill()
        process.wait()


def read_until(stream, text):
    seen = b""
    while text not in seen:
        line = stream.readline()
        assert line, f"the stream ended without {text}: {seen}"
        seen += line
    return seen


def finish(process):
    output, errors = process.communicate(timeout=PATIENCE)
    return (output or b"").decode(), errors.decode()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_closes_every_file_properly(start, long_clip, tmp_path, number):
    process = start(long_clip, "--annotate", "out.mp4")
    early = read_until(process.stdout, b'"frame":3,').decode()
    process.send_signal(number)
    read_until(process.stderr, b"finishing the batches in flight")
    late, errors = finish(process)

    _, *frames, end = records.parse(early + late)
    assert process.returncode == 0
    assert (end["state"], end["cause"], end["frames"]) == ("stopped", "interrupted", len(frames))
    assert [frame["frame"] for frame in frames] == list(range(len(frames)))
    assert red_clips.count_frames(tmp_path / "out.mp4") == len(frames) < 1000
    assert "1 stopped" in errors


def test_a_second_interrupt_ends_a_run_that_cannot_finish(start, long_clip):
    process = start(long_clip)
    read_until(process.stdout, b'"type":"frame"')
    time.sleep(1)
    for _ in range(2):
        time.sleep(0.25)
        assert process.poll() is None
        process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == -signal.SIGINT


def test_an_interrupt_ends_the_wait_for_a_quiet_pipe(start, tmp_path):
    clip = red_clips.write(tmp_path / "clip.avi", frames=200)
    process = start("/dev/stdin", "--annotate", "out.mp4", stdin=subprocess.PIPE)
    content = clip.read_bytes()
    unfinished = content[: content.rindex(b"idx1")]
    writer = threading.Thread(target=process.stdin.write, args=[unfinished], daemon=True)
    writer.start()
    early = read_until(process.stdout, b'"frame":199,').decode()
    process.terminate()
    assert process.wait(PATIENCE) == 0
    assert records.parse(early + process.stdout.read().decode())[-1]["state"] == "stopped"
    assert red_clips.count_frames(tmp_path / "out.mp4") == 200


def test_an_interrupt_ends_the_wait_for_a_pipes_writer(start, tmp_path):
    os.mkfifo(tmp_path / "unwritten")
    process = start("unwritten")
    read_until(process.stdout, b'"type":"run"')
    time.sleep(0.25)
    process.terminate()
    output, _ = finish(process)
    assert process.returncode == 0
    assert records.parse(output)[-1]["state"] == "stopped"


def test_named_pipes_may_get_their_other_ends_late(start, tmp_path):
    clip = red_clips.write(tmp_path / "clip.avi")
    os.mkfifo(tmp_path / "in")
    os.mkfifo(tmp_path / "out")
    process = start("in", "-o", "out")
    read_until(process.stderr, b"running")
    time.sleep(0.25)
    with open(tmp_path / "out") as output:
        time.sleep(0.25)
        assert process.poll() is None
        (tmp_path / "in").write_bytes(clip.read_bytes())
        assert len(records.frames(records.parse(output.read()))) == 10
    assert process.wait(PATIENCE) == 0


def test_an_interrupt_ends_the_wait_for_a_pipes_reader(start, long_clip, tmp_path):
    os.mkfifo(tmp_path / "unread")
    process = start(long_clip, "--set", "sinks=[{type: stdout}, {type: file, path: unread}]")
    read_until(process.stdout, b'"type":"run"')
    process.terminate()
    _, errors = finish(process)
    assert process.returncode == 1
    assert "unread: cannot write: nothing reads the pipe" in errors


@pytest.mark.parametrize("log", [subprocess.PIPE, subprocess.STDOUT], ids=["apart", "same pipe"])
def test_an_interrupt_gives_up_on_a_stalled_reader_alone(start, long_clip, tmp_path, log):
    process = start(long_clip, "--annotate", "out.mp4", stderr=log)
    read_until(process.stdout, b'"frame":3,')
    time.sleep(1)
    process.terminate()
    assert process.wait(PATIENCE) == 1
    assert red_clips.count_frames(tmp_path / "out.mp4") > 3
    if process.stderr:
        assert b"standard output: cannot write: its reader has stalled" in process.stderr.read()


def test_annotated_video_may_not_go_to_a_pipe(start, long_clip, tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    process = start(long_clip, "--annotate", "pipe.mp4")
    _, errors = finish(process)
    assert process.returncode == 2
    assert "pipe.mp4: annotated video cannot go to a pipe" in errors


def test_an_interrupt_while_the_model_loads_leaves_the_output(start, long_clip, tmp_path):
    os.mkfifo(tmp_path / "slow.onnx")
    (tmp_path / "out.jsonl").write_text("precious")
    process = start(long_clip, "-o", "out.jsonl", model="slow.onnx")
    with open(tmp_path / "slow.onnx", "wb"):
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == -signal.SIGTERM
    assert (tmp_path / "out.jsonl").read_text() == "precious"


def test_a_closed_pipe_is_an_error_that_ends_the_run(start, long_clip):
    process = start(long_clip)
    read_until(process.stdout, b'"type":"frame"')
    process.stdout.close()
    assert process.wait(PATIENCE) == 1
    errors = process.stderr.read().decode()
    assert "standard output: cannot write: Broken pipe" in errors
    assert "0 done" in errors


def test_a_full_disk_ends_its_own_sink_alone(start, long_clip):
    sinks = "sinks=[{type: file, path: /dev/full}, {type: stdout}]"
    process = start(long_clip, "--max-frames", 5, "--set", sinks)
    output, errors = finish(process)
    assert process.returncode == 1
    assert "/dev/full: cannot write: No space left on device" in errors
    assert len(records.frames(records.parse(output))) == 5


def test_a_file_that_cannot_grow_ends_in_a_whole_record(start, long_clip, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    process = start(long_clip, "-o", "out.jsonl", preexec_fn=limit_file_size)
    _, errors = finish(process)
    assert process.returncode == 1
    assert "out.jsonl: cannot write: File too large" in errors
    assert records.frames(records.read(tmp_path / "out.jsonl"))


def test_a_failed_annotation_does_not_stop_the_records(start, long_clip, tmp_path):
    (tmp_path / "videos" / "long.annotated.mp4").mkdir(parents=True)
    process = start(long_clip, long_clip, "--max-frames", 20, "--annotate", "videos")
    output, errors = finish(process)
    assert process.returncode == 1
    assert "long.annotated.mp4" in errors
    assert len(records.frames(records.parse(output))) == 40
    assert red_clips.count_frames(tmp_path / "videos" / "long-2.annotated.mp4") == 20


def test_standard_output_may_not_be_a_source(start, tmp_path):
    clip = red_clips.write(tmp_path / "clip.avi")
    before = clip.read_bytes()
    with clip.open("ab") as appended:
        process = start(clip, stdout=appended)
    assert process.wait(PATIENCE) == 2
    assert clip.read_bytes() == before


def test_a_terminal_gets_a_progress_bar_and_then_the_summary(start, long_clip):
    ours, theirs = pty.openpty()
    process = start(long_clip, "--max-frames", 20, "-o", "out.jsonl", stderr=theirs)
    os.close(theirs)
    shown = b""
    # Reading a terminal whose other end has closed is an error, not an end of file.
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while block := terminal.read(4096):
            shown += block
    bars, _, summary = shown.decode().rpartition("\r\033[K")
    assert process.wait(PATIENCE) == 0
    assert "%  0/1 sources" in bars
    assert "1 done" in summary
    assert "%  " not in summary
