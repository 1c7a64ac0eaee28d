"""Reading Saccade's JSON Lines output."""

import json
from pathlib import Path


def parse(text):
    """Every record in the text. A line that is not strict JSON fails the test."""
    lines = text.removesuffix("\n").split("\n") if text else []
    return [json.loads(line, parse_constant=_refuse) for line in lines]


def read(path):
    return parse(Path(path).read_text(encoding="utf-8"))


def of_type(records, kind, source=None):
    return [
        record
        for record in records
        if record["type"] == kind and (source is None or record.get("source") == str(source))
    ]


def frames(records, source=None):
    return of_type(records, "frame", source)


def iou(a, b):
    """Intersection over union of two boxes given as left, top, right, bottom."""
    width = max(0.0, min(a[2], b[2]) - max(a[0], b[0]))
    height = max(0.0, min(a[3], b[3]) - max(a[1], b[1]))
    shared = width * height
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return shared / union if union > 0 else 0.0


def _refuse(word):
    raise ValueError(f"{word} is not JSON")
