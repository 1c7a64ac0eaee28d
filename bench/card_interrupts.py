"""Finds the core that takes an NVIDIA card's interrupts, and keeps processes off it."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path


def count_by_core(table: Path = Path("/proc/interrupts")) -> Counter[int]:
    """A core that is offline has no column."""
    heading, *rows = (line.split() for line in table.read_text().splitlines())
    cores = [int(name.removeprefix("CPU")) for name in heading]
    counts: Counter[int] = Counter()
    for row in rows:
        if "nvidia" in (name.rstrip(",") for name in row):
            counts.update(dict(zip(cores, map(int, row[1 : 1 + len(cores)]), strict=True)))
    return counts


def _confine(pids: Iterable[int], cores: set[int]) -> None:
    for pid in pids:
        for thread in Path(f"/proc/{pid}").glob("task/*"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cores)


@contextlib.contextmanager
def kept_off(core: int, pids: list[int]) -> Iterator[None]:
    """For processes that may use the same cores as this one."""
    allowed = os.sched_getaffinity(0)
    _confine(pids, allowed - {core} or allowed)
    try:
        yield
    finally:
        _confine(pids, allowed)
