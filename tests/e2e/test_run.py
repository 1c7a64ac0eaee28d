"""`saccade run`: its flags, its records and its exit statuses."""

import hashlib
import json
import os
import re
import shutil
import uuid

import pytest

import records
import red_clips


@pytest.fixture
def clip(tmp_path):
    return red_clips.write(tmp_path / "clip.avi")


@pytest.fixture
def run(saccade, blob_model, tmp_path):
    def call(*args, device="cpu", **options):
        common = ["--model", blob_model, "--device", device]
        return saccade("run", *common, *args, cwd=tmp_path, **options)

    return call


def succeeded(result):
    assert result.returncode == 0, result.stderr
    return records.parse(result.stdout)


def names(output):
    return [record["source"] for record in records.of_type(output, "source")]


def test_a_file_gives_a_run_its_frames_and_an_end(saccade, run, clip, blob_model, device):
    result = run(clip.name, device=device)
    first, *frames, last = succeeded(result)

    assert uuid.UUID(first["id"]).version == 4
    assert (first["type"], first["format"]) == ("run", 1)
    assert saccade("--version").stdout == f"saccade {first['version']}\n"
    assert first["model"]["sha256"] == hashlib.sha256(blob_model.read_bytes()).hexdigest()
    assert last == {"type": "source", "source": "clip.avi", "state": "done", "frames": 10}
    assert len(frames) == 10
    for index, frame in enumerate(frames):
        (found,) = frame["detections"]
        assert (frame["frame"], frame["width"], frame["height"]) == (index, 160, 128)
        assert frame["pts"] == pytest.approx(index / 25)
        assert (found["label"], found["class"]) == ("blob", 0)
        assert records.iou(found["box"], red_clips.box_at(index)) > 0.9
    assert "1 done, 0 failed" in result.stderr
    assert re.search(r"frames: 10 in .* frames/s, 10 detections", result.stderr)
    assert "\r" not in result.stderr


def test_flags_limit_the_frames_and_the_boxes(run, clip):
    result = run(clip, "--fps", 5, "--confidence", 0.95, "--log-level", "ERROR")
    frames = records.frames(succeeded(result))
    assert [(frame["frame"], frame["detections"]) for frame in frames] == [(0, []), (5, [])]
    assert result.stderr == ""
    assert len(records.frames(succeeded(run("--max-frames", 3, clip, clip)))) == 6


def test_a_batch_1_model_is_batched_and_gives_each_copy_the_same_boxes(run, clip, device):
    result = run("--set", "pipeline.batch=4", clip, clip, clip, device=device)
    output = succeeded(result)
    copies = [records.frames(output, name) for name in (clip, f"{clip}#2", f"{clip}#3")]
    boxes = [[frame["detections"] for frame in frames] for frames in copies]
    assert len(boxes[0]) == 10
    assert boxes[0] == boxes[1] == boxes[2]
    assert int(re.search(r"batches: (\d+)", result.stderr)[1]) < 30


def test_a_config_names_sources_and_sinks_beside_itself(run, tmp_path):
    site = tmp_path / "site"
    red_clips.write(site / "door.avi")
    (site / "site.yaml").write_text(
        "sources:\n"
        "  - name: door\n"
        "    url: door.avi\n"
        "    max_frames: 2\n"
        "    tags: {site: '${SITE}'}\n"
        "sinks: [{type: file, path: out/door.jsonl}, {type: stdout}]\n"
    )
    output = succeeded(run("-c", "site/site.yaml", env={"SITE": 'n"orth'}))
    assert records.read(site / "out" / "door.jsonl") == output
    assert [frame["tags"] for frame in records.frames(output, "door")] == [{"site": 'n"orth'}] * 2


def test_folders_and_lists_give_sources_in_order(run, clip, tmp_path):
    for name in ("in/b.avi", "in/a/c.avi", "in/.hidden.avi"):
        red_clips.write(tmp_path / name, frames=1)
    (tmp_path / "in" / "notes.txt").write_text("not a video")
    one_by_one = ["--set", "pipeline.max_open_sources=1", "--set", "pipeline.lanes=1"]
    result = run("in", "--sources-from", "-", *one_by_one, input="\ufeffclip.avi\r\n")
    assert names(succeeded(result)) == ["in/a/c.avi", "in/b.avi", "clip.avi"]


def test_any_file_name_gives_valid_json(run, clip, tmp_path):
    awkward = [b'a"b\\c\n.avi', b"caf\xe9.avi", b"[1,2]", b"%d: {}.avi", "門.avi".encode()]
    for name in awkward:
        shutil.copy(clip, tmp_path / os.fsdecode(name))
    succeeded(run(*map(os.fsdecode, awkward), "--max-frames", 1, "-o", "out.jsonl"))
    found = names(records.read(tmp_path / "out.jsonl"))
    assert sorted(found) == sorted(name.decode(errors="replace") for name in awkward)


def test_a_failed_source_is_status_1_and_the_others_finish(run, clip):
    result = run("missing.mp4", clip)
    output = records.parse(result.stdout)
    (failed,) = records.of_type(output, "source", "missing.mp4")
    assert result.returncode == 1
    assert (failed["state"], failed["frames"]) == ("failed", 0)
    assert f"missing.mp4: {failed['cause']}" in result.stderr
    assert len(records.frames(output, clip)) == 10


def test_a_password_reaches_no_output(saccade, run):
    url = "unknown://viewer:hunter2@camera.invalid/a?token=hunter2"
    failed = run(url, "--log-level", "debug")
    assert failed.returncode == 1
    assert names(records.parse(failed.stdout)) == ["unknown://camera.invalid/a?token=***"]
    for result in (failed, saccade(url), run("--set", url), run("--set", f"sources={url}")):
        assert "camera.invalid" in result.stderr
        assert "hunter2" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "there is no source"),
        (["clip.avi", "--fast"], "--fast"),
        (["clip.avi", "--fps", "-5"], "--fps: expected a positive number, got -5"),
        (["clip.avi", "--transfer", "mapped"], "--transfer: expected pinned, got mapped"),
        (["clip.avi", "--device", "cuda:99"], "cuda:99 cannot be used"),
        (["clip.avi", "--device", "cpu", "--decoder", "gpu"], "decoder gpu cannot be used"),
        (["clip.avi", "-c", "missing.yaml"], "missing.yaml: No such file"),
        (["clip.avi", "--model", "missing.onnx"], "missing.onnx"),
        (["clip.avi", "--model", "./clip.avi"], "clip.avi"),
        (["clip.avi", "clip.avi", "--annotate", "one.mp4"], "name a folder"),
    ],
)
def test_a_bad_command_is_status_2_and_leaves_the_output(saccade, clip, blob_model, args, message):
    output = clip.with_name("out.jsonl")
    output.write_text("precious")
    model = [] if "--model" in args else ["--model", blob_model]
    result = saccade("run", "-o", output, *model, *args, cwd=clip.parent)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert output.read_text() == "precious"


@pytest.mark.parametrize("flag", ["-o", "--annotate"])
@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("victim", ["clip.avi", "model", "labels", "config", "list"])
def test_no_output_overwrites_an_input(saccade, clip, blob_model, flag, link, victim):
    folder = clip.parent
    shutil.copy(blob_model, folder / "model")
    (folder / "labels").write_text("blob\nother\n")
    (folder / "config").write_text("model: {path: model, labels: labels}")
    (folder / "list").write_text("clip.avi")
    before = (folder / victim).read_bytes()
    link(folder / victim, folder / "alias")
    result = saccade("run", "-c", "config", "--sources-from", "list", flag, "alias", cwd=folder)
    assert result.returncode == 2
    assert "alias would overwrite" in result.stderr
    assert (folder / victim).read_bytes() == before


def test_records_do_not_replace_a_video_given_in_the_wrong_place(run, clip):
    result = run("-o", clip, "out.jsonl")
    assert result.returncode == 2
    assert red_clips.count_frames(clip) == 10


def test_annotated_videos_in_a_source_folder_are_not_sources(run, clip, tmp_path):
    for _ in range(2):
        assert names(succeeded(run(".", "--annotate", "."))) == ["./clip.avi"]
    assert red_clips.count_frames(tmp_path / "clip.annotated.mp4") == 10


def test_bench_pipeline_reports_figures_with_their_conditions(
    saccade, blob_model, device, tmp_path
):
    clip = red_clips.write(tmp_path / "clip.avi", frames=30)
    path = tmp_path / "report.json"
    options = ["--model", blob_model, "--device", device, "--copies", 2, "--repeats", 2]
    result = saccade("bench", "pipeline", clip, *options, "--json", path)
    assert result.returncode == 0, result.stderr
    report = json.loads(path.read_text())
    figures = report["figures"]
    assert report["conditions"]["input"] == f"{clip} and 1 more: 60 frames of 160x128"
    assert figures["boxes_per_frame"]["samples"] == [1, 1]
    rate, seconds = figures["frames_per_second"]["max"], figures["seconds"]["min"]
    assert rate * seconds == pytest.approx(60, rel=0.01)
    assert "frames/s, whole run" in result.stdout

    failed = saccade("bench", "pipeline", clip, tmp_path / "missing.mp4", *options)
    assert (failed.returncode, failed.stdout) == (1, "")
