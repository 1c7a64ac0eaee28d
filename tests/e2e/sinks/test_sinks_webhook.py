"""The webhook sink, and through it what all sinks with a spool do."""

# ruff: noqa: F811 - fixtures are imported by name

import base64
import json
import time

from receivers import certificates, webhook  # noqa: F401
from scenes import by_source, crossing, lines, run_files, spooled  # noqa: F401


def test_each_event_is_one_request_on_one_connection(webhook, run_files):
    sink = {"url": webhook.url + "/in?a=1", "token": "t0ken\n", "headers": {"X-Site": "north"}}
    result = run_files({"type": "webhook", **sink}, ["door", "yard"])
    assert result.returncode == 0, result.stderr
    assert [request.body for request in webhook.requests] == result.events
    assert len({request.client_port for request in webhook.requests}) == 1
    request = webhook.requests[0]
    assert request.path == "/in?a=1"
    wanted = {
        "Authorization": "Bearer t0ken",
        "X-Site": "north",
        "Content-Type": "application/json",
    }
    assert wanted.items() <= request.headers.items()


def test_batches_are_arrays_of_the_records_asked_for(webhook, run_files):
    kinds = ["run", "frame", "event", "source"]
    sink = {"type": "webhook", "url": webhook.url, "batch": 8, "records": kinds}
    result = run_files({**sink, "username": "shop", "password": "p:w"})
    assert webhook.accepted() == result.records
    assert all(isinstance(each.body, list) and len(each.body) <= 8 for each in webhook.requests)
    basic = "Basic " + base64.b64encode(b"shop:p:w").decode()
    assert webhook.requests[0].headers["Authorization"] == basic


def test_a_wrong_token_loses_nothing_and_no_secret_shows(webhook, run_files, tmp_path):
    webhook.answer = lambda request: 204 if "right" in request.headers["Authorization"] else 401
    sink = {"type": "webhook", "url": webhook.url + "/hook/T0PSECRET", "headers": {"X-Key": "K3Y"}}
    first = run_files({**sink, "token": "wrong-one", "timeout": 1})
    assert first.returncode == 1
    assert "status 401" in first.stderr
    assert "keeps 5 records for the next run" in first.stderr
    shown = first.stderr + str(list(tmp_path.rglob("*")))
    for secret in ["T0PSECRET", "K3Y", "wrong-one", "127.0.0.1"]:
        assert secret not in shown
    second = run_files({**sink, "token": "right-one", "spool_mb": 5})
    assert second.returncode == 0, second.stderr
    assert webhook.accepted() == first.events + second.events
    assert spooled(tmp_path / "state") == []


def test_a_refused_record_is_set_aside_and_a_busy_server_is_waited_for(
    webhook, run_files, tmp_path
):
    times = []

    def answer(request):
        times.append(time.monotonic())
        bad = any(event["rule"] == "line2" for event in request.body)
        return 429 if len(times) == 1 else 422 if bad else 200

    webhook.answer, webhook.reply_headers = answer, {"Retry-After": "1"}
    result = run_files({"type": "webhook", "name": "hook", "url": webhook.url, "batch": 10})
    assert result.returncode == 1
    assert times[1] - times[0] > 0.9
    arrived = sorted(webhook.accepted(), key=result.events.index)
    assert arrived == [event for event in result.events if event["rule"] != "line2"]
    assert json.loads((tmp_path / "state/spools/hook/refused.jsonl").read_text())["rule"] == "line2"


def test_a_server_that_refuses_every_batch_loses_nothing(webhook, run_files, tmp_path):
    webhook.answer = lambda _request: 400
    sink = {"type": "webhook", "url": webhook.url, "batch": 10}
    first = run_files({**sink, "timeout": 0.5})
    assert first.returncode == 1
    assert "status 400" in first.stderr
    assert spooled(tmp_path / "state") == first.events
    webhook.answer = lambda _request: 204
    second = run_files(sink)
    assert webhook.accepted() == first.events + second.events


def test_a_redirect_is_not_followed(webhook, run_files):
    webhook.answer, webhook.reply_headers = lambda _: 307, {"Location": webhook.url + "/moved"}
    result = run_files({"type": "webhook", "url": webhook.url + "/in", "timeout": 1})
    assert result.returncode == 1
    assert "redirects are not followed" in result.stderr
    assert {request.path for request in webhook.requests} == {"/in"}


def test_tls_is_verified_both_ways(webhook, run_files, certificates):
    webhook.use_tls(certificates)
    sink = {"type": "webhook", "url": webhook.url}
    sink |= {"cert_file": certificates / "client.pem", "key_file": certificates / "client.key"}
    first = run_files({**sink, "timeout": 1})
    assert first.returncode == 1
    assert not webhook.requests
    second = run_files({**sink, "ca_file": certificates / "ca.pem"})
    assert webhook.accepted() == first.events + second.events


def test_a_run_of_files_waits_for_room_in_a_small_spool(webhook, run_files):
    sink = {"type": "webhook", "url": webhook.url, "spool_mb": 0.01, "batch": 10}
    result = run_files(sink, "abcdef", 64)
    assert result.returncode == 0, result.stderr
    assert webhook.accepted() == result.events


def test_a_hung_server_slows_no_camera_and_a_full_spool_is_counted(webhook, start_daemon, crossing):
    webhook.answer = webhook.hang
    sink = {"type": "webhook", "name": "hook", "url": webhook.url, "spool_mb": 0.01, "timeout": 600}
    source = {"name": "door", "url": crossing, "loop": True, "lines": lines(64)}
    daemon = start_daemon({"sources": [source], "sinks": [{"type": "stdout"}, sink]})
    daemon.wait_for_log("the spool is full")
    daemon.wait_for_frames("door", 10)
    status = daemon.get("/api/v1/status").json()["sinks"][1]
    assert status["dropped"] > 0
    assert 0 < status["stored_bytes"] <= 10_000
    assert daemon.stop() == 0
    events, kept = daemon.records("event"), spooled(daemon.state_folder)
    assert kept == events[: len(kept)]
    assert f"({len(events) - len(kept)} in all)" in daemon.log


def test_a_reload_finds_the_spool(webhook, start_daemon, crossing):
    webhook.answer = lambda request: 204 if "X-Key" in request.headers else 403
    sink = {"type": "webhook", "url": webhook.url}
    sources = [{"name": "door", "url": crossing, "loop": True, "lines": lines(3)}]
    daemon = start_daemon({"sources": sources, "sinks": [{"type": "stdout"}, sink]})
    daemon.wait_for_log("status 403")
    sink["headers"] = {"X-Key": "now"}
    daemon.reload({"sources": sources, "sinks": [{"type": "stdout"}, sink]})
    daemon.wait_until(lambda: len(webhook.accepted()) > 3, "delivery")
    arrived = by_source(webhook.accepted())["door"]
    daemon.wait_until(lambda: len(daemon.records("event")) >= len(arrived), "the same events")
    assert arrived == by_source(daemon.records())["door"][: len(arrived)]
