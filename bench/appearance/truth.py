"""Who is where, and how well a run's track ids follow them."""

import itertools
from collections import Counter, defaultdict
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from boxes import iou

Box = tuple[float, ...]  # Left, top, right, bottom.
LEAST_IOU = 0.5
LASTING_FRAMES = 5


@dataclass
class Visit:
    """One stay in the picture. Whoever leaves and returns may get a new id."""

    person: str
    boxes: dict[int, Box]  # By frame, while they are in plain view.


@dataclass
class Score:
    swaps: int = 0  # An id passes from one person to another.
    lasting_swaps: int = 0  # Those left when an id's briefest stays with anyone are passed over.
    breaks: int = 0  # A person who had an id gets one that nobody has had.
    switches: int = 0  # A person's id changes, in either way: CLEAR's ID switches.
    agreeing: int = 0  # Boxes with the right id, when ids and visits are paired at their best.
    true_boxes: int = 0
    tracked_boxes: int = 0  # Those of the run that lie on a true one.

    def __add__(self, other: "Score") -> "Score":
        return Score(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def idf1(self) -> float:
        return 200 * self.agreeing / (self.true_boxes + self.tracked_boxes)


def vtest_visits() -> list[Visit]:
    visits = []
    for line in (Path(__file__).parent / "vtest.txt").read_text().splitlines():
        if not line.startswith("#"):
            person, *words = line.split()
            pairs = (word.split(":") for word in words)
            boxes = {int(frame): tuple(map(float, box.split(","))) for frame, box in pairs}
            visits.append(Visit(person, boxes))
    return visits


def _pair(visits: list[Visit], record: dict[str, Any]) -> dict[int, int]:
    """The track of each visit that has one in this frame, by the best overlaps first."""
    frame = record["frame"]
    candidates = [
        (iou(visit.boxes[frame], found["box"]), index, found["track"])
        for index, visit in enumerate(visits)
        if frame in visit.boxes
        for found in record["detections"]
        if "track" in found
    ]
    tracks: dict[int, int] = {}
    for overlap, index, track in sorted(candidates, reverse=True):
        if overlap >= LEAST_IOU and index not in tracks and track not in tracks.values():
            tracks[index] = track
    return tracks


def _most_agreeing(counts: list[Counter[int]]) -> int:
    """Gives each visit at most one track of its own. Few visits share any, so states stay few."""
    best: dict[frozenset[int], int] = {frozenset(): 0}
    for index, own in enumerate(counts):
        wanted_later = frozenset(track for later in counts[index + 1 :] for track in later)
        after: dict[frozenset[int], int] = defaultdict(int)
        for taken, total in best.items():
            for track in [None, *(own.keys() - taken)]:
                state = wanted_later & (taken | {track})
                after[state] = max(after[state], total + (0 if track is None else own[track]))
        best = after
    return max(best.values())


def _lasting_swaps(holders: list[tuple[int, str]]) -> int:
    """Takes one track's frames, each with the person whom it was on."""
    stays = (list(stay) for _, stay in itertools.groupby(holders, lambda holder: holder[1]))
    people = [stay[0][1] for stay in stays if stay[-1][0] - stay[0][0] >= LASTING_FRAMES]
    return sum(first != second for first, second in itertools.pairwise(people))


def score(visits: list[Visit], records: list[dict[str, Any]]) -> Score:
    result = Score()
    counts: list[Counter[int]] = [Counter() for _ in visits]
    holders: dict[int, list[tuple[int, str]]] = defaultdict(list)
    track_of: dict[int, int] = {}
    for record in records:
        result.true_boxes += sum(record["frame"] in visit.boxes for visit in visits)
        for index, track in _pair(visits, record).items():
            person = visits[index].person
            switched = track_of.get(index, track) != track
            result.swaps += track in holders and holders[track][-1][1] != person
            result.breaks += switched and track not in holders
            result.switches += switched
            result.tracked_boxes += 1
            holders[track].append((record["frame"], person))
            track_of[index] = track
            counts[index][track] += 1
    result.lasting_swaps = sum(map(_lasting_swaps, holders.values()))
    result.agreeing = _most_agreeing(counts)
    return result
