"""DETR-R50's layers, as Saccade's converter writes them, with seeded weights."""

from collections.abc import Sequence

import numpy as np
import onnx

from reference import Array, Conventions
from seeded.graph import SeededGraph, Value

WIDTH = 256
HEADS = 8
LAYERS = 6
QUERIES = 100
CLASSES = 92
CONFIDENCE = 0.7


class _Layers(SeededGraph):
    def block(self, x: Value, filters: int, size: int = 1, stride: int = 1) -> Value:
        return self.relu(self.conv(x, filters, size, stride, mean=0.5, deviation=1))

    def bottleneck(self, x: Value, filters: int, stride: int) -> Value:
        shortcut = x
        if x.channels != filters:
            shortcut = self.conv(x, filters, 1, stride, mean=0.5, deviation=1)
        y = self.block(self.block(x, filters // 4), filters // 4, 3, stride)
        # Weak branches, as training leaves them, keep rounding errors from growing with depth.
        return self.relu(self.add(self.conv(y, filters, 1, 1, mean=0, deviation=0.3), shortcut))

    def backbone(self, picture: Value) -> Value:
        x = self.max_pool(self.block(picture, 64, 7, 2), 3, 2)
        for stage, blocks in enumerate((3, 4, 6, 3)):
            for block in range(blocks):
                x = self.bottleneck(x, 256 << stage, 2 if stage > 0 and block == 0 else 1)
        projected = self.conv(x, WIDTH, 1, 1, mean=0, deviation=1)
        return self.transpose(self.reshape(projected, [1, WIDTH, -1]), [0, 2, 1])

    def to_heads(self, x: Value, order: list[int], deviation: float) -> Value:
        projected = self.linear(x, WIDTH, deviation=deviation)
        return self.transpose(self.reshape(projected, [1, -1, HEADS, WIDTH // HEADS]), order)

    def attend(self, x: Value, query: Value, key: Value, value: Value) -> Value:
        queries = self.to_heads(query, [0, 2, 1, 3], (WIDTH // HEADS) ** -0.5)
        keys = self.to_heads(key, [0, 2, 3, 1], 1)
        values = self.to_heads(value, [0, 2, 1, 3], 1)
        mixed = self.matmul(self.softmax(self.matmul(queries, keys)), values)
        joined = self.reshape(self.transpose(mixed, [0, 2, 1, 3]), [1, -1, WIDTH])
        # A gain below 1, or whatever shifts every row alike would grow from layer to layer.
        deviation = 0.5 * joined.data.std(1).mean()
        return self.layer_norm(self.add(self.linear(joined, WIDTH, deviation=deviation), x))

    def attend_to_self(self, x: Value, positions: Value) -> Value:
        placed = self.add(x, positions)
        return self.attend(x, placed, placed, x)

    def feed_forward(self, x: Value) -> Value:
        hidden = self.relu(self.linear(x, 2048))
        return self.layer_norm(self.add(self.linear(hidden, WIDTH, deviation=0.3), x))

    def transformer(self, memory: Value) -> Value:
        positions = self.constant(self.random.normal(0, 0.7, memory.data.shape))
        for _ in range(LAYERS):
            memory = self.feed_forward(self.attend_to_self(memory, positions))
        query_positions = self.constant(self.random.normal(0, 1, (1, QUERIES, WIDTH)))
        keys = self.add(memory, positions)
        # DETR starts from zeros. Untrained attention would then leave every query alike.
        x = self.constant(self.random.normal(0, 1, (1, QUERIES, WIDTH)))
        for _ in range(LAYERS):
            x = self.attend_to_self(x, query_positions)
            x = self.feed_forward(self.attend(x, self.add(x, query_positions), keys, memory))
        return self.layer_norm(x)

    def class_head(self, objects: Value, boxes: int) -> Value:
        priors = np.full(CLASSES, -10.0)
        priors[[1, -1]] = 0
        logits = self.linear(objects, CLASSES, mean=priors, deviation=2)
        # Move "nothing" until class 1 passes the default confidence for this many queries.
        margins = logits.data[0, :, 1] - logits.data[0, :, -1]
        needed = np.log(CONFIDENCE / (1 - CONFIDENCE))
        self.bias_of(logits)[-1] += np.quantile(margins, 1 - boxes / QUERIES) - needed
        return logits

    def box_head(self, x: Value) -> Value:
        for _ in range(2):
            x = self.relu(self.linear(x, WIDTH))
        mean, deviation = np.array([[0, 0, -2, -1.5], [1, 1, 0.4, 0.4]])
        return self.sigmoid(self.linear(x, 4, mean=mean, deviation=deviation))


def build(
    pictures: Sequence[Array], seed: int = 0, boxes: int = 20, size: tuple[int, int] = (800, 608)
) -> onnx.ModelProto:
    pixels = Value("pixel_values", Conventions("detr", *size).prepare(pictures[0])[0])
    layers = _Layers(seed)
    objects = layers.transformer(layers.backbone(pixels))
    outputs = {"logits": layers.class_head(objects, boxes), "pred_boxes": layers.box_head(objects)}
    return layers.to_model(pixels, outputs, opset=17)
