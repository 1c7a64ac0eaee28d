"""Runs Saccade's benchmarks and the peers side by side, and prints one table.

It imports nothing large, because a child's peak memory starts from its parent's.
"""

import argparse
import contextlib
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from processes import Dialogue, dialogue, peer, run, seconds_to_first_frame, watch, words
from workloads import link_files, loop_clip

HERE = Path(__file__).resolve().parent
SEEDED = ("yolox-s", "detr-r50")
CLIP_FRAMES = 240
BATCH = 32
PREDECODED_STEPS = "fused,pinned,mapped,managed,lanes,graph,network"


def copy_plans(source: str | None, target: str | None) -> None:
    """From one cache folder to another, which saves building them again."""
    if source and target and (plans := Path(source) / "plans").exists():
        shutil.copytree(plans, Path(target) / "plans", dirs_exist_ok=True)


class Benchmarks:
    """One method for each part. Each adds its figures for one model."""

    def __init__(self, options: argparse.Namespace, model: str) -> None:
        self.options = options
        self.figures: dict[str, Any] = {}
        self.compilers: dict[int, Dialogue] = {}
        self.is_seeded = model in SEEDED
        self.title = f"{model}'s layers, seeded weights" if self.is_seeded else Path(model).name
        self.model = options.work / f"seeded-{model}.onnx" if self.is_seeded else Path(model)
        if self.is_seeded and not self.model.exists():
            run(self.script("generate_model.py", model, options.video, self.model))

    def script(self, name: str, *arguments: object) -> list[str]:
        return words(sys.executable, HERE / name, *arguments)

    def peer(self, name: str, *arguments: object) -> Any:
        return json.loads(run(peer(name, *arguments)).splitlines()[-1])

    def saccade(self, *arguments: object, device: str | None = None) -> list[str]:
        chosen = ("--model", self.model, "--device", device or self.options.device)
        return words(self.options.saccade, *arguments, *chosen)

    def report(self, name: str, command: list[str], **variables: str) -> Any:
        """Runs the command, and keeps its JSON and its page in the work folder."""
        stem = self.options.work / f"{self.model.stem}-{self.options.video.stem}-{name}"
        paths = words("--json", f"{stem}.json", "--report", f"{stem}.html")
        print(run(command + paths, {**os.environ, **variables}), flush=True)
        return json.loads(Path(f"{stem}.json").read_text())

    def bench(self, name: str, *arguments: object, device: str | None = None) -> Any:
        return self.report(name, self.saccade("bench", *arguments, device=device))

    def note_table(self, label: str, table: Any, key: str, unit: str) -> None:
        for line in table["lines"]:
            self.note(f"{label}, {line['key']}: {unit}", line["figures"][key])

    def note(self, label: str, figure: Any) -> None:
        self.figures[label] = figure
        print(f"  {row(label, figure)}", file=sys.stderr, flush=True)

    def note_ratio(self, label: str, ours: str, theirs: str) -> None:
        if ours in self.figures and theirs in self.figures:
            self.note(label, middle(self.figures[ours]) / middle(self.figures[theirs]))

    def cut(self, frames: int) -> Path:
        path = self.options.work / f"{self.options.video.stem}-{frames}.mp4"
        return loop_clip(self.options.ffmpeg, self.options.video, frames, path)

    def looped(self, times: int) -> Path:
        return self.cut(times * CLIP_FRAMES)

    def torch_peer(self, mode: str, batch: int, *arguments: object) -> list[str]:
        chosen = ("--device", self.options.device, "--batch", batch, "--modes", mode)
        return peer("pytorch", self.model, *chosen, *arguments)

    def accuracy(self) -> None:
        chosen = ("--saccade", self.options.saccade, "--device", self.options.device)
        # Models are checked side by side, so the plans that they choose must not be kept.
        with tempfile.TemporaryDirectory(dir=self.options.work) as cache:
            copy_plans(os.environ.get("SACCADE_CACHE"), cache)
            environment = {**os.environ, "SACCADE_CACHE": cache}
            if self.model.with_suffix(".json").exists():
                self._accuracy_of_export(environment, *chosen)
                return
            checks: dict[str, tuple[object, ...]] = {
                "outputs": ("outputs", self.model, self.options.video),
                "boxes": ("boxes", self.model, self.options.video),
            }
            if coco := self.options.coco:
                records = self.options.work / f"{self.model.stem}-coco.jsonl"
                checks["pictures"] = ("boxes", self.model, *sorted((coco / "images").iterdir()))
                checks["coco"] = ("coco", self.model, coco, records)
            for label, check in checks.items():
                output = run(self.script("compare.py", *chosen, *check), environment)
                for key, value in json.loads(output.splitlines()[-1]).items():
                    self.note(f"{label}: {key}", value)

    def _accuracy_of_export(self, environment: dict[str, str], *chosen: object) -> None:
        report = self.options.work / f"{self.model.stem}-accuracy.json"
        only = ("--only", self.model.stem, "--json", report)
        run(self.script("check_exports.py", self.model.parent, *only, *chosen), environment)
        for result in json.loads(report.read_text()):
            for key in ("error", "boxes", "found", "confirmed"):
                if key in result:
                    self.note(f"{result['check']}: {key}", result[key])

    def _network(self, name: str, **variables: str) -> None:
        command = self.saccade("bench", "model", "--batch", *self.options.batch)
        figures = self.report(name, command, **variables)["figures"]
        for batch in self.options.batch:
            rate = figures[f"batch_{batch}_frames_per_second"]
            self.note(f"batch {batch}, {name}: frames/s", rate)

    def network(self) -> None:
        self._network("network")

    def portable(self) -> None:
        """With only the kernels that an Ampere card has."""
        self._network("portable", SACCADE_GPU_CAPABILITY="8.0")

    def _torch(self, mode: str, measure: Callable[[int], str]) -> None:
        for batch in self.options.batch:
            theirs = f"batch {batch}, PyTorch, {mode}"
            figures = json.loads(measure(batch).splitlines()[-1])
            self.note(f"{theirs}: frames/s", figures[mode])
            self.note(f"batch {batch}, PyTorch: error", figures["error"])
            for ours in (f"batch {batch}, network", f"batch {batch}, portable"):
                label = f"{ours} / PyTorch, {mode}"
                self.note_ratio(label, f"{ours}: frames/s", f"{theirs}: frames/s")

    def eager(self) -> None:
        self._torch("eager", lambda batch: run(self.torch_peer("eager", batch)))

    def start_compilers(self, running: contextlib.ExitStack) -> None:
        for batch in self.options.batch:
            command = self.torch_peer("compile", batch, "--in-turns")
            self.compilers[batch] = running.enter_context(dialogue(command))

    def tune_compilers(self) -> None:
        """One at a time, since each times cuDNN's kernels. Then they compile side by side."""
        for compiler in self.compilers.values():
            for _ in ("loaded", "tuned"):
                compiler.read()
                compiler.go_on()

    def await_compilers(self) -> None:
        for compiler in self.compilers.values():
            compiler.read()

    def compile(self) -> None:
        def measure(batch: int) -> str:
            self.compilers[batch].go_on()
            return self.compilers[batch].read()

        self._torch("compile", measure)

    def cpu(self) -> None:
        ours, theirs = "CPU back end: frames/s", "ONNX Runtime: frames/s"
        figures = self.bench("cpu", "model", "--batch", 1, device="cpu")["figures"]
        self.note(ours, figures["batch_1_frames_per_second"])
        self.note(theirs, self.peer("onnxruntime", self.model))
        self.note_ratio("CPU back end / ONNX Runtime", ours, theirs)

    def _ladder(self, name: str, *arguments: object) -> None:
        timing = ("--seconds", self.options.seconds, "--repeats", self.options.repeats)
        video = self.looped(self.options.loops)
        report = self.bench(name, "pipeline", video, *timing, *arguments)
        self.note_table(name, report["tables"]["ladder"], "frames_per_second", "frames/s")

    def ladder(self) -> None:
        # OpenCV's area filter rounds differently, which trained weights bear but seeded ones
        # amplify until the steps disagree. Its linear one is ours to the bit.
        linear = ("--set", "model.resize=linear") if self.is_seeded else ()
        self._ladder("ladder", *linear)

    def predecoded(self) -> None:
        self._ladder("predecoded", "--predecoded", "--steps", PREDECODED_STEPS)

    def transfer(self) -> None:
        command = words(self.options.saccade, "bench", "transfer", "--device", self.options.device)
        tables = self.report("transfer", command)["tables"]
        if "peak" not in tables:
            self.note("transfer: GB/s", None)
            return
        self.note_table("up", tables["peak"], "up", "GB/s")
        self.note_table("down", tables["peak"], "down", "GB/s")
        self.note_table("both ways", tables["both_ways"], "bandwidth", "GB/s")
        for name, rate in self.peer("transfer").items():
            self.note(f"PyTorch, {name}: GB/s", rate)

    def tune(self) -> None:
        video = self.looped(self.options.loops)
        command = self.saccade("tune", video, "--seconds", self.options.tune_seconds)
        self.note("tuned: frames/s", self.report("tune", command)["figures"]["frames_per_second"])

    def loop(self) -> None:
        label, chosen = "Python loop: frames/s", ("--device", self.options.device)
        self.note(label, self.peer("python_loop", self.model, self.options.video, *chosen))

    def start(self) -> None:
        command = self.saccade("run", self.options.video)
        with tempfile.TemporaryDirectory(dir=self.options.work) as cache:
            caches = {"SACCADE_CACHE": cache, "CUDA_CACHE_PATH": f"{cache}/driver"}
            for kind in ("cold", "cached"):
                seconds = seconds_to_first_frame(command, {**os.environ, **caches})
                self.note(f"first record, {kind}: s", seconds)
            copy_plans(cache, os.environ.get("SACCADE_CACHE"))

    def _memory(self, label: str, source: Path) -> None:
        watched = watch(self.saccade("run", source, "-o", os.devnull), self.options.device != "cpu")
        self.note(f"{label}: GPU MiB", watched.card_mebibytes or None)
        self.note(f"{label}: host MiB", watched.host_mebibytes)

    def _cache_plans(self, source: Path) -> None:
        """Building plans takes memory, which must not count against the first of two runs."""
        seconds_to_first_frame(self.saccade("run", source), dict(os.environ))

    def length(self) -> None:
        self._cache_plans(self.looped(2))
        for times in (2, 20):
            self._memory(f"{times * CLIP_FRAMES} frames", self.looped(times))

    def clips(self) -> None:
        counts = (self.options.clips // 10, self.options.clips)
        work = self.options.work
        folders = [link_files([self.cut(5)], count, work / f"clips-{count}") for count in counts]
        self._cache_plans(folders[0])
        for count, folder in zip(counts, folders, strict=True):
            self._memory(f"{count} clips", folder)


PARTS: dict[str, Callable[[Benchmarks], None]] = {
    "start": Benchmarks.start,
    "accuracy": Benchmarks.accuracy,
    "network": Benchmarks.network,
    "portable": Benchmarks.portable,
    "eager": Benchmarks.eager,
    "compile": Benchmarks.compile,
    "ladder": Benchmarks.ladder,
    "predecoded": Benchmarks.predecoded,
    "transfer": Benchmarks.transfer,
    "tune": Benchmarks.tune,
    "loop": Benchmarks.loop,
    "length": Benchmarks.length,
    "clips": Benchmarks.clips,
    "cpu": Benchmarks.cpu,
}


def middle(figure: Any) -> float:
    return float(figure["median"] if isinstance(figure, dict) else figure)


def row(label: str, figure: Any) -> str:
    if figure is None:
        return f"{label:<50}{'not measured':>12}"
    spread = f"  ({figure['min']:.5g} to {figure['max']:.5g})" if isinstance(figure, dict) else ""
    return f"{label:<50}{middle(figure):>12.5g}{spread}"


class Runner:
    """Runs each part for every model, and carries on past one that fails."""

    def __init__(self, *groups: argparse.Namespace) -> None:
        """Each group has its own models, parts and batches. The first names the JSON file."""
        self.json = groups[0].json
        self.models = [Benchmarks(group, model) for group in groups for model in group.models]
        self.failures: list[str] = []

    def attempt(self, benchmarks: Benchmarks, work: Callable[[Benchmarks], None]) -> None:
        name, started = f"{benchmarks.title}: {work.__name__}", time.monotonic()
        try:
            work(benchmarks)
        except (OSError, RuntimeError) as error:
            print(error, file=sys.stderr)
            self.failures.append(name)
        print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)

    def for_each(self, part: str, work: Callable[[Benchmarks], None], at_once: int = 1) -> None:
        chosen = [benchmarks for benchmarks in self.models if part in benchmarks.options.parts]
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(lambda benchmarks: self.attempt(benchmarks, work), chosen))
        if self.json:
            results = {benchmarks.title: benchmarks.figures for benchmarks in self.models}
            report = {"command": sys.argv, "models": results, "failures": self.failures}
            self.json.write_text(json.dumps(report, indent=1) + "\n")

    def run(self, meanwhile: Callable[[], None] = lambda: None) -> bool:
        """Whether all went well. `meanwhile` is untimed work, to do while PyTorch compiles."""
        with contextlib.ExitStack() as compilers:
            for benchmarks in self.models:
                if "compile" in benchmarks.options.parts:
                    benchmarks.start_compilers(compilers)
            self.for_each("compile", Benchmarks.tune_compilers)
            meanwhile()
            self.for_each("compile", Benchmarks.await_compilers)
            for part, work in PARTS.items():
                side_by_side = max((os.cpu_count() or 1) // 4, 1) if part == "accuracy" else 1
                self.for_each(part, work, side_by_side)
        for benchmarks in self.models:
            options = benchmarks.options
            print(f"\n{benchmarks.title}; {options.device}, {options.video.name}")
            print("\n".join(row(label, figure) for label, figure in benchmarks.figures.items()))
        for failure in self.failures:
            print(f"FAILED {failure}")
        return not self.failures


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="what scripts/make-bench-clip writes")
    parser.add_argument("--saccade", type=Path, default=HERE.parent / "build" / "saccade")
    parser.add_argument("--ffmpeg", default="ffmpeg")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument(
        "--models", nargs="+", default=["yolox-s"], help=f"ONNX files, or one of {SEEDED} to seed"
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--batch", type=int, nargs="+", default=[BATCH], help="for the network and PyTorch"
    )
    parser.add_argument("--loops", type=int, default=4, help="for the ladders and `tune`")
    parser.add_argument("--repeats", type=int, default=2, help="for `saccade bench pipeline`")
    parser.add_argument("--seconds", type=float, default=1, help="for each repeat of a ladder")
    parser.add_argument("--tune-seconds", type=float, default=60, help="for `tune`")
    parser.add_argument("--clips", type=int, default=2000, help="the larger count in `clips`")
    parser.add_argument("--coco", type=Path, help="for `accuracy`: images/ and instances.json")
    parser.add_argument("--work", type=Path, default=HERE.parent / "build" / "bench")
    parser.add_argument("--json", type=Path, help="rewritten after each part")
    return parser.parse_args(arguments)


def main() -> int:
    options = parse_arguments(sys.argv[1:])
    options.work.mkdir(parents=True, exist_ok=True)
    return 0 if Runner(options).run() else 1


if __name__ == "__main__":
    sys.exit(main())
