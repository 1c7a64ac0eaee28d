"""Runs programs and measures them from outside. A program that fails raises RuntimeError."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO


def words(*arguments: object) -> list[str]:
    return [str(argument) for argument in arguments]


def _failure(command: list[str], cause: str, log: IO[str]) -> RuntimeError:
    log.seek(0)
    return RuntimeError(f"{' '.join(command)}: {cause}\n{log.read()[-2000:]}")


def peer(name: str, *arguments: object) -> list[str]:
    """The command for a program in peers/."""
    folders = filter(None, [str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH")])
    module = (sys.executable, "-m", f"peers.{name}")
    return words("env", f"PYTHONPATH={':'.join(folders)}", *module, *arguments)


def run(command: list[str], environment: dict[str, str] | None = None) -> str:
    """The program's standard output."""
    with tempfile.TemporaryFile("w+") as log:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=environment,
        )
        if result.returncode != 0:
            raise _failure(command, f"exit {result.returncode}", log)
    return result.stdout


class Dialogue:
    """A program that writes a line after each stage, and goes on when it is sent one."""

    def __init__(self, process: "subprocess.Popen[str]", failure: Callable[[], Exception]) -> None:
        self.process = process
        self.failure = failure

    def go_on(self) -> None:
        assert self.process.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # The next read gives the cause.
            os.write(self.process.stdin.fileno(), b"\n")

    def read(self) -> str:
        assert self.process.stdout is not None
        line: str = self.process.stdout.readline()
        if not line:
            raise self.failure()
        return line


@contextlib.contextmanager
def dialogue(command: list[str]) -> Iterator[Dialogue]:
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, text=True) as process,
    ):
        try:
            yield Dialogue(process, lambda: _failure(command, f"exit {process.wait()}", log))
        finally:
            process.kill()


def seconds_to_first_frame(command: list[str], environment: dict[str, str]) -> float:
    """Interrupts `saccade run` once a frame's record has come out."""
    start = time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        assert process.stdout is not None
        for line in process.stdout:
            if json.loads(line)["type"] == "frame":
                seconds = time.perf_counter() - start
                process.send_signal(signal.SIGINT)
                process.stdout.read()
                return seconds
        raise _failure(command, f"no frame, exit {process.wait()}", log)


def _card_mebibytes(pid: int) -> int:
    query = ["nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
    rows = (line.split(", ") for line in run(query).splitlines())
    return sum(int(row[1]) for row in rows if row[0] == str(pid) and row[1].isdigit())


@dataclass(frozen=True)
class Moment:
    seconds: float
    cpu_seconds: float
    written: int  # The output's bytes.


@dataclass(frozen=True)
class Watched:
    moments: list[Moment]  # The last is the exit.
    host_mebibytes: float
    card_mebibytes: int  # Sampled, and 0 where the driver does not list the process.
    log: str

    @property
    def seconds(self) -> float:
        return self.moments[-1].seconds


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def watch(command: list[str], on_gpu: bool, output: Path | None = None) -> Watched:
    """Runs the program, in the folder of its output if it has one, and follows that file's size."""
    ended = threading.Event()
    moments: list[Moment] = []

    def note(cpu_seconds: float) -> None:
        written = output.stat().st_size if output and output.exists() else 0
        moments.append(Moment(time.perf_counter() - start, cpu_seconds, written))

    def follow_output() -> None:
        with contextlib.suppress(OSError):  # It has exited.
            while not ended.wait(0.01):
                note(_cpu_seconds(process.pid))

    def follow_card() -> int:
        most = 0
        # Seldom, and not while it starts, because each query holds up the driver.
        while on_gpu and not ended.wait(1.5):
            most = max(most, _card_mebibytes(process.pid))
        return most

    with tempfile.TemporaryFile("w+") as log, ThreadPoolExecutor() as pool:
        start = time.perf_counter()
        process = subprocess.Popen(command, stderr=log, cwd=output.parent if output else None)
        following, card = pool.submit(follow_output), pool.submit(follow_card)
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            ended.set()
        following.result()
        note(usage.ru_utime + usage.ru_stime)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            raise _failure(command, f"exit {process.returncode}", log)
        log.seek(0)
        return Watched(moments, usage.ru_maxrss / 1024, card.result(), log.read())
