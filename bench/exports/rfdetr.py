"""Exports made by the `rfdetr` package, with the boxes that its ONNX runner finds with them."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from rfdetr import RFDETRNano, RFDETRSegNano
from rfdetr.export._onnx.inference import _run_inference
from rfdetr.models.postprocess import PostProcess

from exports.case import (
    Case,
    detections,
    feed,
    open_session,
    package,
    pictures_in,
    stretched,
    without_coco_gaps,
)
from exports.seeding import QUERY_HEADS, seed

SIZE = (384, 384)
SEGMENTING_SIZE = (312, 312)


def _write(kind: Any, size: tuple[int, int], path: Path, options: dict[str, Any]) -> Any:
    model = kind(pretrain_weights=None, device="cpu")
    batch = stretched(pictures_in(path.parent).values(), size, "imagenet")
    seed(model.model.model, batch, QUERY_HEADS)
    with tempfile.TemporaryDirectory() as folder:
        shutil.move(model.export(folder, verbose=False, **options), path)
    return open_session(path)


def nano(**options: Any) -> Callable[[Path], Case]:
    def export(path: Path) -> Case:
        session = _write(RFDETRNano, SIZE, path, options)
        case = Case(package("rfdetr"), SIZE, "imagenet", ranked=True)
        for name in pictures_in(path.parent):
            # COCO's last id is a class, which the runner would leave out as a background.
            found, _ = _run_inference(
                session, path.parent / "pictures" / name, case.confidence, background_class_id=None
            )
            boxes = detections(found.class_id, found.confidence, found.xyxy)
            case.boxes[name] = without_coco_gaps(boxes)
        return case

    return export


def segmenting_nano(path: Path) -> Case:
    """The runner gives no masks, so the model's own postprocessing takes the file's outputs."""
    session = _write(RFDETRSegNano, SEGMENTING_SIZE, path, {})
    case = Case(package("rfdetr"), SEGMENTING_SIZE, "imagenet", ranked=True)
    for name, picture in pictures_in(path.parent).items():
        batch = stretched([picture], case.size, case.pixels)
        outputs = map(
            torch.from_numpy, session.run(["dets", "labels", "masks"], feed(session, batch))
        )
        named = dict(zip(["pred_boxes", "pred_logits", "pred_masks"], outputs, strict=True))
        (found,) = PostProcess()(
            named, torch.tensor([picture.shape[:2]]), score_threshold=case.confidence
        )
        boxes = detections(found["labels"], found["scores"], found["boxes"], mask=found["masks"])
        case.boxes[name] = without_coco_gaps(boxes)
    return case


EXPORTS = {
    "rfdetr-nano": nano(),
    "rfdetr-nano-dynamic": nano(dynamic_batch=True),
    "rfdetr-seg-nano": segmenting_nano,
}
