"""Scores the counts of lines with `saccade replay`, on sequences in MOTChallenge's layout.

Ten lines are applied to the true tracks, and to Saccade's tracks of the sequence's detections. A
crossing is found when one of the same line and direction lies within a second of it, with a box
that overlaps its own. It also times the command on records that are made of those detections.
"""

import argparse
import configparser
import json
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from score_tracks import REPEATS, child_seconds, read_rows

Event = dict[str, Any]
LINES = [
    *({"name": f"x{x}", "from": [x / 8, 0], "to": [x / 8, 1]} for x in range(1, 8)),
    *({"name": f"y{y}", "from": [0, y / 10], "to": [1, y / 10]} for y in (6, 7, 8)),
]
TIMED_FRAMES = 100_000


def replay(program: str, config: Path, *arguments: str | Path) -> list[Event]:
    command = [program, "replay", "-c", config, *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        raise SystemExit(result.stderr)
    records = map(json.loads, result.stdout.splitlines())
    return [record for record in records if record["type"] == "event"]


def count_of(event: Event) -> tuple[str, str]:
    return event["rule"], event["direction"]


def may_be_one(true: Event, counted: Event) -> bool:
    first, second = true["box"], counted["box"]
    meet = all(first[at] < second[at + 2] and second[at] < first[at + 2] for at in (0, 1))
    return meet and count_of(true) == count_of(counted) and abs(true["pts"] - counted["pts"]) <= 1


def score(truth: list[Event], counted: list[Event]) -> Counter[str]:
    left = list(counted)
    for true in truth:
        if near := [
            (abs(e["pts"] - true["pts"]), at) for at, e in enumerate(left) if may_be_one(true, e)
        ]:
            del left[min(near)[1]]
    surplus = Counter(map(count_of, counted))
    surplus.subtract(map(count_of, truth))
    off = sum(map(abs, surplus.values()))
    return Counter(true=len(truth), counted=len(counted), found=len(counted) - len(left), off=off)


def print_scores(name: str, scores: Counter[str]) -> None:
    true, counted = max(scores["true"], 1), max(scores["counted"], 1)
    print(
        f"{name:<16} true {scores['true']}  counted {scores['counted']}"
        f"  recall {scores['found'] / true:.1%}  precision {scores['found'] / counted:.1%}"
        f"  error of the counts {scores['off'] / true:.1%}"
    )


def as_records(program: str, folder: Path, info: configparser.SectionProxy, work: Path) -> str:
    """The sequence's frames, as a run would have saved them."""
    tracks = work / f"{folder.name}.txt"
    command = [program, "track", folder / "det/det.txt", "--fps", info["frameRate"], "-o", tracks]
    subprocess.run(command, check=True, capture_output=True)  # type: ignore[arg-type]
    frames = defaultdict(list)
    for frame, track, left, top, width, height, confidence in read_rows(tracks)[:, :7].tolist():
        box = [round(edge, 1) for edge in (left, top, left + width, top + height)]
        detection = {"label": "person", "class": 0, "score": round(confidence, 4), "box": box}
        frames[int(frame) - 1].append({**detection, "track": int(track)})
    size = {"width": int(info["imWidth"]), "height": int(info["imHeight"])}
    lines = []
    for frame in range(int(info["seqLength"])):
        pts = round(frame / float(info["frameRate"]), 6)
        record = {"type": "frame", "source": "mot", "frame": frame, "pts": pts, **size}
        lines.append(json.dumps({**record, "detections": frames[frame]}, separators=(",", ":")))
    return "\n".join(lines) + "\n"


def print_speed(program: str, config: Path, records: str, work: Path) -> None:
    """Of the whole command, in processor time, at its fastest."""
    records *= TIMED_FRAMES // records.count("\n") + 1
    (work / "records.jsonl").write_text(records)
    frames = records.count("\n")
    print(f"{frames} frames with {records.count('box') / frames:.1f} boxes each:")
    for name, more in (("saved tracks", []), ("--retrack", ["--retrack"])):
        seconds = []
        for _ in range(REPEATS):
            before = child_seconds()
            replay(program, config, work / "records.jsonl", *more)
            seconds.append(child_seconds() - before)
        print(f"{name:<16} {frames / min(seconds):,.0f} frames/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each sequence")
    parser.add_argument("--saccade", default="build/saccade")
    arguments = parser.parse_args()
    folders = sorted(path.parent for path in arguments.folder.glob("*/seqinfo.ini"))
    if not folders:
        parser.error(f"no folder in {arguments.folder} has a seqinfo.ini")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        config = work / "lines.yaml"
        config.write_text(json.dumps({"source_defaults": {"lines": LINES}}))
        together: Counter[str] = Counter()
        records = ""
        for folder in folders:
            sections = configparser.ConfigParser()
            sections.read(folder / "seqinfo.ini", encoding="utf-8-sig")
            info = sections["Sequence"]
            video = ["--size", f"{info['imWidth']}x{info['imHeight']}", "--fps", info["frameRate"]]
            truth = replay(arguments.saccade, config, folder / "gt/gt.txt", *video)
            scores = score(truth, replay(arguments.saccade, config, folder / "det/det.txt", *video))
            print_scores(folder.name, scores)
            together += scores
            records += as_records(arguments.saccade, folder, info, work)
        print_scores("together", together)
        print_speed(arguments.saccade, config, records, work)


if __name__ == "__main__":
    main()
