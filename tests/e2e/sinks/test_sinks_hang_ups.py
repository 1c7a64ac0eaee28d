"""Receivers that hang up as they answer: the answer counts, and is what the user is told."""

# ruff: noqa: F811 - fixtures are imported by name

import contextlib
import json
import socket
import socketserver
import threading

import pytest

from receivers import webhook  # noqa: F401
from scenes import crossing, run_files, spooled  # noqa: F401

PUBLISH = 3
ACCEPTED = b"\x20\x03\x00\x00\x00"
SUCCESS, NOT_AUTHORIZED, TOPIC_NAME_INVALID, TOO_LARGE, QUOTA_EXCEEDED = 0, 0x87, 0x90, 0x95, 0x97


def puback(packet_id, reason):
    return b"\x40\x03" + packet_id + bytes([reason])


def disconnect(_packet_id, reason):
    return b"\xe0\x01" + bytes([reason])


class Connection(socketserver.StreamRequestHandler):
    def packets(self):
        while first := self.rfile.read(1):
            size, shift = 0, 0
            while (digit := self.rfile.read(1)[0]) & 0x80:
                size, shift = size | (digit & 0x7F) << shift, shift + 7
            yield first[0] >> 4, self.rfile.read(size | digit << shift)

    def handle(self):
        with contextlib.suppress(OSError):
            packets = self.packets()
            next(packets)
            self.wfile.write(ACCEPTED)
            for kind, body in packets:
                if kind != PUBLISH or not self.answer(body):
                    break

    def answer(self, body):
        """False if that was the connection's last word."""
        end = 2 + int.from_bytes(body[:2], "big")
        packet_id, payload = body[end : end + 2], body[end + 3 :]
        record = None if payload == b"online" else json.loads(payload)
        last_word = self.server.last_word(record)
        packet, reason = last_word or (puback, SUCCESS)
        if record and reason == SUCCESS:
            self.server.accepted.append(record)
        # The cork makes the last word and the hang-up travel in one segment.
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, bool(last_word))
        self.wfile.write(packet(packet_id, reason))
        return not last_word


class Broker(socketserver.ThreadingTCPServer):
    """Speaks enough MQTT 5 to take messages. `last_word` maps a record, or None for the status, to
    the packet and the reason with which to hang up, or to None."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Connection)
        self.sink = {
            "type": "mqtt",
            "name": "m",
            "url": "mqtt://{}:{}".format(*self.server_address),
        }
        self.accepted = []
        self.last_word = lambda _record: None


@pytest.fixture
def broker():
    with Broker() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("last_word", "cause"),
    [
        ((puback, NOT_AUTHORIZED), "Not authorized"),
        ((disconnect, QUOTA_EXCEEDED), "Quota exceeded"),
    ],
)
def test_the_brokers_reason_is_given(broker, run_files, tmp_path, last_word, cause):
    broker.last_word = lambda record: record and last_word
    result = run_files({**broker.sink, "timeout": 2}, count=64)
    assert result.returncode == 1
    assert f"the broker answered: {cause}" in result.stderr
    assert "the connection ended" not in result.stderr
    assert spooled(tmp_path / "state") == result.events


def test_what_was_confirmed_is_not_sent_again(broker, run_files):
    broker.last_word = lambda record: record and (puback, SUCCESS)
    result = run_files(broker.sink)
    assert result.returncode == 0, result.stderr
    assert broker.accepted == result.events


@pytest.mark.parametrize("packet", [puback, disconnect])
def test_a_record_that_the_broker_blames_holds_up_no_other(broker, run_files, tmp_path, packet):
    def is_bad(record):
        return record and record["rule"] == "line2"

    broker.last_word = lambda record: (packet, TOO_LARGE) if is_bad(record) else None
    result = run_files(broker.sink)
    assert result.returncode == 1
    good = {event["id"] for event in result.events if not is_bad(event)}
    assert {event["id"] for event in broker.accepted} == good
    assert is_bad(json.loads((tmp_path / "state/spools/m/refused.jsonl").read_text()))


@pytest.mark.parametrize("packet", [puback, disconnect])
def test_a_refused_status_topic_is_named_and_no_record_is_blamed(
    broker, run_files, tmp_path, packet
):
    broker.last_word = lambda record: None if record else (packet, TOPIC_NAME_INVALID)
    result = run_files({**broker.sink, "timeout": 2})
    assert result.returncode == 1
    assert "the broker refused the status topic: Topic Name invalid" in result.stderr
    assert spooled(tmp_path / "state") == result.events


@pytest.mark.parametrize(("status", "cause"), [(401, "status 401"), (422, "status 422")])
def test_a_webhooks_status_counts_though_its_body_is_cut(webhook, run_files, status, cause):
    webhook.answer = lambda _: status
    webhook.reply_headers = {"Content-Length": "9", "Connection": "close"}
    result = run_files({"type": "webhook", "url": webhook.url, "timeout": 2})
    assert result.returncode == 1
    assert cause in result.stderr
