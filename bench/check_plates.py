"""Counts the number plates that are read rightly, with the plate detector first and after cars.

The folder has pictures and a labels.csv with the columns `file` and `text`. The letter O counts as
the digit 0, since plates do not tell them apart. Prints one JSON object.
"""

import argparse
import csv
import json
import sys
import tempfile
from pathlib import Path

from compare import Record, frame_records, program

ALPHABET = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_"
VEHICLES = ["car", "truck", "bus", "motorcycle"]
LEAST_SHARE = 0.93


def best_reading(frame: Record) -> str:
    """That of the likeliest plate in the picture."""
    readings = [
        (attributes.get("plate", found)["score"], attributes["number"]["text"])
        for found in frame["detections"]
        if "number" in (attributes := found.get("attributes", {}))
    ]
    return str(max(readings, default=(0, ""))[1])


def score(arguments: argparse.Namespace, config: Record, truth: dict[str, str]) -> Record:
    sources = [{"name": name, "url": arguments.pictures / name} for name in truth]
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump({**config, "sources": sources, "device": arguments.device}, file, default=str)
        file.flush()
        frames = frame_records(program(arguments.saccade)("run", "-c", file.name))
    read = {frame["source"]: best_reading(frame) for frame in frames}
    wrong = {
        name: {"is": text, "read": read[name]}
        for name, text in truth.items()
        if read[name].replace("O", "0") != text.replace("O", "0")
    }
    return {"right": len(truth) - len(wrong), "wrong": wrong}


def absolute(path: str) -> Path:
    return Path(path).absolute()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=absolute, help="a folder")
    parser.add_argument("detector", type=absolute, help="of plates")
    parser.add_argument("reader", type=absolute)
    parser.add_argument("--cars", type=absolute, required=True, help="a detector of COCO's classes")
    parser.add_argument("--alphabet", default=ALPHABET, help="empty for the reader's own")
    parser.add_argument("--saccade", type=Path, default=Path("build/saccade"))
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()

    with (arguments.pictures / "labels.csv").open(encoding="utf-8", newline="") as file:
        truth = {row["file"]: row["text"] for row in csv.DictReader(file)}
    reader = {"name": "number", "path": arguments.reader, "alphabet": arguments.alphabet or None}
    plates = {"name": "plate", "path": arguments.detector}
    configs = {
        "plates_first": {"model": {"path": arguments.detector}, "classifiers": [reader]},
        "cars_first": {
            "model": {"path": arguments.cars, "classes": VEHICLES},
            "classifiers": [plates, {**reader, "after": "plate"}],
        },
    }
    figures = {name: score(arguments, config, truth) for name, config in configs.items()}
    print(json.dumps({"plates": len(truth), **figures}))
    return 0 if all(each["right"] >= LEAST_SHARE * len(truth) for each in figures.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
