"""Rules that are saved through the API, and run in place of a source's own."""

import pytest

import red_clips
from api_helpers import LINE, SOURCES, ZONE, listed, reload, wait_for_state

RULES = f"{SOURCES}/door/rules"
DRAWN = {"lines": [LINE | {"name": "drawn"}]}


@pytest.fixture
def door(tmp_path):
    clip = red_clips.write(tmp_path / "clips/red.avi", 30)
    return {"name": "door", "url": clip, "loop": True, "zones": [ZONE], "timezone": "Asia/Tokyo"}


def in_force(daemon):
    rules = daemon.get(RULES).json()
    assert listed(daemon)["door"]["rules_origin"] == rules["origin"]
    return rules["origin"], [rule["name"] for rule in rules["zones"] + rules["lines"]]


def test_they_apply_at_once_and_last_until_the_files_rules_change(start_daemon, saccade, door):
    daemon = start_daemon({"sources": [door]})
    daemon.wait_for_frames("door")
    assert in_force(daemon) == ("config", ["middle"])
    assert daemon.request("PUT", RULES, DRAWN).json()["timezone"] == "Asia/Tokyo"
    daemon.wait_until(lambda: [e for e in daemon.records("event") if e["rule"] == "drawn"])
    assert "stopped" not in [record["state"] for record in daemon.records("source")]
    reload(daemon, {"sources": [door | {"fps": 20}]})
    assert in_force(daemon) == ("saved", ["drawn"])

    daemon.kill()
    assert "rules of door" in saccade("check", "-c", daemon.config_path).stdout
    daemon.start().wait_until(lambda: daemon.records("event"))
    assert {event["rule"] for event in daemon.records("event")} == {"drawn"}

    reload(daemon, {"sources": [door | {"lines": [LINE]}]})
    assert in_force(daemon) == ("config", ["middle", "gate"])
    assert "drawn" in (daemon.state_folder / "rules.json").read_text()
    reload(daemon, {"sources": [door]})
    daemon.stop()
    assert in_force(daemon.start()) == ("config", ["middle"])


def test_every_key_comes_back_as_it_was_saved(start_daemon, door):
    common = {"classes": [], "hysteresis": 0.05, "debounce": 0.3, "cooldown": 1 / 3}
    common |= {"active": ["mon,sat 22:00-06:00"], "timezone": "UTC", "evidence": ["picture"]}
    rules = {
        "origin": "saved",
        "zones": [ZONE | common | {"dwell": 2.5, "crowd": {"over": 3, "for": 20}}],
        "lines": [LINE | common | {"name": "10", "direction": "out"}],
        "ignore": [[[0, 0], [0.1, 0], [1e-7, 0.1]]],
        "ground": {"points": [[0, 0], [1, 0], [1, 1], [0, 1]], "metres": [7, 30]},
        "active": ["00:00-24:00"],
        "timezone": "Europe/Berlin",
    }
    own = {key: value for key, value in rules.items() if key != "origin"}
    daemon = start_daemon({"sources": [door | own | {"timezone": "UTC"}]})
    assert daemon.request("PUT", RULES, rules).json() == rules
    daemon.stop()
    assert daemon.start().get(RULES).json() == rules
    assert daemon.request("DELETE", RULES).status == 204
    assert daemon.get(RULES).json() == rules | {"origin": "config", "timezone": "UTC"}


def test_they_outlast_a_new_time_zone_and_privacy(start_daemon, saccade, door):
    daemon = start_daemon({"sources": [door]})
    daemon.request("PUT", RULES, {"lines": [LINE | {"evidence": ["picture", "clip"]}]})
    reload(daemon, {"sources": [door | {"timezone": "UTC", "hide": [[0, 0], [0.1, 0], [0, 0.1]]}]})
    rules = daemon.get(RULES).json()
    assert (rules["origin"], rules["timezone"]) == ("saved", "UTC")
    assert rules["lines"][0]["evidence"] == ["picture"]
    daemon.wait_until(lambda: [e for e in daemon.records("event") if e["rule"] == "gate"])
    daemon.stop()
    assert saccade("check", "-c", daemon.config_path).returncode == 0
    assert (
        '"rule":"gate"' in saccade("replay", daemon.records_path, "-c", daemon.config_path).stdout
    )


def test_what_is_refused_changes_nothing(start_daemon, door):
    daemon = start_daemon({"sources": [door]})
    assert daemon.request("PUT", RULES, DRAWN).status == 200
    for body, cause in (
        ({"lines": [LINE | {"to": [2, 0]}]}, "lines[0].to"),
        ({"lines": [LINE | {"classes": ["unicorn"]}]}, "unicorn"),
        ({"url": "rtsp://camera.example/1"}, "url"),
        ({"hide": []}, "hide"),
        ([], "expected a JSON object"),
    ):
        refusal = daemon.request("PUT", RULES, body)
        assert refusal.status == 400
        assert cause in refusal.json()["error"]
    daemon.stop()
    daemon.write_config({"sources": [door], "http": {"max_sources": 0}})
    assert daemon.start().get("/api/v1/status").json()["read_only"]
    assert daemon.request("PUT", RULES, {}).status == 403
    assert daemon.request("DELETE", RULES).status == 403
    assert in_force(daemon) == ("saved", ["drawn"])


def test_rules_that_cannot_run_or_be_read_stop_no_camera(start_daemon, door):
    daemon = start_daemon({"sources": [door]})
    daemon.request("PUT", RULES, DRAWN)
    daemon.stop()
    file = daemon.state_folder / "rules.json"
    unfit = file.read_text().replace('"classes":[]', '"classes":["unicorn"]', 1)
    for text, cause in ((unfit, "unicorn"), (unfit[:40], "rules.json")):
        file.write_text(text)
        assert in_force(daemon.start()) == ("config", ["middle"])
        daemon.wait_for_log(cause)
        daemon.stop()
        assert file.read_text() == text
    assert daemon.start().request("PUT", RULES, DRAWN).status == 503


def test_an_added_sources_saved_rules_follow_it(start_daemon, door):
    daemon = start_daemon({"http": {"allowed_folders": [door["url"].parent]}})
    daemon.request("POST", SOURCES, door)
    daemon.request("PUT", RULES, DRAWN)
    daemon.request("PATCH", f"{SOURCES}/door", {"fps": 10})
    wait_for_state(daemon, "door", "running")
    assert in_force(daemon) == ("saved", ["drawn"])
    daemon.request("PATCH", f"{SOURCES}/door", {"lines": [LINE]})
    assert in_force(daemon) == ("api", ["middle", "gate"])
    daemon.request("PUT", RULES, DRAWN)
    daemon.request("DELETE", f"{SOURCES}/door")
    daemon.request("POST", SOURCES, door | {"lines": [LINE]})
    assert in_force(daemon) == ("api", ["middle", "gate"])

    daemon.request("POST", SOURCES, door | {"name": "door/rules"})
    assert daemon.get(RULES).json()["name"] == "door/rules"
