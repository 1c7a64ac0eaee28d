"""Remote sinks that cannot deliver for a while: they show as down, and their events wait."""

# ruff: noqa: F811 - fixtures are imported by name

import base64
import re
import shutil

import pytest

from receivers import certificates, webhook  # noqa: F401
from scenes import crossing, lines, spooled  # noqa: F401


@pytest.fixture
def site(crossing):
    def config(*sinks, **keys):
        source = {"name": "door", "url": crossing, "loop": True, "lines": lines(3)}
        return {"sources": [source], "sinks": [{"type": "stdout"}, *sinks], **keys}

    return config


def metric(daemon, name, label=""):
    pattern = rf'^saccade_{name}{{\w+="{label}[^"]*"}} (\S+)$'
    return [float(value) for value in re.findall(pattern, daemon.get("/metrics").text, re.M)]


def wait_until_down(daemon):
    daemon.wait_until(lambda: metric(daemon, "sink_waiting", "webhook") >= [3], "waiting events")
    daemon.wait_until(lambda: metric(daemon, "sink_up", "webhook") == [0], "the sink to be down")
    assert not daemon.get("/api/v1/status").json()["sinks"][1]["healthy"]


def expect_all_in_order(daemon, arrived):
    made = daemon.records("event")
    daemon.wait_until(lambda: made[-1] in arrived(), "the events")
    assert [event for event in arrived() if event in made] == made
    assert metric(daemon, "sink_up", "webhook") == [1]


def test_a_refused_password_is_tried_again_when_it_is_edited(webhook, start_daemon, site):
    right = "Basic " + base64.b64encode(b"shop:right").decode()
    webhook.answer = lambda request: 204 if request.headers["Authorization"] == right else 401
    sink = {"type": "webhook", "url": webhook.url, "username": "shop"}
    daemon = start_daemon(site({**sink, "password": "wrong"}))
    wait_until_down(daemon)
    daemon.wait_until(lambda: metric(daemon, "sink_waiting", "webhook") >= [6], "more events")
    assert len(webhook.requests) == 1
    daemon.reload(site({**sink, "password": "right"}))
    expect_all_in_order(daemon, webhook.accepted)


@pytest.mark.parametrize(
    ("status", "query", "keys"),
    [
        (403, "", {"username": "shop", "password": "wrong"}),
        (401, "", {"headers": {"authorization": "Basic c2hvcDp3cm9uZw=="}}),
        (401, "?user=shop&password=wrong", {}),
    ],
)
def test_a_refused_password_waits_wherever_it_is(webhook, start_daemon, site, status, query, keys):
    webhook.answer = lambda _request: status
    daemon = start_daemon(site({"type": "webhook", "url": webhook.url + query, **keys}))
    wait_until_down(daemon)
    (waiting,) = metric(daemon, "sink_waiting", "webhook")
    daemon.wait_until(lambda: metric(daemon, "sink_waiting", "webhook") > [waiting + 3], "more")
    assert len(webhook.requests) == 1


def test_an_overlapping_restart_with_a_corrected_url_loses_nothing(webhook, start_daemon, site):
    webhook.answer = lambda request: 204 if request.path == "/events" else 404
    old = start_daemon(site({"type": "webhook", "url": webhook.url + "/evnets"}))
    wait_until_down(old)
    sink = {"type": "webhook", "url": webhook.url + "/events"}
    new = start_daemon(site(sink, state_folder=old.state_folder))
    new.wait_for_log("once it is free")
    assert old.stop() == 0
    made = old.records("event")
    new.wait_until(lambda: made[-1] in webhook.accepted(), "the old daemon's events")
    assert [event for event in webhook.accepted() if event in made] == made
    assert metric(new, "stranded_spool_records") == []


def test_a_restart_that_overlaps_the_old_daemon_loses_nothing(webhook, start_daemon, site):
    sink = {"type": "webhook", "url": webhook.url}
    old = start_daemon(site(sink))
    new = start_daemon(site(sink, state_folder=old.state_folder))
    wait_until_down(new)
    assert "another process is using this spool" in new.log
    assert old.stop() == 0
    expect_all_in_order(new, webhook.accepted)
    assert len(list((old.state_folder / "spools").iterdir())) == 1


def test_a_certificate_may_come_after_the_start(
    webhook, start_daemon, site, certificates, tmp_path, saccade
):
    webhook.use_tls(certificates)
    sink = {"type": "webhook", "url": webhook.url, "ca_file": tmp_path / "ca.pem"}
    sink |= {"cert_file": certificates / "client.pem", "key_file": certificates / "client.key"}
    daemon = start_daemon(site(sink))
    wait_until_down(daemon)
    cause = f"cannot read {tmp_path / 'ca.pem'}: No such file"
    assert cause in daemon.log
    checked = saccade("check", "-c", daemon.config_path)
    assert (checked.returncode, cause in checked.stdout) == (1, True)
    shutil.copy(certificates / "ca.pem", tmp_path)
    expect_all_in_order(daemon, webhook.accepted)


def test_a_reload_that_corrects_the_url_carries_the_spool_along(webhook, start_daemon, site):
    webhook.answer = lambda request: 204 if request.path == "/events" else 400
    daemon = start_daemon(site({"type": "webhook", "url": webhook.url + "/evnets"}))
    wait_until_down(daemon)
    daemon.reload(site({"type": "webhook", "url": webhook.url + "/events"}))
    expect_all_in_order(daemon, webhook.accepted)


def test_a_spool_with_no_sink_shows_in_check_and_the_metrics(webhook, start_daemon, site, saccade):
    webhook.answer = lambda _request: 404
    daemon = start_daemon(site({"type": "webhook", "url": webhook.url}))
    wait_until_down(daemon)
    assert metric(daemon, "stranded_spool_records") == []
    daemon.reload(site())
    daemon.wait_for_log("that no sink will deliver")
    (spool,) = (daemon.state_folder / "spools").iterdir()
    count = len(spooled(daemon.state_folder))
    assert metric(daemon, "stranded_spool_records", spool.name) == [count]
    checked = saccade("check", "-c", daemon.config_path)
    assert f"warning  spool: {spool} holds {count} records" in checked.stdout
    daemon.reload(site({"type": "webhook", "name": spool.name, "url": webhook.url + "/new"}))
    daemon.wait_until(lambda: not metric(daemon, "stranded_spool_records"), "a sink to have it")
