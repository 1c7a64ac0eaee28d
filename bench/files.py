"""Times whole `saccade run` commands on files of many shapes, each beside its ceiling.

It imports nothing large, because a child's peak memory starts from its parent's.
"""

import argparse
import importlib.util
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from processes import Moment, Watched, peer, run, watch, words
from workloads import GOP, PICTURE_SIZES, WORKLOADS, Inputs, Workload

HERE = Path(__file__).resolve().parent
# What a run on the GPU keeps busy, and so cannot lend to decoding.
PIPELINE_CORES = 4
# "While running" lies between these shares of the records, clear of opening decoders and the tail.
RUNNING = (0.25, 0.9)
COLUMNS = {
    "frames": ("frames", "{:,.0f}"),
    "seconds": ("s", "{:.2f}"),
    "first_record_seconds": ("first s", "{:.2f}"),
    "exit_seconds": ("exit s", "{:.2f}"),
    "frames_per_second": ("whole/s", "{:,.0f}"),
    "running_frames_per_second": ("running/s", "{:,.0f}"),
    "ceiling": ("ceiling/s", "{:,.0f}"),
    "share": ("whole", "{:.0%}"),
    "running_share": ("running", "{:.0%}"),
    "cores": ("cores", "{:.1f}"),
    "host_mib": ("host MiB", "{:,.0f}"),
    "gpu_mib": ("GPU MiB", "{:,.0f}"),
}

Figures = dict[str, Any]


def lines_before(path: Path, offset: int) -> int:
    with path.open("rb") as file:
        chunks = (file.read(min(offset - start, 1 << 20)) for start in range(0, offset, 1 << 20))
        return sum(chunk.count(b"\n") for chunk in chunks)


def running_figures(watched: Watched, records: Path, frames: int) -> Figures:
    """From how the records grew. A run that is too short to tell gives its whole use of cores."""
    size = records.stat().st_size

    def reaching(offset: float) -> Moment:
        return next(moment for moment in watched.moments if moment.written >= offset)

    with records.open("rb") as file:
        heading = len(file.readline())
    figures = {
        "first_record_seconds": reaching(min(heading + 1, size)).seconds,
        "exit_seconds": watched.seconds - reaching(size).seconds,
        "cores": watched.moments[-1].cpu_seconds / watched.seconds,
    }
    start, end = (reaching(share * size) for share in RUNNING)
    if (seconds := end.seconds - start.seconds) >= 0.2:
        lines = lines_before(records, end.written) - lines_before(records, start.written)
        share = lines / lines_before(records, size)
        figures["running_frames_per_second"] = frames * share / seconds
        figures["cores"] = (end.cpu_seconds - start.cpu_seconds) / seconds
    return figures


class Benchmark:
    def __init__(self, options: argparse.Namespace, workloads: list[Workload]) -> None:
        self.options = options
        self.workloads = workloads
        self.inputs = Inputs(options.clips, options.work / "inputs", options.ffmpeg)
        self.inputs.folder.mkdir(parents=True, exist_ok=True)
        self.ceilings: dict[str, float] = {}
        self.conditions: dict[str, str] = {}
        self.warmed: set[tuple[Path, bool, int, bool]] = set()
        self.rows: dict[str, Figures] = {}
        self.model = options.model or options.work / "seeded-yolox-s.onnx"
        if not options.model and not self.model.exists():
            seeding = ("yolox-s", self.inputs.clip("h264"), self.model)
            run(words(sys.executable, HERE / "generate_model.py", *seeding))

    def device(self, work: Workload) -> str:
        return "cpu" if work.on_cpu else str(self.options.device)

    def model_for(self, work: Workload) -> Path:
        if work.export:
            return Path(self.options.exports or "", f"{work.export}.onnx")
        return Path(self.options.small_model if work.on_cpu else self.model)

    def command(self, work: Workload, source: Path, folder: Path) -> list[str]:
        command = words(self.options.saccade, "run", source, "-o", work.output, *work.flags)
        command += words("--model", self.model_for(work), "--device", self.device(work))
        command += words("--log-level", self.options.log_level)
        command += words("--fps", work.fps) if work.fps else []
        if work.classifies:
            classifier = {"name": "it", "path": str(self.options.classifier)}
            (folder / "config.yaml").write_text(json.dumps({"classifiers": [classifier]}))
            command += ["-c", "config.yaml"]
        return command + [word for key in self.options.set for word in ("--set", key)]

    def run_once(self, work: Workload, files: int, frames: int) -> Figures:
        folder = self.options.work / "run"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        command = self.command(work, self.inputs.source(work.kind, files, frames), folder)
        watched = watch(command, self.device(work) != "cpu", folder / work.output)
        (self.options.work / f"{work.name}.log").write_text(watched.log)
        summary = dict(re.findall(r"info: (frames|device|bottleneck): (.*)", watched.log))
        total, analysed = files * frames, int(summary["frames"].split()[0])
        if abs(analysed - total * work.analysed_share()) > (files if work.fps else 0):
            raise RuntimeError(f"{' '.join(command)}: analysed {analysed} of {total} frames")
        return {
            "command": command,
            "summary": summary,
            "frames": total,
            "seconds": watched.seconds,
            "frames_per_second": total / watched.seconds,
            **running_figures(watched, folder / work.output, total),
            "host_mib": watched.host_mebibytes,
            "gpu_mib": watched.card_mebibytes,
        }

    def measure(self, work: Workload) -> Figures:
        networks = (self.model_for(work), work.classifies, work.slots, work.kind in PICTURE_SIZES)
        if networks not in self.warmed:
            self.run_once(work, 1, min(work.frames, GOP))  # It fills the plan cache.
            self.warmed.add(networks)
        runs = [self.run_once(work, *work.scaled(self.options.scale)) for _ in range(work.repeats)]
        figures = sorted(runs, key=lambda each: each["seconds"])[len(runs) // 2]
        if other := self.rows.get(work.against, {}).get("frames_per_second"):
            figures["times"] = {work.against: figures["frames_per_second"] / other}
        if work.export and importlib.util.find_spec("ultralytics"):
            figures["ultralytics"] = self.ultralytics_rate(work)
            figures["times"] = {"predict": figures["frames_per_second"] / figures["ultralytics"]}
        return figures

    def bench(self, *arguments: object) -> Any:
        path = self.options.work / "ceiling.json"
        timing = ("--seconds", self.options.seconds, "--json", path)
        run(words(self.options.saccade, "bench", *arguments, *timing))
        report = json.loads(path.read_text())
        self.conditions = self.conditions or report["conditions"]
        return report

    def alone(self, name: str, measure: Callable[[], float]) -> float:
        if name not in self.ceilings:
            self.ceilings[name] = measure()
        return self.ceilings[name]

    def decoders_alone(self, kind: str, device: str, cores: int = 0) -> float:
        def measure() -> float:
            flags = ("--device", device, "--cores", cores)
            report = self.bench("decode", self.inputs.clip(kind), *flags)
            line = report["tables"]["decoders"]["lines"][0]
            return float(line["figures"]["frames_per_second"]["median"])

        return self.alone(f"{kind} on {f'{cores} cores' if cores else 'NVDEC'}", measure)

    def network_alone(self, model: Path) -> float:
        def measure() -> float:
            flags = ("--model", model, "--device", self.options.device, "--batch", 32)
            figures = self.bench("model", *flags)["figures"]
            return float(figures["batch_32_frames_per_second"]["median"])

        return self.alone(model.stem, measure)

    def network_for_video(self, model: Path, kind: str) -> float:
        """At the input that `model.size: auto` gives the clips, which all have one shape."""

        def measure() -> float:
            flags = ("--model", model, "--device", self.options.device, "--steps", "network")
            report = self.bench("pipeline", self.inputs.clip(kind), *flags)
            line = report["tables"]["ladder"]["lines"][0]
            return float(line["figures"]["frames_per_second"]["median"])

        return self.alone(f"{model.stem} for video", measure)

    def ultralytics_rate(self, work: Workload) -> float:
        source = self.inputs.source(work.kind, *work.scaled(self.options.scale))
        command = peer("ultralytics", self.model_for(work), source, "--device", self.options.device)
        return float(json.loads(run(command).splitlines()[-1])["median"])

    def torchvision_alone(self, kind: str) -> float:
        """Every size in one process, since PyTorch takes seconds to start."""
        if f"{kind} by torchvision" not in self.ceilings:
            kinds = PICTURE_SIZES.keys() & {work.kind for work in self.workloads}
            flags = ("--device", self.options.device, "--seconds", self.options.seconds)
            rates = json.loads(run(peer("jpeg", *map(self.inputs.pictures, kinds), *flags)))
            self.ceilings |= {f"{name} by torchvision": rate for name, rate in rates.items()}
        return self.ceilings[f"{kind} by torchvision"]

    def ceiling(self, work: Workload) -> Figures:
        """The slower of decoding alone and the network alone, in frames of video a second."""
        device, cores = self.device(work), len(os.sched_getaffinity(0))
        if work.kind in PICTURE_SIZES:
            if importlib.util.find_spec("torchvision") is None:
                return {}
            limits = {"torchvision": self.torchvision_alone(work.kind)}
        elif device == "cpu":
            limits = {"cores": self.decoders_alone(work.kind, "cpu", cores)}
        elif work.both:
            spare = self.decoders_alone(work.kind, "cpu", max(cores - PIPELINE_CORES, 1))
            limits = {"NVDEC and spare cores": self.decoders_alone(work.kind, device) + spare}
        else:
            limits = {"NVDEC": self.decoders_alone(work.kind, device)}
        limits = {name: rate / work.decoded_share() for name, rate in limits.items()}
        # On the CPU the lanes run side by side, so one network alone is no ceiling.
        if device != "cpu":
            model = self.model_for(work)
            is_whole = work.slots > 1 or work.kind in PICTURE_SIZES
            rate = (
                self.network_alone(model) if is_whole else self.network_for_video(model, work.kind)
            )
            limits["network"] = rate / (work.slots * work.analysed_share())
        name, rate = min(limits.items(), key=lambda limit: limit[1])
        return {"ceiling": rate, "ceiling_is": name}

    def lacks(self, work: Workload) -> str:
        clip = self.inputs.clip("h264" if work.kind in PICTURE_SIZES else work.kind)
        needs = {
            str(clip): not clip.exists(),
            "--classifier": work.classifies and not self.options.classifier,
            "--small-model": work.on_cpu and not self.options.small_model,
            f"{work.export}.onnx in --exports": work.export and not self.model_for(work).exists(),
            "a GPU": work.both and self.options.device == "cpu",
        }
        return ", ".join(name for name, is_missing in needs.items() if is_missing)

    def add_row(self, work: Workload) -> None:
        row = self.rows[work.name] = {}
        if missing := self.lacks(work):
            row["skipped"] = f"needs {missing}"
            return
        try:
            row |= self.measure(work)
            row |= {} if self.options.no_ceilings else self.ceiling(work)
        except (OSError, RuntimeError) as error:
            print(error, file=sys.stderr)
            row["failed"] = str(error).strip().splitlines()[-1]
        for when in ("", "running_"):
            if "ceiling" in row and f"{when}frames_per_second" in row:
                row[f"{when}share"] = row[f"{when}frames_per_second"] / row["ceiling"]


def table_line(name: str, cells: list[str], remark: str) -> str:
    widths = (max(len(title), 6) for title, _ in COLUMNS.values())
    return f"{name:<12} {' '.join(map(str.rjust, cells, widths))}  {remark}"


def format_row(name: str, row: Figures) -> str:
    cells = [form.format(row[key]) if row.get(key) else "" for key, (_, form) in COLUMNS.items()]
    remarks = [row["ceiling_is"]] if "ceiling_is" in row else []
    remarks += [f"{times:.1f} times `{other}`" for other, times in row.get("times", {}).items()]
    remarks += [f"{key.upper()}: {row[key]}" for key in ("skipped", "failed") if key in row]
    return table_line(name, cells, "; ".join(remarks))


def absolute(path: str) -> Path:
    return Path(path).absolute()


def parse_arguments() -> argparse.Namespace:
    build, names = HERE.parent / "build", [work.name for work in WORKLOADS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=absolute, help="a folder with KIND.mp4 for each kind of clip")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the work")
    parser.add_argument("--model", type=absolute, help="by default YOLOX-s with seeded weights")
    parser.add_argument("--classifier", type=absolute, help="for the row `classifier`")
    parser.add_argument("--exports", type=absolute, help="for the rows `masks` and `pose`")
    parser.add_argument("--small-model", type=absolute, help="for the rows `cpu` and `cpu-fps-0.2`")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--seconds", type=float, default=1, help="for timing each ceiling")
    parser.add_argument("--no-ceilings", action="store_true")
    parser.add_argument("--log-level", choices=["info", "debug"], default="info")
    parser.add_argument("--saccade", type=absolute, default=build / "saccade")
    parser.add_argument("--ffmpeg", default="ffmpeg")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--work", type=absolute, default=build / "bench", help="for inputs, logs")
    parser.add_argument("--json", type=Path, help="rewritten after each row")
    return parser.parse_args()


def main() -> int:
    options, started = parse_arguments(), time.monotonic()
    benchmark = Benchmark(options, [work for work in WORKLOADS if work.name in options.only])
    print(table_line("", [title for title, _ in COLUMNS.values()], "the ceiling is"), flush=True)
    for work in benchmark.workloads:
        benchmark.add_row(work)
        print(format_row(work.name, benchmark.rows[work.name]), flush=True)
        if options.json:
            report = {key: getattr(benchmark, key) for key in ("conditions", "ceilings", "rows")}
            options.json.write_text(json.dumps({"command": sys.argv, **report}, indent=1) + "\n")
    for name, rate in benchmark.ceilings.items():
        print(f"alone, {name}: {rate:,.0f} frames/s")
    device = benchmark.conditions.get("device", options.device)
    print(f"{benchmark.model.name} on {device}, in {time.monotonic() - started:.0f} s")
    return 1 if any("failed" in row for row in benchmark.rows.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
