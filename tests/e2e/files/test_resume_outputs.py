"""A file is `done` only when every output has all of it, and no run spoils another's."""

# ruff: noqa: F811 - fixtures are imported by name

import fcntl
import json

import pytest

import records
import red_clips
from receivers import webhook  # noqa: F401
from scenes import lines

GATE = {"name": "gate", "from": [0.5, 0], "to": [0.5, 1], "evidence": ["picture", "clip"]}


@pytest.fixture
def run(saccade, blob_model, tmp_path):
    """Runs the folder `clips`, and adds the output's `ends` and `events` to the result."""
    red_clips.write(tmp_path / "clips/m/door.avi", 30)

    def run(*flags, rules=(), sinks=(), **more):
        config = {
            "model": {"path": blob_model},
            "device": "cpu",
            "state_folder": "state",
            "sources": [{"url": "clips", "lines": list(rules)}],
            "sinks": [{"type": "file", "path": "out.jsonl"}, *sinks],
            **more,
        }
        (tmp_path / "run.yaml").write_text(json.dumps(config, default=str))
        result = saccade("run", "-c", "run.yaml", *flags, cwd=tmp_path)
        if "no H.264 encoder" in result.stderr:
            pytest.skip("the program's FFmpeg has no H.264 encoder")
        found = records.read(tmp_path / "out.jsonl")
        result.ends = [end["state"] for end in records.of_type(found, "source")]
        result.events = records.of_type(found, "event")
        return result

    return run


def test_a_source_whose_events_were_dropped_runs_again(run, webhook):
    webhook.answer = lambda _: 503
    sinks = [{"type": "webhook", "url": webhook.url, "spool_mb": 0.01, "timeout": 1}]
    assert run(rules=lines(64), sinks=sinks).ends == ["failed"]
    webhook.answer, sinks[0]["timeout"] = lambda _: 204, 60
    second = run("--resume", rules=lines(64), sinks=sinks)
    assert (second.returncode, second.ends) == (0, ["done"]), second.stderr
    assert webhook.accepted()[-64:] == second.events
    assert "leave out the sources that earlier runs finished" in second.stderr


def test_without_its_spool_no_source_is_done(run, webhook, tmp_path):
    (tmp_path / "state").write_text("not a folder")
    sinks = [{"type": "webhook", "url": webhook.url}]
    first = run(rules=lines(2), sinks=sinks)
    assert (first.ends, len(first.events)) == (["failed"], 2)
    second = run("--resume", rules=lines(2), sinks=sinks)
    assert (second.returncode, second.ends) == (1, ["failed"])
    assert second.events == first.events


def test_a_source_whose_evidence_or_video_was_lost_runs_again(run, tmp_path):
    (tmp_path / "blocked").write_text("not a folder")
    assert run(rules=[GATE], evidence={"folder": "blocked"}).ends == ["failed"]
    (tmp_path / "full.mp4").symlink_to("/dev/full")
    assert run("--resume", "--annotate", "full.mp4").ends == ["failed"]


def test_a_new_source_leaves_a_finished_ones_video_alone(run, tmp_path):
    assert run("--annotate", "videos").ends == ["done"]
    red_clips.write(tmp_path / "clips/a/door.avi", 4)
    assert run("--resume", "--annotate", "videos").ends == ["done", "done"]
    assert red_clips.count_frames(tmp_path / "videos/door.annotated.mp4") == 30
    assert red_clips.count_frames(tmp_path / "videos/door-2.annotated.mp4") == 4


def test_an_output_that_is_being_written_is_not_replaced(run, tmp_path):
    run()
    before = (tmp_path / "out.jsonl").read_bytes()
    with open(tmp_path / "out.jsonl") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        second = run()
    assert second.returncode == 1
    assert "another run is still writing it" in second.stderr
    assert (tmp_path / "out.jsonl").read_bytes() == before


def test_evidence_in_a_source_folder_is_no_source(run, tmp_path):
    for _ in range(2):
        result = run(rules=[GATE], evidence={"folder": "clips/evidence"})
        assert result.ends == ["done"]
        assert (tmp_path / "clips/evidence" / result.events[0]["clip"]).exists()


def test_a_crossing_at_the_very_end_names_no_picture(run, tmp_path):
    """The lines are a pixel or so apart, so the last ones are passed in the last frames."""
    places = [0.3 + index / 100 for index in range(60)]
    rules = [{**GATE, "name": f"at{x:.2f}", "from": [x, 0], "to": [x, 1]} for x in places]
    result = run(rules=rules, evidence={"folder": "saved"})
    named = [event["picture"] for event in result.events if "picture" in event]
    assert 0 < len(named) < len(result.events)
    assert all((tmp_path / "saved" / path).exists() for path in named)
    assert "lost" not in result.stderr


def test_a_url_is_no_path_and_rotation_keeps_all_of_a_run(run, tmp_path):
    rotating = run(sinks=[{"type": "file", "path": "r.jsonl", "rotate_mb": 0.001, "keep": 1}])
    assert rotating.returncode == 0
    assert sum(len(records.frames(records.read(path))) for path in tmp_path.glob("r*.jsonl")) == 30
    refused = run("-o", "mqtt://user:PASSWORD@broker.invalid")
    assert refused.returncode == 2
    assert "got a URL" in refused.stderr
    assert "PASSWORD" not in refused.stderr
    assert not (tmp_path / "mqtt:").exists()
