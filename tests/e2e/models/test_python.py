"""The Python package, built by pip and held to the program's own records.

With a program that is not in a build folder, they take the package that Python finds.
"""

# ruff: noqa: F811 - fixtures are imported by name

import importlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import plates
import records
import red_clips
import small_detectors as small
import tint
import tools
from mask_cases import bitmap
from test_families import HEIGHT, WIDTH, detections, pixels, run  # noqa: F401
from test_masks import PROTOTYPES, to_radians, with_extras

BOX = [40, 30, 100, 90]
RULES = {
    "lines": [{"name": "middle", "from": [0.5, 0], "to": [0.5, 1]}],
    "zones": [{"name": "all", "points": [[0, 0], [1, 0], [1, 1], [0, 1]]}],
}


def install(build, folder):
    """One compilation serves both ways in: pip makes a wheel from a git URL, and installs that."""
    clone = folder / "clone"
    for name in ("include", "python"):
        shutil.copytree(tools.ROOT / name, clone / name)
    for name in ("CMakeLists.txt", "LICENSE", "README.md", "pyproject.toml"):
        shutil.copy(tools.ROOT / name, clone)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        tools.run("git", *words, cwd=clone)
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    environment = {**os.environ, "SACCADE_BUILD": str(build), "CMAKE_ARGS": "-DSACCADE_WERROR=ON"}
    tools.run(*pip, "wheel", *offline, "-w", folder, f"git+{clone.as_uri()}", env=environment)
    tools.run(*pip, "install", *offline, "--target", folder / "my site", *folder.glob("*.whl"))
    shutil.rmtree(clone)
    return folder / "my site"


@pytest.fixture(scope="module")
def package(saccade, tmp_path_factory):
    cache = saccade.path.with_name("CMakeCache.txt")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SACCADE_CACHE", str(saccade.cache))
        patch.setenv("SACCADE_STATE", str(saccade.cache / "state"))
        if not cache.is_file():
            yield pytest.importorskip("saccade")
        elif "-fsanitize" in cache.read_text():
            pytest.skip("Python cannot load a sanitizer's build")
        else:
            patch.syspath_prepend(install(cache.parent, tmp_path_factory.mktemp("python")))
            yield importlib.import_module("saccade")


@pytest.fixture(scope="module")
def model(package, blob_model, device):
    return package.Model(blob_model, device=device, lanes=2)


@pytest.fixture
def start_python(package, blob_model, tmp_path):
    """Starts a script, outside the checkout, with the package imported and MODEL named."""
    folders = [str(Path(package.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    started = []

    def start(script):
        text = f"import numpy, saccade\nMODEL = {str(blob_model)!r}\n{script}"
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(folders)}
        command = [sys.executable, "-u", "-c", text]
        started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def scene(box=BOX, width=160, height=128):
    rgb = np.full((height, width, 3), 128, np.uint8)
    rgb[box[1] : box[3], box[0] : box[2]] = (255, 0, 0)
    return rgb


def expect_box(result, box=BOX, tolerance=3):
    np.testing.assert_allclose(result.boxes, [box], atol=tolerance)


def test_the_wheel_has_its_own_library_its_types_and_the_programs_version(package, saccade):
    folder = Path(package.__file__).parent
    assert package.__version__ in saccade("--version").stdout
    assert {"py.typed", "_native.pyi"} <= {path.name for path in folder.iterdir()}
    assert f"{folder}/libsaccade.so" in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize(
    ("network", "field", "keys"),
    [
        (lambda: small.yolov8(WIDTH, HEIGHT), None, {"region": [0.1, 0, 1, 0.9], "tiles": [2, 1]}),
        (lambda: small.pose(WIDTH, HEIGHT), "keypoints", {}),
        (lambda: with_extras(PROTOTYPES, "segment"), "masks", {}),
        (lambda: with_extras(1, "obb", True, to_radians), "corners", {}),
    ],
)
def test_each_task_gives_the_programs_answer(
    package, run, pixels, device, tmp_path, network, field, keys
):
    settings = [f"source_defaults.{key}={value}" for key, value in keys.items()]
    settings += ["tracker.enabled=false", "model.max_detections=20", "pipeline.batch=4"]
    wanted = detections(run(network(), *settings, device=device))
    path = tmp_path / "model.onnx"
    result = package.Model(path, device=device, max_detections=20, batch=4, **keys)(pixels)

    assert len(result) == len(wanted) >= 5
    assert (result.width, result.height) == (WIDTH, HEIGHT)
    assert result.labels == [each["label"] for each in wanted]
    assert result.classes.tolist() == [each["class"] for each in wanted]
    np.testing.assert_allclose(result.boxes, [each["box"] for each in wanted], atol=0.06)
    np.testing.assert_allclose(result.scores, [each["score"] for each in wanted], atol=0.001)
    for name in ("keypoints", "masks", "corners"):
        if name != field:
            assert getattr(result, name) is None
        elif name == "masks":
            np.testing.assert_array_equal(result.masks, [bitmap(each["mask"]) for each in wanted])
        else:
            np.testing.assert_allclose(getattr(result, name), [e[name] for e in wanted], atol=0.06)


def test_any_layout_gives_the_same_box(model):
    rgb = scene()
    result = model(rgb)
    expect_box(result)
    assert (result.labels, result.boxes.dtype) == (model.labels[:1], np.float32)
    padded = np.zeros((200, 400, 4), np.uint8)
    padded[5:133, 7:327:2, 1:] = rgb
    fixed = rgb.copy()
    fixed.flags.writeable = False
    views = [
        rgb.transpose(2, 0, 1).copy(),
        np.asfortranarray(rgb),
        rgb[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
        padded[5:133, 7:327:2, 1:],
        fixed,
    ]
    for view in views:
        np.testing.assert_array_equal(model(view).boxes, result.boxes)
    np.testing.assert_array_equal(model(rgb[..., ::-1].copy(), bgr=True).boxes, result.boxes)

    nothing = model(rgb, bgr=True)
    assert (nothing.boxes.shape, nothing.masks.shape, nothing.labels) == ((0, 4), (0, 128, 160), [])


def test_batches_lists_and_threads_keep_their_order(model):
    boxes = [[10 + 2 * n, 30, 70 + 2 * n, 90] for n in range(41)]
    batch = np.stack([scene(box) for box in boxes])
    mixed = [scene(box, width=160 + n) for n, box in enumerate(boxes)]
    with ThreadPoolExecutor(3) as pool:
        for results in pool.map(model, [batch, mixed, batch.transpose(0, 3, 1, 2)]):
            for result, box in zip(results, boxes, strict=True):
                expect_box(result, box)
    assert model([]) == model(batch[:0]) == []


@pytest.mark.gpu
@pytest.mark.parametrize("transfer", ["pageable", "pinned", "managed", "mapped"])
def test_each_cuda_transfer_mode_gives_the_box(package, blob_model, transfer):
    model = package.Model(blob_model, device="cuda", transfer=transfer, batch=2, lanes=1)
    box = [600, 300, 1200, 800]
    rgb = scene(box, 1920, 1080)
    results = model([rgb, rgb.transpose(2, 0, 1).copy(), np.asfortranarray(rgb)])
    expect_box(results[0], box, tolerance=30)
    for other in results[1:]:
        np.testing.assert_array_equal(other.boxes, results[0].boxes)


@pytest.mark.gpu
def test_a_cuda_tensor_is_read_after_the_stream_that_writes_it(package, blob_model):
    torch = pytest.importorskip("torch")
    model = package.Model(blob_model, device="cuda")
    source = torch.from_numpy(scene()).cuda()
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        batch = torch.zeros((41, 3, 128, 160), dtype=torch.uint8, device="cuda")
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(400_000_000)
            batch[:] = source.permute(2, 0, 1)
            results = model(batch)
        assert len(results) == len(batch)
        for result in results:
            expect_box(result)
    for result in model([source, scene(), source.cpu().pin_memory(), source[:, :150]]):
        expect_box(result)
    with pytest.raises(ValueError, match="on a GPU, and the model on the CPU"):
        package.Model(blob_model, device="cpu")(source)


@pytest.mark.gpu
def test_cuda_may_have_been_started_by_pytorch(start_python, tmp_path):
    pytest.importorskip("torch")
    red_clips.write(tmp_path / "clip.avi")
    process = start_python("""
import torch
red = torch.zeros((3, 64, 64), dtype=torch.uint8, device="cuda")
red[0, 16:48, 16:48] = 255
keys = {"device": "cuda", "batch": 1}
print(saccade.Model(MODEL, **keys)(red).labels, len(list(saccade.run("clip.avi", MODEL, **keys))))
""")
    output, log = process.communicate(timeout=120)
    assert (output, process.returncode) == ("['blob'] 10\n", 0), log


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        (np.zeros((8, 8, 3), np.float32), TypeError, "uint8.*float32"),
        ("picture.jpg", TypeError, "numpy array.*got str"),
        (None, TypeError, "got NoneType"),
        ([[1, 2, 3]], TypeError, "got list"),
        (np.zeros((8, 8), np.uint8), ValueError, r"shape \(8, 8\)"),
        (np.zeros((8, 8, 4), np.uint8), ValueError, r"shape \(8, 8, 4\)"),
        ([np.zeros((2, 8, 8, 3), np.uint8)], ValueError, "in a list"),
        ([scene(), np.zeros((0, 8, 3), np.uint8)], ValueError, "picture 1: .* got 8x0"),
    ],
)
def test_what_is_no_picture_is_refused(model, given, error, message):
    with pytest.raises(error, match=message):
        model(given)
    expect_box(model(scene()))


def test_keywords_beat_the_file_and_bad_ones_are_named(package, blob_model, tmp_path):
    odd = shutil.copy(blob_model, tmp_path / '${HOME} "#: é.onnx')
    config = tmp_path / "config.yaml"
    config.write_text("device: cpu\nsource_defaults: {region: [0.8, 0, 1, 1]}")
    assert len(package.Model(odd, config=config)(scene())) == 0
    expect_box(package.Model(odd, config=config, region=np.array([0, 0, 1, 1]))(scene()))
    for keys, message in (
        ({"confidence": 2}, "^model.confidence: expected a number from 0 to 1"),
        ({"confidance": 0.5}, "confidance"),
        ({"classes": ["unicorn"]}, "unicorn"),
    ):
        with pytest.raises(package.ConfigError, match=message):
            package.Model(odd, device="cpu", **keys)
    with pytest.raises(package.ConfigError, match="absent"):
        package.Model(os.fsdecode(b"absent\xff.onnx"), device="cpu")


def test_a_classifier_labels_reads_and_embeds(package, device, tmp_path):
    green, blue = (np.full((20, 30, 3), each, np.uint8) for each in ((0, 80, 255), (0, 0, 255)))
    path = tint.write(tmp_path / "tint.onnx")
    classify = package.Classifier(path, device=device, confidence=0.9)
    answer, weak = classify([blue, np.zeros_like(blue)])
    assert (answer.label, weak) == (tint.NAMES[1], None)
    assert answer.score == pytest.approx(1 / (1 + np.exp(-tint.GAIN)), abs=0.002)
    vector = package.Classifier(path, device=device, task="embed")(green).vector
    np.testing.assert_allclose(vector, np.divide([80, 255], np.hypot(80, 255)), atol=0.002)
    reader = plates.write_reader(tmp_path / "reader.onnx")
    read = package.Classifier(reader, device=device, alphabet=plates.ALPHABET)
    assert tuple(each.text for each in read([blue, green])) == plates.TEXTS


def test_run_gives_the_programs_frames_and_events(package, saccade, blob_model, device, tmp_path):
    clip = red_clips.write(tmp_path / "clip.avi", 30)
    stages = [{"name": "tint", "path": str(tint.write(tmp_path / "tint.onnx"))}]
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"source_defaults": RULES, "classifiers": stages}))
    output = saccade("run", clip, "-c", config, "--model", blob_model, "--device", device).stdout
    wanted = records.parse(output)
    frames = list(package.run(clip, model=blob_model, device=device, classifiers=stages, **RULES))

    assert len(frames) == 30
    for frame, record in zip(frames, records.of_type(wanted, "frame"), strict=True):
        [found] = record["detections"]
        assert (frame.source, frame.index) == (record["source"], record["frame"])
        assert frame.pts == pytest.approx(record["pts"])
        assert frame.tracks.tolist() == [found.get("track", 0)]
        expect_box(frame, found["box"], tolerance=0.2)
    assert frames[-1].attributes[0]["tint"].label in tint.NAMES
    events = [(e.kind, e.rule, e.track, e.direction) for frame in frames for e in frame.events]
    assert events == [
        (e["kind"], e["rule"], e["track"], e.get("direction", ""))
        for e in records.of_type(wanted, "event")
    ]
    assert [event[0] for event in events] == ["enter", "cross", "exit"]


def test_a_slow_loop_holds_a_file_back_and_loses_nothing(package, blob_model, tmp_path):
    count, output = 160, tmp_path / "records.jsonl"
    clip = red_clips.write(tmp_path / "clip.avi", count)
    sinks = [{"type": "file", "path": output}]
    frames = package.run(clip, blob_model, device="cpu", lanes=1, sinks=sinks)
    assert next(frames).index == 0
    size = -1
    while size != (size := output.stat().st_size):
        time.sleep(0.5)
    assert output.read_text().count("\n") < count / 2
    assert [frame.index for frame in frames] == list(range(1, count))
    assert records.parse(output.read_text())[-1]["state"] == "done"


def test_a_failed_source_raises_once_the_others_are_read(package, blob_model, tmp_path):
    clip = red_clips.write(tmp_path / "clip.avi")
    (tmp_path / "broken.mp4").write_text("no video")
    seen = []
    with pytest.raises(RuntimeError, match=r"broken\.mp4: "):
        seen.extend(package.run([tmp_path / "broken.mp4", clip], blob_model, device="cpu"))
    assert len(seen) == 10
    with pytest.raises(package.ConfigError, match="nothing to read"):
        package.run([], blob_model)


@pytest.mark.parametrize(
    "call",
    [
        "model(numpy.broadcast_to(numpy.zeros((1, 1, 3), 'uint8'), (20_000, 64, 64, 3)))",
        "list(saccade.run('clip.avi', MODEL, device='cpu', loop=True, fps=0.001))",
    ],
)
def test_other_threads_run_during_a_call_and_ctrl_c_ends_it(start_python, tmp_path, call):
    red_clips.write(tmp_path / "clip.avi")
    process = start_python(f"""
import signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
model = saccade.Model(MODEL, device="cpu", tiles=[4, 4])
threading.Timer(0.5, print, ["meanwhile"]).start()
{call}""")
    assert process.stdout.readline() == "meanwhile\n"
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
    assert process.returncode == -signal.SIGINT


def test_a_script_may_end_in_the_middle_of_a_run(start_python, tmp_path):
    red_clips.write(tmp_path / "clip.avi")
    process = start_python("""
frames = saccade.run("clip.avi", MODEL, device="cpu", loop=True)
print(next(frames).labels)""")
    assert (*process.communicate(timeout=60), process.returncode) == ("['blob']\n", "", 0)


def test_results_become_supervisions_detections(package, pixels, blob_model, tmp_path):
    pytest.importorskip("supervision")
    onnx.save(with_extras(PROTOTYPES, "segment"), tmp_path / "model.onnx")
    result = package.Model(tmp_path / "model.onnx", device="cpu")(pixels)
    converted = result.to_supervision()
    assert converted["class_name"].tolist() == result.labels
    np.testing.assert_array_equal(converted.area, result.masks.sum((1, 2)))
    *_, last = package.run(red_clips.write(tmp_path / "clip.avi"), blob_model, device="cpu")
    assert last.to_supervision().tracker_id.tolist() == last.tracks.tolist() != [0]
    assert len(package.Model(blob_model, device="cpu")(scene(), bgr=True).to_supervision()) == 0
