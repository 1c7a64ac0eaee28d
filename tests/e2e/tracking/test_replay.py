"""`saccade replay`: rules on saved records, and on MOTChallenge text."""

import json
import subprocess
import sys

import pytest

import records
import tint
import walks
from tools import ROOT

GATE = {"name": "gate", "from": [0.5, 0], "to": [0.5, 1]}
PORCH = {"name": "porch", "points": [[0.3, 0.5], [0.7, 0.5], [0.7, 1], [0.3, 1]]}
RULES = {
    "zones": [{**PORCH, "dwell": 0.5, "crowd": {"over": 0}, "cooldown": 3}],
    "lines": [GATE],
    "tags": {"site": "north"},
    "recorded_at": "2026-05-04T14:00:00Z",
}
# Someone crosses the middle of a picture of 320 by 192.
TRACKS = "".join(f"{at + 1},7,{x - 20},70,40,70,1\n" for at, x in enumerate(walks.ACROSS))


@pytest.fixture(scope="module")
def site(saccade, blob_model, tmp_path_factory):
    """A folder with a run's config and records. Its videos and its classifier are gone."""
    folder = tmp_path_factory.mktemp("site")
    clips = [
        walks.write(folder / "clips/there.avi", walks.ACROSS + walks.ACROSS[::-1]),
        walks.write(folder / "clips/back.avi", [None] * 10 + walks.ACROSS[:20:-1]),
    ]
    config = {
        "model": {"path": str(blob_model)},
        "device": "cpu",
        "classifiers": [{"name": "tint", "path": str(tint.write(folder / "tint.onnx"))}],
        "sources": [{"url": "clips", **RULES}],
        "sinks": [{"type": "file", "path": "run.jsonl"}],
    }
    (folder / "site.yaml").write_text(json.dumps(config))
    assert saccade("run", "-c", "site.yaml", cwd=folder).returncode == 0
    for path in [*clips, folder / "tint.onnx"]:
        path.unlink()
    (folder / "tracks.txt").write_text(TRACKS)
    return folder


@pytest.fixture
def replay(saccade, site):
    def run_replay(*arguments, status=0, **options):
        result = saccade("replay", *arguments, "-c", "site.yaml", cwd=site, **options)
        assert result.returncode == status, result.stderr
        return result

    return run_replay


def events(text, source=None):
    found = records.of_type(records.parse(text), "event", source)
    return [{key: value for key, value in event.items() if key != "id"} for event in found]


def test_an_unchanged_config_gives_the_runs_own_events(replay, site):
    saved = (site / "run.jsonl").read_text()
    result = replay("run.jsonl")
    for source in ("clips/there.avi", "clips/back.avi"):
        assert events(result.stdout, source) == events(saved, source)
        assert events(saved, source)[0]["attributes"]
    assert "clips/there.avi: zone porch: 2 entered, 2 exited, 2 dwelt" in result.stderr
    assert "all sources: line gate: 1 in, 2 out" in result.stderr
    assert events(replay("-", input=saved).stdout) == events(result.stdout)
    assert (site / "run.jsonl").read_text() == saved


def test_changed_rules_give_other_events(replay):
    changes = ["--set", "sources[0].zones=[]", "--set", "sources[0].lines[0].direction=in"]
    assert walks.story(events(replay("run.jsonl", *changes).stdout)) == ["in"]
    assert (
        events(
            replay(
                "run.jsonl",
                "--set",
                "sources[0].active=20:00-21:00",
                "--set",
                "sources[0].timezone=UTC",
            ).stdout
        )
        == []
    )
    warned = replay("run.jsonl", "--set", "sources[0].lines[0].classes=[blobs]")
    assert "no saved box has the class blobs; did you mean blob?" in warned.stderr


def test_a_daemons_records_give_its_events(saccade, start_daemon, tmp_path):
    clip = walks.write(tmp_path / "walk.avi", walks.ACROSS + [None] * 10)
    source = {"name": "door", "url": clip, "loop": True, "realtime": False, "lines": [GATE]}
    daemon = start_daemon({"sources": [{**source, "zones": [PORCH]}]})
    daemon.wait_until(lambda: len(daemon.records("event")) > 6)
    assert daemon.stop() == 0
    saved = "".join(json.dumps(record) + "\n" for record in daemon.records())
    result = saccade("replay", "-", "-c", daemon.config_path, input=saved)
    assert events(result.stdout) == events(saved)


def test_mot_text_keeps_its_ids_unless_it_has_none_or_is_tracked_again(replay):
    def crossings(text, *more):
        flags = ["--size", "320x192", "--fps", 25, "--source", "clips", *more]
        found = events(replay("-", *flags, input=text).stdout)
        return [(one["track"], one["label"], one["pts"]) for one in found if one["kind"] == "cross"]

    assert crossings(TRACKS) == [(7, "person", 1.16)]
    assert crossings(TRACKS, "--retrack") == [(1, "person", 1.16)]
    assert crossings(TRACKS.replace(",7,", ",-1,")) == [(1, "person", 1.16)]


def test_it_replaces_only_results_and_only_when_it_has_its_own(replay, tmp_path):
    output = tmp_path / "events.jsonl"
    output.write_text("mine\n")
    assert "--overwrite" in replay("run.jsonl", "-o", output, status=2).stderr
    replay("tracks.txt", "-o", output, "--overwrite", status=2)
    assert output.read_text() == "mine\n"
    for more in (["--overwrite"], []):
        assert replay("run.jsonl", "-o", output, *more).stdout == ""
        assert events(output.read_text())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run.jsonl", "-o", "run.jsonl", "--overwrite"], "would overwrite the records run.jsonl"),
        (["run.jsonl", "-o", "site.yaml", "--overwrite"], "would overwrite the config"),
        (["run.jsonl", "-o", "events.csv"], "events have no rows in CSV"),
        (["run.jsonl", "--size", "9x9"], "leave out --size"),
        (["run.jsonl", "--fps", "9"], "--fps requires --size"),
        (["run.jsonl", "--source", "door"], "site.yaml has no source named door"),
        (["missing.jsonl"], "missing.jsonl: cannot read: No such file"),
        (["clips"], "clips: cannot read: Is a directory"),
        (["-"], "holds no frames"),
        (["tracks.txt"], "tracks.txt:1: expected a record in JSON; for `replay` of MOTChallenge"),
        (["tracks.txt", "--size", "320"], "--size: expected pixels"),
        (["tracks.txt", "--size", "320x192"], "site.yaml has no zone or line for tracks.txt"),
    ],
)
def test_a_slip_is_refused_with_its_cause(replay, arguments, message):
    result = replay(*arguments, status=2)
    assert (result.stdout, message in result.stderr) == ("", True), result.stderr


def test_the_script_scores_counts_against_the_true_tracks(saccade, tmp_path):
    # The detector misses the second of two who walk side by side.
    other = TRACKS.replace(",7,", ",8,").replace(",70,40,", ",0,40,")
    info = "[Sequence]\nframeRate=25\nseqLength=53\nimWidth=320\nimHeight=192\n"
    files = {"gt/gt.txt": TRACKS + other, "det/det.txt": TRACKS.replace(",7,", ",-1,")}
    for name, text in {**files, "seqinfo.ini": info}.items():
        (tmp_path / "walk" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "walk" / name).write_text(text)
    command = [sys.executable, ROOT / "bench/score_counts.py", tmp_path, "--saccade", saccade.path]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "recall 50.0%  precision 100.0%  error of the counts 50.0%" in shown
