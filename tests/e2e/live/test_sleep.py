"""`sleep`: a camera decodes only its keyframes while nothing happens, and misses no event."""

import subprocess

import pytest

import walks
from api_helpers import metrics, path_of, reload
from daemon import of_type

GROUP = 50
RULES = {
    "zones": [{"name": "bay", "points": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]], "dwell": 9}],
    "lines": [{"name": "gate", "from": [0.3, 0], "to": [0.3, 1], "evidence": ["clip"]}],
}
# It comes just before a keyframe, stands past the dwell, and leaves just after another.
VISIT = [None] * 140 + list(range(30, 230, 5)) + [230] * 330 + list(range(230, 20, -10))
# It comes and goes between two keyframes.
DASH = [None] * 160 + list(range(30, 291, 10))


def write_clip(folder, middles, *encoding):
    """With 8 s or more of nothing at its end, and keyframes 2 s apart."""
    padded = middles + [None] * (200 + -len(middles) % GROUP)
    path = folder / "clip.mp4"
    command = ["ffmpeg", "-v", "error", "-i", walks.write(folder / "walk.avi", padded)]
    command += ["-c:v", "libx264", "-g", str(GROUP), "-sc_threshold", "0", "-pix_fmt", "yuv420p"]
    subprocess.run([*command, *encoding, path], check=True, stdin=subprocess.DEVNULL)
    return path, len(padded)


def first_pass(daemon, source, frames):
    def is_past():
        return any(frame["frame"] >= frames for frame in daemon.records("frame", source))

    daemon.wait_until(is_past, f"the second pass of {source}")
    own = [record for record in daemon.records() if record.get("source") == source]
    end = next(
        at for at, one in enumerate(own) if one["type"] == "frame" and one["frame"] >= frames
    )
    return own[:end]


def facts(events):
    keys = ("kind", "rule", "track", "pts", "box", "direction", "reason", "duration", "clip_offset")
    return [[event.get(key) for key in keys] for event in events]


@pytest.mark.usefixtures("camera_clip")  # It skips without ffmpeg.
@pytest.mark.parametrize(
    ("middles", "b_frames", "story"),
    [
        (VISIT, 0, ["in", "enter", "dwell", "exit", "out"]),
        (VISIT, 2, ["in", "enter", "dwell", "exit", "out"]),
        (DASH, 0, ["in", "enter", "exit"]),
    ],
    ids=["visit", "b-frames", "dash"],
)
def test_events_are_those_of_a_camera_that_never_slept(
    start_daemon, device, tmp_path, middles, b_frames, story
):
    clip, length = write_clip(tmp_path, middles, "-bf", str(b_frames))
    source = {"url": clip, "loop": True, "realtime": False, **RULES}
    sources = [{"name": "on", "sleep": True, **source}, {"name": "off", **source}]
    evidence = {"folder": tmp_path / "evidence", "pre_roll": 3, "post_roll": 1}
    daemon = start_daemon({"device": device, "sources": sources, "evidence": evidence})
    on, off = (first_pass(daemon, name, length) for name in ("on", "off"))

    assert walks.story(of_type(off, "event")) == story
    assert facts(of_type(on, "event")) == facts(of_type(off, "event"))
    frames = of_type(on, "frame")
    numbers = [frame["frame"] for frame in frames]
    assert numbers == sorted(set(numbers))
    assert len(numbers) < 0.7 * length
    every = of_type(off, "frame")
    for frame in frames:
        twin = every[frame["frame"]]
        assert (frame["pts"], frame["detections"]) == (twin["pts"], twin["detections"])

    assert daemon.stop() == 0
    clips = [
        [(evidence["folder"] / one["clip"]).read_bytes() for one in side if "clip" in one]
        for side in (on, off)
    ]
    assert clips[0] == clips[1] != []
    end = daemon.records("source", "on")[-1]
    assert end["received"] == sum(end[k] for k in ("analysed", "skipped", "dropped", "undecoded"))


@pytest.mark.usefixtures("camera_clip")
def test_a_crowd_that_is_due_during_sleep_comes_on_its_frame(start_daemon, device, tmp_path):
    clip, length = write_clip(tmp_path, VISIT, "-bf", "0")
    zone = {**RULES["zones"][0], "dwell": 0, "crowd": {"over": 0, "for": 10.5}}
    source = {"url": clip, "loop": True, "realtime": False, "zones": [zone]}
    sources = [{"name": "on", "sleep": True, **source}, {"name": "off", **source}]
    daemon = start_daemon({"device": device, "sources": sources})
    on, off = (first_pass(daemon, name, length) for name in ("on", "off"))

    events = of_type(on, "event")
    assert walks.story(events) == ["enter", "crowd", "exit", "clear"]
    assert facts(events) == facts(of_type(off, "event"))
    waiting = [
        one for one in of_type(on, "frame") if events[0]["pts"] < one["pts"] < events[1]["pts"]
    ]
    assert len(waiting) < 0.9 * 10.5 * 25, "it never slept"


@pytest.mark.usefixtures("camera_clip")
def test_a_reload_turns_it_on_and_the_api_and_the_metrics_show_it(start_daemon, device, tmp_path):
    clip, _ = write_clip(tmp_path, [], "-bf", "0", "-g", "10")
    config = {"device": device, "sources": [{"name": "door", "url": clip, "loop": True}]}
    daemon = start_daemon(config)
    daemon.wait_for_frames("door")
    source = daemon.get(path_of("door")).json()
    assert (source["sleep"], source["asleep"], source["frames"]["asleep"]) == (False, False, 0)

    reload(daemon, {**config, "source_defaults": {"sleep": True}})
    series = 'saccade_source_frames_asleep_total{source="door"}'
    daemon.wait_until(lambda: metrics(daemon).get(series, 0) > 0, "frames that were slept through")
    source = daemon.get(path_of("door")).json()
    assert (source["state"], source["sleep"], source["asleep"]) == ("running", True, True)
    assert (source["wakes"], source["wakes_refused"]) == (0, 0)
    assert source["frames"]["skipped"] >= source["frames"]["asleep"] > 0
    assert metrics(daemon)['saccade_source_asleep{source="door"}'] == 1
