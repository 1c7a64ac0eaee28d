"""`saccade tune`."""

import json
import re

import pytest

import red_clips

QUICK = ("--seconds", 8, "--trial-seconds", 0.03)


@pytest.fixture
def config(blob_model, tmp_path):
    red_clips.write(tmp_path / "door.avi", frames=1000)
    path = tmp_path / "site.yaml"
    path.write_text(f"model: {{path: {blob_model}}}\nsources: [{{url: door.avi, fps: 5}}]\n")
    return path


def tune(saccade, config, *flags):
    path = config.parent / "report.json"
    few = ("--set", "pipeline.max_open_sources=2")
    result = saccade("tune", "-c", config, *QUICK, *few, "--json", path, *flags)
    assert path.exists(), result.stderr
    return result, json.loads(path.read_text())


def test_the_output_can_be_pasted_into_the_config(saccade, device, config):
    result, report = tune(saccade, config, "--device", device)
    assert result.returncode == 0, result.stderr
    assert "(160x128, 25 frames/s, 5 of them analysed)" in result.stdout
    assert ("Without a GPU" in result.stdout) == (device == "cpu")
    assert ("  transfer: " in result.stdout) == (device == "cuda")
    cameras = {
        line["key"]: line["figures"]["cameras"]["median"]
        for line in report["tables"]["cameras"]["lines"]
    }
    assert cameras["decoders"] > 0
    assert cameras["compute"] > 0
    assert f"The limit is {min(cameras, key=cameras.get)}." in result.stdout
    notes = [line["note"] for line in report["tables"]["search"]["lines"]]
    assert notes.count("picked") == 1

    config.write_text(config.read_text() + result.stdout)
    ran = saccade("run", "-c", config, "--device", device, "--max-frames", 3)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count('"type":"frame"') == 3


def test_cameras_that_sleep_are_counted_too(saccade, device, config):
    flags = ("--set", "source_defaults.sleep=true", "--set", "pipeline.lanes=1")
    result, report = tune(saccade, config, "--device", device, *flags)
    assert "all asleep: a keyframe every 0.04 s" in result.stdout
    lines = report["tables"]["sleep"]["lines"]
    assert [line["key"] for line in lines] == ["asleep", "mixed"]
    assert all(line["figures"]["cameras"]["median"] > 0 for line in lines)


def test_a_latency_limit_is_met_and_keys_on_the_command_line_stay(saccade, device, config):
    held = ("--set", "pipeline.batch=1", "--set", "pipeline.lanes=1", "--decoder", "cpu")
    flags = ("--device", device, "--transfer", "pinned", "--latency-ms", 5000)
    result, report = tune(saccade, config, *held, *flags)
    assert result.returncode == 0, result.stderr
    assert "pipeline:\n  batch: 1\n  lanes: 1\n" in result.stdout
    assert len(report["tables"]["search"]["lines"]) == 1
    assert 0 < report["figures"]["latency_p99_ms"]["median"] <= 5000


def test_a_limit_that_nothing_meets_is_an_error(saccade, config):
    flags = ("--device", "cpu", "--set", "pipeline.lanes=1", "--latency-ms", 0.001)
    result, report = tune(saccade, config, *flags)
    assert result.returncode == 1
    assert "no setting meets --latency-ms" in result.stderr
    assert result.stdout.startswith("# NO SETTING")
    assert report["figures"]["frames_per_second"] is None


def test_a_sweep_is_compared_with_the_pick(saccade, config):
    result, report = tune(saccade, config, "--device", "cpu", "--exhaustive")
    assert result.returncode == 0, result.stderr
    percent = float(re.search(r"reaches ([\d.]+)% of the best", result.stdout)[1])
    assert percent == pytest.approx(100 * report["figures"]["share_of_best"]["median"], abs=0.06)
    assert len(report["tables"]["sweep"]["lines"]) >= len(report["tables"]["search"]["lines"])


def test_a_source_that_cannot_be_read_is_named(saccade, blob_model, tmp_path):
    result = saccade("tune", tmp_path / "absent.mp4", "--model", blob_model, "--device", "cpu")
    assert result.returncode == 1
    assert "absent.mp4" in result.stderr
    assert result.stdout == ""


def test_the_report_does_not_overwrite_the_config(saccade, config):
    before = config.read_text()
    assert saccade("tune", "-c", config, "--json", config).returncode == 2
    assert config.read_text() == before


@pytest.mark.parametrize("flag", [("--seconds", 0), ("--latency-ms", "nan")])
def test_a_bad_flag_is_named(saccade, config, flag):
    result = saccade("tune", "-c", config, *flag)
    assert result.returncode == 2
    assert flag[0] in result.stderr
