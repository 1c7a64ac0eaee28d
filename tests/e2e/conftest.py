"""Fixtures for the tests that drive the built program.

SACCADE_BIN names the program. SACCADE_TEST_DATA names an optional folder of trained models and
real media: see docs/building.md.
"""

import ctypes
import functools
import os
import subprocess
from pathlib import Path

import onnx
import pytest

import blob
from cameras import camera_clip, media_server  # noqa: F401
from daemon import start_daemon  # noqa: F401

ROOT = Path(__file__).resolve().parents[2]


class Saccade:
    """Runs the program with a cache folder of its own."""

    def __init__(self, path, cache):
        self.path = path
        self.cache = cache

    def environment(self, changes=None):
        """The program's environment. A change to None removes that variable."""
        folders = {"SACCADE_CACHE": self.cache, "SACCADE_STATE": self.cache / "state"}
        merged = {**os.environ, **folders, **(changes or {})}
        return {name: str(value) for name, value in merged.items() if value is not None}

    def __call__(self, *args, env=None, cwd=None, input=None, timeout=300):
        return subprocess.run(
            [self.path, *map(str, args)],
            env=self.environment(env),
            cwd=cwd,
            input=input or "",
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            check=False,
        )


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


@pytest.fixture(scope="session")
def saccade(tmp_path_factory):
    path = Path(os.environ.get("SACCADE_BIN", ROOT / "build" / "saccade")).absolute()
    if not path.is_file():
        pytest.fail(f"{path} is missing: build it, or set SACCADE_BIN", pytrace=False)
    return Saccade(path, tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not has_gpu():
        pytest.skip("no CUDA device")
    return request.param


@pytest.fixture(scope="session")
def test_data():
    folder = os.environ.get("SACCADE_TEST_DATA")
    if not folder:
        pytest.skip("SACCADE_TEST_DATA is not set")
    if not Path(folder).is_dir():
        pytest.fail(f"SACCADE_TEST_DATA names {folder}, which is not a folder", pytrace=False)
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def blob_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "blob.onnx"
    onnx.save(blob.build(), path)
    return path
