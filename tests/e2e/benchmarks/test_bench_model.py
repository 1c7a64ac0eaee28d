"""`saccade bench model`."""

import json
import shutil

import pytest

from operator_cases import Pack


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


@pytest.mark.parametrize(
    "flag", [("--batch", 0), ("--batch", 257), ("--device", "tpu"), ("--precision", "int8")]
)
def test_a_bad_flag_is_named(saccade, blob_model, flag):
    result = saccade("bench", "model", "--model", blob_model, *flag)
    assert result.returncode == 2
    assert flag[0] in result.stderr


def test_layers_account_for_the_network_and_are_held_to_the_printed_peaks(
    saccade, device, blob_model, tmp_path
):
    path = tmp_path / "report.json"
    page = tmp_path / "report.html"
    flags = ("--model", blob_model, "--device", device, "--batch", 2, "--precision", "FP32")
    files = ("--json", path, "--report", page)
    result = saccade("bench", "model", *flags, "--layers", "--seconds", 0.1, *files)
    assert result.returncode == 0, result.stderr
    report = json.loads(path.read_text())
    conditions = report["conditions"]
    assert conditions["precision"] == "FP32"
    lines = report["tables"]["layers_2"]["lines"]
    layers = [{key: each["median"] for key, each in line["figures"].items()} for line in lines]
    for layer in layers:
        floor = 1000 * max(
            layer["megaflop"] / float(conditions["peak_fp32_gflop_per_second"]),
            layer["megabytes"] / float(conditions["peak_gb_per_second"]),
        )
        assert layer["floor_microseconds"] == pytest.approx(floor, rel=0.01, abs=0.001)
        assert layer["microseconds"] > 0
    gaps = [layer["microseconds"] - layer["floor_microseconds"] for layer in layers]
    assert gaps == pytest.approx(sorted(gaps, reverse=True), abs=0.001)
    megaflop = sum(layer["megaflop"] for layer in layers)
    assert megaflop == pytest.approx(2000 * float(conditions["gflop"]), abs=1)
    assert megaflop > 0
    kinds = report["tables"]["kinds_2"]["lines"]
    assert sum(line["figures"]["layers"]["median"] for line in kinds) == len(layers)
    assert lines[0]["key"] in report["answer"]
    assert lines[0]["label"] in result.stdout
    assert "Each layer at batch 2" in page.read_text()


@pytest.mark.parametrize("task", ["classifier", "depth map"])
def test_a_network_of_any_task_is_timed(saccade, device, tmp_path, task):
    p = Pack(13, picture=[1, 3, 32, 48])
    output = p.conv("picture", 3, 10, (4, 4), strides=[4, 4], pads=[0] * 4)
    p.case(
        "output", p("Flatten", p("GlobalAveragePool", output)) if task == "classifier" else output
    )
    model, path = tmp_path / "other.onnx", tmp_path / "report.json"
    model.write_bytes(p.model().SerializeToString())
    flags = ("--model", model, "--device", device, "--batch", 2, "--json", path)
    result = saccade("bench", "model", *flags, "--seconds", 0.05)
    assert result.returncode == 0, result.stderr
    report = json.loads(path.read_text())
    assert report["conditions"]["input"] == "48x32 noise"
    assert report["figures"]["batch_2_frames_per_second"]["median"] > 0
