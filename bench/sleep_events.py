"""Compares a camera's events with `sleep` and without, and times the first after each sleep.

Each video is encoded as a camera would: at a constant and at a variable bit rate, with keyframes 2
seconds apart. Prints one JSON object for each encoding. See bench/README.md.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from daemon import Daemon, Record, of_type
from processes import words

KEYFRAME_SECONDS = 2
BITS_PER_PIXEL = 0.1
TOLERANCE = 0.2  # Seconds by which an event may move and still be the same.
IDENTITY = ("kind", "rule", "label", "direction", "reason")


def _column(name: str, left: float, right: float) -> Record:
    return {"name": name, "points": [[left, 0], [right, 0], [right, 1], [left, 1]], "dwell": 5}


# They cover the picture, so that they suit any video.
RULES = {
    "zones": [_column("left", 0, 0.35), _column("centre", 0.35, 0.65), _column("right", 0.65, 1)],
    "lines": [
        {"name": "upright", "from": [0.5, 0], "to": [0.5, 1]},
        {"name": "level", "from": [0, 0.6], "to": [1, 0.6]},
        {"name": "low", "from": [0, 0.9], "to": [1, 0.9]},
    ],
}


class Clip(NamedTuple):
    path: Path
    frames: int


def encode(video: Path, rate: str, folder: Path) -> Clip:
    entries = "stream=width,height,r_frame_rate,nb_read_packets"
    probe = words("ffprobe", "-v", "error", "-select_streams", "v:0", "-count_packets")
    probe += words("-show_entries", entries, "-of", "json", video)
    stream = json.loads(subprocess.run(probe, capture_output=True, check=True).stdout)["streams"][0]
    fps = float(Fraction(stream["r_frame_rate"]))
    bits = round(BITS_PER_PIXEL * stream["width"] * stream["height"] * fps)
    control = {
        "constant": words("-b:v", bits, "-maxrate", bits, "-bufsize", bits, "-nal-hrd", "cbr"),
        "variable": words("-crf", 23),
    }
    path = folder / f"{video.stem}-{rate}.mkv"
    command = words("ffmpeg", "-nostdin", "-v", "error", "-y", "-i", video, "-an")
    command += words("-c:v", "libx264", "-preset", "veryfast", "-tune", "zerolatency")
    command += words("-threads", 1, "-g", round(KEYFRAME_SECONDS * fps), "-sc_threshold", 0)
    subprocess.run([*command, "-pix_fmt", "yuv420p", *control[rate], path], check=True)
    return Clip(path, int(stream["nb_read_packets"]))


class Pass(NamedTuple):
    records: list[Record]  # Each with the time at which it was `read`.
    wakes: int


def play(options: argparse.Namespace, clip: Clip, sleep: bool, realtime: bool) -> Pass:
    source = {"name": "camera", "url": clip.path, "loop": True, **RULES}
    command = words(options.saccade, "run", "--model", options.model, "--device", options.device)
    command += [f"--set={each}" for each in options.set]
    config = {"sources": [source | {"sleep": sleep, "realtime": realtime}]}
    daemon = Daemon(command, clip.path.with_suffix(""), config).start(ready=False, piped=True)
    records: list[Record] = []
    try:
        for line in daemon.process.stdout or ():
            record = json.loads(line) | {"read": time.time()}
            if record["type"] == "frame" and record["frame"] >= clip.frames:
                return Pass(records, daemon.get("/api/v1/sources/camera").json()["wakes"])
            records.append(record)
    finally:
        daemon.kill()
    raise RuntimeError(f"saccade ended early\n{daemon.log[-2000:]}")


def count_partners(wanted: Sequence[Record], given: Sequence[Record], tolerance: float) -> int:
    left = list(given)
    for event in wanted:
        alike = [one for one in left if all(one.get(key) == event.get(key) for key in IDENTITY)]
        nearest = min(alike, key=lambda one: abs(one["pts"] - event["pts"]), default=None)
        if nearest and abs(nearest["pts"] - event["pts"]) <= tolerance:
            left.remove(nearest)
    return len(given) - len(left)


def compare_events(options: argparse.Namespace, clip: Clip) -> Record:
    awake, asleep = (play(options, clip, sleep, realtime=False) for sleep in (False, True))
    wanted, given = of_type(awake.records, "event"), of_type(asleep.records, "event")
    return {
        "without": len(wanted),
        "with": len(given),
        "same": count_partners(wanted, given, TOLERANCE),
        "on_the_same_frame": count_partners(wanted, given, 1e-3),
        "frames": clip.frames,
        # Waking decodes the keyframe before again, and perhaps the one that caused it.
        "decoded_at_most": len(of_type(asleep.records, "frame")) + 2 * asleep.wakes,
        "wakes": asleep.wakes,
    }


def first_delays(records: Sequence[Record]) -> Iterator[float]:
    """For the first event after each sleep: from its frame's arrival until it was read."""
    frame: Record | None = None
    has_slept = True
    for record in records:
        if record["type"] == "frame":
            has_slept |= frame is not None and record["frame"] > frame["frame"] + 1
            frame = record
        elif record["type"] == "event" and frame and has_slept:
            has_slept = False
            yield record["read"] - datetime.fromisoformat(frame["time"]).timestamp()


def measure_delay(options: argparse.Namespace, clip: Clip) -> Record:
    delays = list(first_delays(play(options, clip, sleep=True, realtime=True).records))
    if not delays:
        return {"events": 0}
    median, longest = round(statistics.median(delays), 3), round(max(delays), 3)
    return {"events": len(delays), "median_s": median, "longest_s": longest}


def main() -> None:
    parts = {"events": compare_events, "delay": measure_delay}
    rates = ["constant", "variable"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--model", default="yolox-s", help="a trained one")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rates", nargs="+", choices=rates, default=rates)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--saccade", default="build/saccade")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for video in options.videos:
            for rate in options.rates:
                clip = encode(video, rate, Path(folder))
                figures = {part: parts[part](options, clip) for part in options.parts}
                print(json.dumps({"video": video.name, "rate": rate, **figures}), flush=True)


if __name__ == "__main__":
    main()
