"""Exports made by the `ultralytics` package, with the boxes that it finds with them."""

import copy
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ultralytics
from ultralytics.data.augment import LetterBox
from ultralytics.utils import ROOT, YAML

from exports.case import Case, detections, package, pictures_in, stretched
from exports.seeding import QUERY_HEADS, passing, seed, spread

SIZE = (640, 640)
NMS_IOU = 0.45

DISTANCE_BINS = {r"\.(one2one_)?cv2\.\d\.2$": spread([-0.4 * n for n in range(16)] * 4, 1.0)}
DISTANCES = {r"\.(one2one_)?cv2\.\d\.2$": spread(3.0, 0.5)}
CLASSES = {r"\.(one2one_)?cv3\.\d\.2$": passing(15)}
# Keypoints, the weights of masks, or angles.
EXTRAS = {r"\.(one2one_)?cv4(\.\d\.2|_kpts\.\d)$": spread(0.0, 1.0)}
# Each of six layers moves where the next one samples, which would multiply rounding errors.
DEEP_DECODER = QUERY_HEADS | {r"cross_attn\.output_proj$": spread(0.0, 0.03)}


@functools.lru_cache(maxsize=1)
def seeded(layers: str, folder: Path) -> Any:
    pictures = list(pictures_in(folder).values())
    if layers.startswith("rtdetr"):
        model, heads, shift = ultralytics.RTDETR(f"{layers}.yaml"), DEEP_DECODER, 0.4
    else:
        model, shift = ultralytics.YOLO(f"{layers}.yaml"), 1
        heads = CLASSES | (DISTANCES if layers.startswith("yolo26") else DISTANCE_BINS)
        pictures = [LetterBox(SIZE)(image=picture) for picture in pictures]
    if model.task != "classify":
        extras = {} if model.task == "detect" else EXTRAS
        seed(model.model, stretched(pictures, SIZE, "unit"), heads | extras, shift)
    if model.task in ("detect", "segment"):
        model.model.names = YAML.load(ROOT / "cfg/datasets/coco.yaml")["names"]
    return model


def _write(path: Path, layers: str, options: dict[str, Any]) -> Any:
    model = copy.deepcopy(seeded(layers, path.parent))
    # The export is named after the checkpoint.
    model.model.pt_path = str(path.with_suffix(".pt"))
    model.export(format="onnx", **options)
    return model


def describe(path: Path, kind: Any = ultralytics.YOLO, size: tuple[int, int] = SIZE) -> Case:
    """Runs a detector's file through the package's own predictor."""
    predictor = kind(str(path))
    boxes = {}
    for name, picture in pictures_in(path.parent).items():
        # Without `rect`, an open size is padded to `imgsz` as a fixed one is.
        found = predictor.predict(
            picture, imgsz=size[::-1], rect=False, iou=NMS_IOU, retina_masks=True
        )[0]
        rows = found.boxes if found.obb is None else found.obb
        parts = {"keypoints": found.keypoints, "mask": found.masks}
        extras = {key: part.data for key, part in parts.items() if part is not None}
        if found.obb is not None:
            extras["corners"] = found.obb.xyxyxyxy
        boxes[name] = detections(rows.cls, rows.conf, rows.xyxy, **extras)
    ranked = kind is ultralytics.RTDETR or predictor.predictor.model.end2end
    return Case(package("ultralytics"), size, "unit", ranked=ranked, boxes=boxes)


def detector(layers: str, **options: Any) -> Callable[[Path], Case]:
    def export(path: Path) -> Case:
        height, width = options.get("imgsz", SIZE)
        return describe(path, type(_write(path, layers, options)), (width, height))

    return export


def refused(layers: str, refusal: str, **options: Any) -> Callable[[Path], Case]:
    def export(path: Path) -> Case:
        _write(path, layers, options)
        return Case(package("ultralytics"), SIZE, "unit", refusal=refusal)

    return export


EXPORTS = {
    "yolov8n": detector("yolov8n"),
    "yolov8n-dynamic": detector("yolov8n", dynamic=True),
    "yolov8n-fp16": detector("yolov8n", quantize=16),
    "yolov8n-opset11": detector("yolov8n", opset=11),
    "yolov8n-unsimplified": detector("yolov8n", simplify=False),
    "yolov8n-640x384": detector("yolov8n", imgsz=(384, 640)),
    "yolov8n-nms": detector("yolov8n", nms=True, iou=NMS_IOU),
    "yolov9t": detector("yolov9t"),
    "yolo11n": detector("yolo11n"),
    "yolo11n-dynamic": detector("yolo11n", dynamic=True),
    "yolo11n-fp16": detector("yolo11n", quantize=16),
    "yolo11n-opset11": detector("yolo11n", opset=11),
    "yolo11n-opset20": detector("yolo11n", opset=20),
    "yolo11s": detector("yolo11s"),
    "yolo12n": detector("yolo12n"),
    "yolo12n-dynamic": detector("yolo12n", dynamic=True),
    "yolov5nu": detector("yolov5n"),
    "yolov10n": detector("yolov10n"),
    "yolov10n-end2end": detector("yolov10n", nms=False),
    "yolo26n": detector("yolo26n"),
    "yolo26n-end2end": detector("yolo26n", nms=False),
    "yolo26n-end2end-dynamic": detector("yolo26n", nms=False, dynamic=True),
    "yolo26n-end2end-fp16": detector("yolo26n", nms=False, quantize=16),
    "yolo26n-end2end-opset11": detector("yolo26n", nms=False, opset=11),
    "yolo26n-end2end-unsimplified": detector("yolo26n", nms=False, simplify=False),
    "yolov8n-pose": detector("yolov8n-pose"),
    "yolo11n-pose": detector("yolo11n-pose"),
    "yolo11n-pose-dynamic": detector("yolo11n-pose", dynamic=True),
    "yolo11n-pose-fp16": detector("yolo11n-pose", quantize=16),
    "yolo11s-pose": detector("yolo11s-pose"),
    "yolo26n-pose": detector("yolo26n-pose"),
    "yolo26n-pose-end2end": detector("yolo26n-pose", nms=False),
    "yolo26n-pose-end2end-dynamic": detector("yolo26n-pose", nms=False, dynamic=True),
    "rtdetr-l-ultralytics": detector("rtdetr-l"),
    "yolov8n-seg": detector("yolov8n-seg"),
    "yolo11n-seg": detector("yolo11n-seg"),
    "yolo11n-seg-dynamic": detector("yolo11n-seg", dynamic=True),
    "yolo11s-seg": detector("yolo11s-seg"),
    "yolo26n-seg": detector("yolo26n-seg"),
    "yolo26n-seg-end2end": detector("yolo26n-seg", nms=False),
    "yolov8n-obb": detector("yolov8n-obb"),
    "yolo11n-obb": detector("yolo11n-obb"),
    "yolo26n-obb": detector("yolo26n-obb"),
    "yolo26n-obb-end2end": detector("yolo26n-obb", nms=False),
    "yolo11n-cls": refused("yolo11n-cls", "classif", imgsz=224),
}
