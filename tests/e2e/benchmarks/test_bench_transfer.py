"""`saccade bench transfer`, and the paths of reports."""

import json

import pytest

NO_CARD = {"CUDA_VISIBLE_DEVICES": ""}
MODES = ["pageable", "pinned", "write_combined", "mapped", "managed_prefetch", "managed_faults"]


def test_it_measures_what_the_device_has(saccade, device, tmp_path):
    path, page = tmp_path / "new" / "report.json", tmp_path / "report.html"
    flags = ("--device", device, "--seconds", 1, "--json", path, "--report", page)
    result = saccade("bench", "transfer", *flags)
    assert result.returncode == 0, result.stderr
    report = json.loads(path.read_text())
    assert " ".join(result.stdout.split()).startswith(report["answer"])
    assert max(map(len, result.stdout.splitlines())) <= 100
    assert page.read_text().count("<svg ") == len(report["tables"])
    expected = {"host": ["memcpy"]} if device == "cpu" else {"up": MODES, "down": MODES}
    for table, curves in expected.items():
        smallest = report["tables"][table]["lines"][0]
        assert smallest["key"] == "4096"
        assert list(smallest["figures"]) == curves
        for key, figure in smallest["figures"].items():
            if figure is None:
                assert f"transfer {key.split('_')[0]} cannot be used" in " ".join(report["notes"])
            else:
                assert 0 < figure["min"] <= figure["median"] <= figure["max"]
                assert len(figure["samples"]) >= 3


def test_without_a_card_it_says_what_it_left_out(saccade):
    result = saccade("bench", "transfer", "--seconds", 0.01, env=NO_CARD)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("No GPU is in use")
    assert "Not measured, because they need an NVIDIA GPU" in result.stdout


def test_a_missing_card_that_was_asked_for_leaves_the_old_report(saccade, tmp_path):
    page = tmp_path / "report.html"
    page.write_text("old")
    flags = ["--device", "cuda", "--report", page, "--overwrite"]
    result = saccade("bench", "transfer", *flags, env=NO_CARD)
    assert result.returncode == 2
    assert "cuda" in result.stderr
    assert page.read_text() == "old"


@pytest.mark.parametrize(
    "flags",
    [
        ("--report", "."),
        ("--report", ""),
        ("--report", "folder/"),
        ("--report", "clip.mp4"),
        ("--json", "file/report.json"),
        ("--json", "same", "--report", "./same"),
        ("--seconds", "0"),
        ("--seconds", "nan"),
        ("--seconds", "2s"),
    ],
)
def test_a_bad_flag_is_named_before_any_measuring(saccade, tmp_path, flags):
    (tmp_path / "file").touch()
    result = saccade("bench", "transfer", *flags, cwd=tmp_path)
    assert result.returncode == 2
    assert flags[0] in result.stderr
    assert "measuring" not in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_full_disk_under_one_report_does_not_lose_the_other(saccade, tmp_path):
    page = tmp_path / "report.html"
    flags = ("--device", "cpu", "--seconds", 0.01, "--json", "/dev/full", "--report", page)
    result = saccade("bench", "transfer", *flags)
    assert result.returncode == 1
    assert "/dev/full" in result.stderr
    assert page.read_text().endswith("</html>\n")
