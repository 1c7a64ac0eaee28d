"""`saccade run --annotate` writes a video that a browser plays, with the records' boxes drawn."""

import json
import shutil
import subprocess

import cv2
import numpy as np
import pytest

import field_clips
import records

SOURCES = ["rotated.mp4", "anamorphic.mp4", "hevc10.mp4", "odd.webm", "vfr.mp4", "size_change.ts"]


@pytest.fixture(scope="module")
def annotate(saccade, blob_model, device, tmp_path_factory):
    clips = field_clips.find_or_make(tmp_path_factory)

    def run(target, *sources):
        flags = ["--model", blob_model, "--device", device, "--annotate", target]
        process = saccade("run", *sources, *flags, cwd=clips)
        if "no H.264 encoder" in process.stderr:
            pytest.skip("the program's FFmpeg has no H.264 encoder")
        return process

    return run


@pytest.fixture(scope="module")
def annotated(annotate, tmp_path_factory):
    """Each source's annotated video and its frame records."""
    folder = tmp_path_factory.mktemp("annotated")
    process = annotate(folder, *SOURCES)
    assert process.returncode == 0, process.stderr
    output = records.parse(process.stdout)
    return {
        name: (folder / f"{name.split('.')[0]}.annotated.mp4", records.frames(output, name))
        for name in SOURCES
    }


def pictures_in(path):
    capture = cv2.VideoCapture(str(path))
    while (result := capture.read())[0]:
        yield result[1].astype(int)


def probe(path):
    if shutil.which("ffprobe") is None:
        pytest.skip("ffprobe is missing")
    command = ["ffprobe", "-show_streams", "-show_packets", "-of", "json", path]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.mark.parametrize("name", SOURCES)
def test_each_box_is_drawn_around_its_object(annotated, name):
    path, frames = annotated[name]
    assert frames
    for picture, frame in zip(pictures_in(path), frames, strict=True):
        height, width, _ = picture.shape
        assert (width, height) == ((642, 362) if name == "odd.webm" else (640, 360))
        scale = [width / frame["width"], height / frame["height"]] * 2
        left, top, right, bottom = np.rint(np.multiply(frame["detections"][0]["box"], scale))
        row = picture[int(top + bottom) // 2]
        blue, green, red = row[int(left + right) // 2]
        assert red > 220 and max(blue, green) < 40
        assert row[int(left) - 20] == pytest.approx([128] * 3, abs=16)
        for edge in (int(left), int(right)):
            # The first class is drawn in green, which neither the object nor its background is.
            assert max(row[edge - 2 : edge + 2, 1]) > 170


def test_the_video_is_one_that_a_browser_plays(annotated):
    path, _ = annotated["hevc10.mp4"]
    (stream,) = probe(path)["streams"]
    assert (stream["codec_name"], stream["pix_fmt"]) == ("h264", "yuv420p")
    assert (stream["color_space"], stream["color_range"]) == ("bt709", "tv")
    assert float(stream["duration"]) == pytest.approx(2)
    contents = path.read_bytes()
    assert contents.index(b"moov") < contents.index(b"mdat")


def test_frames_keep_their_own_times(annotated):
    path, frames = annotated["vfr.mp4"]
    times = [float(packet["pts_time"]) for packet in probe(path)["packets"]]
    assert times == pytest.approx([frame["pts"] for frame in frames], abs=0.001)


def test_a_truncated_source_still_gets_a_whole_video(annotate, tmp_path):
    process = annotate(tmp_path / "out.mp4", "cut.mp4")
    assert process.returncode == 1
    frames = records.frames(records.parse(process.stdout))
    assert sum(1 for _ in pictures_in(tmp_path / "out.mp4")) == len(frames) > 0


def test_a_full_disk_is_an_error_that_spares_the_records(annotate, tmp_path):
    (tmp_path / "out.mp4").symlink_to("/dev/full")
    process = annotate(tmp_path / "out.mp4", "base.mp4")
    assert process.returncode == 1
    assert "out.mp4: cannot write the file: No space left on device" in process.stderr
    assert len(records.frames(records.parse(process.stdout))) == 50


@pytest.mark.parametrize(
    ("size", "expected"),
    [((17000, 600), (4096, 144)), ((3, 17000), (2, 4096)), ((4000, 4000), (3072, 3072))],
)
def test_a_huge_picture_is_scaled_down_to_what_browsers_play(annotate, tmp_path, size, expected):
    cv2.imwrite(str(tmp_path / "huge.png"), np.full((size[1], size[0], 3), 128, np.uint8))
    process = annotate(tmp_path / "out.mp4", tmp_path / "huge.png")
    assert process.returncode == 0, process.stderr
    [picture] = pictures_in(tmp_path / "out.mp4")
    assert (picture.shape[1], picture.shape[0]) == expected
    assert np.abs(picture - 128).max() < 8
