"""However a file is shared among decoders, and whatever is left out, its records are the same."""

import json
import shutil

import pytest

import records
import tools
from cameras import write_clip

LEFT = {"name": "left", "points": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]], "debounce": 0}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    short = write_clip(tmp_path_factory.mktemp("splitting") / "short.mp4")
    path = short.with_name("long.mkv")
    tools.run("ffmpeg", "-v", "error", "-stream_loop", 14, "-i", short, "-c", "copy", path)
    return path


@pytest.fixture
def run(saccade, blob_model, clip, device, tmp_path):
    def run_clip(*flags):
        config = tmp_path / "site.yaml"
        source = {"name": "door", "url": str(clip), "zones": [LEFT]}
        config.write_text(json.dumps({"pipeline": {"batch": 1}, "sources": [source]}))
        result = saccade("run", "-c", config, "--model", blob_model, "--device", device, *flags)
        assert result.returncode == 0, result.stderr
        found = [
            each for each in records.parse(result.stdout) if each["type"] in ("frame", "event")
        ]
        return [{key: each[key] for key in each.keys() - {"id", "time"}} for each in found]

    return run_clip


def test_tracks_and_events_are_those_of_one_decoder(run):
    in_order = run("--set", "pipeline.max_decoders_per_file=1")
    assert any(each["type"] == "event" for each in in_order)
    assert run() == in_order
    assert run("--decoder", "both") == in_order
    # A rate that picks every frame goes by the stamps, as a lower one does.
    assert run("--fps", 100) == in_order


@pytest.mark.parametrize(("fps", "step"), [(0.2, 125), (1, 25), (5, 5)])
def test_a_rate_picks_frames_of_the_whole(run, fps, step):
    def frames(*flags):
        found = [each for each in run(*flags) if each["type"] == "frame"]
        return [(each["frame"], each["pts"], each["detections"][0]["box"]) for each in found]

    assert frames("--fps", fps) == frames()[::step]
