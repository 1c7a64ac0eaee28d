"""A detector made of OpenCV and ONNX Runtime, which shares no code with Saccade."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper

from boxes import Detection

Array = NDArray[Any]

STRIDES = (8, 16, 32)
PADDING = 114
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
# DETR scores all 91 of COCO's ids. These have no class.
UNUSED_COCO_IDS = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
PICTURE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png")


@dataclass(frozen=True)
class Placement:
    """Where a picture lies in the network's input."""

    scale_x: float
    scale_y: float
    left: int
    top: int
    picture_width: int
    picture_height: int

    def to_picture(self, boxes: Array) -> Array:
        moved = (boxes - [self.left, self.top] * 2) / ([self.scale_x, self.scale_y] * 2)
        return np.asarray(np.clip(moved, 0, [self.picture_width, self.picture_height] * 2))


@dataclass(frozen=True)
class Conventions:
    """How a family of detectors takes pictures and gives boxes."""

    family: str
    width: int
    height: int

    @staticmethod
    def of(model: onnx.ModelProto) -> "Conventions":
        height, width = dimensions(model.graph.input[0])[2:]
        if any(output.name == "pred_boxes" for output in model.graph.output):
            return Conventions("detr", width, height)
        cells = sum((width // stride) * (height // stride) for stride in STRIDES)
        family = "yolox" if dimensions(model.graph.output[0])[1] == cells else "yolov5"
        return Conventions(family, width, height)

    def prepare(self, picture: Array) -> tuple[Array, Placement]:
        """The network's input for a BGR picture."""
        rows, columns = picture.shape[:2]
        if self.family == "detr":
            placement = Placement(self.width / columns, self.height / rows, 0, 0, columns, rows)
            stretched = cv2.resize(picture, (self.width, self.height))[..., ::-1]
            pixels = (stretched / np.float32(255) - IMAGENET_MEAN) / IMAGENET_DEVIATION
        else:
            pixels, placement = self._letterbox(picture)
            if self.family == "yolov5":
                pixels = pixels[..., ::-1] / np.float32(255)
        return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32), placement

    def _letterbox(self, picture: Array) -> tuple[Array, Placement]:
        rows, columns = picture.shape[:2]
        scale = min(self.width / columns, self.height / rows)
        if self.family == "yolov5":
            width, height = round(columns * scale), round(rows * scale)
            left, top = (self.width - width) // 2, (self.height - height) // 2
        else:
            width, height = int(columns * scale), int(rows * scale)
            left, top = 0, 0
        canvas = np.full((self.height, self.width, 3), PADDING, np.uint8)
        canvas[top : top + height, left : left + width] = cv2.resize(picture, (width, height))
        return canvas, Placement(scale, scale, left, top, columns, rows)

    def decode(
        self, outputs: Sequence[Array], placement: Placement, confidence: float, iou: float
    ) -> list[Detection]:
        centred, probabilities = self._candidates(outputs)
        classes, scores = probabilities.argmax(1), probabilities.max(1)
        corners = np.hstack([centred[:, :2] + sign * centred[:, 2:] / 2 for sign in (-1, 1)])
        kept = np.flatnonzero(scores >= confidence)
        if self.family != "detr":
            kept = kept[_suppress(corners[kept], scores[kept], classes[kept], iou)]
        return [
            Detection(int(classes[row]), float(scores[row]), box.tolist())
            for row, box in zip(kept, placement.to_picture(corners[kept]), strict=True)
        ]

    def _candidates(self, outputs: Sequence[Array]) -> tuple[Array, Array]:
        """Each row's centre and size in input pixels, and its probability for each class."""
        rows = outputs[0][0]
        if self.family == "detr":
            probabilities = np.delete(softmax(rows)[:, :-1], UNUSED_COCO_IDS, 1)
            return outputs[1][0] * ([self.width, self.height] * 2), probabilities
        boxes = rows[:, :4]
        if self.family == "yolox":
            grid = np.array(
                [
                    (x, y, stride)
                    for stride in STRIDES
                    for y in range(self.height // stride)
                    for x in range(self.width // stride)
                ]
            )
            boxes = np.hstack([boxes[:, :2] + grid[:, :2], np.exp(boxes[:, 2:])]) * grid[:, 2:]
        return boxes, rows[:, 4:5] * rows[:, 5:]


def _suppress(corners: Array, scores: Array, classes: Array, iou: float) -> Array:
    sized = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
    kept = cv2.dnn.NMSBoxesBatched(sized.tolist(), scores.tolist(), classes.tolist(), 0, iou)
    return np.asarray(kept, np.int64)


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def dimensions(value: onnx.ValueInfoProto) -> list[int]:
    return [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]


def widen(model: onnx.ModelProto) -> bool:
    """Turns an FP16 model into FP32 in place, and says whether there was anything to turn."""
    graph = model.graph
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    tensors = [*graph.initializer, *(attribute.t for attribute in attributes)]
    narrow = [tensor for tensor in tensors if tensor.data_type == TensorProto.FLOAT16]
    for tensor in narrow:
        values = numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT
    for value in [*graph.input, *graph.output, *graph.value_info]:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    return bool(narrow)


class Network:
    """An ONNX model on ONNX Runtime's CPU provider, with FP32 in and out."""

    def __init__(self, model: onnx.ModelProto, threads: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        self._input = self._session.get_inputs()[0]

    def __call__(self, tensor: Array) -> list[Array]:
        if self._input.type == "tensor(float16)":
            tensor = tensor.astype(np.float16)
        outputs = self._session.run(None, {self._input.name: tensor})
        return [output.astype(np.float32, copy=False) for output in outputs]


class Detector:
    def __init__(self, path: Path) -> None:
        model = onnx.load(path)
        widen(model)
        self.conventions = Conventions.of(model)
        self._network = Network(model)

    def __call__(self, picture: Array, confidence: float, iou: float) -> list[Detection]:
        tensor, placement = self.conventions.prepare(picture)
        return self.conventions.decode(self._network(tensor), placement, confidence, iou)


def read_frames(path: Path) -> Iterator[Array]:
    """The BGR frames of a video, or the one frame of a picture."""
    if path.suffix.lower() in PICTURE_SUFFIXES:
        picture = cv2.imread(str(path))
        if picture is None:
            raise OSError(f"{path}: OpenCV cannot read this picture")
        yield picture
        return
    capture = cv2.VideoCapture(str(path))
    if not capture.isOpened():
        raise OSError(f"{path}: OpenCV cannot read this video")
    try:
        while (result := capture.read())[0]:
            yield result[1]
    finally:
        capture.release()
