"""Measures what a classifier costs a run of files, with nothing to classify and at work.

The three kinds of run take turns. Prints one JSON object, and fails if idling costs 2% or more.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

LIMIT = 0.02


def measure(arguments: argparse.Namespace, classifiers: list[dict[str, Any]]) -> tuple[float, int]:
    """Frames a second, and how many crops were classified, by the closing summary."""
    url = str(arguments.clip.absolute())
    sources = [{"name": f"file {index}", "url": url} for index in range(arguments.sources)]
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump({"sources": sources, "classifiers": classifiers}, file)
        file.flush()
        command = [arguments.saccade, "run", "-c", file.name, "--model", arguments.model]
        command += ["--device", arguments.device]
        if arguments.max_frames:
            command += ["--max-frames", str(arguments.max_frames)]
        run = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    rate = re.search(r"frames: \d+ in [\d.]+ s, ([\d.]+) frames/s", run.stderr)
    if run.returncode != 0 or not rate:
        raise RuntimeError(f"exit {run.returncode}\n{run.stderr[-2000:]}")
    return float(rate[1]), sum(map(int, re.findall(r"classifier it: (\d+) crops", run.stderr)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("classifier", type=Path)
    parser.add_argument("--model", default="yolox-s", help="the detector")
    parser.add_argument("--sources", type=int, default=28)
    parser.add_argument("--max-frames", type=int, help="of each source")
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
    measure(arguments, kinds["idle"])  # Fills the plan cache.
    runs: dict[str, list[tuple[float, int]]] = {kind: [] for kind in kinds}
    for repeat in range(arguments.repeats):
        for kind in sorted(kinds, reverse=repeat % 2 == 1):
            runs[kind].append(measure(arguments, kinds[kind]))
    rates = {kind: sorted(rate for rate, _ in each) for kind, each in runs.items()}
    costs = {
        kind: 1 - statistics.median(each) / statistics.median(rates["none"])
        for kind, each in rates.items()
    }
    figures = {
        kind: {"frames_per_second": rates[kind], "crops": each[0][1], "cost": round(costs[kind], 4)}
        for kind, each in runs.items()
    }
    print(json.dumps(figures))
    return 0 if costs["idle"] < LIMIT and figures["idle"]["crops"] == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
