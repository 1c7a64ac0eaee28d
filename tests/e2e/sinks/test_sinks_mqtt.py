"""The MQTT sink against Mosquitto."""

# ruff: noqa: F811 - fixtures are imported by name

import contextlib
import json
import resource
import signal
import socket
import subprocess
import threading

import pytest

from receivers import certificates, mosquitto, wait_until  # noqa: F401
from scenes import by_source, crossing, lines, payloads, run_files, spooled  # noqa: F401

PASSWORD = "p@:/#?%+ x-secret"


def expect_delivery(messages, events):
    wait_until(lambda: len(payloads(messages)) >= len(events), "the events")
    assert payloads(messages) == events


def statuses(messages, topic="saccade/status"):
    return [message.payload for message in messages if message.topic == topic]


def test_events_alone_arrive_under_topics_in_which_names_stay_text(mosquitto, run_files):
    messages = mosquitto.start().subscribe()
    result = run_files({"type": "mqtt", "url": mosquitto.url}, ["door", "$a/+#% é"])
    assert result.returncode == 0, result.stderr
    expect_delivery(messages, result.events)
    topics = {"saccade/status", "saccade/event/door", "saccade/event/%24a%2F%2B%23%25 é"}
    assert {message.topic for message in messages} == topics
    wait_until(lambda: statuses(messages) == [b"online", b"offline"], "the status")


def test_the_status_is_retained_and_the_will_tells_of_a_kill(mosquitto, start_daemon, crossing):
    sink = {"type": "mqtt", "url": mosquitto.url}
    daemon = start_daemon({"sources": [{"url": crossing, "loop": True}], "sinks": [sink]})
    daemon.wait_for_log("cannot connect: Connection refused")
    early = mosquitto.start().subscribe()
    wait_until(lambda: statuses(early) == [b"online"], "online")
    late = mosquitto.subscribe()
    assert wait_until(lambda: late, "the retained status")[0].retain
    daemon.kill()
    wait_until(lambda: statuses(late) == [b"online", b"offline"], "the will")


def test_a_shard_on_a_broker_without_retained_messages_has_its_status_and_will(
    mosquitto, start_daemon, crossing
):
    messages = mosquitto.start(general=["retain_available false"]).subscribe()
    sources = [{"name": name, "url": crossing, "loop": True, "lines": lines(1)} for name in "abcd"]
    config = {"sources": sources, "sinks": [{"type": "mqtt", "url": mosquitto.url}]}
    daemon = start_daemon(config, args=["--shard", "1/2"])
    wait_until(lambda: payloads(messages), "an event")
    daemon.kill()
    own = "saccade/status/shard-1"
    wait_until(lambda: statuses(messages, own) == [b"online", b"offline"], "the will")
    assert not statuses(messages)


def test_tls_and_passwords_are_checked_and_a_wrong_one_loses_nothing(
    mosquitto, run_files, certificates, tmp_path
):
    users = tmp_path / "users"
    subprocess.run(["mosquitto_passwd", "-c", "-b", users, "shop", PASSWORD], check=True)
    files = {"cafile": "ca.pem", "certfile": "server.pem", "keyfile": "server.key"}
    settings = [f"{key} {certificates / name}" for key, name in files.items()]
    mosquitto.start([*settings, "require_certificate true", f"password_file {users}"])
    messages = mosquitto.subscribe()
    good = {
        "type": "mqtt",
        "name": "broker",
        "url": f"mqtts://127.0.0.1:{mosquitto.port}",
        "username": "shop",
        "password": PASSWORD,
        "ca_file": certificates / "ca.pem",
        "cert_file": certificates / "client.pem",
        "key_file": certificates / "client.key",
    }
    events = []
    for change, cause in [
        ({"password": PASSWORD + "2"}, "refused the connection: Not authorized"),
        ({"ca_file": certificates / "stranger.pem"}, "certificate verify failed"),
        ({"ca_file": None}, "certificate verify failed"),
        ({"url": f"mqtts://localhost:{mosquitto.port}"}, "host name verification failed"),
        ({"cert_file": None, "key_file": None}, "cannot connect"),
    ]:
        result = run_files({**good, **change, "timeout": 1})
        events += result.events
        assert result.returncode == 1
        assert cause in result.stderr
        assert f"keeps {len(events)} records for the next run" in result.stderr
        assert PASSWORD not in result.stderr
    assert not messages
    result = run_files(good)
    assert result.returncode == 0, result.stderr
    expect_delivery(messages, events + result.events)


def test_a_topic_that_the_broker_forbids_loses_nothing(mosquitto, run_files, tmp_path):
    (tmp_path / "acl").write_text("topic saccade/status\n")
    mosquitto.start(["allow_anonymous true", f"acl_file {tmp_path / 'acl'}"])
    result = run_files({"type": "mqtt", "url": mosquitto.url, "timeout": 1})
    assert result.returncode == 1
    assert "the broker answered: Not authorized" in result.stderr
    assert spooled(tmp_path / "state") == result.events


def test_a_record_too_large_for_the_broker_is_set_aside(mosquitto, run_files, tmp_path):
    messages = mosquitto.start(general=["max_packet_size 600"]).subscribe()
    sink = {"type": "mqtt", "name": "m", "url": mosquitto.url}
    first = run_files({**sink, "timeout": 0.5}, ["b" * 300])
    assert spooled(tmp_path / "state") == first.events
    result = run_files(sink, "ac")
    assert result.returncode == 1
    assert "m: 5 records could not be delivered" in result.stderr
    wait_until(lambda: len(payloads(messages)) >= len(result.events), "the events")
    assert sorted(payloads(messages), key=result.events.index) == result.events
    refused = (tmp_path / "state/spools/m/refused.jsonl").read_text().splitlines()
    assert [json.loads(line)["source"] for line in refused] == ["b" * 300] * 5


def pipe(source, target):
    with contextlib.suppress(OSError):
        while block := source.recv(65536):
            target.sendall(block)
        target.shutdown(socket.SHUT_WR)


@pytest.mark.parametrize(
    ("answer", "retains"),
    [(b"\x20\x02\x00\x01", "true"), (b"", "false")],
    ids=["refuses", "hangs up, and retains nothing"],
)
def test_a_broker_without_version_five_gets_the_one_before(mosquitto, run_files, answer, retains):
    messages = mosquitto.start(general=[f"retain_available {retains}"]).subscribe()

    def relay(client):
        hello = client.recv(65536)
        if b"MQTT\x05" in hello:
            client.sendall(answer)
            return
        with socket.create_connection(("127.0.0.1", mosquitto.port)) as broker:
            broker.sendall(hello)
            threading.Thread(target=pipe, args=[broker, client], daemon=True).start()
            pipe(client, broker)

    def serve(listener):
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    relay(client)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        result = run_files({"type": "mqtt", "url": f"mqtt://127.0.0.1:{listener.getsockname()[1]}"})
    assert result.returncode == 0, result.stderr
    expect_delivery(messages, result.events)


def test_a_socket_numbered_past_1024_works(mosquitto, saccade, blob_model, crossing):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 2048:
        pytest.skip("too few descriptors are allowed")
    messages = mosquitto.start().subscribe()
    fill = 'ulimit -n 2048; for n in {3..1100}; do eval "exec $n</dev/null"; done; exec "$@"'
    sinks = f"sinks=[{{type: mqtt, url: '{mosquitto.url}', records: source}}]"
    run = [saccade.path, "run", crossing, "--model", blob_model, "--device", "cpu", "--set", sinks]
    subprocess.run(["bash", "-c", fill, "-", *run], env=saccade.environment(), check=True)
    assert wait_until(lambda: payloads(messages), "the record")[0]["state"] == "done"


def test_nothing_spooled_is_lost_when_the_broker_and_the_daemon_are_each_killed(
    mosquitto, start_daemon, crossing
):
    messages = mosquitto.start().subscribe()
    names = "abcdefghijkl"
    sources = [{"name": name, "url": crossing, "loop": True, "lines": lines(64)} for name in names]
    sinks = [{"type": "stdout", "records": ["event"]}, {"type": "mqtt", "url": mosquitto.url}]
    daemon = start_daemon({"sources": sources, "sinks": sinks})

    def restart_broker():
        # Mosquitto throws away what nobody has subscribed to yet.
        daemon.signal(signal.SIGSTOP)
        mosquitto.start().subscribe(messages)
        daemon.signal(signal.SIGCONT)

    def broker_status():
        return daemon.get("/api/v1/status").json()["sinks"][1]

    wait_until(lambda: len(messages) > 1500, "events before the outage")
    mosquitto.kill()
    daemon.wait_until(lambda: broker_status()["waiting"] > 2500, "events during the outage")
    assert not broker_status()["healthy"]
    daemon.kill()
    before_kill, on_disk = daemon.records(), spooled(daemon.state_folder)
    assert len(on_disk) > 2000

    daemon.start()
    daemon.wait_until(lambda: len(daemon.records()) > 1000, "events after the restart")
    restart_broker()
    wait_until(lambda: len(messages) > len(before_kill), "the spool to be delivered")
    daemon.wait_until(lambda: len(before_kill) + len(daemon.records()) > 10_500, "10,000 events")
    after_kill = daemon.records()
    last = {ids[-1] for ids in by_source(after_kill).values()}
    wait_until(lambda: last <= {event["id"] for event in payloads(messages)}, "the last events")
    assert broker_status()["healthy"]
    assert broker_status()["dropped"] == 0
    assert daemon.stop() == 0

    for source, arrived in by_source(payloads(messages)).items():
        written, kept = by_source(before_kill)[source], by_source(on_disk)[source]
        first_run = arrived[: arrived.index(kept[-1]) + 1]
        assert first_run[-len(kept) :] == kept
        # The kill may have caught either sink a little behind the other.
        assert first_run[: len(written)] == written[: len(first_run)]
        second_run = by_source(after_kill)[source]
        assert arrived[len(first_run) :][: len(second_run)] == second_run
    assert set(by_source(payloads(messages))) == set(names)
