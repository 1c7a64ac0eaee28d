"""The whole pipeline, on files and cameras."""

import os
import weakref
from collections.abc import Generator, Iterable

from saccade import _native
from saccade._settings import Path, configure
from saccade.results import Frame


def _frames(reader: _native.FrameReader) -> Generator[Frame, None, None]:
    try:
        while fields := reader.next():
            yield Frame(**fields)
    finally:
        reader.close()


def run(
    sources: Path | Iterable[Path] = (),
    model: Path | None = None,
    *,
    config: Path | None = None,
    **keys: object,
) -> Generator[Frame, None, None]:
    """The analysed frames of files, folders and cameras, in order for each.

    The keywords are a config's keys, such as `confidence`, `fps`, `lines` and `classifiers`. They
    beat those of the file `config`. While the loop is slow, files wait and cameras drop frames.
    When a source has failed, it raises RuntimeError after the others have ended.
    """
    listed = [sources] if isinstance(sources, str | bytes | os.PathLike) else list(sources)
    reader = _native.FrameReader(configure(config, model, listed, keys))
    frames = _frames(reader)
    # This also runs at exit, which the pipeline's threads must not outlive.
    weakref.finalize(frames, reader.close)
    return frames
