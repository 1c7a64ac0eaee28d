"""What is known about an exported file. It is kept beside the file, as NAME.json."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
import onnxruntime

from boxes import Detection
from reference import IMAGENET_DEVIATION, IMAGENET_MEAN, UNUSED_COCO_IDS, Array, read_frames

# What a network takes: BGR from 0 to 255, RGB from 0 to 1, from -1 to 1, or by ImageNet's figures.
Pixels = Literal["bytes", "unit", "signed", "imagenet"]


@dataclass(frozen=True)
class Case:
    package: str
    size: tuple[int, int]  # Width and height.
    pixels: Pixels
    trained: bool = False
    # A TopK picks the rows of its outputs, so rounding can change their order.
    ranked: bool = False
    confidence: float = 0.25
    # What the makers' postprocessing finds in each picture. A classifier has none.
    boxes: dict[str, list[Detection]] = field(default_factory=dict)
    # For a file that is no detector of Saccade's: a pattern that the refusal must hold.
    refusal: str | None = None

    def save(self, model: Path) -> None:
        model.with_suffix(".json").write_text(json.dumps(asdict(self)) + "\n")

    @staticmethod
    def load(model: Path) -> "Case":
        fields = json.loads(model.with_suffix(".json").read_text())
        fields["size"] = tuple(fields["size"])
        fields["boxes"] = {
            name: [Detection(**item) for item in items] for name, items in fields["boxes"].items()
        }
        return Case(**fields)


def package(name: str) -> str:
    return f"{name} {metadata.version(name)}"


def runs_of(bitmap: Any) -> list[int]:
    pixels = np.asarray(bitmap, bool).squeeze().ravel("F")
    edges = np.flatnonzero(np.diff(pixels, prepend=False))
    return [int(run) for run in np.diff([0, *edges, pixels.size])]


def bitmap_of(runs: Sequence[int]) -> Array:
    """Column after column, in one row."""
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs)


def detections(classes: Any, scores: Any, boxes: Any, **extras: Any) -> list[Detection]:
    """From arrays or tensors. The extras are keypoints, corners, or a bitmap as `mask`."""
    lists: dict[str, list[Any]] = {
        name: [runs_of(each) if name == "mask" else each.tolist() for each in values]
        for name, values in extras.items()
    }
    return [
        Detection(
            int(class_id),
            float(scores[index]),
            boxes[index].tolist(),
            **{name: values[index] for name, values in lists.items()},
        )
        for index, class_id in enumerate(classes)
    ]


def without_coco_gaps(found: list[Detection]) -> list[Detection]:
    """COCO's 91 ids as the 80 classes that Saccade reports."""
    used = [coco_id for coco_id in range(91) if coco_id not in UNUSED_COCO_IDS]
    named = (item for item in found if item.class_id in used)
    return [replace(item, class_id=used.index(item.class_id)) for item in named]


def pictures_in(folder: Path) -> dict[str, Array]:
    """The BGR pictures that the folder's models were seeded and run on."""
    return {path.name: next(read_frames(path)) for path in sorted(folder.glob("pictures/*.bmp"))}


def stretched(pictures: Iterable[Array], size: Sequence[int], pixels: Pixels) -> Array:
    """BGR pictures as a batch for a network."""
    batch: Array = np.stack([cv2.resize(picture, size) for picture in pictures]).astype(np.float32)
    if pixels != "bytes":
        batch = batch[..., ::-1] / 255
    if pixels == "signed":
        batch = 2 * batch - 1
    if pixels == "imagenet":
        batch = (batch - IMAGENET_MEAN) / IMAGENET_DEVIATION
    return np.ascontiguousarray(batch.transpose(0, 3, 1, 2))


def open_session(model: Path | bytes, threads: int = 1) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def feed(session: Any, batch: Array) -> dict[str, Array]:
    """The pictures, and for any other input the sizes or the mask that go with them."""
    first, *others = session.get_inputs()
    inputs = {first.name: batch.astype(np.float16) if "float16" in first.type else batch}
    count, _, height, width = batch.shape
    for other in others:
        if len(other.shape) == 2:
            inputs[other.name] = np.array([[width, height]] * count, np.int64)
        else:
            sides = zip(other.shape[1:], (height, width), strict=True)
            shape = [side if isinstance(side, int) else whole for side, whole in sides]
            inputs[other.name] = np.ones([count, *shape], np.int64)
    return inputs
