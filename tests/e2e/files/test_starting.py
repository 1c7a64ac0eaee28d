"""What `saccade run` does side by side as it starts."""

import re

import red_clips


def test_the_debug_log_times_each_phase(saccade, blob_model, device, tmp_path):
    clip = red_clips.write(tmp_path / "door.avi", frames=3)
    result = saccade("run", clip, "--model", blob_model, "--device", device, "--log-level", "debug")
    assert result.returncode == 0, result.stderr
    ages = {what: int(age) for age, what in re.findall(r"debug: (\d+) ms: (.*)", result.stderr)}
    opened = max(ages["the device is open"], ages["the model is read"])
    assert opened <= ages["the engines are ready"] <= ages["the sources have ended"]


def test_a_bad_device_is_reported_before_a_bad_model(saccade, tmp_path):
    clip = red_clips.write(tmp_path / "door.avi", frames=3)
    (tmp_path / "bad.onnx").write_text("not a model")
    result = saccade("run", clip, "--model", tmp_path / "bad.onnx", "--device", "cuda:99")
    assert result.returncode == 2
    assert "device cuda:99 cannot be used" in result.stderr
    assert "bad.onnx" not in result.stderr
