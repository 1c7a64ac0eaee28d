"""`saccade run`: its flags, its records and its exit statuses."""

import hashlib
import os
import re
import shutil
import uuid

import pytest

import records
import red_clips
from boxes import iou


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
    origin = {"path": str(clip), "size": clip.stat().st_size, "settings": first["settings"]}
    assert last == {"type": "source", "source": "clip.avi", "state": "done", "frames": 10, **origin}
    assert len(frames) == 10
    for index, frame in enumerate(frames):
        (found,) = frame["detections"]
        assert (frame["frame"], frame["width"], frame["height"]) == (index, 160, 128)
        assert frame["pts"] == pytest.approx(index / 25)
        assert (found["label"], found["class"]) == ("blob", 0)
        assert iou(found["box"], red_clips.box_at(index)) > 0.9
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
    assert set(names(records.parse(failed.stdout))) == {"unknown://camera.invalid/a?token=***"}
    for result in (failed, saccade(url), run("--set", url), run("--set", f"sources={url}")):
        assert "camera.invalid" in result.stderr
        assert "hunter2" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "there is no source"),
        (["clip.avi", "--fast"], "--fast"),
        (["clip.avi", "--fps", "-5"], "--fps: expected a positive number, got -5"),
        (["clip.avi", "--transfer", "dma"], "expected pageable, pinned, managed or mapped"),
        (["clip.avi", "--trace", ""], "--trace: expected a file's path"),
        (["clip.avi", "--trace", "out.jsonl"], "the trace out.jsonl would overwrite the output"),
        (["clip.avi", "--trace", "other.mp4"], "must not overwrite a video"),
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


@pytest.mark.parametrize("flag", ["-o", "--annotate", "--trace"])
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


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile 'a part-1.mp4'\n",
        "ffconcat version 1.0\r\nfile list\r\n  file inner.m3u8\r\n",
        '#EXTM3U\n#EXT-X-MAP:URI="a part-1.mp4"\n#EXTINF:1,\nother.m4s\n',
        "#EXTM3U\r\n#EXT-X-STREAM-INF:BANDWIDTH=1\r\ninner.m3u8\r\n",
        "<MPD><BaseURL>a part-1.mp4</BaseURL></MPD>",
        '<MPD><SegmentTemplate media="a part-$Number%01d$.mp4"/></MPD>',
    ],
)
def test_no_output_overwrites_a_part_of_a_playlist(run, tmp_path, text):
    folder = tmp_path / "[show]"
    folder.mkdir()
    (folder / "list").write_text(text)
    (folder / "inner.m3u8").write_text("#EXTM3U\n#EXTINF:1,\na part-1.mp4\n")
    (folder / "a part-1.mp4").write_text("precious")
    result = run("[show]/list", "--annotate", "[show]/a part-1.mp4")
    assert result.returncode == 2
    assert "would overwrite a part of the playlist [show]/list" in result.stderr
    assert (folder / "a part-1.mp4").read_text() == "precious"


def test_an_output_may_lie_beside_a_playlist(run, clip, tmp_path):
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile clip.avi\n")
    (tmp_path / "out.jsonl").write_text("old")
    assert run("list.ffconcat", "-o", "out.jsonl", "--overwrite").returncode == 0
    assert len(records.frames(records.read(tmp_path / "out.jsonl"))) == 10


def test_one_line_counts_the_files_that_folders_skip(run, clip, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("GL01.LRV", "a.txt", "b.TXT", "cam.mp4.1", "old.annotated.mp4", "notes"):
        shutil.copy(clip, tmp_path / "in" / name)
    result = run("in")
    assert names(succeeded(result)) == ["in/GL01.LRV"]
    kinds = "2 .txt, 1 without an extension, 1 .1, 1 .annotated.mp4"
    assert f"skipped 5 files in folders: {kinds}\n" in result.stderr


def test_a_folder_without_media_fails_alone(run, clip, tmp_path):
    (tmp_path / "empty").mkdir()
    result = run("empty", "clip.avi")
    output = records.parse(result.stdout)
    assert result.returncode == 1
    assert "empty: the folder holds no videos or pictures" in result.stderr
    assert len(records.frames(output, "clip.avi")) == 10


@pytest.mark.skipif(os.geteuid() == 0, reason="root can list any folder")
@pytest.mark.parametrize("sources", [["."], ["locked", "clip.avi"]])
def test_a_folder_that_cannot_be_listed_fails_alone(run, clip, tmp_path, sources):
    (tmp_path / "locked").mkdir(mode=0)
    result = run(*sources)
    (tmp_path / "locked").rmdir()
    assert result.returncode == 1
    assert "locked: cannot list the folder: Permission denied" in result.stderr
    assert len(records.frames(records.parse(result.stdout))) == 10


def test_records_do_not_replace_a_video_given_in_the_wrong_place(run, clip):
    result = run("-o", clip, "out.jsonl")
    assert result.returncode == 2
    assert red_clips.count_frames(clip) == 10


def test_annotated_videos_in_a_source_folder_are_not_sources(run, clip, tmp_path):
    for _ in range(2):
        assert names(succeeded(run(".", "--annotate", "."))) == ["./clip.avi"]
    assert red_clips.count_frames(tmp_path / "clip.annotated.mp4") == 10
