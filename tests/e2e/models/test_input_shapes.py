"""`model.size: auto`: each video gets the input that a set size of its shape would give it."""

import re
import subprocess

import cv2
import numpy as np
import onnx
import pytest
import yaml

import records
import small_detectors as small
from api_helpers import SOURCES, listed, reload
from cameras import FFMPEG, H264

SIDE = 384
# Each picture, and the smallest input that holds it at the scale of the square.
SHAPES = {
    "wide.mp4": ("320x180", [384, 256]),
    "tall.mp4": ("180x320", [256, 384]),
    "old.mp4": ("320x240", [384, 320]),
    "square.mp4": ("200x200", [384, 384]),
}
FRAMES = 6


def encode(path, size):
    """Coloured blocks, which differ in each frame."""
    width, height = map(int, size.split("x"))
    blocks = np.random.default_rng(1).integers(0, 256, (FRAMES, height // 10, width // 10, 3))
    frames = blocks.astype(np.uint8).repeat(10, 1).repeat(10, 2)
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", size, "-i", "-"]
    subprocess.run([*FFMPEG, *source, *H264.split(), path], input=frames.tobytes(), check=True)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    for name, (size, _) in SHAPES.items():
        encode(folder / name, size)
    onnx.save(small.yolov8(SIDE, SIDE), folder / "model.onnx")
    return folder


class Run:
    def __init__(self, result):
        assert result.returncode == 0, result.stderr
        self.records = records.parse(result.stdout)
        self.inputs = re.findall(r"has an engine for an input of (\w+)", result.stderr)

    def found(self, source=None):
        found = [frame["detections"] for frame in records.frames(self.records, source)]
        assert found
        assert all(found)
        return found


@pytest.fixture
def run(saccade, folder, tmp_path):
    def run_sources(*sources, device="cpu", **model):
        entries = [{"url": each} if isinstance(each, str) else each for each in sources]
        config = {
            "model": {"path": str(folder / "model.onnx"), "max_detections": 5, **model},
            "device": device,
            "pipeline": {"batch": 2},
            "tracker": {"enabled": False},
            "sources": [
                {"name": each["url"], **each, "url": str(folder / each["url"])} for each in entries
            ],
        }
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        return Run(saccade("run", "-c", tmp_path / "config.yaml"))

    return run_sources


def saved(model, folder):
    onnx.save(model, folder / "own.onnx")
    return str(folder / "own.onnx")


def test_each_video_gets_its_own_shape_whatever_runs_beside_it(run, device):
    together = run(*SHAPES, {"name": "twin", "url": "wide.mp4"}, device=device)
    assert sorted(together.inputs) == ["256x384", "384x256", "384x320", "384x384"]
    for name, (_, size) in SHAPES.items():
        assert together.found(name) == run(name, size=size, device=device).found()
    assert together.found("twin") == together.found("wide.mp4")
    assert together.found("wide.mp4") != run("wide.mp4", size=SIDE, device=device).found()


@pytest.mark.parametrize(
    ("build", "size"),
    [(small.yolox, "384x224"), (small.yolov10, "384x256"), (small.pose, "384x256")],
)
def test_one_wide_video_builds_one_engine(run, tmp_path, build, size):
    path = saved(build(SIDE, SIDE), tmp_path)
    automatic = run("wide.mp4", path=path, confidence=0.1)
    assert automatic.inputs == [size]
    assert automatic.found() == run("wide.mp4", path=path, confidence=0.1, size=size).found()


def test_the_shape_is_that_of_the_region_after_rotation(run, folder):
    turn = ["-c", "copy", "-metadata:s:v", "rotate=90", folder / "turned.mp4"]
    if subprocess.run(
        [*FFMPEG, "-display_rotation", "90", "-i", folder / "wide.mp4", "-c", "copy", turn[-1]],
        capture_output=True,
        check=False,
    ).returncode:
        subprocess.run([*FFMPEG, "-i", folder / "wide.mp4", *turn], check=True)
    assert run("turned.mp4").inputs == ["256x384"]
    strip = {"url": "turned.mp4", "region": [0, 0.2, 1, 0.5]}
    automatic = run(strip)
    assert automatic.inputs == ["384x256"]
    assert automatic.found() == run(strip, size=[384, 256]).found()


def test_a_file_that_changes_size_waits_for_each_shape(run, folder, device):
    parts = [encode(folder / f"{size}.h264", size) for size in ("320x180", "180x320", "320x180")]
    (folder / "changing.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    source = {"url": "changing.h264", "skip_still": True}
    wide, tall = (
        run(source, size=size, device=device).found() for size in ([384, 256], [256, 384])
    )
    expected = wide[:FRAMES] + tall[FRAMES : 2 * FRAMES] + wide[2 * FRAMES :]
    assert len(expected) == 3 * FRAMES
    assert run(source, device=device).found() == expected


def test_pictures_tiles_and_stretching_keep_the_models_own_input(run, folder):
    cv2.imwrite(str(folder / "wide.png"), cv2.VideoCapture(str(folder / "wide.mp4")).read()[1])
    sources = [
        "wide.png",
        {"name": "tiled", "url": "wide.mp4", "tiles": [2, 1]},
        {"name": "stretched", "url": "wide.mp4", "model": {"fit": "stretch"}},
    ]
    automatic, square = run(*sources), run(*sources, size=SIDE)
    assert automatic.inputs == []
    for name in ("wide.png", "tiled", "stretched"):
        assert automatic.found(name) == square.found(name)


@pytest.mark.parametrize(
    ("options", "size"), [({"bands": 8}, [512, 384]), ({"embedded": True}, [512, 512])]
)
def test_a_shape_that_the_network_cannot_take_is_passed_over(run, tmp_path, options, size):
    path = saved(small.yolov8(512, 512, **options), tmp_path)
    assert run("wide.mp4", path=path).found() == run("wide.mp4", path=path, size=size).found()


def test_a_source_may_ask_for_auto_where_the_run_has_a_size(run):
    mixed = run(
        "wide.mp4", {"name": "own", "url": "wide.mp4", "model": {"size": "auto"}}, size=SIDE
    )
    assert mixed.found("own") == run("wide.mp4").found() != mixed.found("wide.mp4")


def test_check_names_each_sources_input(saccade, folder, device):
    flags = ("--model", "model.onnx", "--device", device)
    result = saccade("check", "wide.mp4", "square.mp4", *flags, cwd=folder)
    assert result.returncode == 0, result.stdout
    assert re.findall(r"the network's input is (\w+)", result.stdout) == ["384x256"]
    assert ("it fits: the networks need about" in result.stdout) == (device == "cuda")


@pytest.mark.gpu
def test_check_refuses_what_the_gpu_cannot_hold(saccade, folder, tmp_path):
    path = saved(small.yolov8(SIDE, SIDE, bands=24), tmp_path)
    keys = ("model.size=3072", "pipeline.batch=256", "pipeline.lanes=16")
    flags = [word for key in keys for word in ("--set", key)]
    result = saccade("check", folder / "square.mp4", "--model", path, *flags)
    assert result.returncode == 2
    assert "lower pipeline.batch or pipeline.lanes" in result.stdout


def test_cameras_lose_no_frame_to_new_shapes_or_engines(saccade, folder, tmp_path, device):
    labels = tmp_path / "labels.txt"
    labels.write_text("one\ntwo\nthree\n")
    model = tmp_path / "model.onnx"
    model.write_bytes((folder / "model.onnx").read_bytes())
    # Its name does not show that it is a video, so its size is not known until it plays.
    (tmp_path / "camera").write_bytes((folder / "old.mp4").read_bytes())
    config = {
        "model": {"labels": labels, "max_detections": 5},
        "http": {"allowed_folders": [folder]},
        "sources": [{"name": "old", "url": tmp_path / "camera", "loop": True}],
    }
    daemon = saccade.daemon(tmp_path / "daemon", config, model, device=device)
    try:
        daemon.start().wait_for_log("an input of 384x320")
        daemon.wait_for_frames("old")
        reload(daemon, config | {"model": config["model"] | {"iou": 0.5}})
        assert re.findall(r"an input of (\w+)", daemon.log) == ["384x256", "384x320", "384x320"]
        # Later shapes come from what was loaded.
        model.unlink()
        labels.unlink()
        for name in ("first", "second"):
            added = {"name": name, "url": folder / "tall.mp4", "loop": True}
            assert daemon.request("POST", SOURCES, added).status == 201
            daemon.wait_for_frames(name, 3)
        assert daemon.log.count("an input of 256x384") == 1
        if device == "cuda":
            daemon.wait_for_log("at 256x384 now has batches of up to 4")
        daemon.wait_for_frames("old", 3)
        for name in listed(daemon):
            numbers = [frame["frame"] for frame in daemon.records("frame", name)]
            assert numbers == list(range(len(numbers)))
        assert daemon.stop() == 0
    finally:
        daemon.kill()
