"""`saccade bench model`."""

import json
import shutil

import pytest


def test_each_batch_size_gets_figures_that_agree(saccade, device, blob_model, tmp_path):
    path = tmp_path / "report.json"
    flags = ("--model", blob_model, "--device", device, "--batch", 2, "--json", path)
    result = saccade("bench", "model", *flags, "--seconds", 0.2, "--log-level", "error")
    assert result.returncode == 0, result.stderr
    assert result.stderr == ""
    assert result.stdout.startswith("The network of blob.onnx runs at")
    assert "batch 2: frames/s" in result.stdout
    report = json.loads(path.read_text())
    assert report["conditions"]["model"] == "blob.onnx"
    milliseconds = report["figures"]["batch_2_milliseconds"]["median"]
    rate = report["figures"]["batch_2_frames_per_second"]["median"]
    assert rate == pytest.approx(2000 / milliseconds, rel=0.001)
    (line,) = report["tables"]["batches"]["lines"]
    assert line["figures"]["frames_per_second"]["median"] == rate


@pytest.mark.parametrize("flag", ["--json", "--report"])
def test_the_report_does_not_overwrite_the_model(saccade, blob_model, tmp_path, flag):
    model = shutil.copy(blob_model, tmp_path / "copy.onnx")
    result = saccade("bench", "model", "--model", model, flag, model)
    assert result.returncode == 2
    assert model.read_bytes() == blob_model.read_bytes()


@pytest.mark.parametrize("flag", [("--batch", 0), ("--batch", 257), ("--device", "tpu")])
def test_a_bad_flag_is_named(saccade, blob_model, flag):
    result = saccade("bench", "model", "--model", blob_model, *flag)
    assert result.returncode == 2
    assert flag[0] in result.stderr
