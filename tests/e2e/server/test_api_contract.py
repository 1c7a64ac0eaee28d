"""docs/openapi.yaml against the running daemon."""

import json
import os
import re
from urllib.parse import urlencode

import jsonschema
import openapi_spec_validator
import pytest
import yaml

import red_clips
from api_helpers import LINE, SOURCES, ZONE, wait_for_state
from tools import ROOT

TEXT = (ROOT / "docs/openapi.yaml").read_text()
SPEC = yaml.safe_load(TEXT)
ONE = SOURCES + "/{name}"
RULES = ONE + "/rules"
SAVED = "/api/v1/evidence/saved"
METHODS = ("get", "post", "put", "patch", "delete")
OPERATIONS = [
    (path, method) for path, item in SPEC["paths"].items() for method in METHODS if method in item
]
# It lasts only for the moment before the process ends.
UNSEEN = {("/healthz", "get", "503")}


@pytest.fixture
def clip(tmp_path):
    return red_clips.write(tmp_path / "clips" / "red.avi", 30)


def resolved(item):
    if "$ref" not in item:
        return item
    _, _, section, name = item["$ref"].split("/")
    return SPEC["components"][section][name]


def validate(value, schema):
    jsonschema.Draft202012Validator({**schema, "components": SPEC["components"]}).validate(value)


class Contract:
    """Holds each reply to the file, and notes which of the file's replies it has seen."""

    def __init__(self):
        self.daemon = None
        self.seen = set()

    def expect(self, status, method, path, name="door", query="", body=None, headers=None):
        operation = SPEC["paths"][path][method]
        url = path.replace("{name}", name) + query
        if body is None and "requestBody" in operation:
            body = {"lines": [LINE]} if path == RULES else {"url": "red.avi"}
        with self.daemon.open(url, method.upper(), body, headers) as reply:
            assert reply.status == status, (method, url, reply.read(1000))
            described = resolved(operation["responses"][str(status)])
            assert all(header in reply.headers for header in described.get("headers", {}))
            kind = reply.headers.get("Content-Type", "").split(";")[0]
            assert kind in described.get("content", [""])
            self.seen.add((path, method, str(status)))
            if status < 300 and body:
                validate(body, resolved(operation["requestBody"])["content"][kind]["schema"])
            if kind == "application/json":
                value = json.load(reply)
                validate(value, described["content"][kind]["schema"])
                return value
        return None

    def expect_wherever_listed(self, status, but=(), values=None, **request):
        """Each operation gets those of the values that it has a parameter for."""
        for path, method in OPERATIONS:
            operation = SPEC["paths"][path][method]
            names = {resolved(one)["name"] for one in operation.get("parameters", [])}
            query = urlencode({key: value for key, value in (values or {}).items() if key in names})
            if str(status) in operation["responses"] and path not in but:
                self.expect(status, method, path, **{"query": f"?{query}", **request})


def test_the_file_is_valid_and_has_every_key_of_a_source():
    openapi_spec_validator.validate(SPEC)
    annotated = yaml.safe_load((ROOT / "configs/saccade.yaml").read_text())
    assert set(SPEC["components"]["schemas"]["Settings"]["properties"]) == set(
        annotated["sources"][0]
    )


def test_the_file_has_every_path_in_the_code():
    code = "".join(path.read_text() for path in (ROOT / "src/server").rglob("*.cpp"))
    paths = set(re.findall(r'"(/api/v1/[\w/.]+|/healthz|/readyz|/metrics)"', code))
    assert paths - {SOURCES + "/"} == set(SPEC["paths"]) - {ONE, RULES}


def check_refusals(contract):
    contract.expect_wherever_listed(401, headers={"Authorization": None})
    contract.expect_wherever_listed(403, headers={"Origin": "http://other.example"})
    contract.expect_wherever_listed(413, body={"name": "x" * 256_000})
    contract.expect_wherever_listed(415, headers={"Content-Type": "text/plain"})
    for path, method in OPERATIONS:
        refusal = contract.expect(400, method, path, query="?sorce=door")
        assert refusal["error"].startswith("sorce: unknown query parameter")
    assert contract.daemon.get("/?source=door").status == 400
    contract.expect(400, "get", "/api/v1/events", query="?types=x")
    contract.expect(400, "get", SAVED, query="?path=%00")
    contract.expect_wherever_listed(
        404, name="absent", values={"source": "absent", "path": "a.jpg"}
    )
    contract.expect_wherever_listed(409, [SOURCES], name="yard")
    for method in ("get", "put", "patch", "delete"):
        contract.expect(400, method, ONE, name="%FF")
    for path in SPEC["paths"]:
        for method in set(METHODS) - set(SPEC["paths"][path]):
            assert contract.daemon.request(method.upper(), path.format(name="a")).status == 405


def check_sources(contract):
    rare = {"hysteresis": 0.05, "debounce": 0, "evidence": ["picture"], "timezone": "UTC"}
    zone = {**ZONE, **rare, "dwell": 2.5, "crowd": {"over": 3, "for": 20}, "cooldown": 0.5}
    line = {**LINE, "active": ["mon,sat 22:00-06:00", "08:30-24:00"], "direction": "out"}
    ground = {"points": [[0, 0], [1, 0], [1, 1], [0, 1]], "metres": [7, 30]}
    body = {"name": "door", "url": "red.avi", "loop": True, "zones": [zone], "lines": [line]}
    added = contract.expect(201, "post", SOURCES, body={**body, "ground": ground})
    assert added["ground"] == ground
    assert added["zones"][0].items() >= zone.items()
    assert added["lines"][0].items() >= line.items()
    contract.expect(409, "post", SOURCES, body=body)
    contract.expect(400, "post", SOURCES, body={"url": "red.avi", "fps": -1})
    contract.expect(201, "put", ONE, name="other")
    contract.expect(200, "put", ONE, name="other")
    contract.expect(200, "patch", ONE, name="other", body={"fps": 2.5, "loop": None})
    contract.expect(204, "delete", ONE, name="other")
    wait_for_state(contract.daemon, "door", "running")


def check_evidence(contract):
    daemon = contract.daemon
    events = daemon.wait_until(lambda: [e for e in daemon.records("event") if e.get("picture")])
    query = f"?path={events[0]['picture']}"
    daemon.wait_until(lambda: daemon.get("/api/v1/evidence" + query).status == 200)
    for status, wanted in ((200, None), (206, "bytes=0-9"), (416, "bytes=99999999-")):
        contract.expect(status, "get", "/api/v1/evidence", query=query, headers={"Range": wanted})


def test_every_reply_in_the_file_is_given_and_fits_it(start_daemon, clip, tmp_path):
    contract = Contract()
    os.mkfifo(tmp_path / "slow.onnx")
    loading = {"model": {"path": tmp_path / "slow.onnx"}, "http": {"max_streams": 0}}
    loading["history"] = {"enabled": False}
    contract.daemon = start_daemon(loading, ready=False)
    contract.expect_wherever_listed(503, ["/healthz"], values={"source": "door"})
    contract.daemon.kill()

    http = {"token": "c0rrect-h0rse", "allowed_folders": [clip.parent]}
    contract.daemon = start_daemon({"http": http, "sources": [{"name": "yard", "url": clip}]})
    assert contract.daemon.get("/api/v1/openapi.yaml").text == TEXT
    check_sources(contract)
    check_refusals(contract)
    check_evidence(contract)
    contract.expect_wherever_listed(204, [ONE])
    values = {"source": "door", "size": 64, "format": "video", "types": "event", "limit": 1}
    values |= {"last_event_id": "a-1", "path": "a.jpg"}
    stored = ["/api/v1/history", "/api/v1/counts"]
    contract.expect_wherever_listed(200, [ONE, "/api/v1/evidence", *stored], values=values)
    for path in stored:
        assert any(contract.expect(200, "get", path, query="?since=2020-01-01&limit=1").values())
        contract.expect(200, "get", path, query="?format=csv")
    contract.expect(200, "get", ONE)

    listed = {
        (path, method, status)
        for path, method in OPERATIONS
        for status in SPEC["paths"][path][method]["responses"]
    }
    assert listed - contract.seen == UNSEEN
