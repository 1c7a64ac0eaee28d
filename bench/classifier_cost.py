"""Measures what a classifier costs a run of files, with nothing to classify and at work.

The three kinds of run take turns. One more, `saturated`, classifies every box in every frame: its
crops a second are the classifier's own ceiling, less the little that the detector then takes.
Prints one JSON object, and fails if idling costs 2% or more.
"""

import argparse
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

LIMIT = 0.02


def count_records(output: int, seconds: float) -> float:
    """Records a second, for that long."""
    lines, start = 0, time.perf_counter()
    while lines == 0 or time.perf_counter() - start < seconds:
        if not (text := os.read(output, 1 << 20)):
            raise EOFError
        lines += text.count(b"\n")
    return lines / (time.perf_counter() - start)


def summarise(log: str, rate: float) -> dict[str, Any]:
    """The counts are of the whole run, and the rates are as at its steady `rate` of frames."""
    summary = dict(re.findall(r"info: (frames|batches|bottleneck|classifier it): (.*)", log))
    frames = int(summary["frames"].split()[0])
    crops, batches, *_ = map(int, re.findall(r"\d+", summary.get("classifier it", "0 0")))
    return {
        "frames_per_second": round(rate, 1),
        "crops": crops,
        "crops_per_second": round(rate * crops / frames),
        "mean_crop_batch": round(crops / max(batches, 1), 1),
        "mean_frame_batch": float(re.findall(r"mean size ([\d.]+)", summary["batches"])[0]),
        "bottleneck": summary.get("bottleneck"),
    }


def measure(arguments: argparse.Namespace, classifiers: list[dict[str, Any]]) -> dict[str, Any]:
    """One run, timed once the decoders are open."""
    url = str(arguments.clip.absolute())
    sources = [{"name": f"file {index}", "url": url} for index in range(arguments.sources)]
    with (
        tempfile.NamedTemporaryFile("w", suffix=".yaml") as file,
        tempfile.TemporaryFile("w+") as log,
    ):
        json.dump({"sources": sources, "classifiers": classifiers}, file)
        file.flush()
        command = [arguments.saccade, "run", "-c", file.name, "--model", arguments.model]
        command += ["--device", arguments.device]
        if arguments.max_frames:
            command += ["--max-frames", str(arguments.max_frames)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process:
            assert process.stdout is not None
            try:
                windows = (0, arguments.settle, arguments.seconds)
                rate = [count_records(process.stdout.fileno(), each) for each in windows][-1]
            except EOFError:
                rate = 0
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        log.seek(0)
        text = log.read()
    if process.returncode != 0:
        raise RuntimeError(f"exit {process.returncode}\n{text[-2000:]}")
    if rate == 0 or "sources: 0 done, 0 failed" not in text:
        raise RuntimeError(f"a source ended early; is the clip long enough?\n{text[-2000:]}")
    return summarise(text, rate)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="one that outlasts a run")
    parser.add_argument("classifier", type=Path)
    parser.add_argument("--model", default="yolox-s", help="the detector")
    parser.add_argument("--sources", type=int, default=28)
    parser.add_argument("--max-frames", type=int, help="of each source; enough to outlast a run")
    parser.add_argument("--settle", type=float, default=3, help="seconds before each timing")
    parser.add_argument("--seconds", type=float, default=2, help="of each timing")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--saccade", default="build/saccade")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()

    classifier = {"name": "it", "path": str(arguments.classifier.absolute())}
    # When it is idle every box is still looked at, and found too small.
    kinds: dict[str, list[dict[str, Any]]] = {
        "none": [],
        "idle": [{**classifier, "min_side": 8192}],
        "working": [classifier],
    }
    runs: dict[str, list[dict[str, Any]]] = {kind: [] for kind in kinds}
    for repeat in range(arguments.repeats):
        for kind in sorted(kinds, reverse=repeat % 2 == 1):
            runs[kind].append(measure(arguments, kinds[kind]))
    rates = {kind: sorted(run["frames_per_second"] for run in each) for kind, each in runs.items()}
    costs = {
        kind: 1 - statistics.median(each) / statistics.median(rates["none"])
        for kind, each in rates.items()
    }
    figures = {
        kind: {**each[-1], "frames_per_second": rates[kind], "cost": round(costs[kind], 4)}
        for kind, each in runs.items()
    }
    figures["saturated"] = measure(arguments, [{**classifier, "refresh": 0, "max_crops": 1000}])
    print(json.dumps(figures))
    return 0 if costs["idle"] < LIMIT and figures["idle"]["crops"] == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
