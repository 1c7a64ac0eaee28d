"""The Kafka sink against librdkafka's mock cluster."""

# ruff: noqa: F811 - fixtures are imported by name

import contextlib
import ctypes
import json
import socketserver
import struct
import threading

import pytest

from receivers import kafka  # noqa: F401
from scenes import by_source, crossing, lines, run_files, spooled  # noqa: F401

MESSAGE_TOO_LARGE, NOT_ENOUGH_REPLICAS, TOPIC_AUTHORIZATION_FAILED = 10, 19, 29


@pytest.fixture(autouse=True)
def _not_under_thread_sanitizer(saccade):
    if b"__tsan_init" in saccade.path.read_bytes():
        pytest.skip("ThreadSanitizer cannot follow the C11 threads of librdkafka")


def delivered(kafka):
    return [record for _partition, _key, record in kafka.read()]


class RefusingBroker(socketserver.StreamRequestHandler):
    """Speaks just enough of the protocol to refuse a login, which the mock cluster cannot."""

    HANDSHAKE, VERSIONS, AUTHENTICATE, LOGIN_FAILED = 17, 18, 36, 58

    def handle(self):
        with contextlib.suppress(ConnectionError):
            while size := self.rfile.read(4):
                request = self.rfile.read(int.from_bytes(size, "big"))
                reply = request[4:8] + self.answer(int.from_bytes(request[:2], "big"))
                self.wfile.write(struct.pack(">i", len(reply)) + reply)

    def answer(self, kind):
        if kind == self.VERSIONS:
            versions = [struct.pack(">hhhx", key, 0, 1) for key in range(self.AUTHENTICATE + 1)]
            return struct.pack(">hb", 0, len(versions) + 1) + b"".join(versions) + bytes(5)
        if kind == self.HANDSHAKE:
            return struct.pack(">hih5s", 0, 1, 5, b"PLAIN")
        self.server.logins += 1
        return struct.pack(">hh11siq", self.LOGIN_FAILED, 11, b"wrong login", 0, 0)


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-512", "PLAIN"])
def test_check_warns_of_scram_with_an_old_library(saccade, blob_model, tmp_path, mechanism):
    properties = {"security.protocol": "sasl_plaintext", "sasl.mechanism": mechanism}
    properties |= {"sasl.username": "shop", "sasl.password": "tiger-lily7"}
    sink = {"type": "kafka", "brokers": "127.0.0.1:9", "properties": properties}
    config = {"model": {"path": str(blob_model)}, "device": "cpu", "http": {"listen": "off"}}
    (tmp_path / "scram.yaml").write_text(json.dumps(config | {"sinks": [sink]}))
    result = saccade("check", "-c", tmp_path / "scram.yaml")
    is_old = ctypes.CDLL("librdkafka.so.1").rd_kafka_version() < 0x020601FF
    assert "not contacted" in result.stdout
    assert ("Kafka 4 by SCRAM" in result.stdout) == (is_old and mechanism != "PLAIN")


def test_a_refused_password_is_not_repeated(run_files, tmp_path):
    properties = {"security.protocol": "sasl_plaintext", "sasl.mechanism": "PLAIN"}
    properties |= {"sasl.username": "shop", "sasl.password": "tiger-lily7"}
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), RefusingBroker) as broker:
        broker.logins = 0
        threading.Thread(target=broker.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{broker.server_address[1]}"
        sink = {"type": "kafka", "brokers": address, "properties": properties, "timeout": 4}
        result = run_files(sink)
        broker.shutdown()
    assert "wrong login" in result.stderr
    assert broker.logins == 1
    assert spooled(tmp_path / "state") == result.events


def test_events_are_keyed_by_source_and_in_order(kafka, run_files):
    sink = {"type": "kafka", "brokers": kafka.brokers, "properties": {"compression.type": "lz4"}}
    result = run_files(sink, ["door", "yard", "門/1"], 20)
    assert result.returncode == 0, result.stderr
    rows = kafka.read()
    assert len(rows) == 60
    assert all(key == record["source"] for _partition, key, record in rows)
    assert len({(partition, key) for partition, key, _record in rows}) == 3
    assert by_source(delivered(kafka)) == by_source(result.events)


@pytest.mark.parametrize("idempotent", [True, False])
def test_the_brokers_errors_lose_nothing_and_keep_the_order(kafka, run_files, idempotent):
    kafka.answer_with_errors([NOT_ENOUGH_REPLICAS, TOPIC_AUTHORIZATION_FAILED])
    properties = {"enable.idempotence": idempotent}
    result = run_files(
        {"type": "kafka", "brokers": kafka.brokers, "properties": properties}, "a", 40
    )
    assert result.returncode == 0, result.stderr
    assert by_source(delivered(kafka)) == by_source(result.events)


def test_a_record_that_is_too_large_does_not_block_the_rest(kafka, run_files, tmp_path):
    sink = {"type": "kafka", "brokers": kafka.brokers, "properties": {"message.max.bytes": 1000}}
    first = run_files({**sink, "timeout": 0.5}, ["b" * 600], 2)
    assert "Message size too large" in first.stderr
    assert spooled(tmp_path / "state") == first.events
    result = run_files(sink, "a", 2)
    assert result.returncode == 1
    assert "Message size too large; refused records are in" in result.stderr
    assert "2 records could not be delivered" in result.stderr
    assert by_source(delivered(kafka)) == by_source(result.events)


def test_a_broker_that_refuses_everything_for_a_while_loses_nothing(kafka, run_files):
    kafka.answer_with_errors([MESSAGE_TOO_LARGE] * 3)
    result = run_files({"type": "kafka", "brokers": kafka.brokers}, "a", 20)
    assert result.returncode == 0, result.stderr
    assert sorted(delivered(kafka), key=result.events.index) == result.events


def test_a_missing_certificate_is_named_and_loses_nothing(kafka, run_files, tmp_path):
    properties = {"security.protocol": "ssl", "ssl.ca.location": tmp_path / "ca.pem"}
    sink = {"type": "kafka", "brokers": kafka.brokers, "properties": properties, "timeout": 0.5}
    result = run_files(sink)
    assert result.returncode == 1
    assert f"cannot read {tmp_path / 'ca.pem'}: No such file" in result.stderr
    assert spooled(tmp_path / "state") == result.events


def test_nothing_spooled_is_lost_through_an_outage_and_a_kill(kafka, start_daemon, crossing):
    kafka.set_up(False)
    sources = [{"name": name, "url": crossing, "loop": True, "lines": lines(64)} for name in "ab"]
    daemon = start_daemon(
        {"sources": sources, "sinks": [{"type": "kafka", "brokers": kafka.brokers}]}
    )

    def status():
        return daemon.get("/api/v1/status").json()["sinks"][0]

    daemon.wait_until(lambda: len(spooled(daemon.state_folder)) > 200, "spooled events")
    daemon.wait_until(lambda: not status()["healthy"], "the outage to show")
    daemon.kill()
    on_disk = spooled(daemon.state_folder)
    daemon.start()
    kafka.set_up(True)
    daemon.wait_until(lambda: status()["delivered"] > len(on_disk), "delivery")
    assert status()["healthy"]
    kafka.set_up(False)
    assert daemon.stop() == 0
    kafka.set_up(True)
    arrived = by_source(delivered(kafka))
    for source, kept in by_source(on_disk).items():
        assert arrived[source][: len(kept)] == kept
