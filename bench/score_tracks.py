"""Scores `saccade track` with TrackEval, on a folder of sequences in MOTChallenge's layout.

Needs the package trackeval. --peer also runs ByteTrack from Roboflow's package trackers.
"""

import argparse
import configparser
import importlib
import re
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float64]
REPEATS = 5


@dataclass
class Sequence:
    name: str
    fps: float
    frames: int
    detections: Path


@dataclass
class Seconds:
    tracking: float
    command: float = 0  # Processor time of the whole process.


def read_rows(path: Path) -> Rows:
    return np.loadtxt(path, delimiter=",", ndmin=2)


def write_rows(path: Path, rows: Rows) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, fmt="%.10g", delimiter=",")


def thin(rows: Rows, every: int) -> Rows:
    kept: Rows = rows[(rows[:, 0] - 1) % every == 0]
    kept[:, 0] = (kept[:, 0] - 1) // every + 1
    return kept


def prepare(folder: Path, work: Path, every: int, scale: float) -> Sequence:
    """Copies a sequence, as a slower camera and a less sure detector would have made it."""
    info = configparser.ConfigParser()
    info.read(folder / "seqinfo.ini", encoding="utf-8-sig")
    copy = work / "truth" / folder.name
    write_rows(copy / "gt" / "gt.txt", thin(read_rows(folder / "gt" / "gt.txt"), every))
    detections = thin(read_rows(folder / "det" / "det.txt"), every)
    detections[:, 6] *= scale
    write_rows(copy / "det.txt", detections)
    frames = (int(info["Sequence"]["seqLength"]) - 1) // every + 1
    fps = float(info["Sequence"]["frameRate"]) / every
    return Sequence(folder.name, fps, frames, copy / "det.txt")


def child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_saccade(program: str, sequence: Sequence, output: Path) -> Seconds:
    command = [program, "track", str(sequence.detections), "-o", str(output)]
    before = child_seconds()
    result = subprocess.run([*command, "--fps", str(sequence.fps)], capture_output=True, text=True)
    took = re.search(r"tracking took ([\d.]+) ms", result.stderr)
    if result.returncode != 0 or took is None:
        raise SystemExit(result.stderr)
    return Seconds(float(took[1]) / 1000, child_seconds() - before)


def run_peer(sequence: Sequence, output: Path) -> Seconds:
    """Only its calls to update() are timed, in processor time."""
    supervision = importlib.import_module("supervision")
    tracker = importlib.import_module("trackers").ByteTrackTracker(frame_rate=sequence.fps)
    rows = read_rows(sequence.detections)
    seconds = 0.0
    tracks = []
    for frame in range(1, sequence.frames + 1):
        own = rows[rows[:, 0] == frame]
        corners = np.hstack([own[:, 2:4], own[:, 2:4] + own[:, 4:6]])
        detections = supervision.Detections(xyxy=corners, confidence=own[:, 6])
        start = time.thread_time()
        found = tracker.update(detections)
        seconds += time.thread_time() - start
        for box, track in zip(found.xyxy, found.tracker_id, strict=True):
            if track >= 0:
                tracks.append([frame, track + 1, *box[:2], *(box[2:] - box[:2]), 1, -1, -1, -1])
    write_rows(output, np.array(tracks))
    return Seconds(seconds)


def print_scores(work: Path, tracker: str, sequences: list[Sequence]) -> None:
    trackeval = importlib.import_module("trackeval")
    dataset = trackeval.datasets.MotChallenge2DBox(
        {
            "GT_FOLDER": str(work / "truth"),
            "TRACKERS_FOLDER": str(work),
            "TRACKERS_TO_EVAL": [tracker],
            "TRACKER_SUB_FOLDER": "",
            "SEQ_INFO": {sequence.name: sequence.frames for sequence in sequences},
            "SKIP_SPLIT_FOL": True,
            "PRINT_CONFIG": False,
        }
    )
    data = {
        sequence.name: dataset.get_preprocessed_seq_data(
            dataset.get_raw_seq_data(tracker, sequence.name), "pedestrian"
        )
        for sequence in sequences
    }
    metrics = {
        "HOTA": trackeval.metrics.HOTA(),
        "IDF1": trackeval.metrics.Identity({"PRINT_CONFIG": False}),
        "MOTA": trackeval.metrics.CLEAR({"PRINT_CONFIG": False}),
    }
    lines = dict.fromkeys([*data, "together"], "")
    for key, metric in metrics.items():
        results = {name: metric.eval_sequence(one) for name, one in data.items()}
        results["together"] = metric.combine_sequences(results)
        for name, result in results.items():
            lines[name] += f"  {key} {100 * np.mean(result[key]):.1f}"
    for name, line in lines.items():
        print(f"{tracker:<8}{name:<16}{line}")


def print_speed(tracker: str, sequences: list[Sequence], runs: list[list[Seconds]]) -> None:
    """Takes each sequence's fastest run."""
    frames = sum(sequence.frames for sequence in sequences)
    tracking = sum(min(run.tracking for run in own) for own in runs)
    command = sum(min(run.command for run in own) for own in runs)
    whole = f", {frames / command:,.0f} as a whole command" if command else ""
    print(f"{tracker:<8}{frames / tracking:,.0f} frames/s{whole}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each sequence")
    parser.add_argument("--saccade", default="build/saccade")
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--every", type=int, default=1, help="keep one frame in this many")
    parser.add_argument("--scale-scores", type=float, default=1, help="multiply every score")
    arguments = parser.parse_args()
    folders = sorted(path.parent for path in arguments.folder.glob("*/seqinfo.ini"))
    if not folders:
        parser.error(f"no folder in {arguments.folder} has a seqinfo.ini")
    if arguments.every < 1:
        parser.error("--every must be 1 or more")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        sequences = [prepare(one, work, arguments.every, arguments.scale_scores) for one in folders]
        runs = [
            [
                run_saccade(arguments.saccade, one, work / "saccade" / f"{one.name}.txt")
                for _ in range(REPEATS)
            ]
            for one in sequences
        ]
        print_scores(work, "saccade", sequences)
        print_speed("saccade", sequences, runs)
        if arguments.peer:
            runs = [
                [run_peer(one, work / "peer" / f"{one.name}.txt") for _ in range(REPEATS)]
                for one in sequences
            ]
            print_scores(work, "peer", sequences)
            print_speed("peer", sequences, runs)


if __name__ == "__main__":
    main()
