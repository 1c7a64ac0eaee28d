"""A running `saccade run -c FILE`, for the tests that talk to it.

from daemon import start_daemon  # noqa: F401

def test_it(start_daemon):
    daemon = start_daemon({"sources": [{"name": "door", "url": clip, "loop": True}]})
    daemon.wait_for_frames("door", 5)
    assert daemon.get("/api/v1/sources/door").json()["state"] == "running"
"""

import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

import records

DEADLINE = 90


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)


class Daemon:
    """Its config, log, records and state are in `folder`. The records are its standard output.

    Unless the config says otherwise it listens on a free port. Give `"http": None` for no key.
    """

    def __init__(self, saccade, folder, config, base=None, args=(), env=None):
        self.saccade = saccade
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config_path = self.folder / "saccade.yaml"
        self.log_path = self.folder / "log.txt"
        self.records_path = self.folder / "stdout.jsonl"
        self.state_folder = self.folder / "state"
        self.base = {
            "http": {"listen": "127.0.0.1:0"},
            "state_folder": self.state_folder,
            **(base or {}),
        }
        self.args = list(args)
        self.env = env
        self.process = None
        self.write_config(config)

    def write_config(self, config):
        """Each section is merged over the base's. Follow it with reload()."""
        merged = dict(self.base)
        for key, value in config.items():
            both = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = {**merged[key], **value} if both else value
        plain = json.loads(json.dumps(merged, default=str))
        self.config = {key: value for key, value in plain.items() if value is not None}
        self.token = self.config.get("http", {}).get("token")
        partial = self.config_path.with_suffix(".partial")
        partial.write_text(yaml.safe_dump(self.config, allow_unicode=True), encoding="utf-8")
        partial.replace(self.config_path)

    def start(self, ready=True):
        """Starts it, or starts it again, with an empty log and no records."""
        with self.records_path.open("wb") as output, self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [self.saccade.path, "run", "-c", self.config_path, *map(str, self.args)],
                env=self.saccade.environment(self.env),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
            )
        if ready:
            self.wait_until(self.is_ready, "/readyz")
        return self

    def is_ready(self):
        with contextlib.suppress(ConnectionError):
            return self.get("/readyz").status == 200
        return False

    @property
    def pid(self):
        return self.process.pid

    @property
    def url(self):
        """Where it said last that it listens, such as http://127.0.0.1:40000."""
        pattern = re.compile(r"listening on (http://[^\s/\"]+)")
        return self.wait_until(lambda: pattern.findall(self.log), "the listening line")[-1]

    @property
    def address(self):
        parts = urlsplit(self.url)
        return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(parts.hostname, parts.hostname), parts.port

    @property
    def log(self):
        return self.log_path.read_text(encoding="utf-8", errors="replace")

    def records(self, kind=None, source=None):
        """The whole lines that it has written so far."""
        written = self.records_path.read_bytes()
        found = records.parse(written[: written.rfind(b"\n") + 1].decode())
        return records.of_type(found, kind, source) if kind else found

    def wait_until(self, condition, what="the condition", timeout=DEADLINE):
        """The condition's first true value. Fails, with the log, if the daemon ends first."""
        deadline = time.monotonic() + timeout
        while True:
            status = self.process.poll()
            if value := condition():
                return value
            if status is not None:
                pytest.fail(f"exit {status} while waiting for {what}:\n{self.log[-4000:]}")
            if time.monotonic() > deadline:
                pytest.fail(f"waited {timeout} s for {what}:\n{self.log[-4000:]}")
            time.sleep(0.05)

    def wait_for_log(self, text, count=1):
        self.wait_until(lambda: self.log.count(text) >= count, f"{text!r} in the log")

    def wait_for_frames(self, source, count=1):
        """Waits for that many more frame records than there are now."""
        wanted = len(self.records("frame", source)) + count
        self.wait_until(lambda: len(self.records("frame", source)) >= wanted, f"frames of {source}")

    @contextlib.contextmanager
    def open(self, path, method="GET", body=None, headers=None):
        """The reply, unread. A dict or a list is sent as JSON. A header of None is left out."""
        sent = {"Authorization": f"Bearer {self.token}" if self.token else None}
        if isinstance(body, dict | list):
            body = json.dumps(body, default=str)
        if body is not None:
            sent["Content-Type"] = "application/json"
        sent = {name: value for name, value in {**sent, **(headers or {})}.items() if value}
        connection = http.client.HTTPConnection(*self.address, timeout=DEADLINE)
        with contextlib.closing(connection):
            connection.request(method, path, body.encode() if isinstance(body, str) else body, sent)
            with connection.getresponse() as reply:
                yield reply

    def request(self, method, path, body=None, headers=None):
        with self.open(path, method, body, headers) as reply:
            return Reply(reply.status, reply.headers, reply.read())

    def get(self, path, headers=None):
        return self.request("GET", path, headers=headers)

    def usage(self):
        """Its resident bytes, threads and open descriptors."""
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return {
            "memory": pages * os.sysconf("SC_PAGE_SIZE"),
            "threads": len(os.listdir(f"/proc/{self.pid}/task")),
            "descriptors": len(os.listdir(f"/proc/{self.pid}/fd")),
        }

    def signal(self, number):
        self.process.send_signal(number)

    def reload(self, config=None):
        """Sends SIGHUP, and does not wait for the outcome."""
        if config is not None:
            self.write_config(config)
        self.signal(signal.SIGHUP)

    def wait(self):
        """Its exit status."""
        return self.process.wait(DEADLINE)

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()


@pytest.fixture
def start_daemon(saccade, blob_model, tmp_path):
    """Starts daemons with the blob model on the CPU, and ends those that the test leaves."""
    started = []

    def start(config=None, args=(), env=None, ready=True):
        base = {"model": {"path": blob_model}, "device": "cpu"}
        folder = tmp_path / f"daemon{len(started)}"
        started.append(Daemon(saccade, folder, config or {}, base, args, env))
        return started[-1].start(ready)

    yield start
    for daemon in started:
        daemon.kill()
