"""`saccade track`, on MOTChallenge text."""

import os

import pytest

# Two people pass each other. The second one's boxes are weak for a while.
LINES = [
    line
    for frame in range(1, 61)
    for line in (
        f"{frame},-1,{100 + 5 * frame},200,50,120,0.9,-1,-1,-1",
        f"{frame},-1,{400 - 5 * frame},210.5,48,110,{0.15 if 25 < frame < 35 else 0.8},-1,-1,-1",
    )
]
TEXT = "\n".join(LINES) + "\n"
EXPECTED = "".join(
    line.replace(",-1,", f",{index % 2 + 1},", 1) + "\n"
    for index, line in enumerate(LINES)
    if ",0.15," not in line
)


@pytest.fixture
def detections(tmp_path):
    path = tmp_path / "det.txt"
    path.write_text(TEXT)
    return path


def test_tracks_go_to_standard_output_or_a_file(saccade, detections, tmp_path):
    result = saccade("track", detections)
    assert (result.returncode, result.stdout) == (0, EXPECTED)
    assert "60 frames, 120 boxes, 111 of them in 2 tracks" in result.stderr

    output = tmp_path / "new" / "tracks.txt"
    result = saccade("track", "-", "-o", output, "--fps", "25", input=TEXT)
    assert (result.returncode, result.stdout, output.read_text()) == (0, "", EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_a_spreadsheet_gives_the_same_tracks(saccade, detections, encoding):
    lines = ["frame,id,x,y,w,h,score", *(line.replace(",", ", ") for line in reversed(LINES))]
    detections.write_bytes("\r\n".join(lines).encode(encoding))
    assert saccade("track", detections).stdout == EXPECTED


def test_later_frames_change_nothing_before_them(saccade):
    first = saccade("track", "-", input="\n".join(LINES[:60])).stdout
    assert first.count("\n") == 55
    assert EXPECTED.startswith(first)


def test_the_input_is_never_overwritten(saccade, detections, tmp_path):
    (tmp_path / "soft.txt").symlink_to(detections)
    os.link(detections, tmp_path / "hard.txt")
    for name in ("det.txt", "soft.txt", "hard.txt"):
        result = saccade("track", detections, "-o", name, cwd=tmp_path)
        assert result.returncode == 2
        assert "the detections" in result.stderr
    assert detections.read_text() == TEXT


def test_a_bad_line_is_named_and_leaves_the_output_alone(saccade, detections, tmp_path):
    detections.write_text(TEXT + "61,-1,5,5,wide,9,1\n")
    output = tmp_path / "tracks.txt"
    output.write_text("earlier")
    result = saccade("track", detections, "-o", output, "--overwrite")
    assert result.returncode == 2
    assert f"{detections}:121: width: expected a number" in result.stderr
    assert output.read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.txt"], "absent.txt: No such file"),
        (["."], "Is a directory"),
        (["det.txt", "--fps", "0"], "--fps: expected a number"),
        (["det.txt", "--fps", "nan"], "--fps: expected a number"),
        (["det.txt", "-o", "."], "cannot write"),
    ],
)
def test_a_bad_command_is_refused(saccade, detections, arguments, message):
    result = saccade("track", *arguments, cwd=detections.parent)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_no_tracks_come_with_a_reason(saccade, detections):
    for result, reason in (
        (saccade("track", "-"), "holds no detections"),
        (saccade("track", detections, "--confidence", "0.95"), "lower --confidence"),
    ):
        assert (result.returncode, result.stdout) == (0, "")
        assert reason in result.stderr
