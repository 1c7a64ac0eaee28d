"""`saccade bench pipeline`."""

import json

import pytest

import red_clips

QUICK = ["--seconds", 0.05, "--repeats", 2]
TRANSFER_STEPS = [
    "pinned",
    "pinned-combined",
    "mapped",
    "mapped-combined",
    "managed",
    "managed-faults",
]


@pytest.fixture
def clip(tmp_path):
    return red_clips.write(tmp_path / "clip.avi", frames=30)


@pytest.fixture
def bench(saccade, blob_model, tmp_path):
    def measure(*arguments):
        path = tmp_path / "report.json"
        result = saccade("bench", "pipeline", *arguments, "--model", blob_model, "--json", path)
        assert result.returncode == 0, result.stdout + result.stderr
        report = json.loads(path.read_text())
        assert result.stdout.split()[:5] == report["answer"].split()[:5]
        return report

    return measure


def lines(report, table):
    return {line["key"]: line for line in report["tables"][table]["lines"]}


def median(line, figure):
    return line["figures"][figure]["median"]


def test_every_step_is_measured_on_a_generated_clip_and_they_agree(bench, device, tmp_path):
    page = tmp_path / "report.html"
    sizes = ["--copies", 2, "--set", "pipeline.batch=2", "--set", "pipeline.lanes=2"]
    report = bench("--device", device, *QUICK, *sizes, "--report", page)
    on_gpu = device == "cuda"
    ours = ["fused", *TRANSFER_STEPS, "lanes", "graph", "nvdec"] if on_gpu else ["fused", "lanes"]
    ladder = lines(report, "ladder")
    assert list(ladder) == ["opencv", *ours, "network", "configured"]
    for key in ["opencv", *ours]:
        assert len(ladder[key]["figures"]["frames_per_second"]["samples"]) == 2
        assert 0 < median(ladder[key], "latency_p50_ms") <= median(ladder[key], "latency_p99_ms")
        assert ladder[key]["note"].startswith("bottleneck: ")
        assert median(lines(report, "stages")[key], "network") > 0
    agreement = lines(report, "agreement")
    assert list(agreement) == ["opencv", *ours[1:]]
    assert all(median(line, "matched_percent") == 100 for line in agreement.values())
    assert "times the OpenCV loop" in report["answer"]
    assert "lanes: 2" not in report["answer"]
    assert any("generated" in note for note in report["notes"])
    assert any("need a GPU" in note for note in report["notes"]) != on_gpu
    assert "lane 0" in page.read_text()
    assert "All times are in milliseconds" in page.read_text()
    assert "microseconds" not in page.read_text()
    assert report["tables"]["stages"]["unit"] == "microseconds"
    if on_gpu:
        bus = lines(report, "bus")
        assert median(bus["pinned"], "bytes_up") == pytest.approx(1920 * 1080 * 1.5, rel=0.1)
        assert median(bus["nvdec"], "bytes_up") == 0
        assert all(agreement[key]["note"] == "identical" for key in ours[1:-1])


def test_predecoded_frames_go_round_in_the_mode_that_was_asked_for(bench, clip, device):
    flags = ["--predecoded", "--fetch", "--transfer", "managed", "--set", "pipeline.batch=2"]
    report = bench(clip, "--device", device, *QUICK, *flags, "--steps", "lanes,fused")
    assert list(lines(report, "ladder")) == ["fused", "lanes"]
    assert median(lines(report, "agreement")["lanes"], "matched_percent") == 100
    assert report["figures"] == {}
    if device == "cuda":
        assert "managed" in lines(report, "ladder")["lanes"]["note"]
        bus = lines(report, "bus")["lanes"]
        assert median(bus, "bytes_down") > median(bus, "bytes_up") > 160 * 128


def test_the_configured_step_alone_runs_the_sources_to_their_ends(bench, clip, device):
    report = bench(clip, "--steps", "configured", "--device", device, "--copies", 2, "--repeats", 2)
    figures = report["figures"]
    assert report["conditions"]["input"] == f"{clip} and 1 more: 60 frames of 160x128"
    assert figures["boxes_per_frame"]["samples"] == [1, 1]
    rate, seconds = figures["frames_per_second"]["max"], figures["seconds"]["min"]
    assert rate * seconds == pytest.approx(60, rel=0.01)


def test_steps_that_found_nothing_are_not_said_to_agree(bench, clip, tmp_path):
    page = tmp_path / "report.html"
    flags = ["--device", "cpu", "--set", "model.confidence=1", "--report", page]
    report = bench(clip, *QUICK, *flags, "--steps", "fused,lanes")
    assert report["answer"].startswith("No boxes were compared in: lanes. ")
    line = lines(report, "agreement")["lanes"]
    assert (line["note"], line["figures"]["identical_percent"]) == ("no boxes compared", None)
    assert "no boxes compared" in page.read_text()


def test_the_steps_agree_when_the_source_has_a_region_and_tiles(bench, clip):
    parts = "source_defaults={region: [0, 0, 0.2, 0.2], tiles: [2, 1]}"
    report = bench(clip, "--steps", "opencv,fused", "--device", "cpu", "--set", parts, *QUICK)
    assert median(lines(report, "agreement")["opencv"], "matched_percent") == 100
    assert any("regions and tiles" in note for note in report["notes"])


def test_a_step_that_needs_a_gpu_says_so(bench, clip):
    report = bench("--steps", "pinned", "--steps", "pageable", clip, "--device", "cpu", *QUICK)
    assert median(lines(report, "ladder")["pageable"], "frames_per_second") > 0
    pinned = lines(report, "ladder")["pinned"]
    assert pinned["note"] == "it needs a GPU"
    assert pinned["figures"]["frames_per_second"] is None


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["missing.mp4"], 1, "missing.mp4: "),
        (["/dev/stdin"], 1, "each must be a file"),
        (["--steps", "fastest"], 2, "fastest"),
        (["--steps", "nvdec"], 2, "none of those steps can be measured"),
        (["--steps", "configured", "--decoder", "gpu"], 2, "decoder gpu cannot be used"),
        (["--seconds", "nan"], 2, "--seconds"),
        (["--report", "clip.avi"], 2, "would overwrite"),
    ],
)
def test_no_report_comes_of_bad_input(saccade, blob_model, clip, arguments, status, message):
    flags = ["--model", blob_model, "--device", "cpu"]
    result = saccade("bench", "pipeline", clip.name, *arguments, *flags, cwd=clip.parent)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
