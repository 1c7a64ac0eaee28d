"""Runs `saccade run`, notes when each record comes out, and measures the process from outside."""

import array
import contextlib
import fcntl
import json
import math
import os
import re
import socket
import subprocess
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

Record = dict[str, Any]

# Parsing every record's boxes would take most of a core. A source's name ends in its number.
FRAME_START = re.compile(rb'\{"type":"frame","source":"\D*(\d+)","frame":(\d+),"pts":([^,]+),')
TIME = re.compile(rb'"time":"([^"]+)"')
FRAME = np.dtype([(name, "f8") for name in ("source", "frame", "pts", "arrived", "read")])
EXIT_TIMEOUT = 15


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _ask_card(query: str) -> list[list[str]]:
    command = ["nvidia-smi", query, "--format=csv,noheader,nounits"]
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.split(", ") for line in result.stdout.splitlines()]


def _gpu_memory(pid: int) -> dict[str, float]:
    rows = _ask_card("--query-compute-apps=pid,used_memory")
    if own := [int(row[1]) for row in rows if row[0] == str(pid) and row[1].isdigit()]:
        return {"GPU MiB": sum(own)}
    # In a container the driver may list the process under another number, or not at all.
    used = [int(row[0]) for row in _ask_card("--query-gpu=memory.used") if row[0].isdigit()]
    return {"GPU MiB, whole card": sum(used)} if used else {}


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Daemon:
    """Its config, log, last metrics and state are files whose names start with `stem`."""

    def __init__(self, command: list[str], config: Record, stem: Path, keep_every: int = 0) -> None:
        self.stem = stem
        self.address = f"127.0.0.1:{_free_port()}"
        self.last: dict[str, Record] = {}  # Each source's latest `source` record.
        self.connections: Counter[str] = Counter()  # How often each has become `running`.
        self.last_connected = math.nan
        self.events = 0
        self.kept: dict[
            int, bytes
        ] = {}  # One whole record in `keep_every`, by its row in frames().
        self._keep_every = keep_every
        self._frames = array.array("d")
        self._fault: Exception | None = None
        path = Path(f"{stem}.yaml")
        own = {"http": {"listen": self.address}, "state_folder": f"{stem.name}-state"}
        path.write_text(json.dumps(config | own))
        self.started = time.time()
        with open(f"{stem}.log", "wb") as log:
            self._process = subprocess.Popen(
                [*command, "-c", path], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log
            )
        self.pid = self._process.pid
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def wait_for(self, condition: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if self._fault or self._process.poll() is not None:
                log = Path(f"{self.stem}.log").read_text(errors="replace")[-2000:]
                cause = self._fault or f"exit {self._process.returncode}"
                raise RuntimeError(f"saccade ended early: {cause}\n{log}")
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.05)
        return True

    def run_for(self, seconds: float) -> None:
        self.wait_for(lambda: False, seconds)

    def running(self) -> int:
        return sum(record["state"] == "running" for record in list(self.last.values()))

    def usage(self) -> dict[str, float]:
        """Asking the driver can hold up the card, so this is for outside the timed window."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        fields = {key: int(value) for key, value in re.findall(r"(\w+):\s+(\d+)", status)}
        return {
            "host MiB": fields["VmRSS"] / 1024,
            "host MiB, peak": fields.get("VmHWM", math.nan) / 1024,
            **_gpu_memory(self.pid),
            "threads": fields["Threads"],
            "descriptors": len(os.listdir(f"/proc/{self.pid}/fd")),
        }

    def save_metrics(self) -> None:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://{self.address}/metrics", timeout=5) as reply:
                text = reply.read()
        except OSError as error:
            text = f"# {error}\n".encode()
        Path(f"{self.stem}.metrics").write_bytes(text)

    def stop(self) -> dict[str, float]:
        asked = time.monotonic()
        self._process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_TIMEOUT)
        seconds = time.monotonic() - asked
        self.kill()
        return {"SIGTERM to exit, s": seconds, "exit status": self._process.returncode}

    def kill(self) -> None:
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_TIMEOUT)
        self._reader.join(EXIT_TIMEOUT)

    def frames(self) -> np.ndarray[Any, Any]:
        """A row of FRAME for each frame's record. Times are wall times. For after stop()."""
        return np.frombuffer(self._frames, FRAME)

    def _read(self) -> None:
        assert self._process.stdout is not None
        rest = b""
        with self._process.stdout as output:
            with contextlib.suppress(OSError):
                fcntl.fcntl(output, fcntl.F_SETPIPE_SZ, 1 << 20)
            try:
                while chunk := os.read(output.fileno(), 1 << 16):
                    now = time.time()
                    *lines, rest = (rest + chunk).split(b"\n")
                    for line in lines:
                        self._note(line, now)
            except (ValueError, KeyError) as error:
                self._fault = error

    def _note(self, line: bytes, now: float) -> None:
        if start := FRAME_START.match(line):
            stamp = TIME.search(line)
            arrived = datetime.fromisoformat(stamp[1].decode()).timestamp() if stamp else math.nan
            row = len(self._frames) // len(FRAME.descr)
            self._frames.extend((*map(float, start.groups()), arrived, now))
            if self._keep_every and row % self._keep_every == 0:
                self.kept[row] = line
            return
        record = json.loads(line)
        if record["type"] == "frame":
            raise ValueError(f"a frame's record starts in an unknown way: {line[:100]!r}")
        self.events += record["type"] == "event"
        if record["type"] == "source":
            if record["state"] == "running":
                self.connections[record["source"]] += 1
                self.last_connected = now
            self.last[record["source"]] = record
