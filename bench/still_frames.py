"""Measures what `skip_still` gains on some videos, and the boxes that it misses.

Prints one JSON object for each video.
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from boxes import Detection, detections_of, have_partners, overlap
from compare import Record, frame_records

SURE = 0.5  # The score from which a box seldom flickers.
GPU_STAGES = ("preprocess", "network", "postprocess", "download")


def run(arguments: argparse.Namespace, video: Path, skip: bool, copies: int) -> tuple[str, str]:
    """The records, unless there are several copies of the video, and the log."""
    sources = [{"name": str(index), "url": str(video.absolute())} for index in range(copies)]
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump({"source_defaults": {"skip_still": skip}, "sources": sources}, file)
        file.flush()
        command = [arguments.saccade, "run", "-c", file.name, "--model", arguments.model]
        command += ["--device", arguments.device, *(f"--set={each}" for each in arguments.set)]
        output = subprocess.PIPE if copies == 1 else subprocess.DEVNULL
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
    if done.returncode != 0 or "skip_still:" in done.stderr:
        raise RuntimeError(f"exit {done.returncode}\n{done.stderr[-2000:]}")
    return done.stdout, done.stderr


def unpaired(boxes: Sequence[Detection], others: Sequence[Detection]) -> list[Detection]:
    """Those with no partner of their own: the same class, at an IoU of 0.5 or more."""
    paired = have_partners(boxes, others, lambda a, b: overlap(a, b) >= 0.5)
    return [box for box, has_partner in zip(boxes, paired, strict=True) if not has_partner]


def count_misses(arguments: argparse.Namespace, video: Path) -> Record:
    every, some = (frame_records(run(arguments, video, skip, 1)[0]) for skip in (False, True))
    pairs = [(detections_of(a), detections_of(b)) for a, b in zip(every, some, strict=True)]
    boxes = [box for wanted, _ in pairs for box in wanted]
    missed = [box for wanted, given in pairs for box in unpaired(wanted, given)]
    return {
        "frames": len(some),
        "still": sum("still" in frame for frame in some),
        "boxes": len(boxes),
        "missed": len(missed),
        "extra": sum(len(unpaired(given, wanted)) for wanted, given in pairs),
        "sure_boxes": sum(box.score >= SURE for box in boxes),
        "sure_missed": sum(box.score >= SURE for box in missed),
    }


def read_speed(log: str) -> dict[str, float]:
    """From the closing summary."""
    rate = re.search(r"frames: \d+ in [\d.]+ s, ([\d.]+) frames/s", log)
    times = re.findall(rf" (?:{'|'.join(GPU_STAGES)}) +([\d.]+) ", log)
    if not rate or not times:
        raise RuntimeError(f"no summary in the log\n{log[-2000:]}")
    still = re.search(r"still: \d+ of those frames \((\d+)%\)", log)
    return {
        "frames_per_second": float(rate[1]),
        "compute_ms": round(sum(map(float, times)), 3),
        "still_percent": float(still[1]) if still else 0,
    }


def measure_gain(arguments: argparse.Namespace, video: Path) -> Record:
    """Runs with and without take turns. The figures are medians."""
    runs: dict[str, list[dict[str, float]]] = {"off": [], "on": []}
    for repeat in range(arguments.repeats):
        for kind in sorted(runs, reverse=repeat % 2 == 1):
            runs[kind].append(read_speed(run(arguments, video, kind == "on", arguments.sources)[1]))
    return {
        kind: {key: statistics.median(speed[key] for speed in each) for key in each[0]}
        for kind, each in runs.items()
    }


def main() -> None:
    parts = {"misses": count_misses, "gain": measure_gain}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--model", default="yolox-s", help="a trained one, for the misses")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sources", type=int, default=28, help="copies of a video, for the gain")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--saccade", default="build/saccade")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    for video in arguments.videos:
        figures = {part: parts[part](arguments, video) for part in arguments.parts}
        print(json.dumps({"video": video.name, **figures}), flush=True)


if __name__ == "__main__":
    main()
