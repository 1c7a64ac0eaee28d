"""What a daemon remembers, and how it is asked."""

import csv
import io
import os
import random
import resource
import sqlite3
import time
from collections import Counter
from contextlib import closing
from datetime import datetime

import pytest

import red_clips
from api_helpers import LINE, SOURCES, ZONE, metrics, path_of, reload, wait_for_state

WHOLE = {"name": "all", "points": [[0, 0], [1, 0], [1, 1], [0, 1]]}


@pytest.fixture
def door(tmp_path):
    clip = red_clips.write(tmp_path / "red.avi", 30)
    return {"name": "door", "url": clip, "zones": [ZONE], "lines": [LINE]}


def history(daemon, query=""):
    return daemon.get(f"/api/v1/history?limit=100000&{query}").json()["events"]


def totals(daemon, query=""):
    found = Counter()
    for row in daemon.get(f"/api/v1/counts?{query}").json()["counts"]:
        found.update({key: value for key, value in row.items() if isinstance(value, int)})
    return +found


def tally(events):
    names = {"enter": "entered", "exit": "exited", "dwell": "dwells"}
    return Counter(event.get("direction") or names[event["kind"]] for event in events)


def test_events_and_counts_are_found_in_the_sources_own_time(start_daemon, door):
    door |= {"recorded_at": "2026-05-04T23:30:00Z", "timezone": "Asia/Tokyo", "name": "=door"}
    daemon = start_daemon({"sources": [door, {"url": door["url"], "loop": True}]})
    wait_for_state(daemon, "=door", "done")
    daemon.wait_until(lambda: daemon.records("source", "=door"))
    events = daemon.records("event")[::-1]
    assert [event["kind"] for event in events] == ["exit", "cross", "enter"]
    assert history(daemon, "since=2026-05-05&until=2026-05-05T08:31") == events
    assert history(daemon, "until=2026-05-05") == history(daemon, "since=today") == []
    assert history(daemon, "kind=cross&kind=enter&rule=gate&label=") == events[1:2]
    first = daemon.get("/api/v1/history?limit=2").json()
    assert history(daemon, f"cursor={first['next']}") == events[2:]

    rows = daemon.get("/api/v1/counts?by=day&rule=gate").json()["counts"]
    assert [(row["start"], row["in"], row["out"]) for row in rows] == [
        ("2026-05-05T00:00:00+09:00", 1, 0)
    ]
    sheet = daemon.get("/api/v1/history?format=csv").body.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(sheet)))
    assert [(row["source"], row["id"]) for row in rows] == [("'=door", e["id"]) for e in events]
    assert rows[0]["time"].startswith("2026-05-05T08:30:0")
    for query in ("since=May", "kind=walk", "cursor=x", "limit=0", "format=xml"):
        refusal = daemon.get(f"/api/v1/history?{query}")
        assert refusal.status == 400
        assert refusal.json()["error"].startswith(query.split("=")[0])

    assert daemon.stop() == 0
    assert f"by class: line gate, {events[0]['label']}: 1 in, 0 out" in daemon.log
    moved = door | {"lines": [LINE | {"from": [0.53, 0], "to": [0.53, 1]}]}
    daemon.write_config({"sources": [moved, {"url": door["url"], "loop": True}]})
    daemon.start().wait_until(lambda: daemon.records("source", "=door"))
    assert totals(daemon) == tally(events) == tally(history(daemon))


def test_after_each_kill_the_counts_equal_the_events_and_every_visit_ends(start_daemon, door):
    config = {"sources": [door | {"loop": True, "zones": [ZONE, WHOLE]}]}
    daemon = start_daemon(config)
    moments = random.Random(3)
    old = set()
    for _ in range(3):
        daemon.wait_until(lambda: daemon.records("event"))
        time.sleep(moments.uniform(1, 1.8))
        killed = time.time()
        daemon.kill()
        for event in daemon.records("event"):
            if (
                event["kind"] != "exit"
                and datetime.fromisoformat(event["time"]).timestamp() < killed - 1
            ):
                old.add(event["id"])
        daemon.start()
    daemon.kill()
    daemon.write_config({})
    events = history(daemon.start())
    assert old and old <= {event["id"] for event in events}
    counted = totals(daemon, "by=minute")
    assert counted == tally(events)
    assert counted["entered"] == counted["exited"]
    assert any(event["id"].endswith("-end") for event in events)
    with closing(sqlite3.connect(daemon.state_folder / "history/history.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_reading_replaces_only_the_part_of_a_recording_that_it_covers(start_daemon, tmp_path):
    clip = red_clips.write(tmp_path / "red.avi", 30)
    daemon = start_daemon({"sources": [], "http": {"allowed_folders": [tmp_path]}})

    def read(**keys):
        source = {"name": "day", "url": str(clip), "recorded_at": "2026-05-04T12:00:00Z"}
        ends = len(daemon.records("source", "day"))
        assert daemon.request("POST", SOURCES, source | {"zones": [WHOLE]} | keys).status == 201
        wait_for_state(daemon, "day", "done")
        daemon.wait_until(lambda: len(daemon.records("source", "day")) > ends)
        daemon.request("DELETE", path_of("day"))
        assert totals(daemon) == tally(history(daemon))
        return dict(totals(daemon))

    middle = 0.6
    assert read(start=middle) == {"entered": 1, "exited": 1}
    assert read(end=middle) == {"entered": 2, "exited": 2}
    assert read(start=middle) == {"entered": 2, "exited": 2}
    assert read() == {"entered": 1, "exited": 1}
    assert read(zones=[]) == {}


def test_a_new_time_zone_applies_with_no_new_event(start_daemon, door):
    daemon = start_daemon({"sources": [door | {"loop": True, "timezone": "Asia/Tokyo"}]})
    daemon.wait_until(lambda: history(daemon))
    for zone, offset in (("Asia/Tokyo", "+09:00"), ("Asia/Kolkata", "+05:30")):
        rules = {"zones": [], "lines": [], "timezone": zone}
        assert daemon.request("PUT", path_of("door") + "/rules", rules).status == 200
        daemon.wait_for_frames("door", 10)
        rows = daemon.get("/api/v1/counts?by=day").json()["counts"]
        assert {row["start"][-6:] for row in rows} == {offset}


def test_a_disk_that_takes_no_more_stops_no_camera_and_loses_no_event(start_daemon, door):
    daemon = start_daemon({"sources": [door | {"loop": True}], "sinks": []})
    daemon.wait_until(lambda: history(daemon))
    limit = (daemon.state_folder / "history/history.db-wal").stat().st_size
    before = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (limit, before[1]))
    daemon.wait_until(lambda: metrics(daemon)["saccade_history_up"] == 0)
    daemon.wait_until(lambda: metrics(daemon)["saccade_history_waiting"] >= 4)
    assert metrics(daemon)["saccade_history_up"] == 0
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, before)
    daemon.wait_until(lambda: metrics(daemon)["saccade_history_up"] == 1)
    numbers = sorted(int(event["id"].rpartition("-")[2]) for event in history(daemon))
    assert len(numbers) > 4
    assert numbers == list(range(1, len(numbers) + 1))


def test_keep_days_covers_evidence_and_nothing_ages_without_it(start_daemon, door):
    config = {"sources": [door | {"lines": [LINE | {"evidence": ["picture"]}]}]}
    config["sources"].append({"url": door["url"], "loop": True})
    daemon = start_daemon(config)
    pictures = daemon.wait_until(lambda: list(daemon.state_folder.rglob("*.jpg")))
    daemon.wait_until(lambda: len(history(daemon)) == 3)
    os.utime(pictures[0], (0, 0))
    reload(daemon, config)
    assert pictures[0].exists()
    reload(daemon, config | {"history": {"keep_days": 1}})
    daemon.wait_until(lambda: not pictures[0].exists())
    assert len(history(daemon)) == 3
    reload(daemon, config | {"history": {"keep_days": 1e-5}})
    daemon.wait_until(lambda: not history(daemon))
    assert totals(daemon) == {"in": 1, "entered": 1, "exited": 1}


def test_a_heat_map_shows_where_the_object_went(start_daemon, door):
    daemon = start_daemon({"sources": [{"name": "door", "url": door["url"], "loop": True}]})
    daemon.wait_for_frames("door", 30)
    heat = daemon.get("/api/v1/heatmap?source=door&since=2020-01-01").json()
    (cells,) = heat["labels"].values()
    assert len(cells) == heat["columns"] * heat["rows"]
    warm = [divmod(cell, heat["columns"]) for cell, seconds in enumerate(cells) if seconds]
    assert warm
    for row, column in warm:
        assert (row + 0.5) / heat["rows"] == pytest.approx(90 / 128, abs=0.05)
        assert 0.28 < column / heat["columns"] < 0.7


def test_with_history_off_nothing_is_stored(start_daemon, door):
    daemon = start_daemon({"sources": [door | {"loop": True}], "history": {"enabled": False}})
    daemon.wait_until(lambda: daemon.get("/api/v1/events/recent?types=event").json()["events"])
    assert "history.enabled" in daemon.get("/api/v1/counts").json()["error"]
    assert not (daemon.state_folder / "history").exists()


def test_a_trial_on_a_file_leaves_the_cameras_counts_alone(start_daemon, door):
    rules = {"source_defaults": {"zones": door["zones"], "lines": door["lines"]}}
    trial = start_daemon(rules | {"sources": [door | {"loop": True}]}, [door["url"]], ready=False)
    assert trial.wait() == 0
    assert trial.records("event")
    assert not (trial.state_folder / "history").exists()


def test_a_file_beside_the_apis_cameras_leaves_history_on(start_daemon, door, tmp_path):
    config = {"http": {"allowed_folders": [tmp_path]}}
    daemon = start_daemon(config)
    assert daemon.request("POST", SOURCES, door | {"url": "red.avi", "loop": True}).status == 201
    daemon.stop()
    beside = start_daemon(config | {"state_folder": daemon.state_folder}, [door["url"]])
    beside.wait_until(lambda: history(beside, "source=door&kind=cross"))
