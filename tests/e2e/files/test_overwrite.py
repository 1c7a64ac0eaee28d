"""A command replaces only what an earlier run of its kind wrote."""

import shutil
import subprocess

import numpy as np
import pytest

import records
import red_clips
from receivers import wait_until

OUTPUTS = {"-o": "out.csv", "--annotate": "out.mp4", "--trace": "trace.json"}
ALL = [word for pair in OUTPUTS.items() for word in pair]


@pytest.fixture
def clip(tmp_path):
    return red_clips.write(tmp_path / "clip.avi")


@pytest.fixture
def run(saccade, blob_model, clip, tmp_path):
    def call(*args, command="run"):
        result = saccade(command, "--model", blob_model, "--device", "cpu", *args, cwd=tmp_path)
        if "no H.264 encoder" in result.stdout + result.stderr:
            pytest.skip("the program's FFmpeg has no H.264 encoder")
        return result

    return call


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("flag", "name"), OUTPUTS.items())
def test_someone_elses_file_takes_overwrite(run, clip, tmp_path, flag, name):
    shutil.copy(clip, tmp_path / name)
    before = contents(tmp_path)
    for command in ("run", "check"):
        refused = run(clip, *ALL, command=command)
        assert refused.returncode == 2
        assert f"{name} exists, and is not what" in refused.stdout + refused.stderr
    assert contents(tmp_path) == before
    assert run(clip, flag, name, "--overwrite").returncode == 0
    assert (tmp_path / name).read_bytes() != clip.read_bytes()


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
@pytest.mark.parametrize("first", [[], ["--resume"]])
def test_what_resume_has_gathered_takes_overwrite(run, clip, tmp_path, name, first):
    other = shutil.copy(clip, tmp_path / "other.avi")
    assert run(clip, "-o", name, *first).returncode == 0
    assert run(other, "-o", name, "--resume").returncode == 0
    before = contents(tmp_path)
    refused = run(clip, "-o", name)
    assert (refused.returncode, contents(tmp_path)) == (2, before)
    assert f"{name} holds what runs with --resume have gathered" in refused.stderr
    for flags in (["--overwrite"], []):
        assert run(clip, "-o", name, *flags).returncode == 0
        assert "other.avi" not in (tmp_path / name).read_text()


def test_a_rerun_replaces_its_outputs_once_a_source_has_opened(run, clip, tmp_path):
    assert run(clip, *ALL).returncode == 0
    before = contents(tmp_path)
    mistyped = run("clop.avi", *ALL)
    assert mistyped.returncode == 1
    assert "clop.avi: " in mistyped.stderr
    assert "out.csv is left as it was" in mistyped.stderr
    assert contents(tmp_path) == before
    assert run(clip, *ALL, "--max-frames", 4).returncode == 0
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 1 + 4
    assert red_clips.count_frames(tmp_path / "out.mp4") == 4
    assert (tmp_path / "trace.json").read_bytes() != before[tmp_path / "trace.json"]


def test_the_video_of_a_killed_run_is_replaced(saccade, blob_model, run, clip, tmp_path):
    long_clip, video = red_clips.write(tmp_path / "long.avi", 1000), tmp_path / "out.mp4"
    assert run(clip, "--annotate", "probe.mp4").returncode == 0
    command = [saccade.path, "run", long_clip, "--model", blob_model, "--annotate", video]
    # Nothing reads its records, so it cannot finish.
    with subprocess.Popen(command, env=saccade.environment(), stdout=subprocess.PIPE) as process:
        wait_until(lambda: video.exists() and video.stat().st_size > 0, "the video")
        process.kill()
    assert run(clip, "--annotate", video).returncode == 0
    assert red_clips.count_frames(video) == 10


def test_a_name_that_promises_something_else_is_refused(run, clip, tmp_path):
    before = contents(tmp_path)
    for *args, cause in [
        ("-o", "a.parquet", "would be JSON Lines, not what .parquet promises"),
        ("-o", "a.csv.GZ", "not what .gz promises"),
        ("--set", "sinks=[{path: a.jsonl, format: csv}]", "would be CSV"),
        ("--trace", "a.html", "would be JSON"),
        ("--annotate", "a.gif", "would be MP4"),
        ("--annotate", "a.jsonl", "would be MP4"),
        ("--annotate", "-", "standard output"),
        ("--annotate", "rtmp://user:hunter2@video.invalid/live", "got a URL"),
        ("--annotate", "rtsp:/video.invalid/live", "got a URL"),
        ("--annotate", "RTMP//video.invalid/live.mp4", "got a URL"),
        ("--annotate", "udp:video.invalid:1234", "got a URL"),
        ("-o", "s3:/bucket/a.jsonl", "got a URL"),
    ]:
        refused = run(clip, *args, "--overwrite")
        assert refused.returncode == 2
        assert cause in refused.stderr
        assert "hunter2" not in refused.stderr
    assert list(tmp_path.iterdir()) == list(before)


@pytest.mark.parametrize("target", ["videos/door.mp4", "videos"])
def test_a_daemons_results_outlast_restarts_and_kills(start_daemon, run, clip, tmp_path, target):
    assert run(clip, "--annotate", "probe.mp4").returncode == 0
    history, door = tmp_path / "history.jsonl", {"name": "door", "url": clip, "loop": True}
    config = {
        "sources": [door],
        "annotate": tmp_path / target,
        "sinks": [{"type": "stdout"}, {"path": history}],
    }

    def wait_for_videos(count):
        def playable():
            videos = tmp_path.glob("videos/*.mp4")
            return sum(red_clips.count_frames(video) >= 10 for video in videos) == count

        daemon.wait_until(playable, f"{count} videos")

    daemon = start_daemon(config)
    wait_for_videos(1)
    daemon.reload({**config, "sources": [{**door, "fps": 20}]})
    wait_for_videos(2)
    daemon.kill()
    before = contents(tmp_path / "videos")
    daemon.start()
    wait_for_videos(3)
    assert daemon.stop() == 0
    assert before.items() < contents(tmp_path / "videos").items()

    first = min(tmp_path.glob("videos/*.mp4"), key=lambda video: len(video.name))
    for args in (["-o", history], ["--annotate", first]):
        refused = run(clip, *args)
        assert refused.returncode == 2
        assert "holds a daemon's results" in refused.stderr
    assert len(records.of_type(records.read(history), "run")) == 2


def test_a_daemon_adds_to_nothing_but_records(run, clip, tmp_path):
    (tmp_path / "notes.txt").write_text("mine\n")
    camera = ["--set", "source_defaults.realtime=true", "--set", "http.listen=off"]
    refused = run(clip, *camera, "-o", "notes.txt", "--overwrite")
    assert refused.returncode == 2
    assert "a daemon only adds to its outputs" in refused.stderr
    assert (tmp_path / "notes.txt").read_text() == "mine\n"


def test_the_other_commands_replace_only_their_own(saccade, blob_model, tmp_path):
    detections = "".join(f"{frame},-1,10,10,50,50,0.9,-1,-1,-1\n" for frame in range(1, 9))
    for name in ("det.txt", "tracks.txt", "report.json", "report.html"):
        (tmp_path / name).write_text(detections)
    picture = np.zeros((1, 3, 320, 320), np.float32)
    for name in ("in.npy", "0.npy"):
        np.save(tmp_path / name, picture)
    bench = ["bench", "model", "--model", blob_model, "--device", "cpu", "--seconds", 0.01]
    for command in [
        ["track", "det.txt", "-o", "tracks.txt"],
        [*bench, "--json", "report.json", "--report", "report.html"],
        ["model", "eval", blob_model, "--device", "cpu", "--input", "in.npy", "--output", "."],
    ]:
        before = contents(tmp_path)
        refused = saccade(*command, cwd=tmp_path)
        assert (refused.returncode, contents(tmp_path)) == (2, before)
        assert "--overwrite" in refused.stderr
        for more in (["--overwrite"], []):
            result = saccade(*command, *more, cwd=tmp_path)
            assert result.returncode == 0, result.stderr
