"""The pictures and clips that events save, from files and from cameras."""

import json
import os
import shutil
import subprocess

import cv2
import numpy as np
import pytest

import records
from boxes import iou
from cameras import FFMPEG, Proxy

RATE = 25
FRAMES = 80
GROUP = 10
CROSSING = 45  # The frame in which the rectangle's middle is on the line.
GROUPS = f"-c:v libx264 -preset veryfast -crf 12 -g {GROUP} -sc_threshold 0 -pix_fmt yuv420p"
WITH_B_FRAMES = f"{GROUPS} -bf 3 -b_strategy 0"
GATE = {"name": "gate", "from": [0.5, 0], "to": [0.5, 1], "evidence": ["picture", "clip"]}
ROLLS = {"pre_roll": 0.6, "post_roll": 0.4}

pytestmark = pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs ffmpeg and ffprobe")


def left_at(frame):
    return 5 + frame


def write_walk(path, encoding=WITH_B_FRAMES):
    """A red rectangle that crosses the middle once, a pixel a frame. No two frames are alike."""
    pictures = np.full((FRAMES, 128, 160, 3), 128, np.uint8)
    for frame, picture in enumerate(pictures):
        picture[30:90, left_at(frame) : left_at(frame) + 60] = (0, 0, 255)
    raw = f"-f rawvideo -pix_fmt bgr24 -s 160x128 -r {RATE} -i -"
    command = [*FFMPEG, *raw.split(), *encoding.split(), path]
    subprocess.run(command, input=pictures.tobytes(), check=True)
    return path


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    return write_walk(tmp_path_factory.mktemp("walk") / "walk.mp4")


def probe(path, *options):
    command = ["ffprobe", "-v", "error", "-of", "json", *options, path]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def packet_hashes(path):
    listed = probe(path, "-show_packets", "-show_data_hash", "md5")["packets"]
    return [packet["data_hash"] for packet in listed]


def frame_hashes(path):
    command = [*FFMPEG, "-i", path, "-vsync", "passthrough", "-f", "framemd5", "-"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    return [line.split()[-1] for line in result.stdout.splitlines() if not line.startswith("#")]


def frames_in(clip, source):
    """Which of the source's frames the clip decodes to, bit for bit. They must have no hole."""
    originals = frame_hashes(source)
    numbers = [originals.index(one) for one in frame_hashes(clip)]
    assert numbers == [(numbers[0] + step) % FRAMES for step in range(len(numbers))]
    return range(numbers[0], numbers[0] + len(numbers))


def assert_surrounds(frames, moment, slack=0):
    """From the last keyframe that gives the pre-roll, to the anchor that ends the post-roll."""
    start = moment - ROLLS["pre_roll"] * RATE
    end = moment + ROLLS["post_roll"] * RATE
    assert frames[0] % GROUP == 0
    assert start - GROUP - slack <= frames[0] <= start + slack
    assert end - 1 - slack <= frames[-1] <= end + 3 + slack


def red_box(path):
    picture = cv2.imread(str(path)).astype(int)
    red = (picture[..., 2] > 200) & (picture[..., 1] < 70) & (picture[..., 0] < 70)
    rows, columns = np.nonzero(red)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def files_under(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "evidence"


@pytest.fixture
def run_file(saccade, blob_model, tmp_path, folder):
    def run(source, device="cpu", status=0, **evidence):
        config = {
            "model": {"path": blob_model},
            "device": device,
            "evidence": {"folder": folder, **ROLLS, **evidence},
            "sources": [{"lines": [GATE], **source}],
        }
        path = tmp_path / "saccade.yaml"
        path.write_text(json.dumps(config, default=str, ensure_ascii=False), encoding="utf-8")
        result = saccade("run", "-c", path)
        assert result.returncode == status, result.stderr
        return records.of_type(records.parse(result.stdout), "event"), result.stderr

    return run


def test_a_files_clip_is_its_own_packets_around_the_event(run_file, walk, folder, device):
    (event,), _ = run_file({"url": walk}, device)
    assert files_under(folder) == sorted([event["picture"], event["clip"]])
    clip = folder / event["clip"]
    frames = frames_in(clip, walk)
    assert_surrounds(frames, round(event["pts"] * RATE))
    assert frames[round(event["clip_offset"] * RATE)] == round(event["pts"] * RATE)
    assert packet_hashes(clip) == packet_hashes(walk)[frames.start : frames.stop]
    stream = probe(clip, "-show_streams")["streams"][0]
    assert float(stream["start_time"]) == 0
    assert float(stream["duration"]) == pytest.approx(len(frames) / RATE, abs=0.002)
    assert clip.read_bytes().index(b"moov") < clip.read_bytes().index(b"mdat")


@pytest.mark.parametrize(
    ("name", "encoding", "fps"),
    [("walk.ts", WITH_B_FRAMES, 8), ("walk.h264", f"{GROUPS} -bf 0", None)],
    ids=["transport stream", "raw"],
)
def test_clips_need_neither_an_index_nor_times_nor_every_frame(
    run_file, tmp_path, folder, name, encoding, fps
):
    source = write_walk(tmp_path / name, encoding)
    (event,), _ = run_file({"url": source, "fps": fps})
    frames = frames_in(folder / event["clip"], source)
    assert_surrounds(frames, round(event["pts"] * RATE))
    assert frames[round(event["clip_offset"] * RATE)] == round(event["pts"] * RATE)


def test_evidence_is_upright(run_file, tmp_path, folder, device):
    sideways = write_walk(tmp_path / "sideways.mp4", f"{WITH_B_FRAMES} -vf transpose=clock")
    turned = tmp_path / "turned.mp4"
    # The last matrix in the file is the track's.
    identity = np.array([65536, 0, 0, 0, 65536, 0, 0, 0, 1 << 30], ">i4").tobytes()
    quarter = np.array([0, -65536, 0, 65536, 0, 0, 0, 0, 1 << 30], ">i4").tobytes()
    turned.write_bytes(quarter.join(sideways.read_bytes().rsplit(identity, 1)))

    (event,), _ = run_file({"url": turned}, device, draw=False, picture_size=80)
    assert cv2.imread(str(folder / event["picture"])).shape == (64, 80, 3)
    left = left_at(round(event["pts"] * RATE))
    assert red_box(folder / event["picture"]) == pytest.approx(
        [left / 2, 15, left / 2 + 30, 45], abs=2
    )
    assert CROSSING in frames_in(folder / event["clip"], turned)


def test_a_picture_shows_the_box_and_the_line(run_file, walk, folder, device):
    (event,), _ = run_file({"url": walk}, device, picture_quality=100)
    picture = cv2.imread(str(folder / event["picture"])).astype(int)
    assert picture[120, 80] == pytest.approx([0, 179, 255], abs=60)
    assert picture[60, round(event["box"][0])].argmax() == 1
    background = cv2.VideoCapture(str(walk)).read()[1][120, 20].astype(int)
    assert picture[120, 20] == pytest.approx(background, abs=2)


def test_names_stay_text(run_file, walk, folder, tmp_path):
    rule = {**GATE, "name": "../../门 <b>"}
    (event,), _ = run_file({"url": walk, "name": "../../../up", "lines": [rule]})
    assert event["rule"] == rule["name"]
    assert files_under(folder) == sorted([event["picture"], event["clip"]])
    assert sorted(os.listdir(tmp_path)) == ["evidence", "saccade.yaml"]


def test_the_budget_counts_earlier_runs_and_spares_other_files(run_file, walk, folder):
    (old,), _ = run_file({"url": walk})
    os.utime(folder / old["picture"], (1e9, 1e9))
    os.truncate(folder / old["clip"], 999_900)
    os.utime(folder / old["clip"], (1e9 - 1, 1e9 - 1))
    copy = old["clip"].replace(".mp4", " copy.mp4")
    shutil.copy2(folder / old["clip"], folder / copy)
    (new,), log = run_file({"url": walk}, max_mb=1)
    assert files_under(folder) == sorted([copy, old["picture"], new["picture"], new["clip"]])
    assert "evidence.max_mb" in log


def test_a_folder_that_cannot_be_written_costs_no_record(run_file, walk, folder):
    folder.write_text("in the way")
    events, log = run_file({"url": walk}, status=1)
    assert len(events) == 1
    assert f"{folder}/" in log
    assert "Not a directory" in log


def test_a_bad_key_is_named(run_file, walk):
    _, log = run_file({"url": walk}, status=2, pre_roll=-1)
    assert "evidence.pre_roll: expected seconds from 0 to 120, got -1" in log


def start_watching(start_daemon, url, folder, **evidence):
    source = {"name": "yard", "url": url, "lines": [GATE]}
    return start_daemon({"sources": [source], "evidence": {"folder": folder, **ROLLS, **evidence}})


def wait_for_crossing(daemon, after=0):
    """And its frame in the walk. The rectangle's jump back at a loop's end can cross outward."""

    def found():
        events = daemon.records("event")
        return [one for one in events if one["direction"] == "in" and one["pts"] >= after]

    event = daemon.wait_until(found, "a crossing")[0]
    return event, round(event["box"][0]) - left_at(0)


def test_a_cameras_clip_is_its_own_video(start_daemon, media_server, walk, folder):
    with media_server.publish(walk) as camera:
        daemon = start_watching(start_daemon, camera.url(), folder, draw=False)
        event, moment = wait_for_crossing(daemon, after=1.2)
        daemon.wait_until((folder / event["clip"]).exists, "the clip")
        daemon.wait_until((folder / event["picture"]).exists, "the picture")
    frames = frames_in(folder / event["clip"], walk)
    assert_surrounds(frames, moment, slack=3)
    assert frames[round(event["clip_offset"] * RATE)] == pytest.approx(moment, abs=1)
    assert iou(red_box(folder / event["picture"]), event["box"]) > 0.85


def test_a_lost_connection_and_shutdown_close_clips(start_daemon, media_server, walk, folder):
    with media_server.publish(walk) as camera, Proxy(camera.port) as proxy:
        daemon = start_watching(start_daemon, camera.url(port=proxy.port), folder, post_roll=120)
        first, first_moment = wait_for_crossing(daemon)
        assert not (folder / first["clip"]).exists()
        proxy.cut()
        daemon.wait_until((folder / first["clip"]).exists, "the first clip")
        second, second_moment = wait_for_crossing(daemon, daemon.records("frame")[-1]["pts"] + 0.01)
        assert daemon.stop() == 0
    assert second["clip"] != first["clip"]
    originals = frame_hashes(walk)
    for event, moment in ((first, first_moment), (second, second_moment)):
        assert originals[moment - 2] in frame_hashes(folder / event["clip"])


def test_a_stuck_disk_stops_neither_a_camera_nor_shutdown(start_daemon, walk, folder):
    source = {"name": "yard", "url": walk, "loop": True, "lines": [{**GATE, "evidence": ["clip"]}]}
    evidence = {"folder": folder, "post_roll": 120}
    daemon = start_daemon({"sources": [source], "evidence": evidence})
    event, _ = wait_for_crossing(daemon)
    pipe = folder / (event["clip"] + ".partial")
    pipe.parent.mkdir(parents=True)
    os.mkfifo(pipe)  # Opening it waits for a reader, and none comes.
    # A source that changes is restarted, which closes its clip.
    daemon.reload({"sources": [{**source, "fps": 20}], "evidence": evidence})
    daemon.wait_until(lambda: len(daemon.records("source")) >= 5, "the restarted source")
    daemon.wait_for_frames("yard", 10)
    assert daemon.stop() == 0
    assert "there was no time to save them" in daemon.log
