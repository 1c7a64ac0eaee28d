"""Figures from a finished run's records, and from the farm's notes of what it sent."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxes import Detection, detections_of, have_partners
from camera.daemon import TimedDaemon
from camera.farm import Farm
from camera.stream import FPS
from daemon import Record

Figures = dict[str, Any]
Array = NDArray[Any]

OUTCOMES = ("analysed", "skipped", "dropped", "undecoded")
# A client that keeps up is, at its best moment, no more frames than this behind the wire.
LARGEST_LEAST_LAG = 10


@dataclass(frozen=True)
class Window:
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def holds(self, times: Array) -> Array:
        return (times >= self.start) & (times < self.end)


def camera_name(camera: int) -> str:
    return f"camera{camera}"


def percentiles(label: str, seconds: Array) -> Figures:
    if len(seconds) == 0:
        return {}
    points = {"p50": 50, "p99": 99, "max": 100}
    return {f"{label}, {key} ms": np.percentile(seconds, q) * 1000 for key, q in points.items()}


def _frame_numbers(farm: Farm, camera: int, frames: Array) -> Array | None:
    """The farm's number for each record. A source's `pts` counts from a keyframe, and of the
    keyframes only one has every frame leave just before it arrives."""
    numbers = np.flatnonzero(farm.sent[camera])
    if len(numbers) == 0 or len(frames) == 0:
        return None
    latest = numbers[np.searchsorted(farm.sent[camera, numbers], frames["arrived"]) - 1]
    steps = np.rint(frames["pts"] * FPS).astype(int)
    bound = int((latest - steps).min())
    for origin in range(bound, bound - LARGEST_LEAST_LAG - 1, -1):
        if origin >= numbers[0] and farm.stream.is_keyframe(origin):
            return np.asarray(origin + steps)
    return None


class Results:
    """Of the given cameras. One that has reconnected cannot be matched with what it sent."""

    def __init__(
        self, daemon: TimedDaemon, farm: Farm, window: Window, cameras: Iterable[int]
    ) -> None:
        self.daemon = daemon
        self.farm = farm
        self.window = window
        self.frames = daemon.frames()
        order = np.argsort(self.frames["source"], kind="stable")
        edges = np.searchsorted(self.frames["source"][order], np.arange(farm.cameras + 1))
        self.rows = {camera: order[edges[camera] : edges[camera + 1]] for camera in cameras}
        self.numbers = np.full(len(self.frames), -1)
        self.matched = []
        self.timed = np.zeros(len(self.frames), bool)
        for camera, rows in self.rows.items():
            self.timed[rows] = window.holds(self.frames["arrived"][rows])
            numbers = _frame_numbers(farm, camera, self.frames[rows])
            if daemon.connections[camera_name(camera)] == 1 and numbers is not None:
                self.numbers[rows] = numbers
                self.matched.append(camera)

    def latency(self) -> Figures:
        frames, numbers = self.frames[self.timed], self.numbers[self.timed]
        known = numbers >= 0
        sent = self.farm.sent[frames["source"][known].astype(int), numbers[known]]
        return {
            **percentiles("latency from arrival", frames["read"] - frames["arrived"]),
            **percentiles("latency from the wire", (frames["read"][known] - sent)[sent > 0]),
            "cameras not matched with the wire": len(self.rows) - len(self.matched),
        }

    def latency_over_time(self, parts: int = 6) -> Figures:
        frames = self.frames[self.timed]
        part = (frames["arrived"] - self.window.start) * parts // self.window.seconds
        delays = [(frames["read"] - frames["arrived"])[part == index] for index in range(parts)]
        worst = [np.percentile(some, 99) * 1000 if len(some) else None for some in delays]
        return {"p99 from arrival over time, ms": worst}

    def losses(self) -> Figures:
        """From gaps in the records, so that they owe nothing to the daemon's own counters."""
        dropped = undecoded = missing = 0
        for camera, rows in self.rows.items():
            timed = self.timed[rows][1:]
            decoded = np.diff(self.frames["frame"][rows])[timed]
            passed = np.rint(np.diff(self.frames["pts"][rows]) * FPS)[timed]
            dropped += int((decoded - 1).sum())
            undecoded += int((passed - decoded).sum())
            if camera in self.matched:
                sent = np.flatnonzero(self.window.holds(self.farm.sent[camera]))
                missing += len(np.setdiff1d(sent, self.numbers[rows]))
        return {
            "in the window: analysed": int(self.timed.sum()),
            "in the window: dropped": dropped,
            "in the window: undecoded": undecoded,
            "in the window: sent, but with no record": missing,
        }

    def shares(self) -> Figures:
        counts = np.array([self.timed[rows].sum() for rows in self.rows.values()])
        shares = counts / max(counts.mean(), 1e-9) * 100
        return {
            "least share, % of equal": shares.min(),
            "greatest share, % of equal": shares.max(),
            "cameras beyond 10% of equal": int((abs(shares - 100) > 10).sum()),
        }

    def pictures(self, reference: Sequence[Sequence[Detection]]) -> Figures:
        """The control compares with the wrong frame, to show what a wrong picture would score."""
        same, control = [], []
        for row, line in self.daemon.kept.items():
            if (number := self.numbers[row]) >= 0:
                found = detections_of(json.loads(line))
                same.append(agreement(reference[number % len(reference)], found))
                control.append(agreement(reference[(number + FPS // 2) % len(reference)], found))
        figures: Figures = {}
        for label, values in (("pictures", same), ("control", control)):
            shares = np.array([value for value in values if value is not None])
            figures[f"{label}: compared"] = len(shares)
            if len(shares):
                figures[f"{label}: boxes that agree, mean %"] = shares.mean() * 100
                figures[f"{label}: boxes that agree, worst %"] = shares.min() * 100
                figures[f"{label}: with under 75% agreeing"] = int((shares < 0.75).sum())
        return figures


def agreement(reference: Sequence[Detection], found: Sequence[Detection]) -> float | None:
    """The share of the reference's better half with a partner. Weaker boxes come and go with the
    batch size."""
    strong = reference[: (len(reference) + 1) // 2]
    return sum(have_partners(strong, found)) / len(strong) if strong else None


def totals(last_records: Mapping[str, Record], sources: int) -> Figures:
    counted = [record for record in last_records.values() if "received" in record]
    balanced = sum(r["received"] == sum(r[key] for key in OUTCOMES) for r in counted)
    sums = {f"in all: {key}": sum(r[key] for r in counted) for key in ("received", *OUTCOMES)}
    return {**sums, "sources whose counts do not add up": sources - balanced}
