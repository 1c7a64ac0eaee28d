"""Recordings: `start` and `end`, and the time at which they were filmed."""

import csv
import json
import shutil
import socket
import subprocess
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest

import records
import red_clips
import walks
from api_helpers import SOURCES, path_of, wait_for_state
from cameras import FFMPEG

FILMED = "2026-05-04T14:00:00Z"
NOON = "2025-01-06T12:00:00Z"
GATE = {"name": "gate", "from": [0.5, 0], "to": [0.5, 1]}
H264 = "-c:v libx264 -preset veryfast -g 10 -sc_threshold 0 -bf 2 -pix_fmt yuv420p"

pytestmark = pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs ffmpeg and ffprobe")


def ffmpeg(*args):
    subprocess.run([*FFMPEG, *map(str, args)], check=True)


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    """53 frames at 25 a second, with no time. It crosses the middle just after 1 s."""
    folder = tmp_path_factory.mktemp("walk")
    ffmpeg("-i", walks.write(folder / "walk.avi", walks.ACROSS), *H264.split(), folder / "walk.mp4")
    return folder / "walk.mp4"


@pytest.fixture
def remux(walk, tmp_path):
    def make(name, time=None, *more):
        metadata = ["-metadata", f"creation_time={time}"] if time else []
        ffmpeg("-i", walk, "-c", "copy", *metadata, *more, tmp_path / name)
        return name

    return make


@pytest.fixture
def run(saccade, blob_model, tmp_path):
    """Keywords are keys of `source_defaults`."""

    def call(*args, command="run", status=0, device="cpu", **keys):
        sets = [f"--set=source_defaults.{key}={json.dumps(to)}" for key, to in keys.items()]
        common = ["--model", blob_model, "--device", device]
        result = saccade(command, *common, *sets, *args, cwd=tmp_path)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return call


def of_type(result, kind, source=None):
    return records.of_type(records.parse(result.stdout), kind, source)


def numbers(result, source=None):
    return [frame["frame"] for frame in of_type(result, "frame", source)]


def start_of(timed):
    """The one time from which all these records count their `pts`."""
    (start,) = {
        datetime.fromisoformat(record["time"]) - timedelta(seconds=float(record["pts"]))
        for record in timed
    }
    return start.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("keys", [{}, {"fps": 3}, {"keyframes_only": True}], ids=str)
def test_a_range_gives_those_frames_of_a_whole_run(run, remux, tmp_path, name, keys):
    ranges = [(0, 0.04), (0.52, 1.0), (0.8, 1.61), (0.7, 99)]
    sources = [{"name": "all", "url": remux(name, FILMED)}]
    sources += [
        {"name": str(start), "url": name, "start": start, "end": end} for start, end in ranges
    ]
    (tmp_path / "site.yaml").write_text(json.dumps({"sources": sources}))
    result = run("-c", "site.yaml", "--set", "tracker.enabled=false", **keys)

    def frames(source):
        return [{**frame, "source": ""} for frame in of_type(result, "frame", source)]

    for start, end in ranges:
        expected = [frame for frame in frames("all") if start <= frame["pts"] < end]
        assert expected
        assert frames(str(start)) == expected


def test_a_range_holds_on_each_device(run, walk, device):
    result = run(walk, "--start", "0:01", "--end", "0:00:01.6", device=device)
    assert numbers(result) == list(range(25, 40))
    assert of_type(result, "source")[0]["frames"] == 15


def test_a_range_from_flags_beats_the_keys_and_comes_before_max_frames(run, walk, tmp_path):
    (tmp_path / "site.yaml").write_text(f"sources: [{{url: {walk}, end: 0:00.2}}]")
    assert numbers(run("-c", "site.yaml")) == list(range(5))
    flags = ["--start", 1, "--end", 2, "--max-frames", 3]
    assert numbers(run("-c", "site.yaml", *flags)) == [25, 26, 27]


def test_a_range_past_the_end_fails_that_file_alone(run, walk, tmp_path):
    red_clips.write(tmp_path / "short.avi", 5)
    result = run("short.avi", walk, "--start", 2, status=1)
    (end,) = of_type(result, "source", "short.avi")
    assert (end["state"], "start" in end["cause"]) == ("failed", True)
    assert numbers(result) == [50, 51, 52]
    assert "start" in run("short.avi", "--start", 2, command="check", status=1).stdout


def test_a_range_is_all_that_is_annotated_and_its_clips_hold_their_event(run, walk, tmp_path):
    flags = [
        "--start",
        0.6,
        "--end",
        1.8,
        "--annotate",
        "out.mp4",
        "--set",
        "evidence.folder=saved",
    ]
    (event,) = of_type(run(walk, *flags, lines=[{**GATE, "evidence": ["clip"]}]), "event")
    assert event["pts"] == of_type(run(walk, lines=[GATE]), "event")[0]["pts"]

    probe = "ffprobe -v error -show_entries stream=start_time,duration,nb_frames -of json out.mp4"
    (video,) = json.loads(subprocess.check_output(probe.split(), cwd=tmp_path))["streams"]
    assert {key: float(value) for key, value in video.items()} == pytest.approx(
        {"start_time": 0, "duration": 1.2, "nb_frames": 30}
    )
    clip = cv2.VideoCapture(str(tmp_path / "saved" / event["clip"]))
    for _ in range(round(25 * event["clip_offset"]) + 1):
        picture = clip.read()[1]
    middle = np.nonzero(picture[100, :, 1] < 60)[0].mean()
    assert middle == pytest.approx(walks.ACROSS[round(25 * event["pts"])], abs=2)


def test_a_picture_is_analysed_whatever_the_start(run, tmp_path):
    cv2.imwrite(str(tmp_path / "a.jpg"), np.zeros((32, 32, 3), np.uint8))
    (frame,) = of_type(run("a.jpg", "--start", 5, recorded_at=NOON), "frame")
    assert start_of([frame]) == NOON


def test_wrong_times_and_cameras_are_refused(run, walk, tmp_path):
    def refusal(*args, **keys):
        return run(*args, status=2, **keys).stderr

    assert "--start: expected seconds or [H:]MM:SS" in refusal(walk, "--start", "1:75")
    assert "--end: expected a time after the start" in refusal(walk, "--start", 5, "--end", 5)
    assert "end: expected a time after the start" in refusal(walk, "--end", 0)
    assert "its offset from UTC" in refusal(walk, recorded_at="2026-05-04T14:00:00")
    for key, value in {"start": 1, "end": 1, "recorded_at": NOON}.items():
        assert f"{walk}: {key}: it is for recordings" in refusal(walk, loop=True, **{key: value})
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"rtsp://user:hunter2@127.0.0.1:{server.getsockname()[1]}/door"
        camera = refusal(url, "--start", 1)
    assert "this is a camera" in camera
    assert "hunter2" not in camera

    (tmp_path / "site.yaml").write_text("sources:\n- url: a.mp4\n  start: 1:30\n  end: 89\n")
    expected = "site.yaml:4: sources[0].end: expected a time after the start, which is 90 s"
    assert expected in refusal("-c", "site.yaml")
    # The config's cameras are no obstacle once the command line has replaced them.
    (tmp_path / "site.yaml").write_text(f"sources: [{{url: {walk}, loop: true}}]")
    run("-c", "site.yaml", walk, "--start", 2)


def test_frames_take_their_time_from_the_metadata_unless_it_is_a_placeholder(run, remux):
    apple = ["-metadata", "com.apple.quicktime.creationdate=2026-05-04T16:00:00+0200"]
    timed = [
        remux("a.mp4", FILMED),
        remux("a.mkv", FILMED),
        remux("a.mov", "2026-06-01T00:00:00Z", *apple, "-movflags", "use_metadata_tags"),
    ]
    untimed = [
        remux("none.mp4"),
        remux("1904.mkv", "1904-01-01T00:00:00Z"),
        remux("1970.mp4", "1970-01-01T00:03:00Z"),
        remux("2000.mp4", "1999-12-31T16:00:00Z"),
        remux("2001.mkv", "2001-01-01T00:00:00Z"),
    ]
    result = run(*timed, *untimed, "--max-frames", 3)
    for name in timed:
        assert start_of(of_type(result, "frame", name)) == FILMED, name
    for name in untimed:
        assert ["time" in frame for frame in of_type(result, "frame", name)] == [False] * 3, name
    assert start_of(of_type(run("a.mp4", keyframes_only=True), "frame")) == FILMED
    assert "by its metadata recorded at 2026-05-04T14:00:00" in run("a.mp4", command="check").stdout


def test_recorded_at_beats_the_metadata_and_dates_events_and_evidence(run, remux, tmp_path):
    zone = {"name": "all", "points": [[0, 0], [1, 0], [1, 1], [0, 1]]}
    rules = {"lines": [{**GATE, "evidence": ["picture"]}], "zones": [zone]}
    arguments = [remux("a.mp4", FILMED), "--set", "evidence.folder=saved"]
    for start, keys in {FILMED: {}, NOON: {"recorded_at": "2025-01-06T07:00:00-05:00"}}.items():
        result = run(*arguments, **rules, **keys)
        events = of_type(result, "event")
        assert walks.story(events) == ["enter", "in", "exit"]
        assert start_of(events + of_type(result, "frame")) == start
        picture = tmp_path / "saved" / events[1]["picture"]
        assert picture.is_file()
        assert (picture.parts[-3], picture.name[:6]) == (start[:10], f"{start[11:13]}0001")


def test_active_hours_go_by_recorded_at_and_never_by_the_metadata(run, remux):
    lines = [
        {**GATE, "name": "lunch", "active": "mon 13:00-14:00"},
        {**GATE, "name": "night", "active": "22:00-06:00"},
    ]

    def crossed(**keys):
        result = run(remux("a.mp4", NOON), lines=lines, timezone="Europe/Berlin", **keys)
        return [event["rule"] for event in of_type(result, "event")]

    assert crossed() == ["lunch", "night"]
    assert crossed(recorded_at=NOON) == ["lunch"]
    assert crossed(recorded_at="2025-01-06T21:59:59.5+01:00") == ["night"]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_an_output_with_times_is_replaced_and_resumed_until_a_camera_adds_to_it(
    run, remux, tmp_path, name
):
    output = tmp_path / name
    both = [remux("a.mp4", FILMED), remux("b.mp4", FILMED), "-o", name, "--max-frames", 3]
    run(*both)
    run(*both[1:])
    assert "1 sources are already done" in run(*both, "--resume").stderr
    if name == "out.csv":
        timed = list(csv.DictReader(output.read_text(encoding="utf-8-sig").splitlines()))
    else:
        timed = records.frames(records.read(output))
    assert (len(timed), start_of(timed)) == (6, FILMED)

    # Its frames alone show that it is a camera's, with a progress file that knows nothing of them.
    sink = {"type": "file", "path": f"live{output.suffix}"}
    sink |= {} if name == "out.csv" else {"records": ["frame"]}
    live = ["--set", f"sinks={json.dumps([sink])}", "--set", "http.listen=off"]
    run("a.mp4", "--max-frames", 1, *live, loop=True)
    with output.open("ab") as file:
        file.write((tmp_path / sink["path"]).read_bytes().splitlines(keepends=True)[-1])
    before = output.read_bytes()
    assert "holds a daemon's results" in run(*both, status=2).stderr
    assert "a daemon's records" in run(*both, "--resume", status=2).stderr
    assert output.read_bytes() == before


def test_resume_compares_the_range_and_recorded_at(run, walk):
    first = {"start": 1.5, "end": 68.04, "recorded_at": NOON}
    run(walk, "-o", "out.jsonl", **first)
    resume = [walk, "-o", "out.jsonl", "--resume"]
    for key, value in {"start": 1, "end": None, "recorded_at": FILMED}.items():
        assert f"`{key}` was" in run(*resume, status=2, **{**first, key: value}).stderr
    same = {"start": "0:01.5", "end": "1:08.04", "recorded_at": "2025-01-06T13:00:00+01:00"}
    assert "1 sources are already done" in run(*resume, **same).stderr


def test_the_api_takes_a_range_and_a_time_for_a_file_alone(start_daemon, walk):
    daemon = start_daemon({"http": {"allowed_folders": [walk.parent]}})
    body = {"name": "a", "url": walk.name, "start": "0:01", "end": 1.2, "recorded_at": NOON}
    for wrong, problem in [
        ({"loop": True}, "body: start: it is for recordings"),
        ({"end": 1}, "body: end: expected a time after the start"),
        ({"recorded_at": "noon"}, "body: recorded_at: expected a time"),
    ]:
        refused = daemon.request("POST", SOURCES, {**body, **wrong})
        assert (refused.status, problem in refused.text) == (400, True), refused.text
    assert daemon.request("POST", SOURCES, body).status == 201
    shown = wait_for_state(daemon, "a", "done")
    assert (shown["start"], shown["end"], shown["recorded_at"][:19]) == (1, 1.2, NOON[:19])
    assert (
        0
        < shown["mean_latency_ms"]
        < 1000 * daemon.get("/api/v1/status").json()["run"]["uptime_seconds"]
    )
    assert daemon.request("PATCH", path_of("a"), {"realtime": True}).status == 400
    assert daemon.stop() == 0
    frames = daemon.records("frame", "a")
    assert start_of(frames) == NOON
    assert [frame["frame"] for frame in frames] == list(range(25, 30))
