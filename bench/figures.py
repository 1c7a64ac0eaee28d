"""Measures every GPU figure in the manual, in one run of about 25 minutes on an H100.

Each step prints its table, and leaves its JSON and its pages in the work folder.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import run_all
from files import absolute
from processes import peer, words
from workloads import FRAME_RATE, WORKLOADS

HERE = Path(__file__).resolve().parent
DETECTORS = ("rtdetr-r18-transformers", "yolo11s")
BACKBONES = (
    "vit-b",
    "dinov2-s",
    "convnext-t",
    "efficientnet-b0",
    "resnet50",
    "swin-t",
    "regnety-016",
    "mobilenetv3",
)
EXPORTS = (*DETECTORS, *BACKBONES, "rtdetr-r50-transformers", "yolo11s-seg", "yolo11s-pose")
STEPS = (
    "networks",
    "answers",
    "ladder",
    "files",
    "python",
    "cameras",
    "sleep",
    "cases",
    "classifier",
    "tune",
    "still",
)
# Each of the manual's charts: the report that has it, and the start of its title.
CHARTS = {
    "ladder": ("ladder", "The ladder"),
    "stages": ("predecoded", "A lane"),
    "timeline": ("predecoded", "Timeline"),
    "upload": ("transfer", "Up to"),
}
EVERY_FEATURE = (
    "privacy.blur=[person]",
    "source_defaults.hide=[[0, 0], [0.3, 0], [0.3, 0.4]]",
    "source_defaults.zones=[{name: left, points: [[0.1, 0.3], [0.6, 0.3], [0.6, 0.9], [0.1, 0.9]],"
    " crowd: {over: 3, for: 2}, cooldown: 5, evidence: [picture]}]",
    "source_defaults.lines=[{name: middle, from: [0.5, 0], to: [0.5, 1], direction: in}]",
    "source_defaults.ground={points: [[0.1, 0.9], [0.9, 0.9], [0.7, 0.4], [0.3, 0.4]],"
    " metres: [7, 30]}",
)


class Figures:
    """One method for each step."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.failures: list[str] = []
        self.program = words("--saccade", options.saccade, "--device", options.device)
        self.tools = [*self.program, "--ffmpeg", options.ffmpeg]
        self.h264, self.hevc = options.clips / "h264.mp4", options.clips / "hevc.mp4"
        self.model = self._benchmarks(self.h264).model

    def _export(self, name: str) -> Path:
        return Path(self.options.exports, f"{name}.onnx")

    def _benchmarks(self, clip: Path) -> run_all.Benchmarks:
        """The first call makes the seeded model, which all the steps share."""
        return run_all.Benchmarks(run_all.parse_arguments(self._parts("model", clip)), "yolox-s")

    def _parts(self, name: str, clip: Path, *arguments: object) -> list[str]:
        report = self.options.work / f"{name}.json"
        return words(clip, *self.tools, "--work", self.options.work, "--json", report, *arguments)

    def _command(self, name: str, command: list[str], cache: str = "") -> None:
        environment = {**os.environ, "SACCADE_CACHE": cache or os.environ["SACCADE_CACHE"]}
        path = self.options.work / f"{name}.txt"
        with path.open("w") as output:
            if subprocess.run(command, stdout=output, env=environment).returncode != 0:
                self.failures.append(name)
        print(f"\n== {name}\n{path.read_text()}", flush=True)

    def _script(self, name: str, script: str, *arguments: object, cache: str = "") -> None:
        self._command(name, words(sys.executable, HERE / script, *arguments), cache)

    def _run_all(self, name: str, *arguments: object) -> None:
        self._script(name, "run_all.py", *self._parts(name, self.h264, *arguments))

    def _cameras(self, name: str, clip: Path, *arguments: object, cache: str = "") -> None:
        work = self.options.work / name
        settings = ("--model", self.model, "--start-timeout", 60, "--work", work)
        common = (*self.tools, *settings, "--json", f"{work}.json")
        self._script(name, "cameras.py", clip, *common, *arguments, cache=cache)

    def _reconnects(self) -> None:
        # Plans that are chosen on a busy card must not serve the timed steps.
        with tempfile.TemporaryDirectory(dir=self.options.work) as cache:
            self._cameras("reconnects", self.h264, "reconnects:50:200", cache=cache)

    def networks(self) -> None:
        def group(parts: str, batches: str, *models: object) -> argparse.Namespace:
            chosen = (*f"--parts {parts} --batch {batches} --models".split(), *models)
            return run_all.parse_arguments(self._parts("networks", self.h264, *chosen))

        # Under another name, the peer runs the file's nodes and not its makers' module.
        nodes = self.options.work / "rtdetr-r18-nodes.onnx"
        for suffix in (".onnx", ".json"):
            shutil.copy(self._export(DETECTORS[0]).with_suffix(suffix), nodes.with_suffix(suffix))
        runner = run_all.Runner(
            group("start network compile", "1 32", *map(self._export, DETECTORS)),
            group("compile", "32", nodes),
            group("start network portable compile", "1 32", "yolox-s"),
            group("network portable compile", "32", self.options.yolov5n),
            group("network compile", "32", *map(self._export, BACKBONES)),
        )
        if not runner.run(meanwhile=self._reconnects):
            self.failures.append("networks")

    def answers(self) -> None:
        models = ("--models", self.options.yolov5n, self.options.yolox_nano, "yolox-s", "detr-r50")
        self._run_all("answers", "--parts", "accuracy", "--coco", self.options.coco, *models)

    def ladder(self) -> None:
        self._run_all("ladder", "--parts", "ladder", "predecoded", "transfer", "--seconds", 0.4)
        for name, (report, title) in CHARTS.items():
            page = self.options.work / f"{self.model.stem}-{self.h264.stem}-{report}.html"
            chart = re.findall(f"<svg[^>]*><title>{title}.*?</svg>", page.read_text(), re.DOTALL)[0]
            chart = chart.replace(f"{self.options.work}/", "")
            (self.options.work / f"{name}.svg").write_text(chart + "\n")

    def files(self) -> None:
        work = self.options.work / "files"
        rows = [each.name for each in WORKLOADS if not each.classifies]
        models = ("--model", self.model, "--small-model", self.options.yolox_nano)
        paths = ("--exports", self.options.exports, "--work", work, "--json", f"{work}.json")
        arguments = (self.options.clips, *self.tools, *models, *paths, "--only", *rows)
        self._script("files", "files.py", *arguments)
        self._run_all("loop", "--parts", "loop")

    def python(self) -> None:
        video = self._benchmarks(self.hevc).looped(80)
        self._command(
            "python", peer("python_package", self._export("yolo11s"), video, *self.program)
        )

    def cameras(self) -> None:
        window = self.options.window
        self._cameras("cameras-h264", self.h264, f"steady:1:{window}", f"steady:160:{window}")
        self._cameras("cameras-hevc", self.hevc, f"steady:240:{window}")
        one = ("--saccade", self.options.saccade, "--model", self.model, "--cameras", 1)
        self._script("gpu-memory", "camera/gpu_memory.py", self.h264, *one)

    def sleep(self) -> None:
        people = ("--model", self.options.yolov5n, "--set", "model.classes=[person]")
        scenario = (f"sleep:1000:{self.options.window}", "--settle", 20)
        self._cameras("sleep", self.options.clips / "visit.mp4", *scenario, *people)

    def cases(self) -> None:
        self._cameras("stalls", self.h264, "stalls:128:10")
        keys = (*EVERY_FEATURE, f"evidence.folder={self.options.work / 'evidence'}")
        self._cameras("features", self.h264, "steady:160:10", *(f"--set={key}" for key in keys))
        heavy = ("--model", self._export("rtdetr-r50-transformers"))
        self._cameras("rtdetr-overloaded", self.h264, "steady:100:5", *heavy)
        report = json.loads((self.options.work / "rtdetr-overloaded.json").read_text())
        carried = int(0.93 * report["results"][0]["figures"]["frames/s"] / FRAME_RATE)
        self._cameras("rtdetr", self.h264, f"steady:{carried}:10", *heavy)

    def classifier(self) -> None:
        clip = self._benchmarks(self.hevc).looped(24)
        files = (clip, self._export("mobilenetv3"), "--model", self.model)
        timing = ("--repeats", 1, "--settle", 2.5, "--seconds", 1.5)
        self._script("classifier", "classifier_cost.py", *files, *self.program, *timing)

    def tune(self) -> None:
        self._run_all("tune", "--parts", "tune", "--tune-seconds", 10)

    def still(self) -> None:
        settings = ("--model", self.model, "--parts", "gain", "--sources", 14, "--repeats", 1)
        # Looped, so that opening decoders is a small part of each run.
        videos = [self._benchmarks(video).looped(18) for video in self.options.still]
        self._script("still", "still_frames.py", *videos, *self.program, *settings)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=absolute, help="the folder for files.py, with visit.mp4 too")
    parser.add_argument("exports", type=absolute, help=f"a folder with {', '.join(EXPORTS)}")
    parser.add_argument("--yolov5n", type=absolute, required=True, help="a trained file")
    parser.add_argument("--yolox-nano", type=absolute, required=True, help="a trained file")
    parser.add_argument("--coco", type=absolute, required=True, help="images/ and instances.json")
    parser.add_argument("--still", type=absolute, nargs="+", required=True, help="for skip_still")
    parser.add_argument("--window", type=int, default=30, help="seconds for each count of cameras")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--saccade", type=absolute, default=HERE.parent / "build" / "saccade")
    parser.add_argument("--ffmpeg", default="ffmpeg")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--work", type=absolute, default=HERE.parent / "build" / "figures")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    os.environ["SACCADE_CACHE"] = str(options.work / "cache")
    figures = Figures(options)
    for step in options.steps:
        started = time.monotonic()
        try:
            getattr(figures, step)()
        except (OSError, LookupError, RuntimeError) as error:
            figures.failures.append(f"{step}: {error!r}")
        print(f"== {step} took {time.monotonic() - started:.0f} s", flush=True)
    for failure in figures.failures:
        print(f"FAILED {failure}")
    return 1 if figures.failures else 0


if __name__ == "__main__":
    sys.exit(main())
