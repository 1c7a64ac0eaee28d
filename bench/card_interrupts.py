"""Finds the core that takes an NVIDIA card's interrupts, and keeps processes off it."""

import contextlib
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from processes import run, words

COUNT_LOOPS = """
import os, sys, time
os.sched_setaffinity(0, {int(sys.argv[1])})
end, loops = time.monotonic() + 0.4, 0
while time.monotonic() < end:
    loops += 1
print(loops)
"""


def count_by_core(table: Path = Path("/proc/interrupts")) -> Counter[int]:
    """A core that is offline has no column."""
    heading, *rows = (line.split() for line in table.read_text().splitlines())
    cores = [int(name.removeprefix("CPU")) for name in heading]
    counts: Counter[int] = Counter()
    for row in rows:
        if "nvidia" in (name.rstrip(",") for name in row):
            counts.update(dict(zip(cores, map(int, row[1 : 1 + len(cores)]), strict=True)))
    return counts


def speed_of(core: int) -> int:
    """How far a busy loop gets there in a fixed time."""
    return int(run(words(sys.executable, "-c", COUNT_LOOPS, core)))


def _confine(pids: Iterable[int], cores: set[int]) -> None:
    for pid in pids:
        for thread in Path(f"/proc/{pid}").glob("task/*"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cores)


@contextlib.contextmanager
def kept_off(core: int, pids: list[int]) -> Iterator[None]:
    """For processes that may use the same cores as this one."""
    allowed = os.sched_getaffinity(0)
    _confine(pids, allowed - {core})
    try:
        yield
    finally:
        _confine(pids, allowed)
