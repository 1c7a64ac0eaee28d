"""Sources that make events quickly, and ways to compare what sinks deliver."""

import json

import pytest

import records
import red_clips


def lines(count):
    """The red rectangle crosses every one of them in its first 30 frames."""
    places = [0.4 + 0.15 * index / count for index in range(count)]
    return [
        {"name": f"line{index}", "from": [x, 0], "to": [x, 1]} for index, x in enumerate(places)
    ]


def by_source(found):
    """Each source's event ids in the order of their first arrival."""
    ids = {}
    for event in records.of_type(found, "event"):
        ids.setdefault(event["source"], {})[event["id"]] = None
    return {source: list(seen) for source, seen in ids.items()}


def payloads(messages):
    return [
        json.loads(message.payload) for message in list(messages) if message.payload[:1] == b"{"
    ]


def spooled(state_folder):
    """The records in the spools' whole lines."""
    segments = sorted(state_folder.glob("spools/*/*.spool"))
    rows = [row for segment in segments for row in segment.read_bytes().split(b"\n")[1:-1]]
    return [json.loads(row.split(b" ", 3)[3]) for row in rows]


@pytest.fixture(scope="session")
def crossing(tmp_path_factory):
    return red_clips.write(tmp_path_factory.mktemp("scenes") / "crossing.avi", 30)


@pytest.fixture
def run_files(saccade, blob_model, crossing, tmp_path):
    """Runs the clip under each name to the sink and to standard output, whose records it adds."""

    def run(sink, names=("door",), count=5):
        config = {
            "model": {"path": blob_model},
            "device": "cpu",
            "state_folder": "state",
            "sources": [{"name": name, "url": crossing, "lines": lines(count)} for name in names],
            "sinks": [{"type": "stdout"}, sink],
        }
        path = tmp_path / "files.yaml"
        path.write_text(json.dumps(config, default=str, ensure_ascii=False), encoding="utf-8")
        result = saccade("run", "-c", path, "--log-level", "debug")
        result.records = records.parse(result.stdout)
        result.events = records.of_type(result.records, "event")
        assert len(result.events) == count * len(names), result.stderr
        return result

    return run
