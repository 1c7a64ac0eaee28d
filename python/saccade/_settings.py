"""From keyword arguments to a config, which the library checks."""

import datetime
import json
import os
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from saccade import _native

Path = str | os.PathLike[str]


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, datetime.datetime):
        return value.isoformat()
    raise TypeError(f"a setting cannot be a {type(value).__name__}")


def _values(keys: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """A section is set key by key, so that the rest of the file's section stays."""
    sections = ("evidence", "history", "log", "pipeline", "privacy", "source_defaults", "tracker")
    for key, value in keys.items():
        if key in sections and isinstance(value, Mapping):
            yield from _values({f"{key}.{inner}": each for inner, each in value.items()})
        elif value is not None:
            yield key, json.dumps(value, default=_plain, ensure_ascii=False)


def configure(
    file: Path | None, model: Path | None, sources: Sequence[Path], keys: Mapping[str, object]
) -> _native.Configuration:
    return _native.Configuration.of(
        None if file is None else os.fsencode(file),
        None if model is None else os.fsencode(model),
        [os.fsencode(source) for source in sources],
        list(_values(keys)),
    )
