"""The source `-`."""

import fcntl
import os
import pty
import shutil
import signal
import socket
import subprocess
import termios
import time

import cv2
import numpy as np
import pytest

import records
import red_clips
from api_helpers import SOURCES
from cameras import FFMPEG

FRAMES = 10

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


@pytest.fixture
def clip(tmp_path):
    def make(name, flags=""):
        plain = red_clips.write(tmp_path / "plain.avi", FRAMES)
        encoding = f"-c:v libx264 -pix_fmt yuv420p {flags}".split()
        subprocess.run([*FFMPEG, "-i", plain, *encoding, tmp_path / name], check=True)
        return tmp_path / name

    return make


@pytest.fixture
def start(saccade, blob_model, tmp_path):
    started = []

    def call(*args, stdin=subprocess.PIPE):
        command = [saccade.path, "run", "--model", blob_model, "--device", "cpu", *args]
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, cwd=tmp_path, env=saccade.environment(), **pipes))
        return started[-1]

    yield call
    for process in started:
        process.kill()


def finish(process, data=None, status=0):
    """Its records, and its log."""
    output, log = (text.decode() for text in process.communicate(data, timeout=120))
    assert process.returncode == status, log
    return records.parse(output), log


def frames_of(process, data=None, name="-"):
    return [{**frame, "source": ""} for frame in records.frames(finish(process, data)[0], name)]


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("a.ts", ""),
        ("a.mkv", "-metadata creation_time=2026-05-04T14:00:00Z"),
        ("a.h264", ""),
        ("a.mp4", "-movflags faststart"),
        ("a.mp4", "-movflags frag_keyframe+empty_moov"),
    ],
)
def test_a_pipe_gives_the_records_of_its_file(start, clip, name, flags):
    data = clip(name, flags).read_bytes()
    expected = frames_of(start(name), name=name)
    assert len(expected) == FRAMES
    assert frames_of(start("-"), data) == expected


def test_a_pipe_takes_jpeg_and_png_and_says_why_not_tiff(start):
    def encoded(extension):
        return cv2.imencode(extension, np.zeros((32, 48, 3), np.uint8))[1].tobytes()

    for extension in (".jpg", ".png"):
        frames = frames_of(start("-"), encoded(extension) * 3)
        assert [frame["width"] for frame in frames] == [48] * 3
    output, _ = finish(start("-"), encoded(".tiff"), status=1)
    assert "cannot be read from a pipe" in output[-1]["cause"]


def test_a_range_of_a_pipe(start, clip):
    frames = frames_of(start("-", "--start", "0.1", "--end", "0.2"), clip("a.ts").read_bytes())
    assert [frame["frame"] for frame in frames] == [3, 4]


def test_a_config_elsewhere_can_read_a_socket(start, clip, tmp_path):
    (tmp_path / "-").mkdir()
    (tmp_path / "-/site.yaml").write_text("sources: [{name: feed, url: '-'}]")
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(clip("a.ts").read_bytes())
        process = start("-c", "./-/site.yaml", stdin=theirs)
    assert len(frames_of(process, name="feed")) == FRAMES


def test_a_redirected_file_is_searched_and_is_never_overwritten(start, clip):
    path = clip("a.mp4")
    before = path.read_bytes()
    with path.open("rb") as file:
        assert len(frames_of(start("-", stdin=file))) == FRAMES
        _, log = finish(start("-", "--annotate", path, "--overwrite", stdin=file), status=2)
    assert "would overwrite the source" in log
    assert path.read_bytes() == before


def wait_until_read(pipe):
    deadline = time.monotonic() + 120
    while fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)) != bytes(4):
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.mark.parametrize("piece", [3, 100])
def test_an_mp4_with_its_index_last_fails_before_the_rest_is_sent(start, clip, piece):
    head = clip("a.mp4").read_bytes()
    head = head[: head.index(b"mdat") + 4]
    process = start("-")
    for at in range(0, len(head), piece):
        wait_until_read(process.stdin)
        os.write(process.stdin.fileno(), head[at : at + piece])
    process.wait(120)
    output, _ = finish(process, status=1)
    assert "index (moov atom) at its end, so it cannot be read from a pipe" in output[-1]["cause"]


def test_an_empty_pipe_fails_and_a_quiet_one_ends_at_a_signal(start):
    output, _ = finish(start("-"), b"", status=1)
    assert output[-1]["cause"] == "the stream is empty"

    process = start("-")
    os.write(process.stdin.fileno(), b"G")
    wait_until_read(process.stdin)
    process.send_signal(signal.SIGINT)
    process.wait(120)
    assert finish(process)[0][-1]["state"] == "stopped"


@pytest.mark.parametrize(
    ("args", "data", "problem"),
    [
        (["-", "-"], b"", "given as a source twice"),
        (["-", "/dev/stdin"], b"", "given as a source twice"),
        (["-", "--sources-from", "-"], b"\0", "--sources-from and the source - cannot both"),
        (["--sources-from", "-"], b"-\n", "--sources-from and the source - cannot both"),
        (["-c", "/dev/stdin"], b"sources: ['-']", "--config and the source - cannot both"),
        (["-", "-o", "out.jsonl", "--resume"], b"", "--resume cannot tell"),
    ],
)
def test_what_cannot_work_is_refused(start, args, data, problem):
    assert problem in finish(start(*args), data, status=2)[1]


def test_a_terminal_is_refused(start):
    ends = pty.openpty()
    _, log = finish(start("-", stdin=ends[1]), status=2)
    for end in ends:
        os.close(end)
    assert "standard input is a terminal" in log


def test_the_api_refuses_it(start_daemon, tmp_path):
    daemon = start_daemon({"http": {"allowed_folders": [tmp_path]}})
    for url in ("-", "/dev/stdin"):
        reply = daemon.request("POST", SOURCES, {"name": "feed", "url": url})
        assert (reply.status, "standard input" in reply.text) == (403, True)
