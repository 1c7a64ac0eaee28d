"""Adding, changing and removing sources while the daemon runs."""

import json
import resource
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import cameras
import red_clips
from api_helpers import SOURCES, ZONE, listed, metrics, path_of, reload, wait_for_state


@pytest.fixture
def clip(tmp_path):
    return red_clips.write(tmp_path / "clips" / "red.avi", 30)


@pytest.fixture
def dead_camera():
    """The address of a port of our own that refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def allowed(clip):
    return {"http": {"allowed_folders": [clip.parent]}}


def looping(name, **more):
    return {"name": name, "url": "red.avi", "loop": True, **more}


def test_a_source_is_added_changed_and_removed_while_another_runs_on(start_daemon, allowed, clip):
    daemon = start_daemon({**allowed, "sources": [{"name": "yard", "url": clip, "loop": True}]})
    reply = daemon.request("POST", SOURCES, looping("door", tags={"site": "north"}))
    assert (reply.status, reply.headers["Location"]) == (201, f"{SOURCES}/door")
    daemon.wait_for_frames("door", 2)
    assert wait_for_state(daemon, "door", "running")["width"] == 160

    changed = daemon.request("PATCH", path_of("door"), {"fps": 5, "tags": {"floor": "2"}}).json()
    tags = {"site": "north", "floor": "2"}
    assert (changed["fps"], changed["tags"]) == (5, tags)
    daemon.wait_until(lambda: daemon.records("frame", "door")[-1]["tags"] == tags)

    refusal = daemon.request("PATCH", path_of("door"), {"zones": [{**ZONE, "classes": ["yeti"]}]})
    assert refusal.status == 400
    assert "yeti" in refusal.json()["error"]
    assert listed(daemon)["door"]["settings"] == changed["settings"]

    assert daemon.request("DELETE", path_of("door")).status == 204
    assert list(listed(daemon)) == ["yard"]
    assert not any("door" in series for series in metrics(daemon))
    daemon.wait_until(lambda: daemon.records("source", "door")[-1]["state"] == "stopped")
    states = [record["state"] for record in daemon.records("source", "yard")]
    assert states == ["connecting", "running"]


def test_a_name_may_be_any_text(start_daemon, allowed):
    daemon = start_daemon(allowed)
    names = ["site/a/door", "../é 門?#%+", "<b>\"\n'", "/", "a/", "${HOME}", "rtsp://x.example/1"]
    for name in names:
        reply = daemon.request("POST", SOURCES, {"name": name, "url": "red.avi", "max_frames": 1})
        assert daemon.get(reply.headers["Location"]).json()["name"] == name
        assert wait_for_state(daemon, name, "done")["frames"]["analysed"] == 1
    assert daemon.get(f"{SOURCES}/site/a/door").status == 200
    daemon.stop()
    assert list(listed(daemon.start())) == names
    for name in names:
        assert daemon.request("DELETE", path_of(name)).status == 204


def test_sources_survive_a_kill_and_follow_the_config(start_daemon, allowed, clip):
    daemon = start_daemon(allowed)
    with ThreadPoolExecutor(4) as pool:
        adds = pool.map(lambda name: daemon.request("POST", SOURCES, looping(name)), "abab")
        assert sorted(reply.status for reply in adds) == [201, 201, 409, 409]
    daemon.kill()
    state = daemon.state_folder / "sources.json"
    stored = state.read_bytes()
    assert state.stat().st_mode & 0o777 == 0o600
    assert json.loads(stored)["version"] == 1
    daemon.start().wait_for_frames("a")

    own = {"name": "a", "url": clip, "loop": True, "tags": {"from": "file"}}
    reload(daemon, {**allowed, "source_defaults": {"fps": 3}, "sources": [own]})
    assert wait_for_state(daemon, "b", "running")["fps"] == 3
    daemon.wait_until(lambda: listed(daemon)["a"]["tags"] == {"from": "file"})
    for method in ("PUT", "PATCH", "DELETE"):
        assert daemon.request(method, path_of("a"), looping("a")).status == 409

    reload(daemon, {})
    assert "allowed_folders" in wait_for_state(daemon, "a", "refused")["cause"]
    assert "b: this source from the API is kept, but not started" in daemon.log
    daemon.wait_until(lambda: daemon.records("source", "b")[-1]["state"] == "stopped")

    reload(daemon, allowed)
    assert wait_for_state(daemon, "a", "running")["origin"] == "api"
    assert state.read_bytes() == stored


def test_every_answered_change_to_a_large_store_survives_a_kill(start_daemon, allowed):
    daemon = start_daemon(allowed)
    state = daemon.state_folder / "sources.json"
    expected = {}

    def put(name, length):
        body = {"name": name, "url": "red.avi", "max_frames": 1, "tags": {"note": "x" * length}}
        assert daemon.request("PUT", path_of(name), body).status in (200, 201)
        expected[name] = body

    for number in range(40):
        put(f"file {number}", 600)
    for number in range(0, 40, 4):
        assert daemon.request("DELETE", path_of(f"file {number}")).status == 204
        del expected[f"file {number}"]
        put(f"file {number + 1}", 20 * number + 400)
    daemon.kill()
    assert json.loads(state.read_text())["sources"] == list(expected.values())
    assert [each["settings"] for each in listed(daemon.start()).values()] == list(expected.values())


def test_the_descriptor_limit_is_raised_to_the_hard_one(start_daemon):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    try:
        daemon = start_daemon()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE) == (hard, hard)


def test_a_source_belongs_to_the_shard_that_was_asked(start_daemon, allowed, tmp_path):
    config = {**allowed, "state_folder": tmp_path / "shared"}
    shards = [start_daemon(config, ["--shard", f"{index}/2"]) for index in range(2)]
    for shard, names in zip(shards, ("abcd", "efgh"), strict=True):
        for name in names:
            shard.request("PUT", path_of(name), {"url": "red.avi", "max_frames": 1})
    for shard, names in zip(shards, ("abcd", "efgh"), strict=True):
        shard.stop()
        assert list(listed(shard.start())) == list(names)
        for name in names:
            wait_for_state(shard, name, "done")


def test_passwords_reach_their_camera_and_nothing_else(start_daemon, media_server, camera_clip):
    login = {"username": cameras.USERNAME, "password": cameras.PASSWORD}
    daemon = start_daemon({"source_defaults": login, "log": {"level": "debug"}})
    with media_server.publish(camera_clip, protected=True) as camera:
        bodies = [
            {"name": "keys", "url": camera.url(), **login},
            {"url": camera.url(credentials=True)},
            {"name": "bare", "url": camera.url()},
        ]
        shown = [daemon.request("POST", SOURCES, body).text for body in bodies]
        for name in ("keys", camera.url()):
            source = wait_for_state(daemon, name, "running")
            assert source["has_password"]
            daemon.request("PUT", path_of(name), {**source["settings"], "fps": 5})
            assert wait_for_state(daemon, name, "running")["fps"] == 5
        assert not wait_for_state(daemon, "bare", "reconnecting")["has_password"]
        assert not daemon.records("frame", "bare")
        paths = (SOURCES, "/metrics", "/api/v1/status", "/api/v1/events/recent")
        shown += [daemon.log, *(daemon.get(path).text for path in paths)]
    encoded = camera.url(credentials=True).split("@")[0].split(":")[-1]
    assert not [text for text in shown if cameras.PASSWORD in text or encoded in text]


def test_500_adds_and_removes_leave_nothing_behind(start_daemon, allowed, dead_camera, device):
    daemon = start_daemon({**allowed, "device": device})

    def churn(numbers):
        for number in numbers:
            name = f"camera {number}"
            body = looping(name) if number % 2 else {"name": name, "url": f"rtsp://{dead_camera}/"}
            assert daemon.request("POST", SOURCES, body).status == 201
            assert daemon.request("DELETE", path_of(name)).status == 204
        daemon.request("POST", SOURCES, looping(f"last {number}"))
        wait_for_state(daemon, f"last {number}", "running")
        daemon.request("DELETE", path_of(f"last {number}"))

    def is_as_before():
        now = daemon.usage()
        return all(now[kind] <= before[kind] for kind in ("threads", "descriptors"))

    churn(range(100))
    before = daemon.usage()
    heap_before = metrics(daemon)["saccade_heap_used_bytes"]
    assert heap_before > 0
    churn(range(100, 600))
    daemon.wait_until(is_as_before, "threads and descriptors to return")
    assert metrics(daemon)["saccade_heap_used_bytes"] - heap_before < 2e6
    assert listed(daemon) == {}
