"""Starts a daemon on cameras, waits for what they say, and checks what holds for all of them."""

import itertools
import shutil

import pytest

import red_clips
from small_camera import read_frames

QUICK = {"reconnect_min": 0.05, "reconnect_max": 0.2}


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    return read_frames(tmp_path_factory.mktemp("small"))


@pytest.fixture
def watch(start_daemon):
    """Starts a daemon on sources given by name, each as a URL or as its keys."""

    def start(sources, args=(), **config):
        keys = {
            name: {"url": one} if isinstance(one, str) else one for name, one in sources.items()
        }
        listed = [{"name": name, **one} for name, one in keys.items()]
        return start_daemon({"sources": listed, "source_defaults": QUICK, **config}, args)

    return start


def states(daemon, name):
    return [record["state"] for record in daemon.records("source", name)]


def wait_for_cause(daemon, name, words):
    def said():
        return any(words in record.get("cause", "") for record in daemon.records("source", name))

    daemon.wait_until(said, f"{name} to say {words!r}")


def wait_for_frames(daemon, names, count=5):
    wanted = {name: len(daemon.records("frame", name)) + count for name in names}
    for name, total in wanted.items():
        daemon.wait_until(lambda n=name, t=total: len(daemon.records("frame", n)) >= t, name)


def finish(daemon):
    """Stops it, checks what holds for every camera, and returns each one's last record."""
    assert daemon.stop() == 0, daemon.log
    last = {record["source"]: record for record in daemon.records("source")}
    for name, end in last.items():
        found = daemon.records("frame", name)
        assert end["analysed"] == len(found)
        parts = [end[key] for key in ("analysed", "skipped", "dropped", "undecoded")]
        assert end["received"] == sum(parts)
        assert min(parts) >= 0
        for before, after in itertools.pairwise(found):
            assert after["frame"] > before["frame"]
            assert after["pts"] >= before["pts"]
            assert "time" in after
    return last


def assert_whole(found):
    """Each frame of one connection shows the rectangle where its time says that it is."""
    step = round((found[0]["detections"][0]["box"][0] - red_clips.box_at(0)[0]) / 2)
    for record in found:
        expected = red_clips.box_at(step + round((record["pts"] - found[0]["pts"]) * 25))
        assert record["detections"][0]["box"] == pytest.approx(expected, abs=1.5), record
