"""bench/cameras.py on two tiny cameras. Its speeds are not judged here."""

import json
import subprocess
import sys

import pytest

import walks
from cameras import H264, HEVC, write_clip
from tools import ROOT

pytestmark = pytest.mark.usefixtures("camera_clip")  # It skips without ffmpeg.


def measure(saccade, blob_model, tmp_path, encoding, scenario, clip=None):
    clip = clip or write_clip(tmp_path / "clip.mp4", encoding)
    report = tmp_path / "report.json"
    command = [sys.executable, ROOT / "bench/cameras.py", clip, scenario, "--settle", "0"]
    command += ["--saccade", saccade.path, "--model", blob_model, "--device", "cpu"]
    command += ["--work", tmp_path, "--json", report]
    result = subprocess.run(
        command, env=saccade.environment(), capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(report.read_text())["results"][0]["figures"]


def test_steady_times_each_frame_from_the_wire(saccade, blob_model, tmp_path):
    figures = measure(saccade, blob_model, tmp_path, H264, "steady:1:1")
    assert figures["in the window: analysed"] > 0
    assert figures["cameras not matched with the wire"] == 0


def test_sleep_stretches_the_clips_empty_start(saccade, blob_model, tmp_path):
    walk = walks.write(tmp_path / "walk.avi", [None] * 20 + walks.ACROSS + [None] * 7)
    clip = tmp_path / "walk.mp4"
    encoding = ["-c:v", "libx264", "-bf", "0", "-g", "10", "-pix_fmt", "yuv420p"]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", walk, *encoding, clip], check=True)
    figures = measure(saccade, blob_model, tmp_path, None, "sleep:2:2", clip)
    assert figures["something in view, %"] == pytest.approx(10, abs=0.5)
    assert figures["frames slept through, %"] > 0
    assert figures["sources whose counts do not add up"] == 0


@pytest.mark.parametrize("encoding", [H264, HEVC], ids=["h264", "hevc"])
def test_the_farms_pictures_come_back_as_the_clips(saccade, blob_model, tmp_path, encoding):
    figures = measure(saccade, blob_model, tmp_path, encoding, "overload:2:2")
    assert figures["running at the end"] == 2
    assert figures["sources whose counts do not add up"] == 0
    assert figures["cameras not matched with the wire"] == 0
    assert figures["pictures: boxes that agree, worst %"] == 100
    assert figures["control: boxes that agree, mean %"] == 0
