"""Records as server-sent events."""

from itertools import islice

import pytest

import red_clips
from api_helpers import LINE, SOURCES, ZONE, messages, wait_for_state

EVENTS = "/api/v1/events"


@pytest.fixture
def clip(tmp_path):
    return red_clips.write(tmp_path / "clips" / "red.avi", 30)


@pytest.fixture
def daemon(start_daemon, clip):
    return start_daemon({"http": {"allowed_folders": [clip.parent]}})


def play(daemon, name):
    body = {"name": name, "url": "red.avi", "zones": [ZONE], "lines": [LINE], "tags": {"a": "b"}}
    assert daemon.request("POST", SOURCES, body).status == 201
    wait_for_state(daemon, name, "done")


def test_streams_carry_the_records_that_they_chose_until_the_end(daemon):
    with (
        daemon.open(EVENTS) as usual,
        daemon.open(f"{EVENTS}?types=run,frame,event,source") as everything,
        daemon.open(f"{EVENTS}?types=frame&source=b+c&source=absent") as frames,
    ):
        assert usual.headers["Content-Type"] == "text/event-stream"
        play(daemon, "a")
        play(daemon, "b c")
        assert daemon.stop() == 0
        written = daemon.records()
        assert len(written) == 1 + 2 * (30 + 3 + 1)
        assert written[0].pop("daemon") is True
        assert [record for _, record in messages(everything)] == written
        assert [record for _, record in messages(frames)] == daemon.records("frame", "b c")
        assert [record for _, record in messages(usual)] == [
            record for record in written if record["type"] in ("event", "source")
        ]


def test_a_client_that_returns_misses_nothing(daemon):
    play(daemon, "a")
    daemon.wait_until(lambda: daemon.records("source", "a"))
    recent = daemon.get(f"{EVENTS}/recent?types=event&limit=2").json()
    assert recent["events"] == daemon.records("event")[1:]
    play(daemon, "b")
    with daemon.open(f"{EVENTS}?types=event&last_event_id={recent['last_event_id']}") as reply:
        missed = list(islice(messages(reply), 3))
    assert [record for _, record in missed] == daemon.records("event", "b")
    with daemon.open(EVENTS, headers={"Last-Event-ID": missed[0][0]}) as reply:
        assert list(islice(messages(reply), 2)) == missed[1:]

    daemon.stop()
    with daemon.start().open(EVENTS, headers={"Last-Event-ID": missed[0][0]}) as reply:
        assert next(messages(reply)) == (None, {"type": "gap"})
