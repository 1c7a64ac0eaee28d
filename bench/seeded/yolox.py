"""YOLOX-s's layers, as its makers export them, with seeded weights."""

from collections.abc import Sequence

import numpy as np
import onnx

from reference import Array, Conventions, Network, Placement
from seeded.graph import SeededGraph, Value

CLASSES = 80
HEAD_CHANNELS = 128


class _Layers(SeededGraph):
    def block(self, x: Value, filters: int, size: int = 1, stride: int = 1) -> Value:
        # Random layers magnify rounding errors as far as they are nonlinear. A mean above zero
        # keeps FP16's error near that of a trained network.
        mean = self.random.normal(0.8, 0.2, filters)
        return self.silu(self.conv(x, filters, size, stride, mean=mean, deviation=0.8))

    def focus(self, x: Value) -> Value:
        corners = ((0, 0), (1, 0), (0, 1), (1, 1))
        parts = [self.every_other(self.every_other(x, y, 2), column, 3) for y, column in corners]
        return self.block(self.concat(parts), 32, 3)

    def cross_stage(self, x: Value, filters: int, depth: int, shortcut: bool = False) -> Value:
        half = filters // 2
        main, side = self.block(x, half), self.block(x, half)
        for _ in range(depth):
            branch = self.block(self.block(main, half), half, 3)
            main = self.add(branch, main) if shortcut else branch
        return self.block(self.concat([main, side]), filters)

    def backbone(self, picture: Value) -> tuple[Value, Value, Value]:
        x = self.cross_stage(self.block(self.focus(picture), 64, 3, 2), 64, 1, shortcut=True)
        fine = self.cross_stage(self.block(x, 128, 3, 2), 128, 3, shortcut=True)
        middle = self.cross_stage(self.block(fine, 256, 3, 2), 256, 3, shortcut=True)
        x = self.block(self.block(middle, 512, 3, 2), 256)
        pyramid = self.concat([x, *(self.max_pool(x, size, 1) for size in (5, 9, 13))])
        return fine, middle, self.cross_stage(self.block(pyramid, 512), 512, 1)

    def neck(self, fine: Value, middle: Value, coarse: Value) -> tuple[Value, Value, Value]:
        coarse = self.block(coarse, 256)
        middle = self.cross_stage(self.concat([self.upsample(coarse), middle]), 256, 1)
        middle = self.block(middle, 128)
        fine = self.cross_stage(self.concat([self.upsample(middle), fine]), 128, 1)
        middle = self.cross_stage(self.concat([self.block(fine, 128, 3, 2), middle]), 256, 1)
        coarse = self.cross_stage(self.concat([self.block(middle, 256, 3, 2), coarse]), 512, 1)
        return fine, middle, coarse

    def head(self, x: Value) -> tuple[Value, Value]:
        """One grid's predictions, and the layer that gives their objectness."""
        stem = self.block(x, HEAD_CHANNELS)
        kinds, shapes = (
            self.block(self.block(stem, HEAD_CHANNELS, 3), HEAD_CHANNELS, 3) for _ in range(2)
        )
        priors = np.where(np.arange(CLASSES) < 3, 1.0, -4.0)
        classes = self.conv(kinds, CLASSES, 1, 1, mean=priors, deviation=1)
        boxes = self.conv(shapes, 4, 1, 1, mean=np.array([0.5, 0.5, 1.7, 2.0]), deviation=0.25)
        objectness = self.conv(shapes, 1, 1, 1, mean=-4, deviation=2)
        joined = self.concat([boxes, self.sigmoid(objectness), self.sigmoid(classes)])
        return self.reshape(joined, [1, 5 + CLASSES, -1]), objectness


def _objectness_shift(model: onnx.ModelProto, pictures: Sequence[Array], boxes: int) -> float:
    """The bias that leaves this many boxes a picture after NMS at the default thresholds."""
    conventions, network = Conventions.of(model), Network(model)
    samples = [
        (network(tensor)[0], placement) for tensor, placement in map(conventions.prepare, pictures)
    ]

    def count(rows: Array, placement: Placement, shift: float) -> int:
        shifted = rows.copy()
        odds = rows[..., 4] * np.exp(shift)
        shifted[..., 4] = odds / (odds + 1 - rows[..., 4])
        return len(conventions.decode([shifted], placement, 0.25, 0.45))

    low, high = -12.0, 6.0
    for _ in range(9):
        middle = (low + high) / 2
        if np.mean([count(rows, placement, middle) for rows, placement in samples]) < boxes:
            low = middle
        else:
            high = middle
    return high


def build(
    pictures: Sequence[Array], seed: int = 0, boxes: int = 20, size: tuple[int, int] = (640, 640)
) -> onnx.ModelProto:
    images = Value("images", Conventions("yolox", *size).prepare(pictures[0])[0])
    layers = _Layers(seed)
    heads = [layers.head(x) for x in layers.neck(*layers.backbone(images))]
    outputs = {"output": layers.transpose(layers.concat([rows for rows, _ in heads], 2), [0, 2, 1])}
    shift = _objectness_shift(layers.to_model(images, outputs, opset=11), pictures, boxes)
    for _, objectness in heads:
        layers.bias_of(objectness)[0] += shift
    return layers.to_model(images, outputs, opset=11)
