"""`saccade bench decode` and bench/files.py on tiny clips. Their speeds are not judged here."""

import json
import subprocess
import sys

import pytest

from cameras import write_clip
from tools import ROOT
from workloads import Workload

pytestmark = pytest.mark.usefixtures("camera_clip")  # It skips without ffmpeg.


def test_bench_decode_times_each_decoder(saccade, camera_clip, device, tmp_path):
    flags = ("--device", device, "--streams", 2, "--cores", 2, "--seconds", 0.06)
    result = saccade("bench", "decode", camera_clip, *flags, "--json", tmp_path / "report.json")
    assert result.returncode == 0, result.stderr
    lines = json.loads((tmp_path / "report.json").read_text())["tables"]["decoders"]["lines"]
    assert [line["key"] for line in lines] == (["cpu"] if device == "cpu" else ["nvdec", "cpu"])
    assert all(line["figures"]["frames_per_second"]["min"] > 0 for line in lines)


def test_bench_decode_names_a_file_that_is_no_video(saccade, tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video\n")
    result = saccade("bench", "decode", tmp_path / "notes.mp4", "--device", "cpu")
    assert result.returncode == 1
    assert "notes.mp4: " in result.stderr


@pytest.mark.parametrize(("fps", "share"), [(0, 1), (1, 31 / 60), (0.5, 1 / 60), (0.2, 32 / 300)])
def test_a_sampled_ceiling_counts_each_gop_up_to_its_last_analysed_frame(fps, share):
    assert Workload("", "h264", 1, 600, fps=fps).decoded_share() == pytest.approx(share)


def test_files_gives_a_row_for_each_workload(saccade, blob_model, tmp_path):
    write_clip(tmp_path / "h264.mp4")
    rows = ["fps-0.2", "clips", "csv", "annotate", "jpeg-480p"]
    command = [sys.executable, ROOT / "bench/files.py", tmp_path, "--only", *rows]
    command += ["--saccade", saccade.path, "--model", blob_model, "--device", "cpu"]
    command += ["--scale", "0.004", "--seconds", "0.06", "--work", tmp_path / "work"]
    command += ["--json", tmp_path / "report.json"]
    result = subprocess.run(
        command, env=saccade.environment(), capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads((tmp_path / "report.json").read_text())["rows"]
    assert [report[name].get("frames") for name in rows] == [120, 120, None, 60, 200]
    assert "hevc.mp4" in report["csv"]["skipped"]
    assert report["fps-0.2"]["ceiling"] > report["clips"]["ceiling"] > 0
    assert 0 < report["clips"]["first_record_seconds"] <= report["clips"]["seconds"]
    assert all(f"\n{name} " in result.stdout for name in rows)
