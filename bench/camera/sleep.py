"""The footage and the figures of the `sleep` scenario."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from camera.daemon import TimedDaemon
from camera.figures import OUTCOMES, Figures, Window, percentiles
from camera.stream import Stream

SHARE_IN_VIEW = 0.1


def with_empty_stretch(stream: Stream, in_view: Sequence[bool]) -> Stream:
    """Repeats the groups of pictures before the first that has something in view."""
    first = in_view.index(True) if any(in_view) else 0
    empty = max(number for number in range(first + 1) if stream.is_keyframe(number))
    if empty == 0:
        raise RuntimeError(
            "the model must find nothing until the clip's second keyframe, and something later"
        )
    missing = sum(in_view) / SHARE_IN_VIEW - len(stream)
    return stream.with_start_repeated(empty, max(int(missing / empty), 0))


def sleep_figures(counts: Counter[str], daemon: TimedDaemon, window: Window) -> Figures:
    """`counts` are by how much the sources' metrics rose in the window."""
    figures: Figures = {
        f"in the window: {outcome}": counts[f"frames_{outcome}_total"]
        for outcome in ("received", *OUTCOMES)
    }
    received = max(counts["frames_received_total"], 1)
    figures["frames slept through, %"] = 100 * counts["frames_asleep_total"] / received
    figures["wakes"] = counts["wakes_total"]
    figures["wakes refused"] = counts["wakes_refused_total"]
    frames = daemon.frames()
    frames = frames[window.holds(frames["read"])]
    events = [(read, event) for read, event in daemon.events if window.start <= read < window.end]
    # An exit has the time at which its object was last seen.
    delays = [
        read - datetime.fromisoformat(event["time"]).timestamp()
        for read, event in events
        if event["kind"] != "exit"
    ]
    return {
        **figures,
        **percentiles("latency from arrival", frames["read"] - frames["arrived"]),
        **percentiles("delay of entries and crossings", np.array(delays)),
        "events": len(events),
    }
