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
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from daemon import Daemon, Overdue, Record

# Parsing every record's boxes would take most of a core. A source's name ends in its number.
FRAME_START = re.compile(rb'\{"type":"frame","source":"\D*(\d+)","frame":(\d+),"pts":([^,]+),')
TIME = re.compile(rb'"time":"([^"]+)"')
FRAME = np.dtype([(name, "f8") for name in ("source", "frame", "pts", "arrived", "read")])
SOURCE_SERIES = re.compile(r"^saccade_source_(\w+)\{.*\} (\d+)$", re.MULTILINE)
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


class TimedDaemon(Daemon):
    """Starts at once. Its records are not stored, but timed and counted as they come."""

    def __init__(self, command: list[str], config: Record, folder: Path, keep_every: int) -> None:
        self.listen = f"127.0.0.1:{_free_port()}"
        super().__init__(command, folder, config, {"http": {"listen": self.listen}})
        self.last: dict[str, Record] = {}  # Each source's latest `source` record.
        self.connections: Counter[str] = Counter()  # How often each has become `running`.
        self.last_connected = math.nan
        self.events: list[tuple[float, Record]] = []  # With the time at which each was read.
        # One whole record in `keep_every`, by its row in frames().
        self.kept: dict[int, bytes] = {}
        self._keep_every = keep_every
        self._frames = array.array("d")
        self._fault: Exception | None = None
        self.started = time.time()
        self.start(ready=False, piped=True)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def url(self) -> str:
        """Not from the log, which `--set` may have silenced."""
        return f"http://{self.listen}"

    def comes_true(self, condition: Callable[[], bool], seconds: float) -> bool:
        try:
            self.wait_until(lambda: self._fault or condition(), "the scenario", seconds)
        except Overdue:
            return False
        if self._fault:
            raise self._fault
        return True

    def run_for(self, seconds: float) -> None:
        self.comes_true(lambda: False, seconds)

    def running(self) -> int:
        return sum(record["state"] == "running" for record in list(self.last.values()))

    def usage_figures(self) -> dict[str, float]:
        """Asking the driver can hold up the card, so this is for outside the timed window."""
        usage = self.usage()
        return {
            "host MiB": usage.pop("memory") / 2**20,
            "host MiB, peak": usage.pop("peak memory") / 2**20,
            **_gpu_memory(self.pid),
            **usage,
        }

    def source_metrics(self) -> Counter[str]:
        """Each of the sources' whole-number series, summed over them, by its short name."""
        sums: Counter[str] = Counter()
        for name, value in SOURCE_SERIES.findall(self.get("/metrics").text):
            sums[name] += int(value)
        return sums

    def save_metrics(self) -> None:
        try:
            text = self.get("/metrics").text
        except OSError as error:
            text = f"# {error}\n"
        (self.folder / "metrics.txt").write_text(text)

    def timed_stop(self) -> dict[str, float]:
        asked = time.monotonic()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.stop(EXIT_TIMEOUT)
        seconds = time.monotonic() - asked
        self.kill()
        self._reader.join(EXIT_TIMEOUT)
        return {"SIGTERM to exit, s": seconds, "exit status": self.process.returncode}

    def frames(self) -> np.ndarray[Any, Any]:
        """A row of FRAME for each frame's record. Times are wall times. For after timed_stop()."""
        return np.frombuffer(self._frames, FRAME)

    def _read(self) -> None:
        assert self.process.stdout is not None
        rest = b""
        with self.process.stdout as output:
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
        if record["type"] == "event":
            self.events.append((now, record))
        if record["type"] == "source":
            if record["state"] == "running":
                self.connections[record["source"]] += 1
                self.last_connected = now
            self.last[record["source"]] = record
