"""Zones and lines, from the config to the records, the summary and the API."""

import csv
import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import records
import walks
from api_helpers import metrics
from cameras import Proxy

GATE = {"name": "gate", "from": [0.5, 0.0], "to": [0.5, 1.0]}
PORCH = {"name": "porch", "points": [[0.3, 0.5], [0.7, 0.5], [0.7, 1.0], [0.3, 1.0]]}
# A metre is 50 pixels, so a walk of 5 pixels a frame is 2.5 m/s.
GROUND = {"points": [[0, 0], [1, 0], [1, 1], [0, 1]], "metres": [6.4, 3.84]}


@pytest.fixture
def run(saccade, blob_model, device, tmp_path):
    """Runs the rules on a clip for each path, named by its key."""

    def run_rules(rules, paths, bottom=140, status=0, **sections):
        sources = [
            {"name": name, "url": str(walks.write(tmp_path / f"{name}.avi", path, bottom))}
            for name, path in paths.items()
        ]
        config = {"model": {"path": str(blob_model)}, "device": device, **sections}
        file = tmp_path / "site.yaml"
        file.write_text(json.dumps({**config, "source_defaults": rules, "sources": sources}))
        result = saccade("run", "-c", file)
        assert result.returncode == status, result.stderr
        return records.parse(result.stdout), result.stderr

    return run_rules


def events(found, source=None):
    return records.of_type(found, "event", source)


def test_a_walk_makes_events_and_counts(run):
    rules = {"zones": [{**PORCH, "dwell": 0.8}], "lines": [GATE]}
    found, log = run(rules, {"right": walks.ACROSS, "left": walks.ACROSS[::-1]})
    assert walks.story(events(found, "right")) == ["enter", "in", "dwell", "exit"]
    assert walks.story(events(found, "left")) == ["enter", "out", "dwell", "exit"]
    assert len({event["id"] for event in events(found)}) == 8

    enter, cross, dwell, leave = events(found, "right")
    assert (cross["rule"], cross["track"], cross["label"]) == ("gate", 1, "blob")
    assert cross["pts"] == pytest.approx(walks.ACROSS.index(160) / 25, abs=0.15)
    frame = next(one for one in records.frames(found, "right") if one["pts"] == cross["pts"])
    assert cross["box"] == frame["detections"][0]["box"]
    assert dwell["duration"] == pytest.approx(0.8)
    assert leave["duration"] == pytest.approx(leave["pts"] - enter["pts"])

    assert "right: line gate: 1 in, 0 out" in log
    assert "all sources: line gate: 1 in, 1 out" in log
    assert "all sources: zone porch: 2 entered, 2 exited, 2 dwelt" in log


def test_a_crowd_has_a_count_and_evidence_and_clears(run, tmp_path):
    zone = {**PORCH, "crowd": {"over": 0, "for": 0.4}, "evidence": ["picture"]}
    folder = tmp_path / "evidence"
    path = walks.ACROSS + [290] * 50
    found, _ = run({"zones": [zone]}, {"walk": path}, evidence={"folder": str(folder)})
    assert walks.story(events(found)) == ["enter", "crowd", "exit", "clear"]
    enter, crowd, leave, clear = events(found)
    assert (crowd["count"], crowd["track"], crowd["label"], crowd["duration"]) == (
        1,
        0,
        "blob",
        0.4,
    )
    assert crowd["pts"] == pytest.approx(enter["pts"] + 0.4)
    assert "-porch-crowd-" in crowd["picture"]
    assert (folder / crowd["picture"]).stat().st_size > 0
    assert (clear["count"], clear["reason"], clear["duration"]) == (0, "left", leave["duration"])
    assert clear["pts"] == pytest.approx(leave["pts"] + 2)
    assert "picture" not in clear


def test_a_cooldown_holds_back_events_but_not_counts(run, tmp_path):
    rules = {
        "zones": [{**PORCH, "cooldown": 60, "evidence": ["picture"]}],
        "lines": [{**GATE, "cooldown": 60, "direction": "in"}],
    }
    path = walks.ACROSS + walks.ACROSS[::-1] + walks.ACROSS[:35]
    found, log = run(rules, {"walk": path}, evidence={"folder": str(tmp_path / "evidence")})
    assert walks.story(events(found)) == ["enter", "in", "exit"]
    assert "zone porch: 3 entered, 3 exited" in log
    assert "line gate: 2 in, 0 out" in log
    assert len(list(tmp_path.glob("evidence/**/*.jpg"))) == 1


def test_speeds_are_in_detections_events_and_rows(run, tmp_path):
    sinks = [{"type": "stdout"}, {"type": "file", "path": "rows.csv"}]
    found, _ = run({"ground": GROUND, "lines": [GATE]}, {"walk": walks.ACROSS}, sinks=sinks)
    speeds = [frame["detections"][0].get("speed") for frame in records.frames(found)]
    assert speeds[:10] == [None] * 10
    assert speeds[10:] == pytest.approx([2.5] * (len(walks.ACROSS) - 10), rel=0.05)
    assert events(found)[0]["speed"] == pytest.approx(2.5, rel=0.05)
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig") as rows:
        assert [
            float(row["speed"]) if row["speed"] else None for row in csv.DictReader(rows)
        ] == speeds


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_resuming_needs_the_same_rules_on_state(run, saccade, tmp_path, output):
    rules = {"ground": GROUND, "zones": [{**PORCH, "crowd": {"over": 0}}], "lines": [GATE]}
    run(rules, {"walk": walks.ACROSS[:15]}, sinks=[{"type": "file", "path": output}])
    written = (tmp_path / output).read_bytes()
    command = ["run", "-c", tmp_path / "site.yaml"]
    assert "1 sources are already done" in saccade(*command, "--resume").stderr
    for change in [
        "ground.metres=[1, 1]",
        "zones[0].crowd.for=3",
        "zones[0].cooldown=3",
        "lines[0].direction=in",
    ]:
        refused = saccade(*command, "--resume", "--set", f"source_defaults.{change}")
        assert (refused.returncode, "cannot resume" in refused.stderr) == (2, True), refused.stderr
    assert saccade(*command).returncode == 2
    assert (tmp_path / output).read_bytes() == written
    assert saccade(*command, "--overwrite").returncode == 0


def test_a_crowd_shows_in_the_api_and_clears_when_its_limit_is_edited(start_daemon, tmp_path):
    daemon = start_daemon({"http": {"allowed_folders": [tmp_path]}})
    clip = walks.write(tmp_path / "stand.avi", [160] * 25)

    def put(over, **keys):
        zone = {**PORCH, "crowd": {"over": over}}
        source = {"url": clip, "loop": True, "zones": [zone], **keys}
        assert daemon.request("PUT", "/api/v1/sources/door", source).status < 300

    def crowded():
        zone = daemon.get("/api/v1/sources/door").json()["zones"][0]
        return zone["crowded"], metrics(daemon)['saccade_zone_crowded{source="door",rule="porch"}']

    put(0)
    daemon.wait_until(lambda: len(daemon.records("event")) == 2)
    assert crowded() == (True, 1)
    put(0, ground=GROUND)
    daemon.wait_until(lambda: "speed" in daemon.records("frame")[-1]["detections"][0])
    put(1)
    daemon.wait_until(lambda: len(daemon.records("event")) == 5)
    assert walks.story(daemon.records("event")) == ["enter", "crowd", "exit", "clear", "enter"]
    assert daemon.records("event")[3]["reason"] == "changed"
    assert crowded() == (False, 0)
    assert [one["state"] for one in daemon.records("source")] == ["connecting", "running"]


def test_jitter_over_a_line_is_no_crossing(run):
    approach = list(range(100, 156, 5))
    path = approach + ([164] * 4 + [156] * 4) * 4 + approach[::-1]
    found, log = run({"lines": [GATE, {**GATE, "name": "keen", "hysteresis": 0}]}, {"shy": path})
    assert {event["rule"] for event in events(found)} == {"keen"}
    assert "line gate: 0 in, 0 out" in log
    assert "line keen: 4 in, 4 out" in log


def test_a_crossing_between_two_analysed_frames_counts(run):
    found, _ = run({"lines": [GATE], "fps": 2}, {"slow": list(range(30, 291, 4))})
    assert walks.story(events(found)) == ["in"]


def test_too_few_frames_for_a_rule_are_named_by_check_the_log_and_the_summary(
    run, saccade, tmp_path
):
    warning = "fps 1 is too low for line gate"
    _, log = run({"lines": [GATE], "fps": 1}, {"one": [60] * 3, "two": [60] * 3})
    assert log.count(warning) == 2
    assert f"one, two: these counts may be wrong: {warning}" in log
    checked = saccade("check", "-c", tmp_path / "site.yaml")
    assert (checked.returncode, checked.stdout.count(warning)) == (0, 2)


def test_a_file_that_ends_inside_a_zone_exits_it_first(run):
    found, _ = run({"zones": [PORCH]}, {"cut": walks.ACROSS[:26]}, bottom=walks.HEIGHT)
    assert walks.story(events(found)) == ["enter", "exit"]
    assert events(found)[1]["reason"] == "ended"
    assert [record["type"] for record in found[-2:]] == ["event", "source"]


def test_classes_and_ignore_leave_things_out(run):
    left_half = [[0, 0], [0.51, 0], [0.51, 1], [0, 1]]
    rules = {"ignore": [left_half], "zones": [{**PORCH, "classes": ["other"]}], "lines": [GATE]}
    found, _ = run(rules, {"walk": walks.ACROSS})
    seen = [bool(frame["detections"]) for frame in records.frames(found)]
    assert seen == [middle > 160 for middle in walks.ACROSS]
    assert events(found) == []


@pytest.mark.parametrize(
    ("rules", "sections", "message"),
    [
        ({"lines": [{**GATE, "classes": ["blobs"]}]}, {}, "did you mean blob?"),
        ({"lines": [GATE]}, {"tracker": {"enabled": False}}, "line gate needs tracks"),
        ({"ground": GROUND}, {"tracker": {"enabled": False}}, "ground needs tracks"),
        ({"lines": [{**GATE, "to": [160, 192]}]}, {}, "if that is in pixels"),
        ({"timezone": "Mars/Olympus"}, {}, "site.yaml:1: source_defaults.timezone: unknown"),
    ],
)
def test_a_rule_that_could_never_fire_is_refused(run, rules, sections, message):
    found, log = run(rules, {"walk": [60]}, status=2, **sections)
    assert found == []
    assert message in log


def test_active_hours_hold_for_a_camera_but_not_for_a_file(start_daemon, tmp_path):
    now = datetime.now(ZoneInfo("Asia/Tokyo"))
    hours = f"{now - timedelta(hours=1):%a %H:%M}-{now + timedelta(hours=1):%H:%M}"
    lines = [{**GATE, "name": "tokyo"}, {**GATE, "name": "lima", "timezone": "America/Lima"}]
    clip = walks.write(tmp_path / "walk.avi", walks.ACROSS)
    daemon = start_daemon(
        {
            "source_defaults": {"active": hours, "timezone": "Asia/Tokyo", "lines": lines},
            "sources": [{"name": "live", "url": clip, "loop": True}, {"name": "file", "url": clip}],
        }
    )
    daemon.wait_until(lambda: daemon.records("event", "live") and daemon.records("source", "file"))
    daemon.wait_until(lambda: len(daemon.records("event", "file")) == 2)
    assert daemon.stop() == 0
    assert {event["rule"] for event in daemon.records("event", "live")} == {"tokyo"}


def test_rules_come_through_the_api_and_a_removed_source_exits(start_daemon, tmp_path):
    clip = walks.write(tmp_path / "stand.avi", [160] * 25)
    daemon = start_daemon({"http": {"allowed_folders": [tmp_path]}})
    source = {"name": "door", "url": clip, "loop": True, "zones": [PORCH]}

    refused = daemon.request("POST", "/api/v1/sources", {**source, "timezone": "../UTC"})
    assert (refused.status, "unknown time zone" in refused.text) == (400, True)
    assert daemon.request("POST", "/api/v1/sources", source).status == 201
    daemon.wait_until(lambda: daemon.records("event"))
    assert daemon.get("/api/v1/sources/door").json()["zones"][0]["occupancy"] == 1

    daemon.request("DELETE", "/api/v1/sources/door")
    daemon.wait_until(lambda: walks.story(daemon.records("event"))[-1] == "exit")
    assert walks.story(daemon.records("event")) == ["enter", "exit"]


def is_stationary(daemon):
    boxes = [box for frame in daemon.records("frame")[-1:] for box in frame["detections"]]
    return boxes and boxes[0].get("stationary")


def test_a_stationary_object_outlasts_an_outage(start_daemon, media_server, tmp_path):
    clip = tmp_path / "stand.mp4"
    walks.to_h264(walks.write(tmp_path / "stand.avi", [160] * 10), clip)
    with media_server.publish(clip) as camera, Proxy(camera.port) as proxy:
        source = {"name": "bay", "url": camera.url(port=proxy.port), "zones": [PORCH]}
        daemon = start_daemon({"sources": [source]})
        daemon.wait_until(lambda: is_stationary(daemon))
        proxy.cut()
        daemon.wait_until(lambda: len(daemon.records("source")) >= 4, "the second connection")
        daemon.wait_for_frames("bay", 10)
        assert daemon.stop() == 0
    told = [(one["kind"], one["track"], one.get("reason")) for one in daemon.records("event")]
    assert told == [("enter", 1, None), ("exit", 1, "ended")]


@pytest.mark.parametrize("through", ["api", "reload"])
def test_editing_rules_and_tags_restarts_nothing(start_daemon, tmp_path, through):
    clip = tmp_path / "stand.mp4"
    walks.to_h264(walks.write(tmp_path / "stand.avi", [160] * 10), clip)
    folder = tmp_path / "evidence"
    evidence = {"folder": folder, "pre_roll": 0.2, "post_roll": 0.2}
    config = {"http": {"allowed_folders": [tmp_path]}, "evidence": evidence}
    daemon = start_daemon(config)

    def put(**keys):
        source = {"name": "door", "url": clip, "loop": True, **keys}
        if through == "api":
            assert daemon.request("PUT", "/api/v1/sources/door", source).status < 300
        else:
            daemon.reload({**config, "sources": [source]})

    kept = {**PORCH, "evidence": ["picture"]}
    put(zones=[kept, {**PORCH, "name": "old"}])
    daemon.wait_until(lambda: len(daemon.records("event")) == 2)
    put(zones=[kept, {**PORCH, "name": "new", "evidence": ["clip"]}], tags={"floor": "2"})
    daemon.wait_until(lambda: len(daemon.records("event")) == 4)

    closed, opened = daemon.records("event")[2:]
    assert (closed["rule"], closed["reason"]) == ("old", "changed")
    assert (opened["rule"], opened["track"], opened["tags"]) == ("new", 1, {"floor": "2"})
    daemon.wait_until((folder / opened["clip"]).exists, "the new rule's clip")
    shown = daemon.get("/api/v1/sources/door").json()
    counts = [(zone["name"], zone["entered"], zone["exited"]) for zone in shown["zones"]]
    assert (counts, shown["tags"]) == ([("porch", 1, 0), ("new", 1, 0)], {"floor": "2"})
    assert [one["state"] for one in daemon.records("source")] == ["connecting", "running"]
