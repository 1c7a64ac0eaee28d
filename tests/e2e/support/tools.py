"""Finds the repository, the GPU, and the outside programs that check what is shipped."""

import ctypes
import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


@functools.cache
def has_gpu():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int(0)
    return (
        driver.cuInit(0) == 0
        and driver.cuDeviceGetCount(ctypes.byref(count)) == 0
        and count.value > 0
    )


def find(name):
    """The program's path, from build/tools or PATH. Skips the test without it."""
    folders = os.pathsep.join([str(ROOT / "build/tools/bin"), os.environ["PATH"]])
    return shutil.which(name, path=folders) or pytest.skip(f"needs {name}")


def attempt(name, *args, **options):
    command = [find(str(name)), *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def run(name, *args, **options):
    """Its standard output. It must succeed."""
    result = attempt(name, *args, **options)
    assert result.returncode == 0, f"{name} {args}:\n{result.stdout}{result.stderr}"
    return result.stdout
