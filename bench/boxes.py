"""Pairs the boxes of two runs, for the checks, the benchmarks and the tests."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

PARTNER_IOU = 0.9
PARTNER_SCORE_GAP = 0.05


@dataclass(frozen=True)
class Detection:
    class_id: int
    score: float
    box: Sequence[float]
    keypoints: Sequence[Sequence[float]] = ()
    corners: Sequence[Sequence[float]] = ()
    mask: Sequence[int] = ()  # COCO's counts: runs down the columns, outside and inside by turns.


def mask_runs(compressed: str) -> list[int]:
    runs: list[int] = []
    for digits in re.findall("[P-o]*[0-O]", compressed):
        value = sum((ord(digit) - 48) % 32 << 5 * place for place, digit in enumerate(digits))
        if value >= 16 << 5 * (len(digits) - 1):
            value -= 1 << 5 * len(digits)
        runs.append(value + (runs[-2] if len(runs) > 2 else 0))
    return runs


def detections_of(record: dict[str, Any]) -> list[Detection]:
    return [
        Detection(
            item["class"],
            item["score"],
            item["box"],
            item.get("keypoints", ()),
            item.get("corners", ()),
            mask_runs(item["mask"]["counts"]) if "mask" in item else (),
        )
        for item in record["detections"]
    ]


def iou(a: Sequence[float], b: Sequence[float]) -> float:
    """Intersection over union of two boxes given as left, top, right, bottom."""
    width = max(0.0, min(a[2], b[2]) - max(a[0], b[0]))
    height = max(0.0, min(a[3], b[3]) - max(a[1], b[1]))
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - width * height
    return width * height / union if union > 0 else 0.0


def overlap(a: Detection, b: Detection) -> float:
    return iou(a.box, b.box)


def nearly_equal(a: Detection, b: Detection) -> bool:
    return abs(a.score - b.score) <= PARTNER_SCORE_GAP and overlap(a, b) >= PARTNER_IOU


def have_partners(
    boxes: Iterable[Detection],
    others: Iterable[Detection],
    alike: Callable[[Detection, Detection], bool] = nearly_equal,
    rank: Callable[[Detection, Detection], float] = overlap,
) -> list[bool]:
    """For each box in turn, whether it gets a partner of its own: of the others that have its class
    and are alike, the one that ranks highest."""
    free, answers = list(others), []
    for box in boxes:
        partners = [other for other in free if other.class_id == box.class_id and alike(box, other)]
        answers.append(bool(partners))
        if partners:
            free.remove(max(partners, key=lambda partner: rank(box, partner)))
    return answers
