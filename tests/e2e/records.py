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


def _refuse(word):
    raise ValueError(f"{word} is not JSON")
