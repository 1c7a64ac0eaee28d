"""A running `saccade run -c FILE`, for the tests and the benchmarks that talk to it."""

import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar
from urllib.parse import urlsplit

from processes import words

DEADLINE = 90

Record = dict[str, Any]
Headers = Mapping[str, str | None]
Value = TypeVar("Value")


def parse_records(text: str) -> list[Record]:
    """A line that is not strict JSON raises ValueError."""

    def refuse(word: str) -> NoReturn:
        raise ValueError(f"{word} is not JSON")

    lines = text.removesuffix("\n").split("\n") if text else []
    return [json.loads(line, parse_constant=refuse) for line in lines]


def of_type(records: Sequence[Record], kind: str, source: object = None) -> list[Record]:
    return [
        record
        for record in records
        if record["type"] == kind and (source is None or record.get("source") == str(source))
    ]


class Overdue(RuntimeError):
    """The daemon still runs, but what was awaited has not come."""


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.body)


class Daemon:
    """Its config, log, records and state are in `folder`. The records are its standard output.

    The command is all but `-c FILE`. Unless the config says otherwise it listens on a free port.
    Give `"http": None` for no key. `dump` turns the config into the file's text.
    """

    process: subprocess.Popen[bytes]

    def __init__(
        self,
        command: Sequence[object],
        folder: Path,
        config: Record,
        base: Record | None = None,
        environment: Mapping[str, str] | None = None,
        dump: Callable[[Record], str] = json.dumps,
    ) -> None:
        self.folder = folder.absolute()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config_path = self.folder / "saccade.yaml"
        self.log_path = self.folder / "log.txt"
        self.records_path = self.folder / "stdout.jsonl"
        self.state_folder = self.folder / "state"
        self.command = words(*command, "-c", self.config_path)
        self.environment = environment
        self.dump = dump
        own = {"http": {"listen": "127.0.0.1:0"}, "state_folder": self.state_folder}
        self.base = own | (base or {})
        self.write_config(config)

    def write_config(self, config: Record) -> None:
        """Each section is merged over the base's. Follow it with reload()."""
        merged: Record = dict(self.base)
        for key, value in config.items():
            both = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = {**merged[key], **value} if both else value
        plain = json.loads(json.dumps(merged, default=str))
        self.config = {key: value for key, value in plain.items() if value is not None}
        self.token = self.config.get("http", {}).get("token")
        partial = self.config_path.with_suffix(".partial")
        partial.write_text(self.dump(self.config), encoding="utf-8")
        partial.replace(self.config_path)

    def start(self, ready: bool = True, piped: bool = False) -> Self:
        """Starts it, or starts it again, with an empty log and no records.

        If they are `piped`, the caller reads them from `process.stdout`.
        """
        with self.records_path.open("wb") as output, self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE if piped else output,
                stderr=log,
            )
        if ready:
            self.wait_until(self.is_ready, "/readyz")
        return self

    def is_ready(self) -> bool:
        with contextlib.suppress(ConnectionError):
            return self.get("/readyz").status == 200
        return False

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def url(self) -> str:
        """Where it said last that it listens, such as http://127.0.0.1:40000."""
        pattern = re.compile(r"listening on (http://[^\s/\"]+)")
        return str(self.wait_until(lambda: pattern.findall(self.log), "the listening line")[-1])

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        assert parts.hostname and parts.port
        return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(parts.hostname, parts.hostname), parts.port

    @property
    def log(self) -> str:
        return self.log_path.read_text(encoding="utf-8", errors="replace")

    def records(self, kind: str | None = None, source: object = None) -> list[Record]:
        """The whole lines that it has written so far."""
        written = self.records_path.read_bytes()
        found = parse_records(written[: written.rfind(b"\n") + 1].decode())
        return of_type(found, kind, source) if kind else found

    def wait_until(
        self, condition: Callable[[], Value], what: str = "the condition", timeout: float = DEADLINE
    ) -> Value:
        """The condition's first true value. Raises, with the log, if the daemon ends first."""
        deadline = time.monotonic() + timeout
        while True:
            status = self.process.poll()
            if value := condition():
                return value
            if status is not None:
                raise RuntimeError(f"exit {status} while waiting for {what}:\n{self.log[-4000:]}")
            if time.monotonic() > deadline:
                raise Overdue(f"waited {timeout} s for {what}:\n{self.log[-4000:]}")
            time.sleep(0.05)

    def wait_for_log(self, text: str, count: int = 1) -> None:
        self.wait_until(lambda: self.log.count(text) >= count, f"{text!r} in the log")

    def wait_for_frames(self, source: str, count: int = 1) -> None:
        """Waits for that many more frame records than there are now."""
        wanted = len(self.records("frame", source)) + count
        self.wait_until(lambda: len(self.records("frame", source)) >= wanted, f"frames of {source}")

    @contextlib.contextmanager
    def open(
        self, path: str, method: str = "GET", body: Any = None, headers: Headers | None = None
    ) -> Iterator[http.client.HTTPResponse]:
        """The reply, unread. A dict or a list is sent as JSON. A header of None is left out."""
        usual = {"Authorization": f"Bearer {self.token}" if self.token else None}
        if isinstance(body, dict | list):
            body = json.dumps(body, default=str)
        if body is not None:
            usual["Content-Type"] = "application/json"
        sent = {name: value for name, value in {**usual, **(headers or {})}.items() if value}
        connection = http.client.HTTPConnection(*self.address, timeout=DEADLINE)
        with contextlib.closing(connection):
            connection.request(method, path, body.encode() if isinstance(body, str) else body, sent)
            with connection.getresponse() as reply:
                yield reply

    def request(
        self, method: str, path: str, body: Any = None, headers: Headers | None = None
    ) -> Reply:
        with self.open(path, method, body, headers) as reply:
            return Reply(reply.status, reply.headers, reply.read())

    def get(self, path: str, headers: Headers | None = None) -> Reply:
        return self.request("GET", path, headers=headers)

    def usage(self) -> dict[str, float]:
        """Its resident bytes and their peak, its threads and its open descriptors."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        fields = {key: int(value) for key, value in re.findall(r"(\w+):\s+(\d+)", status)}
        return {
            "memory": fields["VmRSS"] * 1024,
            "peak memory": fields.get("VmHWM", float("nan")) * 1024,
            "threads": fields["Threads"],
            "descriptors": len(os.listdir(f"/proc/{self.pid}/fd")),
        }

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def reload(self, config: Record | None = None) -> None:
        """Sends SIGHUP, and does not wait for the outcome."""
        if config is not None:
            self.write_config(config)
        self.signal(signal.SIGHUP)

    def wait(self, timeout: float = DEADLINE) -> int:
        """Its exit status."""
        return self.process.wait(timeout)

    def stop(self, timeout: float = DEADLINE) -> int:
        self.signal(signal.SIGTERM)
        return self.wait(timeout)

    def kill(self) -> None:
        if hasattr(self, "process"):
            self.process.kill()
            # One that hangs in the GPU's driver may never go.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.wait()
