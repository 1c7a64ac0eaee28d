"""What networks and the pipeline give. The names are those of the JSON records."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from saccade import _native

Box = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Attribute:
    """A second stage's answer. Fields that its task does not give are empty."""

    label: str
    class_id: int
    score: float
    text: str
    box: Box | None
    vector: NDArray[np.float32] | None
    labels: dict[str, float]


def _attributes(answers: dict[str, dict[str, Any]]) -> dict[str, Attribute]:
    return {name: Attribute(**fields) for name, fields in answers.items()}


@dataclass(frozen=True, eq=False)
class Event:
    """What a zone or a line saw. `time` is in seconds since 1970."""

    kind: Literal["enter", "exit", "dwell", "cross", "crowd", "clear"]
    id: str
    source: str
    rule: str
    track: int
    label: str
    box: Box
    pts: float
    time: float
    duration: float
    direction: Literal["in", "out", ""]
    reason: str
    count: int
    speed: float | None
    picture: str
    clip: str
    clip_offset: float | None
    attributes: dict[str, Attribute]


class Result:
    """The N objects in one picture, best first, in its pixels.

    `keypoints`, `masks` and `corners` are None when there are objects without them.
    """

    def __init__(self, objects: _native.Objects):
        self._objects = objects

    def __len__(self) -> int:
        return len(self._objects)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.width}x{self.height} with {self.labels}>"

    @property
    def width(self) -> int:
        return self._objects.width

    @property
    def height(self) -> int:
        return self._objects.height

    @cached_property
    def boxes(self) -> NDArray[np.float32]:
        """(N, 4): left, top, right and bottom."""
        return self._objects.boxes()

    @cached_property
    def scores(self) -> NDArray[np.float32]:
        return self._objects.scores()

    @cached_property
    def classes(self) -> NDArray[np.int64]:
        return self._objects.classes()

    @cached_property
    def labels(self) -> list[str]:
        return self._objects.labels()

    @cached_property
    def keypoints(self) -> NDArray[np.float32] | None:
        """(N, points, 3): x, y and score."""
        return self._objects.keypoints()

    @cached_property
    def masks(self) -> NDArray[np.bool_] | None:
        """(N, height, width)."""
        return self._objects.masks()

    @cached_property
    def corners(self) -> NDArray[np.float32] | None:
        """(N, 4, 2): those of oriented boxes."""
        return self._objects.corners()

    def to_supervision(self) -> Any:
        """A `supervision.Detections`. That package must be installed."""
        import supervision

        data: dict[str, Any] = {"class_name": np.array(self.labels, str)}
        if len(self) > 0 and self.corners is not None:
            data["xyxyxyxy"] = self.corners
        return supervision.Detections(
            xyxy=self.boxes,
            mask=self.masks if len(self) > 0 else None,
            confidence=self.scores,
            class_id=self.classes,
            tracker_id=self._tracker_ids(),
            data=data,
        )

    def _tracker_ids(self) -> NDArray[np.int64] | None:
        return None


class Frame(Result):
    """A frame of `run`. `pts` is in seconds since its source's first, and `time` since 1970."""

    def __init__(
        self,
        objects: _native.Objects,
        source: str,
        tags: dict[str, str],
        index: int,
        pts: float,
        time: float | None,
        still: bool,
        events: list[dict[str, Any]],
    ):
        super().__init__(objects)
        self.source = source
        self.tags = tags
        self.index = index
        self.pts = pts
        self.time = time
        self.still = still
        self.events = [
            Event(**{**fields, "attributes": _attributes(fields["attributes"])})
            for fields in events
        ]

    @cached_property
    def tracks(self) -> NDArray[np.int64]:
        """Each object's track, or 0 while it has none."""
        return self._objects.tracks()

    @cached_property
    def stationary(self) -> NDArray[np.bool_]:
        return self._objects.stationary()

    @cached_property
    def speeds(self) -> NDArray[np.float32]:
        """In metres a second, or NaN. They need the source's `ground`."""
        return self._objects.speeds()

    @cached_property
    def attributes(self) -> list[dict[str, Attribute]]:
        """For each object, the second stages' answers by their names."""
        return [_attributes(answers) for answers in self._objects.attributes()]

    def _tracker_ids(self) -> NDArray[np.int64]:
        # Its trackers mark an object that has no track with -1.
        return np.where(self.tracks > 0, self.tracks, -1)
