"""What bench/cameras.py can measure. Each scenario starts its own cameras and its own daemon."""

import argparse
import contextlib
import functools
import json
import math
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import card_interrupts
from boxes import Detection, detections_of
from camera.daemon import TimedDaemon, cpu_seconds
from camera.farm import Farm
from camera.figures import Figures, Results, Window, camera_name, totals
from camera.sleep import sleep_figures, with_empty_stretch
from camera.stream import FPS, Stream
from camera.viewers import viewers
from daemon import Record, of_type
from processes import words

# For the records of the window's last frames to come out.
DRAIN_SECONDS = 1.0
VIEWERS = 4
WARM_ROUNDS = 2
RULES = {
    "zones": [{"name": "left", "points": [[0.1, 0.3], [0.6, 0.3], [0.6, 0.9], [0.1, 0.9]]}],
    "lines": [{"name": "middle", "from": [0.5, 0.0], "to": [0.5, 1.0]}],
}


def prefixed(prefix: str, figures: Figures) -> Figures:
    return {prefix + label: figure for label, figure in figures.items()}


class Bench:
    """What the scenarios share."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.stream = Stream(options.ffmpeg, options.video)
        self.interrupt_core: int | None = None  # Known once the card has done some work.
        self.command = words(options.saccade, "run", "--model", options.model)
        self.command += words("--device", options.device)
        for assignment in options.set:
            self.command += ["--set", assignment]

    def run_files(self, name: str, sources: list[Record]) -> list[Record]:
        config = self.options.work / f"{name}.yaml"
        config.write_text(json.dumps({"sources": sources}))
        with open(self.options.work / f"{name}.log", "w+") as log:
            result = subprocess.run(
                [*self.command, "-c", config], stdout=subprocess.PIPE, stderr=log, timeout=180
            )
            if result.returncode != 0:
                log.seek(0)
                raise RuntimeError(f"saccade: exit {result.returncode}\n{log.read()[-2000:]}")
        return [json.loads(line) for line in result.stdout.splitlines()]

    def fill_plan_cache(self) -> None:
        source = {"url": str(self.options.video), "max_frames": 1}
        before = card_interrupts.count_by_core()
        self.run_files("plans", [{"name": f"file{index}", **source} for index in range(32)])
        taken = card_interrupts.count_by_core() - before
        self.interrupt_core = max(taken, key=taken.__getitem__, default=None)

    @functools.cached_property
    def reference(self) -> list[list[Detection]]:
        """Each of the clip's frames' boxes, from a run with nothing else to do."""
        records = self.run_files("reference", [{"url": str(self.options.video)}])
        found = [detections_of(record) for record in records if record["type"] == "frame"]
        if len(found) != len(self.stream):
            raise RuntimeError(f"the clip gave {len(found)} records of {len(self.stream)} frames")
        return found


class Run:
    """A daemon at work on a farm. The figures grow as it goes, so a failure keeps some."""

    def __init__(self, daemon: TimedDaemon, farm: Farm, figures: Figures) -> None:
        self.daemon = daemon
        self.farm = farm
        self.figures = figures

    @contextlib.contextmanager
    def timed(self) -> Iterator[None]:
        farm_before = sum(map(cpu_seconds, self.farm.pids()))
        self.farm.worst_delay[:] = 0
        before, start = cpu_seconds(self.daemon.pid), time.time()
        yield
        self.window = Window(start, time.time())
        farm_used = sum(map(cpu_seconds, self.farm.pids())) - farm_before
        self.figures |= {
            "window, s": self.window.seconds,
            "CPU cores": (cpu_seconds(self.daemon.pid) - before) / self.window.seconds,
            "farm: CPU cores": farm_used / self.window.seconds,
            "farm: worst delay, ms": self.farm.worst_delay.max() * 1000,
            "farm: frames not sent to a slow reader": int(self.farm.unsent.sum()),
        }

    def time_for(self, seconds: float) -> Window:
        with self.timed():
            self.daemon.run_for(seconds)
        return self.window

    def finish(self) -> None:
        self.daemon.run_for(DRAIN_SECONDS)
        self.figures |= self.daemon.usage_figures()
        self.figures["running at the end"] = self.daemon.running()
        self.daemon.save_metrics()
        self.figures |= self.daemon.timed_stop()
        analysed = self.window.holds(self.daemon.frames()["read"]).sum()
        self.figures["frames/s"] = analysed / self.window.seconds
        self.figures |= totals(self.daemon.last, len(self.daemon.last))

    def results(self, window: Window, cameras: list[int] | None = None) -> Results:
        return Results(self.daemon, self.farm, window, cameras or range(self.farm.cameras))

    def losses_and_latency(self, window: Window) -> Figures:
        results = self.results(window)
        return results.losses() | results.latency() | results.latency_over_time()


class Scenario:
    """One method for each. `length` is in seconds, or for `reconnects` their number."""

    def __init__(self, bench: Bench, stem: Path, count: int, length: float) -> None:
        self.bench = bench
        self.options = bench.options
        self.stem = stem
        self.count = count
        self.length = length
        self.stream = bench.stream
        self.figures: Figures = {}

    @contextlib.contextmanager
    def start(
        self, cameras: int, config: Record, figures: Figures, suffix: str = "", keep_every: int = 0
    ) -> Iterator[Run]:
        """Waits until every source is running, or the time for that is up."""
        patience = self.options.start_timeout
        with contextlib.ExitStack() as stack:
            farm = Farm(self.stream, cameras, patience + 2 * self.length + 60)
            stack.callback(farm.close)
            sources = [{"name": camera_name(c), "url": farm.url(c)} for c in range(cameras)]
            config = config | {"sources": sources + config.get("sources", [])}
            folder = Path(f"{self.stem}{suffix}")
            daemon = TimedDaemon(self.bench.command, config, folder, keep_every)
            stack.callback(daemon.kill)
            # The daemon starts with every core, and leaves that one by itself.
            if (core := self.bench.interrupt_core) is not None:
                stack.enter_context(card_interrupts.kept_off(core, [os.getpid(), *farm.pids()]))
            count = len(config["sources"])
            if daemon.comes_true(lambda: daemon.running() == count, patience):
                figures["all running after, s"] = daemon.last_connected - daemon.started
            else:
                figures[f"running after {patience:g} s, of {count}"] = daemon.running()
            yield Run(daemon, farm, figures)

    def steady(self) -> None:
        with self.start(self.count, {}, self.figures) as run:
            run.time_for(self.length)
            run.finish()
            self.figures |= run.losses_and_latency(run.window)

    def overload(self) -> None:
        reference = self.bench.reference
        # A prime, so that the sample does not keep step with the cameras' turns.
        with self.start(self.count, {}, self.figures, keep_every=13) as run:
            run.daemon.run_for(self.options.settle)
            run.time_for(self.length)
            run.finish()
            results = run.results(run.window)
            self.figures |= results.losses() | results.shares() | results.latency()
            self.figures |= results.latency_over_time() | results.pictures(reference)

    def stalls(self) -> None:
        """Every fourth camera is silent twice: too briefly to be given up, then for long enough."""
        stalling = list(range(0, self.count, 4))
        part = self.length / 10
        defaults = {"stall_timeout": 2 * part, "reconnect_max": 1}
        with self.start(self.count, {"source_defaults": defaults}, self.figures) as run:
            with run.timed():
                for stalled, parts in ((True, 1), (False, 1), (True, 4), (False, 4)):
                    run.farm.stalled[stalling] = stalled
                    run.daemon.run_for(parts * part)
            run.finish()
            returned = [run.daemon.connections[camera_name(camera)] > 1 for camera in stalling]
            self.figures |= {"stalled": len(stalling), "of those, reconnected": sum(returned)}
            results = run.results(run.window, [c for c in range(self.count) if c not in stalling])
            self.figures |= prefixed("the others, ", results.losses() | results.latency())

    def reconnects(self) -> None:
        """Cuts every camera, waits until all give frames again, and repeats."""
        defaults = {"reconnect_min": 0.1, "reconnect_max": 0.2}
        with self.start(self.count, {"source_defaults": defaults}, self.figures) as run:
            for _ in range(WARM_ROUNDS):
                self.cut_all(run)
            samples = [run.daemon.usage_figures()]
            before = run.daemon.connections.total()
            with run.timed():
                for _ in range(math.ceil(self.length / self.count)):
                    self.cut_all(run)
                    samples.append(run.daemon.usage_figures())
            self.figures["reconnects"] = run.daemon.connections.total() - before
            for label in samples[0]:
                self.figures[f"each round: {label}"] = [sample.get(label) for sample in samples]
            run.finish()

    def cut_all(self, run: Run) -> None:
        connections = run.daemon.connections
        before = {name: connections[name] for name in map(camera_name, range(self.count))}
        run.farm.cut[:] = True
        patience = self.options.start_timeout
        if not run.daemon.comes_true(
            lambda: all(connections[n] > before[n] for n in before), patience
        ):
            raise RuntimeError(f"only {run.daemon.running()} cameras came back in {patience:g} s")
        run.daemon.run_for(0.2)

    def sleep(self) -> None:
        """The clip's empty start is repeated until something is in view for a tenth of the time."""
        in_view = [bool(boxes) for boxes in self.bench.reference]
        self.stream = with_empty_stretch(self.stream, in_view)
        self.figures["something in view, %"] = 100 * sum(in_view) / len(self.stream)
        records = self.bench.run_files("events", [{"url": str(self.options.video), **RULES}])
        events_a_second = len(of_type(records, "event")) * self.count * FPS / len(self.stream)
        defaults = {"sleep": True, **RULES}
        with self.start(self.count, {"source_defaults": defaults}, self.figures) as run:
            run.daemon.run_for(self.options.settle)
            before = run.daemon.source_metrics()
            window = run.time_for(self.length)
            counts = run.daemon.source_metrics() - before
            run.finish()
            self.figures |= sleep_figures(counts, run.daemon, window)
            self.figures["events expected of cameras that never sleep"] = round(
                events_a_second * window.seconds
            )

    def features(self) -> None:
        self.compare_features(self.count, [])

    def features_files(self) -> None:
        """Files that loop as fast as they are taken, and a camera for each viewer to watch."""
        file = {"url": str(self.options.video), "loop": True, "realtime": False}
        files = [{"name": f"file{VIEWERS + index}", **file} for index in range(self.count)]
        self.compare_features(VIEWERS, files)

    def compare_features(self, cameras: int, files: list[Record]) -> None:
        sides: dict[str, Record] = {
            "without": {"tracker": {"enabled": False}},
            "with": {"source_defaults": RULES},
        }
        for side, config in sides.items():
            figures: Figures = {}
            try:
                with self.start(cameras, {**config, "sources": files}, figures, f"-{side}") as run:
                    self.measure_watched(run, VIEWERS if side == "with" else 0)
            finally:
                self.figures |= prefixed(f"{side}: ", figures)
        kept = self.figures["with: frames/s"] / self.figures["without: frames/s"]
        self.figures["frames/s kept, %"] = 100 * kept

    def measure_watched(self, run: Run, count: int) -> None:
        watched = [camera_name(index % run.farm.cameras) for index in range(count)]
        with viewers(run.daemon.listen, watched) as seen:
            run.daemon.run_for(self.options.settle)
            run.time_for(self.length)
        run.finish()
        run.figures |= {"events": len(run.daemon.events), **(seen if count else {})}
