"""Exports made by the `rfdetr` package, with the boxes that its ONNX runner finds with them."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rfdetr import RFDETRNano
from rfdetr.export._onnx.inference import _run_inference

from exports.case import (
    Case,
    detections,
    open_session,
    package,
    pictures_in,
    stretched,
    without_coco_gaps,
)
from exports.seeding import QUERY_HEADS, seed

SIZE = (384, 384)


def nano(**options: Any) -> Callable[[Path], Case]:
    def export(path: Path) -> Case:
        pictures = pictures_in(path.parent)
        model = RFDETRNano(pretrain_weights=None, device="cpu")
        seed(model.model.model, stretched(pictures.values(), SIZE, "imagenet"), QUERY_HEADS)
        with tempfile.TemporaryDirectory() as folder:
            shutil.move(model.export(folder, verbose=False, **options), path)
        session = open_session(path)
        case = Case(package("rfdetr"), SIZE, "imagenet", ranked=True)
        for name in pictures:
            # COCO's last id is a class, which the runner would leave out as a background.
            found, _ = _run_inference(
                session, path.parent / "pictures" / name, case.confidence, background_class_id=None
            )
            boxes = detections(found.class_id, found.confidence, found.xyxy)
            case.boxes[name] = without_coco_gaps(boxes)
        return case

    return export


EXPORTS = {"rfdetr-nano": nano(), "rfdetr-nano-dynamic": nano(dynamic_batch=True)}
