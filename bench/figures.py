"""Measures every GPU figure in the manual, in one run of about a quarter of an hour on an H100.

Each step prints its table, and leaves its JSON and its pages in the work folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import run_all
from processes import words

HERE = Path(__file__).resolve().parent
EXPORTS = ("rtdetr-r18-transformers", "yolo11s", "yolov8n")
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
STEPS = (
    "networks",
    "backbones",
    "files",
    "classifier",
    "cameras",
    "ladder",
    "features",
    "tune",
    "still",
    "sizing",
)


class Figures:
    """One method for each step."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.failures: list[str] = []
        self.program = words("--saccade", options.saccade, "--device", options.device)
        self.tools = [*self.program, "--ffmpeg", options.ffmpeg]
        self.model = self._benchmarks(options.h264).model

    def _benchmarks(self, clip: Path) -> run_all.Benchmarks:
        """The first call makes the seeded model, which all the steps share."""
        return run_all.Benchmarks(run_all.parse_arguments(self._parts("model", clip)), "yolox-s")

    def _parts(self, name: str, clip: Path, *arguments: object) -> list[str]:
        report = self.options.work / f"{name}.json"
        return words(clip, *self.tools, "--work", self.options.work, "--json", report, *arguments)

    def _script(self, name: str, script: str, *arguments: object, cache: str = "") -> None:
        environment = {**os.environ, "SACCADE_CACHE": cache or os.environ["SACCADE_CACHE"]}
        command = words(sys.executable, HERE / script, *arguments)
        path = self.options.work / f"{name}.txt"
        with path.open("w") as output:
            if subprocess.run(command, stdout=output, env=environment).returncode != 0:
                self.failures.append(name)
        print(f"\n== {name}\n{path.read_text()}", flush=True)

    def _run_all(self, name: str, clip: Path, *arguments: object, cache: str = "") -> None:
        self._script(name, "run_all.py", *self._parts(name, clip, *arguments), cache=cache)

    def _cameras(self, name: str, clip: Path, *scenarios: str, cache: str = "") -> None:
        work = self.options.work / name
        settings = ("--model", self.model, "--start-timeout", 60, "--work", work)
        arguments = (clip, *scenarios, *self.tools, *settings, "--json", f"{work}.json")
        self._script(name, "cameras.py", *arguments, cache=cache)

    def _answers(self) -> None:
        coco = ("--coco", self.options.coco) if self.options.coco else ()
        if self.options.trained:
            models = ("--models", *self.options.trained)
            self._run_all("answers", self.options.h264, "--parts", "accuracy", *coco, *models)

    def _detr(self) -> None:
        self._run_all("detr", self.options.h264, "--parts", "accuracy", "--models", "detr-r50")

    def _memory(self) -> None:
        # Plans that are chosen on a busy card must not serve the timed steps.
        with tempfile.TemporaryDirectory(dir=self.options.work) as cache:
            self._run_all("memory", self.options.h264, "--parts", "length", "clips", cache=cache)
            self._cameras("reconnects", self.options.h264, "reconnects:50:500", cache=cache)

    def _untimed(self) -> None:
        with ThreadPoolExecutor() as pool:
            for work in [pool.submit(each) for each in (self._memory, self._answers, self._detr)]:
                work.result()

    def networks(self) -> None:
        models = (*(self.options.exports / f"{name}.onnx" for name in EXPORTS), "yolox-s")
        parts = ("--parts", "start", "accuracy", "network", "portable", "compile", "--batch", 1, 32)
        arguments = self._parts("networks", self.options.h264, *parts, "--models", *models)
        if run_all.main(arguments, meanwhile=self._untimed) != 0:
            self.failures.append("networks")

    def backbones(self) -> None:
        models = (self.options.exports / f"{name}.onnx" for name in BACKBONES)
        parts = ("--parts", "accuracy", "network", "compile")
        self._run_all("backbones", self.options.h264, *parts, "--models", *models)

    def files(self) -> None:
        work = self.options.work / "files"
        models = ("--model", self.model, "--classifier", self.options.exports / "mobilenetv3.onnx")
        small = ("--small-model", self.options.exports / "yolov8n.onnx")
        paths = ("--exports", self.options.exports, "--work", work, "--json", f"{work}.json")
        self._script("files", "files.py", self.options.clips, *self.tools, *models, *small, *paths)
        self._run_all("loop", self.options.h264, "--parts", "loop")

    def classifier(self) -> None:
        clip = self._benchmarks(self.options.hevc).looped(24)
        files = (clip, self.options.exports / "mobilenetv3.onnx", "--model", self.model)
        timing = ("--repeats", 2, "--settle", 2.5, "--seconds", 1.5)
        self._script("classifier", "classifier_cost.py", *files, *self.program, *timing)

    def cameras(self) -> None:
        self._cameras("cameras-hevc", self.options.hevc, "steady:240:12", "steady:300:12")
        self._cameras("cameras-h264", self.options.h264, "steady:1:5", "stalls:128:8")

    def ladder(self) -> None:
        parts = ("--parts", "ladder", "predecoded", "transfer", "--seconds", 0.3)
        self._run_all("ladder", self.options.h264, *parts)

    def features(self) -> None:
        self._cameras("features", self.options.h264, "features-files:28:3")

    def tune(self) -> None:
        self._run_all("tune", self.options.h264, "--parts", "tune", "--tune-seconds", 10)

    def still(self) -> None:
        if self.options.still:
            settings = ("--model", self.model, "--parts", "gain", "--sources", 14, "--repeats", 1)
            # Looped, so that opening decoders is a small part of each run.
            videos = [self._benchmarks(video).looped(3) for video in self.options.still]
            self._script("still", "still_frames.py", *videos, *self.program, *settings)

    def sizing(self) -> None:
        self._cameras("sizing", self.options.h264, "steady:160:10")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="the folder that files.py takes")
    parser.add_argument("exports", type=Path, help=f"a folder with {EXPORTS + BACKBONES}")
    parser.add_argument("--trained", type=Path, nargs="+", help="models whose answers to check")
    parser.add_argument("--coco", type=Path, help="for those: images/ and instances.json")
    parser.add_argument("--still", type=Path, nargs="+", help="videos to try skip_still on")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--saccade", type=Path, default=HERE.parent / "build" / "saccade")
    parser.add_argument("--ffmpeg", default="ffmpeg")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--work", type=Path, default=HERE.parent / "build" / "figures")
    options = parser.parse_args()
    options.h264, options.hevc = options.clips / "h264.mp4", options.clips / "hevc.mp4"
    options.work.mkdir(parents=True, exist_ok=True)
    os.environ["SACCADE_CACHE"] = str(options.work / "cache")
    figures = Figures(options)
    for step in options.steps:
        started = time.monotonic()
        getattr(figures, step)()
        print(f"== {step} took {time.monotonic() - started:.0f} s", flush=True)
    for failure in figures.failures:
        print(f"FAILED {failure}")
    return 1 if figures.failures else 0


if __name__ == "__main__":
    sys.exit(main())
