"""Reading Saccade's JSON Lines output."""

from pathlib import Path

from daemon import of_type
from daemon import parse_records as parse


def read(path):
    return parse(Path(path).read_text(encoding="utf-8"))


def frames(records, source=None):
    return of_type(records, "frame", source)
