"""Runs programs and measures them from outside. A program that fails raises RuntimeError."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import IO


def words(*arguments: object) -> list[str]:
    return [str(argument) for argument in arguments]


def _failure(command: list[str], cause: str, log: IO[str]) -> RuntimeError:
    log.seek(0)
    return RuntimeError(f"{' '.join(command)}: {cause}\n{log.read()[-2000:]}")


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


def peak_memory(command: list[str], on_gpu: bool) -> dict[str, float]:
    """The GPU's figure is sampled. It is left out where the driver does not list the process."""
    most = 0
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, stderr=log) as process:
        while (ended := os.wait4(process.pid, os.WNOHANG))[0] == 0:
            most = max(most, _card_mebibytes(process.pid) if on_gpu else 0)
            time.sleep(0.1)
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        if process.returncode != 0:
            raise _failure(command, f"exit {process.returncode}", log)
    figures = {"host MiB": ended[2].ru_maxrss / 1024, "s": time.perf_counter() - start}
    return {"GPU MiB": most, **figures} if most else figures
