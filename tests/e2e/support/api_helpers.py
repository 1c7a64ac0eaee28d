"""What the tests of the HTTP interface share."""

import json
import re
from urllib.parse import quote

SOURCES = "/api/v1/sources"
# The foot of the red rectangle runs from 0.31 to 0.68 of the width in each pass of the clip.
ZONE = {"name": "middle", "points": [[0.4, 0.5], [0.56, 0.5], [0.56, 1], [0.4, 1]]}
LINE = {"name": "gate", "from": [0.5, 0], "to": [0.5, 1]}


def path_of(name):
    return f"{SOURCES}/{quote(name, safe='')}"


def listed(daemon):
    return {source["name"]: source for source in daemon.get(SOURCES).json()["sources"]}


def wait_for_state(daemon, name, state):
    def source_in_state():
        source = daemon.get(path_of(name)).json()
        return source if source.get("state") == state else None

    return daemon.wait_until(source_in_state, f"{name} to be {state}")


def reload(daemon, config):
    """Returns once the server has taken the config too."""
    count = daemon.log.count("reloaded")
    daemon.reload(config)
    daemon.wait_for_log("reloaded", count + 1)


def messages(reply):
    """The id and the record of each server-sent event."""
    fields = {}
    for line in reply:
        name, _, value = line.decode().removesuffix("\n").partition(": ")
        if name:
            fields[name] = value
        elif "data" in fields:
            yield fields.pop("id", None), json.loads(fields.pop("data"))
        else:
            fields.clear()


def metrics(daemon):
    """Each series as it is written, such as `saccade_source_up{source="door"}`, and its value."""
    lines = re.findall(r"^([a-z].*) (\S+)$", daemon.get("/metrics").text, re.MULTILINE)
    assert len(dict(lines)) == len(lines), "a series is repeated"
    return {series: float(value) for series, value in lines}
