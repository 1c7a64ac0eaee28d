"""Tiny seeded networks that are built as each family's exporters build theirs.

Their sizes are baked in. One built at another size has the same weights.
"""

import numpy as np
import onnx

from operator_cases import END, Pack

STRIDES = (8, 16, 32)
CLASSES = 3
WIDTH = 8
KEYPOINTS = 5


def finish(pack, metadata=None, **outputs):
    for name, tensor in outputs.items():
        pack.case(name, tensor)
    model = pack.model()
    onnx.helper.set_model_props(model, metadata or {})
    return model


def with_batch(model, batch):
    """Bakes a batch into the inputs, and into the shapes that the nodes are given."""
    places = {"Reshape": 1, "Expand": 1, "Resize": 3}
    shapes = {
        node.input[places[node.op_type]] for node in model.graph.node if node.op_type in places
    }
    for tensor in model.graph.initializer:
        if tensor.name in shapes:
            first, *rest = onnx.numpy_helper.to_array(tensor)
            tensor.CopyFrom(
                onnx.numpy_helper.from_array(np.array([first * batch, *rest]), tensor.name)
            )
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[0].dim_value = batch
    return model


def cells(width, height, stride):
    """Each cell's column and row, as [rows, columns, 2]."""
    return np.stack(np.meshgrid(range(width // stride), range(height // stride)), -1) * 1.0


def attention(p, x, rows, columns, bands):
    """Within each of some bands of rows, as in YOLO12. With one band it is YOLO11's."""
    tokens = p("Transpose", p("Reshape", x, [1, WIDTH, rows * columns]), perm=[0, 2, 1])
    tokens = p("Reshape", tokens, [bands, rows * columns // bands, WIDTH])
    weights = p("Softmax", p("MatMul", tokens, p("Transpose", tokens, perm=[0, 2, 1])), axis=-1)
    mixed = p("Reshape", p("MatMul", weights, tokens), [1, rows, columns, WIDTH])
    return p("Add", x, p("Transpose", mixed, perm=[0, 3, 1, 2]))


def halve_with_pools(p, x):
    """As YOLOv9 does, with ResNet-D's shortcut."""
    smooth = p.conv(p("AveragePool", x, kernel_shape=[2, 2]), WIDTH, WIDTH, strides=[2, 2])
    return p("Add", smooth, p("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2]))


def pyramid(p, width, height, bands=1, embedded=False, averaged=False):
    """The features at each stride."""
    corners = [
        p("Slice", "images", [y, x], [END, END], [2, 3], [2, 2]) for x in (0, 1) for y in (0, 1)
    ]
    x = p.conv(p("Concat", *corners, axis=1), 12, WIDTH, strides=[2, 2])
    levels = []
    for _ in STRIDES:
        x = p(
            "Tanh", halve_with_pools(p, x) if averaged else p.conv(x, WIDTH, WIDTH, strides=[2, 2])
        )
        levels.append(x)
    rows, columns = height // 16, width // 16
    top = p("MaxPool", x, kernel_shape=[5, 5], pads=[2] * 4)
    middle = p("Add", levels[1], p("Resize", top, "", "", [1, WIDTH, rows, columns]))
    if embedded:
        middle = p("Add", middle, np.sin(np.arange(rows * columns)).reshape(rows, columns))
    return [levels[0], attention(p, middle, rows, columns, bands), top]


def yolov8_parts(p, width, height, corners=False, **options):
    """Boxes as [1, 4, anchors], and probabilities as [1, classes, anchors]."""
    bins = 4
    channels = 4 * bins + CLASSES
    flat = [
        p("Reshape", p.conv(x, WIDTH, channels, (1, 1)), [1, channels, -1])
        for x in pyramid(p, width, height, **options)
    ]
    sides, logits = p("Split", p("Concat", *flat, axis=2), [4 * bins, CLASSES], axis=1, outputs=2)
    points = np.concatenate([cells(width, height, s).reshape(-1, 2) + 0.5 for s in STRIDES]).T
    strides = np.concatenate([np.full(width * height // s**2, 1.0 * s) for s in STRIDES])
    sides = p("Transpose", p("Reshape", sides, [1, 4, bins, len(strides)]), perm=[0, 2, 1, 3])
    sides = p("Conv", p("Softmax", sides, axis=1), np.arange(1.0 * bins).reshape(1, bins, 1, 1))
    before, after = p("Split", p("Reshape", sides, [1, 4, len(strides)]), axis=1, outputs=2)
    first, last = p("Sub", points[None], before), p("Add", points[None], after)
    if not corners:
        first, last = p("Div", p("Add", first, last), 2.0), p("Sub", last, first)
    return p("Mul", p("Concat", first, last, axis=1), strides[None]), p("Sigmoid", logits)


def yolov8(width, height, transposed=False, extra=0, scale=None, **options):
    p = Pack(13, images=[1, 3, height, width])
    boxes, scores = yolov8_parts(p, width, height, **options)
    parts = [p("Div", boxes, scale) if scale else boxes, scores]
    if extra:
        parts.append(p("Slice", boxes, [0], [extra], [1]))
    table = p("Concat", *parts, axis=1)
    return finish(p, output0=p("Transpose", table, perm=[0, 2, 1]) if transposed else table)


def with_nms(width, height, corners):
    p = Pack(13, images=[1, 3, height, width])
    table = p("Concat", *yolov8_parts(p, width, height, corners), axis=1)
    boxes, scores = p("Split", table, [4, CLASSES], axis=1, outputs=2)
    kept = p("NonMaxSuppression", p("Transpose", boxes, perm=[0, 2, 1]), scores, [5])
    return finish(p, output0=p("Cast", kept, to=1))


def best_pairs(p, boxes, scores, count):
    """The boxes, scores and classes of the best pairs of a row and a class."""
    best, index = p("TopK", p("Flatten", scores), [count], outputs=2)
    rows = p("Expand", p("Unsqueeze", p("Div", index, CLASSES), [2]), [1, count, 4])
    return p("GatherElements", boxes, rows, axis=1), best, p("Mod", index, CLASSES)


def six_values(p, boxes, scores, classes):
    columns = [p("Unsqueeze", each, [2]) for each in (scores, p("Cast", classes, to=1))]
    return p("Concat", boxes, *columns, axis=2)


def yolov10(width, height, count=20):
    p = Pack(13, images=[1, 3, height, width])
    parts = yolov8_parts(p, width, height, corners=True)
    boxes, scores = (p("Transpose", part, perm=[0, 2, 1]) for part in parts)
    _, index = p("TopK", p("ReduceMax", scores, axes=[2], keepdims=0), [count], outputs=2)
    boxes, scores = (
        p("GatherElements", each, p("Expand", p("Unsqueeze", index, [2]), [1, count, size]), axis=1)
        for each, size in ((boxes, 4), (scores, CLASSES))
    )
    return finish(p, output0=six_values(p, *best_pairs(p, boxes, scores, count)))


def pose(width, height, columns=3, end_to_end=False, decoded=True, scored=True, count=20):
    p = Pack(13, images=[1, 3, height, width])
    boxes, scores = yolov8_parts(p, width, height, corners=end_to_end)
    values = KEYPOINTS * columns
    levels = [
        p("Reshape", p.conv(x, WIDTH, values, (1, 1)), [1, values, -1])
        for x in pyramid(p, width, height)
    ]
    points = p("Reshape", p("Concat", *levels, axis=2), [1, KEYPOINTS, columns, -1])
    parts = [p("Slice", points, [0], [2], [2])]
    if decoded:
        anchors = np.concatenate([cells(width, height, s).reshape(-1, 2) for s in STRIDES]).T
        strides = np.concatenate([np.full(width * height // s**2, 1.0 * s) for s in STRIDES])
        parts = [p("Mul", p("Add", p("Mul", parts[0], 2.0), anchors), strides[None])]
    if columns == 3:
        logits = p("Slice", points, [2], [3], [2])
        parts.append(p("Sigmoid", logits) if scored else logits)
    points = p("Reshape", p("Concat", *parts, axis=2), [1, values, -1])
    if not end_to_end:
        return finish(p, output0=p("Concat", boxes, scores, points, axis=1))
    boxes, scores, points = (p("Transpose", x, perm=[0, 2, 1]) for x in (boxes, scores, points))
    best, index = p("TopK", p("Flatten", scores), [count], outputs=2)
    rows = p("Unsqueeze", p("Div", index, CLASSES), [2])
    boxes, points = (
        p("GatherElements", each, p("Expand", rows, [1, count, size]), axis=1)
        for each, size in ((boxes, 4), (points, values))
    )
    table = six_values(p, boxes, best, p("Mod", index, CLASSES))
    model = finish(p, output0=p("Concat", table, points, axis=2))
    shape = [1, count, 6 + values]
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("output0", 1, shape))
    return model


def yolov5(width, height):
    p = Pack(13, images=[1, 3, height, width])
    values = 5 + CLASSES
    tables = []
    for stride, x in zip(STRIDES, pyramid(p, width, height), strict=True):
        grid = np.broadcast_to(
            cells(width, height, stride), (1, 3, height // stride, width // stride, 2)
        )
        x = p("Reshape", p.conv(x, WIDTH, 3 * values, (1, 1)), [1, 3, values, *grid.shape[2:4]])
        x = p("Sigmoid", p("Transpose", x, perm=[0, 1, 3, 4, 2]))
        centre, size, rest = p("Split", x, [2, 2, values - 4], axis=4, outputs=3)
        centre = p("Mul", p("Add", p("Mul", centre, 2.0), grid - 0.5), 1.0 * stride)
        anchors = np.ones_like(grid) * p.random.uniform(stride, 3 * stride, (1, 3, 1, 1, 2))
        row = p("Concat", centre, p("Mul", size, anchors), rest, axis=4)
        tables.append(p("Reshape", row, [1, grid.size // 2, values]))
    return finish(p, output0=p("Concat", *tables, axis=1))


def yolox(width, height):
    p = Pack(13, images=[1, 3, height, width])
    tables = []
    for x in pyramid(p, width, height):
        scores = [p("Sigmoid", p.conv(x, WIDTH, count, (1, 1))) for count in (1, CLASSES)]
        row = p("Concat", p.conv(x, WIDTH, 4, (1, 1)), *scores, axis=1)
        tables.append(p("Reshape", row, [1, 5 + CLASSES, -1]))
    return finish(p, output=p("Transpose", p("Concat", *tables, axis=2), perm=[0, 2, 1]))


def decoder(p, picture, window, classes=CLASSES):
    """Two queries, whose boxes are centred and half the size of the picture.

    The first query's logit for class 1 is the first pixel's red value as the network got it, and
    for class 2 it is 0.5. `window` is the stem's: 3 for a convolutional one, 16 for patches.
    """
    features = p.conv(picture, 3, 4, (window, window), strides=[16, 16], pads=[0] * 4)
    best, _ = p("TopK", p("Flatten", features), [2], outputs=2)
    sampled = p("GridSample", features, p("Reshape", p.linear(best, 2, 2), [1, 1, 1, 2]))
    zero = p("MatMul", p("Reshape", sampled, [1, 1, 4]), np.zeros((4, 1)))
    red = p("Reshape", p("Slice", picture, [0] * 4, [1] * 4), [1, 1, 1])
    chosen, others = np.zeros((1, 2, classes)), np.full((1, 2, classes), -9.0)
    chosen[0, 0, 1], others[0, 0, 1:3] = 1, [0, 0.5]
    logits = p("Add", p("Add", p("Mul", red, chosen), others), zero)
    return p("Sigmoid", p("Add", zero, np.zeros((1, 2, 4)))), logits


def from_transformers(window, classes=CLASSES, masked=False):
    masks = {"pixel_mask": ["batch", "height", "width"]} if masked else {}
    p = Pack(16, pixel_values=["batch", 3, 32, 48], **masks)
    picture = p("Mul", "pixel_values", p("Cast", "pixel_mask", to=1)) if masked else "pixel_values"
    boxes, logits = decoder(p, picture, window, classes)
    model = finish(p, logits=logits, pred_boxes=boxes, last_hidden_state=picture)
    if masked:
        model.graph.input[1].type.tensor_type.elem_type = onnx.TensorProto.INT64
    return model


def rf_detr(classes=CLASSES):
    p = Pack(16, input=[1, 3, 32, 48])
    boxes, logits = decoder(p, "input", 16, classes)
    return finish(p, dets=boxes, labels=logits)


def from_ultralytics(ranked):
    p = Pack(16, images=[1, 3, 32, 48])
    boxes, logits = decoder(p, "images", 3)
    scores = p("Sigmoid", logits)
    if ranked:
        return finish(p, output0=six_values(p, *best_pairs(p, boxes, scores, 3)))
    return finish(p, output0=p("Concat", boxes, scores, axis=2))


def from_authors():
    p = Pack(16, images=["N", 3, 32, 48], orig_target_sizes=["N", 2])
    boxes, logits = decoder(p, "images", 3)
    centre, size = p("Split", boxes, axis=2, outputs=2)
    half = p("Mul", size, 0.5)
    corners = p("Concat", p("Sub", centre, half), p("Add", centre, half), axis=2)
    sizes = p("Cast", "orig_target_sizes", to=1)
    corners = p("Mul", corners, p("Concat", sizes, sizes, axis=1))
    boxes, scores, labels = best_pairs(p, corners, p("Sigmoid", logits), 3)
    model = finish(p, labels=labels, boxes=boxes, scores=scores)
    for port in (model.graph.input[1], model.graph.output[0]):
        port.type.tensor_type.elem_type = onnx.TensorProto.INT64
    return model
