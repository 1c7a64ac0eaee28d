"""bench/card_interrupts.py, on a table of interrupts written here."""

import os
import subprocess
import sys

import pytest

import card_interrupts

TABLE = """\
           CPU0       CPU1       CPU3
 24:        900          0          0  IO-APIC    4-edge      ttyS0
 42:          0          5        700  PCI-MSIX-0000:00:06.0    0-edge      nvidia
 43:         44          0          1  IO-APIC   16-fasteoi   nvidia, snd_hda_intel
LOC:       1000       1000       1000  Local timer interrupts
ERR:          0
"""


def test_only_the_cards_interrupts_are_counted_by_each_cores_number(tmp_path):
    table = tmp_path / "interrupts"
    table.write_text(TABLE)
    assert card_interrupts.count_by_core(table) == {0: 44, 1: 5, 3: 701}


def test_every_thread_is_kept_off_the_core_and_then_let_back():
    allowed = os.sched_getaffinity(0)
    if len(allowed) < 2:
        pytest.skip("there is only one core")
    code = "import threading; threading.Thread(target=input).start(); print(flush=True)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as child:
        child.stdout.readline()
        threads = [int(name) for name in os.listdir(f"/proc/{child.pid}/task")]
        with card_interrupts.kept_off(max(allowed), [child.pid]):
            during = [os.sched_getaffinity(thread) for thread in threads]
        after = [os.sched_getaffinity(thread) for thread in threads]
    assert during == [allowed - {max(allowed)}] * 2
    assert after == [allowed] * 2
