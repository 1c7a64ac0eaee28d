"""Files as they come from the field give the right frames, times and boxes on every decoder."""

import json
import shutil
import struct
import subprocess

import cv2
import numpy as np
import pytest

import field_clips
import records
from boxes import iou
from field_clips import HEIGHT, WIDTH

ALL = list(range(50))

# The frames of base.mp4 that each file shows.
WHOLE = {
    "base.mp4": ALL,
    "rotated.mp4": ALL,
    "anamorphic.mp4": ALL,
    "hevc10.mp4": ALL,
    "full_range.mp4": ALL,
    "rows1080.mp4": ALL,
    "odd.webm": ALL,
    "cropped.h264": ALL,
    "h264_422.mp4": ALL,
    "audio_first.mp4": ALL,
    "vfr.mp4": ALL[:25] + ALL[25::5],
    "editlist.mp4": ALL[15:],
    "wrap.ts": ALL,
    "time_jumps_back.ts": ALL * 2,
    "size_change.ts": ALL * 2,
    "more_references.h264": ALL * 2,
}
SIZES = {
    "rows1080.mp4": [(1920, 1080)] * 50,
    "odd.webm": [(641, 361)] * 50,
    "size_change.ts": [(640, 360)] * 50 + [(1280, 720)] * 50,
}
NO_VIDEO = {
    "no_index.mp4": "no index",
    "cover_only.mp4": "cover art",
    "empty.mp4": "empty",
    "notes.txt": "text file",
}

# How each EXIF orientation stores an upright picture.
STORED = {
    1: lambda upright: upright,
    2: np.fliplr,
    3: lambda upright: np.rot90(upright, 2),
    4: np.flipud,
    5: lambda upright: upright.swapaxes(0, 1),
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).swapaxes(0, 1),
    8: lambda upright: np.rot90(upright, -1),
}
GPU_ROUTES = [pytest.param(name, marks=pytest.mark.gpu) for name in ("cuda-auto", "cuda-cpu")]


class Outcome:
    def __init__(self, process):
        self.status = process.returncode
        self.log = process.stderr
        self.records = records.parse(process.stdout)

    def frames(self, name):
        return records.frames(self.records, name)

    def end(self, name):
        (record,) = records.of_type(self.records, "source", name)
        return record

    def lines(self, name):
        return [line for line in self.log.splitlines() if f"{name}:" in line]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return field_clips.find_or_make(tmp_path_factory)


@pytest.fixture(scope="module", params=["cpu-auto", *GPU_ROUTES])
def route(request):
    """A device and a decoder."""
    device, decoder = request.param.split("-")
    return device, decoder


@pytest.fixture(scope="module")
def run(saccade, blob_model, route):
    device, decoder = route

    def run_in(folder, *sources):
        flags = ["--model", blob_model, "--device", device, "--decoder", decoder]
        return Outcome(saccade("run", *flags, "--", *sources, cwd=folder))

    return run_in


@pytest.fixture(scope="module")
def outcome(run, clips):
    """Good and bad files share one run, since no source's fault may touch another."""
    return run(clips, *NO_VIDEO, "cut.mp4", "no_keyframe.ts", *WHOLE)


def assert_shows(frames, originals):
    assert [frame["frame"] for frame in frames] == list(range(len(originals)))
    for frame, original in zip(frames, originals, strict=True):
        (detection,) = frame["detections"]
        scale = [WIDTH / frame["width"], HEIGHT / frame["height"]] * 2
        box = np.multiply(detection["box"], scale)
        expected = field_clips.box_at(original)
        assert iou(box, expected) >= 0.9, frame
        # The rectangle moves 6 pixels a frame, so this tells a frame from its neighbours.
        assert np.mean(box[::2]) == pytest.approx(np.mean(expected[::2]), abs=2.9), frame


@pytest.mark.parametrize("name", WHOLE)
def test_every_frame_has_its_box_size_and_time(outcome, name):
    frames, originals = outcome.frames(name), WHOLE[name]
    assert outcome.end(name)["state"] == "done", outcome.end(name)
    assert_shows(frames, originals)
    sizes = [(frame["width"], frame["height"]) for frame in frames]
    assert sizes == SIZES.get(name, [(WIDTH, HEIGHT)] * len(frames))
    times = np.array([frame["pts"] for frame in frames])
    ticks = originals if name == "vfr.mp4" else range(len(frames))
    # The second half of size_change.ts starts when its muxer saw fit.
    slack = 0.1 if name == "size_change.ts" else 0.001
    assert times == pytest.approx(np.divide(ticks, 25), abs=slack)
    assert times[0] == 0
    assert all(np.diff(times) > 0)


def test_only_what_the_card_cannot_decode_is_logged(outcome, route):
    logged = {name: outcome.lines(name) for name in WHOLE if outcome.lines(name)}
    # The newest cards do decode 4:2:2.
    if route == ("cuda", "auto") and "h264_422.mp4" in logged:
        (line,) = logged.pop("h264_422.mp4")
        assert "decoding on the CPU" in line
    assert logged == {}


@pytest.mark.gpu
def test_the_gpu_decoder_alone_takes_every_common_format(saccade, blob_model, clips):
    names = [name for name in WHOLE if name != "h264_422.mp4"]
    flags = ["--model", blob_model, "--device", "cuda", "--decoder", "gpu"]
    strict = Outcome(saccade("run", *flags, *names, cwd=clips))
    assert strict.status == 0, strict.log
    for name in names:
        assert_shows(strict.frames(name), WHOLE[name])


def test_a_stream_without_a_keyframe_starts_at_a_recovery_point(outcome):
    frames = outcome.frames("no_keyframe.ts")
    assert outcome.end("no_keyframe.ts")["state"] == "done"
    assert 10 <= len(frames) < 40
    assert_shows(frames, ALL[-len(frames) :])


def test_a_truncated_file_gives_what_it_has_and_fails(outcome):
    frames = outcome.frames("cut.mp4")
    assert 10 <= len(frames) < 50
    # The last few lack the B-frames that were stored after them.
    assert_shows(frames[:-3], ALL[: len(frames) - 3])
    assert outcome.end("cut.mp4")["state"] == "failed"
    assert outcome.end("cut.mp4")["frames"] == len(frames)
    assert "truncated" in outcome.lines("cut.mp4")[0]
    assert outcome.status == 1


@pytest.mark.parametrize(("name", "cause"), NO_VIDEO.items())
def test_a_file_without_video_fails_with_its_cause(outcome, name, cause):
    assert outcome.frames(name) == []
    assert outcome.end(name)["state"] == "failed"
    assert cause in outcome.end(name)["cause"]
    assert cause in outcome.lines(name)[0]


def jpeg_with_orientation(upright, orientation):
    jpeg = cv2.imencode(".jpg", np.ascontiguousarray(STORED[orientation](upright)))[1].tobytes()
    exif = b"Exif\0\0MM" + struct.pack(">HIHHHIHHI", 42, 8, 1, 0x112, 3, 1, orientation, 0, 0)
    return jpeg[:2] + struct.pack(">HH", 0xFFE1, len(exif) + 2) + exif + jpeg[2:]


def test_still_pictures_are_upright_whatever_their_name_or_kind(run, tmp_path):
    upright = field_clips.picture_at(0)
    pictures = {f"turned {way}.jpg": jpeg_with_orientation(upright, way) for way in STORED}
    pictures |= {
        "-100%d*: plain.BMP": cv2.imencode(".bmp", upright)[1],
        "progressive.jpeg": cv2.imencode(".jpg", upright, [cv2.IMWRITE_JPEG_PROGRESSIVE, 1])[1],
    }
    for name, contents in pictures.items():
        (tmp_path / name).write_bytes(bytes(contents))
    stills = run(tmp_path, *pictures)
    assert stills.status == 0, stills.log
    for name in pictures:
        (frame,) = stills.frames(name)
        assert (frame["width"], frame["height"]) == (WIDTH, HEIGHT), name
        assert_shows([frame], [0])
        assert stills.lines(name) == []


def test_real_files_give_as_many_records_as_ffprobe_counts(run, test_data):
    if shutil.which("ffprobe") is None:
        pytest.skip("ffprobe is missing")
    folder = test_data / "codecs"
    names = sorted(path.name for path in folder.iterdir())
    real = run(folder, *names)
    assert real.status == 0, real.log
    probe = ["ffprobe", "-select_streams", "v:0", "-count_frames", "-show_streams", "-of", "json"]
    for name in names:
        listing = subprocess.run([*probe, folder / name], capture_output=True, check=True).stdout
        counted = int(json.loads(listing)["streams"][0]["nb_read_frames"])
        assert len(real.frames(name)) == counted, name
