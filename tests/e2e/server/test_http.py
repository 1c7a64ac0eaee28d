"""Listening, health, access, limits and metrics."""

import contextlib
import os
import re
import shutil
import socket
import subprocess

import pytest

import red_clips
from api_helpers import LINE, SOURCES, ZONE, metrics, reload, wait_for_state
from tools import ROOT

TOKEN = "c0rrect-h0rse"
NO_TOKEN = {"Authorization": None}


@pytest.fixture
def clip(tmp_path):
    return red_clips.write(tmp_path / "clips" / "red.avi", 30)


def test_it_is_healthy_but_not_ready_while_the_model_loads(start_daemon, tmp_path):
    os.mkfifo(tmp_path / "slow.onnx")
    daemon = start_daemon({"model": {"path": tmp_path / "slow.onnx"}}, ready=False)
    assert daemon.get("/healthz").status == 200
    assert daemon.get("/readyz").status == 503
    assert daemon.get(SOURCES).headers["Retry-After"] == "1"
    assert metrics(daemon)["saccade_ready"] == 0


def test_beyond_loopback_it_needs_a_token(start_daemon):
    daemon = start_daemon({"http": {"listen": "0.0.0.0:0"}}, ready=False)
    assert daemon.wait() == 2
    assert "http.token" in daemon.log
    assert "listening" not in daemon.log


def test_it_listens_on_ipv6(start_daemon):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("no IPv6")
    daemon = start_daemon({"http": {"listen": "[::1]:0"}})
    assert daemon.url.startswith("http://[::1]:")
    assert daemon.get(SOURCES).json() == {"sources": []}


def test_a_token_or_its_cookie_lets_in_until_the_token_changes(start_daemon):
    daemon = start_daemon({"http": {"token": TOKEN}, "log": {"level": "debug"}})
    for path in ("/healthz", "/readyz"):
        assert daemon.get(path, NO_TOKEN).status == 200
    assert daemon.get("/", NO_TOKEN).status != 401
    for given in (None, "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}"):
        for path in ("/metrics", SOURCES, "/api/v1/events", "/api/v1/other", "/%61pi/v1/status"):
            assert daemon.get(path, {"Authorization": given}).status == 401

    cookie = daemon.request("POST", "/api/v1/session").headers["Set-Cookie"]
    assert cookie.endswith("; HttpOnly; SameSite=Strict")
    assert TOKEN not in cookie
    browser = {**NO_TOKEN, "Cookie": cookie.split(";")[0]}
    assert daemon.get(SOURCES, browser).status == 200
    assert daemon.request("POST", "/api/v1/session", headers=browser).status == 401

    url = daemon.url
    with daemon.open("/api/v1/events", headers=browser) as stream:
        assert stream.readline()
        reload(daemon, {"http": {"token": "another"}})
        with contextlib.suppress(Exception):
            stream.read()
        assert stream.isclosed()
    assert daemon.url == url
    assert daemon.get(SOURCES, browser).status == 401
    assert daemon.get(SOURCES).status == 200
    assert TOKEN not in daemon.log


def test_another_origin_can_neither_drive_nor_read_it(start_daemon, clip):
    daemon = start_daemon({"http": {"allowed_folders": [clip.parent]}})
    body = {"name": "door", "url": clip}
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
    ):
        for method in ("POST", "GET", "OPTIONS"):
            reply = daemon.request(method, SOURCES, body, headers)
            assert reply.status == 403
            assert not any(name.lower().startswith("access-control") for name in reply.headers)
        assert daemon.get("/metrics", headers).status == 403
        assert daemon.get("/healthz", headers).status == 200
    for kind in (None, "text/plain", "application/x-www-form-urlencoded"):
        reply = daemon.request("POST", SOURCES, body, {"Content-Type": kind})
        assert reply.status == 415
        assert "curl" in reply.json()["error"]
    assert daemon.get(SOURCES).json() == {"sources": []}
    assert daemon.get("/").headers["X-Frame-Options"] == "DENY"
    assert daemon.request("POST", SOURCES, body, {"Origin": daemon.url}).status == 201


def test_neither_slow_clients_nor_the_most_streams_hold_up_health(start_daemon, clip):
    # Past the test's own patience, so no deadline comes to the rescue.
    limits = {"timeout": 3600}
    daemon = start_daemon({"http": limits, "sources": [{"name": "a", "url": clip, "loop": True}]})
    with contextlib.ExitStack() as stack:
        for _ in range(64):
            assert stack.enter_context(daemon.open("/api/v1/events?types=frame")).status == 200
        for _ in range(300):
            stack.enter_context(socket.create_connection(daemon.address)).send(b"GET /hea")
        assert daemon.get("/healthz").status == 200
        assert daemon.get("/api/v1/events").status == 503
        found = metrics(daemon)
        assert found["saccade_http_streams"] == 64
        assert 250 <= found["saccade_http_clients"] <= 256
        daemon.wait_for_frames("a", 2)
        assert daemon.stop() == 0


def test_a_reload_moves_closes_and_opens_the_listener(start_daemon, clip):
    sources = [{"name": "a", "url": clip, "loop": True, "fps": 1}]
    daemon = start_daemon({"sources": sources})
    host, port = daemon.address
    with socket.create_server(("127.0.0.1", 0)) as taken:
        daemon.reload({"http": {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}})
        daemon.wait_for_log("cannot listen")
    assert daemon.get(f"{SOURCES}/a").status == 200

    with socket.create_connection((host, port), timeout=60) as old:
        old.sendall(b"HEAD /healthz HTTP/1.1\r\n\r\n")
        assert old.recv(4096).startswith(b"HTTP/1.1 200")
        reload(daemon, {"http": {"listen": f"localhost:{port}"}, "sources": sources})
        assert old.recv(1) == b""
    assert daemon.get("/readyz").status == 200

    reload(daemon, {"http": {"listen": "off"}, "sources": sources})
    socket.create_server((host, port)).close()
    reload(daemon, {"sources": sources})
    assert daemon.get(f"{SOURCES}/a").status == 200


def test_the_metrics_count_what_the_records_say(start_daemon, clip, device):
    odd = 'a "b"\\\nc é'
    sources = [
        {"name": "shop", "url": clip, "zones": [ZONE], "lines": [LINE]},
        {"name": odd, "url": clip, "loop": True, "fps": 5},
    ]
    daemon = start_daemon({"device": device, "sources": sources})
    shop = wait_for_state(daemon, "shop", "done")
    daemon.wait_for_frames(odd, 2)
    found = metrics(daemon)

    assert [event["kind"] for event in daemon.records("event")] == ["enter", "cross", "exit"]
    assert (shop["lines"][0]["in"], shop["lines"][0]["out"]) == (1, 0)
    counts = {"entered": 1, "exited": 1, "dwells": 0, "occupancy": 0}
    assert shop["zones"] == [{**ZONE, "classes": [], **counts}]
    expected = {
        'source_frames_received_total{source="shop"}': 30,
        'source_frames_analysed_total{source="shop"}': 30,
        'source_latency_seconds_bucket{source="shop",le="+Inf"}': 30,
        'source_up{source="shop"}': 0,
        r'source_up{source="a \"b\"\\\nc é"}': 1,
        'zone_entries_total{source="shop",rule="middle"}': 1,
        'zone_occupancy{source="shop",rule="middle"}': 0,
        'line_crossings_total{source="shop",rule="gate",direction="in"}': 1,
        'line_crossings_total{source="shop",rule="gate",direction="out"}': 0,
    }
    assert {name: found[f"saccade_{name}"] for name in expected} == expected
    assert found['saccade_source_latency_seconds_bucket{source="shop",le="0.025"}'] <= 30
    assert found[r'saccade_source_frames_skipped_total{source="a \"b\"\\\nc é"}'] >= 4
    assert found["saccade_batch_slots_total"] >= found["saccade_batch_frames_total"] >= 32
    assert found['saccade_stage_seconds_total{stage="decode"}'] > 0
    assert found["process_resident_memory_bytes"] == pytest.approx(daemon.usage()["memory"], 0.2)
    if device == "cuda":
        assert found['saccade_gpu_memory_used_bytes{device="0"}'] > 0
        assert found['saccade_bus_bytes_total{stage="download"}'] > 0

    documented = re.findall(r"`(\w+)`", (ROOT / "docs/reference/http.md").read_text())
    text = daemon.get("/metrics").text
    assert set(re.findall(r"# TYPE (?:saccade_)?(\w+)", text)) <= set(documented)
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    subprocess.run(["promtool", "check", "metrics"], input=text.encode(), check=True)
