"""MQTT discovery against Mosquitto.

The schemas follow Home Assistant's pages on its MQTT sensor, binary sensor and image, with only the
keys that Saccade has a use for. Any other key fails, so a new one has to be looked up there.
"""

# ruff: noqa: F811 - fixtures are imported by name

import json
import re

import cv2
import jsonschema
import numpy as np
import pytest

from api_helpers import reload
from receivers import mosquitto, reserve_port, wait_until  # noqa: F401
from scenes import crossing, spooled  # noqa: F401

TEXT = {"type": "string", "minLength": 1}
TOPIC = {"type": "string", "pattern": "^[^+#]+$"}
NAME = "Tür {{1}}/+#"
DOOR = "saccade/camera/Tür {{1}}%2F%2B%23"
ZONE = {"name": "all", "points": [[0, 0], [1, 0], [1, 1], [0, 1]], "crowd": {"over": 0}}
LINE = {"name": "a/b", "from": [0.45, 0], "to": [0.45, 1], "direction": "in"}


def mapping(required, **keys):
    return {
        "type": "object",
        "required": required,
        "properties": keys,
        "additionalProperties": False,
    }


def entity(topic_key, **keys):
    identifiers = {"type": "array", "items": TEXT, "minItems": 1}
    return mapping(
        [topic_key, "unique_id", "device", "availability"],
        name=TEXT,
        unique_id=TEXT,
        device=mapping(
            ["identifiers"], identifiers=identifiers, name=TEXT, manufacturer=TEXT, sw_version=TEXT
        ),
        availability={
            "type": "array",
            "items": mapping(["topic"], topic=TOPIC, value_template=TEXT),
        },
        availability_mode={"enum": ["all", "any", "latest"]},
        **{topic_key: TOPIC},
        **keys,
    )


SCHEMAS = {
    "sensor": entity(
        "state_topic",
        state_class={"enum": ["measurement", "total", "total_increasing"]},
        device_class={"const": "enum"},
        options={"type": "array", "items": TEXT, "minItems": 1},
    )
    | {
        "dependentRequired": {"options": ["device_class"]},
        "not": {"required": ["options", "state_class"]},
    },
    "binary_sensor": entity("state_topic"),
    "image": entity("image_topic", content_type=TEXT),
}


def latest(messages):
    last = {message.topic: message.payload for message in list(messages)}
    return {topic: payload for topic, payload in last.items() if payload}


def entities(messages, prefix="homeassistant"):
    """Each config, checked, by its device's name and its own."""
    found = {}
    for topic, payload in latest(messages).items():
        if topic.endswith("/config"):
            match = re.fullmatch(rf"{prefix}/(\w+)/[\w-]+/[\w-]+/config", topic, re.ASCII)
            config = json.loads(payload)
            jsonschema.validate(config, SCHEMAS[match[1]])
            found[config["device"]["name"], config["name"]] = config
    assert len({config["unique_id"] for config in found.values()}) == len(found)
    return found


def wait_for_value(messages, topic, value):
    wait_until(lambda: latest(messages).get(topic) == value, f"{topic} to be {value}")


@pytest.fixture
def site(mosquitto, crossing):
    def config(*others, sink=None, **keys):
        own = {"type": "mqtt", "url": mosquitto.url, "home_assistant": True, **(sink or {})}
        door = {"name": NAME, "url": crossing, "loop": True, "fps": 12, **keys}
        return {"sources": [door, *others], "sinks": [own]}

    return config


def test_cameras_and_rules_come_and_go_as_retained_entities(mosquitto, start_daemon, site):
    heard = mosquitto.start().subscribe()
    with reserve_port() as closed:
        down = {"name": "down", "url": f"rtsp://127.0.0.1:{closed.getsockname()[1]}/"}
        daemon = start_daemon(site(down, zones=[ZONE], lines=[LINE]))
        wait_for_value(heard, f"{DOOR}/all/occupancy", b"1")
        wait_for_value(heard, f"{DOOR}/all/crowd", b"ON")
        wait_until(lambda: int(latest(heard).get(f"{DOOR}/a%2Fb/in", 0)) > 0, "a crossing")
        jpeg = wait_until(lambda: latest(heard).get(f"{DOOR}/picture"), "a picture")
        assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape == (128, 160, 3)

        before = entities(heard)
        own = ["state", "picture", "all occupancy", "all entered", "all crowd", "a/b in"]
        assert set(before) == {(NAME, name) for name in own} | {("down", name) for name in own[:2]}
        values = latest(heard)
        assert values[before[NAME, "state"]["state_topic"]] == b"running"
        state = before["down", "state"]
        assert values[state["state_topic"]].decode() in set(state["options"]) - {"running"}
        needs = [values[one["topic"]] for one in before[NAME, "all occupancy"]["availability"]]
        assert needs == [b"online", b"running"]
        late = mosquitto.subscribe()
        wanted = {topic for topic in values if "/event/" not in topic}
        wait_until(
            lambda: {one.topic for one in list(late) if one.retain} == wanted, "the retained"
        )
        assert [one.payload for one in heard if one.topic == f"{DOOR}/state"].count(b"running") == 1

        reload(daemon, site(lines=[{**LINE, "from": [0.5, 0]}]))
    kept = {key: before[key] for key in [(NAME, "state"), (NAME, "picture"), (NAME, "a/b in")]}
    wait_until(lambda: entities(heard) == kept, "the others to go")
    left = {f"{DOOR}/state", f"{DOOR}/picture", f"{DOOR}/a%2Fb/in"}
    wait_until(lambda: {one for one in latest(heard) if "/camera/" in one} == left, "their values")

    assert daemon.stop() == 0, daemon.log
    wait_for_value(heard, "saccade/status", b"offline")
    assert entities(heard) == kept


def test_all_is_announced_again_to_a_new_broker_and_a_new_home_assistant(
    mosquitto, start_daemon, site
):
    def wait_for_all(messages):
        wait_until(lambda: len(entities(messages, "house")) == 2, "the entities")
        wait_for_value(messages, f"{DOOR}/state", b"running")
        wait_until(lambda: f"{DOOR}/picture" in latest(messages), "the picture")

    daemon = start_daemon(site(sink={"discovery_prefix": "house/"}))
    daemon.wait_for_log("Connection refused")
    wait_for_all(mosquitto.start().subscribe())
    mosquitto.kill()
    heard = mosquitto.start().subscribe()
    wait_for_all(heard)
    heard.clear()
    mosquitto.clients[-1].publish("house/status", "online")
    wait_for_all(heard)
    assert not spooled(daemon.state_folder)


def test_records_still_arrive_when_the_broker_forbids_discovery(
    mosquitto, start_daemon, site, tmp_path
):
    (tmp_path / "acl").write_text("topic readwrite saccade/#\n")
    heard = mosquitto.start(["allow_anonymous true", f"acl_file {tmp_path / 'acl'}"]).subscribe()
    daemon = start_daemon(site(lines=[LINE]))
    daemon.wait_for_log("the broker refused a message for Home Assistant, under homeassistant/")
    heard.clear()
    wait_until(lambda: any("/event/" in topic for topic in latest(heard)), "an event")
    assert daemon.log.count("the broker refused") == 1
