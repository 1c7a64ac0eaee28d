"""Times a whole `saccade run` on the CPU against the usual loop of OpenCV and ONNX Runtime.

Each goes from a video to a file of boxes, on the same cores, and they take turns. Saccade's time is
its whole command's. The loop's leaves out starting Python and loading the model, in its favour.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import onnx

from processes import run, words
from reference import STRIDES, Array, Conventions, Network, read_frames, widen

CONFIDENCE, IOU = 0.25, 0.45


class Loop:
    """As a careful user would write it for a YOLOX or a YOLOv5: only likely rows are decoded."""

    def __init__(self, path: Path) -> None:
        model = onnx.load(path)
        widen(model)
        self.conventions = Conventions.of(model)
        self.network = Network(model, len(os.sched_getaffinity(0)))
        self.grid = np.array(
            [
                (x, y, stride)
                for stride in STRIDES
                for y in range(self.conventions.height // stride)
                for x in range(self.conventions.width // stride)
            ]
        )

    def detect(self, picture: Array) -> list[list[float]]:
        tensor, placement = self.conventions.prepare(picture)
        rows = self.network(tensor)[0][0]
        likely = rows[:, 4] >= CONFIDENCE
        rows = rows[likely]
        centres, sizes = rows[:, :2], rows[:, 2:4]
        if self.conventions.family == "yolox":
            cells, strides = self.grid[likely, :2], self.grid[likely, 2:]
            centres, sizes = (centres + cells) * strides, np.exp(sizes) * strides
        classes, scores = rows[:, 5:].argmax(1), rows[:, 4] * rows[:, 5:].max(1)
        boxes = np.hstack([centres - sizes / 2, sizes])
        kept = cv2.dnn.NMSBoxesBatched(
            boxes.tolist(), scores.tolist(), classes.tolist(), CONFIDENCE, IOU
        )
        corners = placement.to_picture(np.hstack([centres - sizes / 2, centres + sizes / 2]))
        return [[*corners[row].tolist(), float(scores[row]), int(classes[row])] for row in kept]

    def run(self, video: Path, output: Path) -> int:
        frames = 0
        with output.open("w") as file:
            for picture in read_frames(video):
                print(json.dumps(self.detect(picture)), file=file)
                frames += 1
        return frames


def clocks() -> Array:
    """Seconds on the wall, and of CPU time with that of the programs that have been run."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def summarise(runs: list[Array], frames: int) -> dict[str, float]:
    wall, cpu = np.median(runs, axis=0) / frames
    return {"frames_per_second": round(1 / wall, 1), "cpu_ms_per_frame": round(1000 * cpu, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("video", type=Path)
    parser.add_argument("--saccade", type=Path, default=Path("build/saccade"))
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()

    loop = Loop(options.model)
    loop.detect(next(read_frames(options.video)))
    command = words(options.saccade, "run", options.video, "--model", options.model)
    command += ["--device", "cpu", *(word for key in options.set for word in ("--set", key))]
    ours, theirs = [], []
    for _ in range(options.repeats):
        with tempfile.TemporaryDirectory() as folder:
            start = clocks()
            frames = loop.run(options.video, Path(folder, "loop.jsonl"))
            between = clocks()
            run(command + words("-o", Path(folder, "saccade.jsonl")))
            ours.append(clocks() - between)
            theirs.append(between - start)
    ratios = np.divide(theirs, ours)[:, 0]
    figures = {
        "frames": frames,
        "cores": len(os.sched_getaffinity(0)),
        "saccade": summarise(ours, frames),
        "loop": summarise(theirs, frames),
        "ratio": round(np.median(ratios), 2),
        "ratio_range": [round(ratios.min(), 2), round(ratios.max(), 2)],
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
