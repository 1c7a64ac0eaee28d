"""Fixtures for the tests that drive the built program.

SACCADE_BIN names the program. SACCADE_TEST_DATA names an optional folder of trained models and
real media: see docs/internals/building.md.
"""

import functools
import os
import subprocess
from pathlib import Path

import onnx
import pytest
import yaml

import blob
from cameras import camera_clip, media_server  # noqa: F401
from daemon import Daemon
from tools import ROOT, has_gpu
from watching import frames, watch  # noqa: F401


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

    def daemon(self, folder, config, model, device="cpu", args=(), env=None):
        """One that is not yet started. The caller kills it."""
        base = {"model": {"path": model}, "device": device}
        dump = functools.partial(yaml.safe_dump, allow_unicode=True)
        return Daemon([self.path, "run", *args], folder, config, base, self.environment(env), dump)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("no CUDA device")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    required = os.environ.get("SACCADE_REQUIRE_GPU") == "1" and item.get_closest_marker("gpu")
    if required and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"SACCADE_REQUIRE_GPU is 1. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def saccade(tmp_path_factory):
    path = Path(os.environ.get("SACCADE_BIN", ROOT / "build" / "saccade")).absolute()
    if not path.is_file():
        pytest.fail(f"{path} is missing: build it, or set SACCADE_BIN", pytrace=False)
    return Saccade(path, tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def test_data():
    usual = ROOT.parent / "shared/data"
    folder = os.environ.get("SACCADE_TEST_DATA", usual if usual.is_dir() else "")
    if not folder:
        pytest.skip("there is no test data: set SACCADE_TEST_DATA")
    if not Path(folder).is_dir():
        pytest.fail(f"SACCADE_TEST_DATA names {folder}, which is not a folder", pytrace=False)
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def blob_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "blob.onnx"
    onnx.save(blob.build(), path)
    return path


@pytest.fixture
def start_daemon(saccade, blob_model, tmp_path):
    """Starts daemons with the blob model on the CPU, and ends those that the test leaves."""
    started = []

    def start(config=None, args=(), env=None, ready=True):
        folder = tmp_path / f"daemon{len(started)}"
        started.append(saccade.daemon(folder, config or {}, blob_model, args=args, env=env))
        return started[-1].start(ready)

    yield start
    for daemon in started:
        daemon.kill()
