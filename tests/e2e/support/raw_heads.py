"""Tiny seeded detectors that leave their heads undecoded, or have NMS inside."""

import numpy as np
import onnx

import small_detectors as small
from operator_cases import END, Pack
from small_detectors import STRIDES, WIDTH, finish

YOLOV5_ANCHORS = [10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326]


def features(width, height, scale=1.0):
    p = Pack(13, images=[1, 3, height, width])
    x, levels = p.conv("images", 3, WIDTH, strides=[4, 4]), []
    x = p("Mul", x, scale)
    for _ in STRIDES:
        x = p("Tanh", p.conv(x, WIDTH, WIDTH, strides=[2, 2]))
        levels.append(x)
    return p, levels


def face_head(width, height, parts, anchors, scale=1.0, batched=True):
    """`parts` has each output's name, its values for an anchor, and what follows its layer."""
    p, levels = features(width, height, scale)
    outputs = {}
    for name, values, ending in parts:
        for stride, x in zip(STRIDES, levels, strict=True):
            x = p("Transpose", p.conv(x, WIDTH, anchors * values, (1, 1)), perm=[0, 2, 3, 1])
            x = p("Reshape", x, [1, -1, values] if batched else [-1, values])
            outputs[f"{name}_{stride}"] = p(ending, x)
    return finish(p, **outputs)


def yunet(width, height):
    scores = [("cls", 1, "Sigmoid"), ("obj", 1, "Sigmoid")]
    parts = [*scores, ("bbox", 4, "Identity"), ("kps", 10, "Identity")]
    return face_head(width, height, parts, 1, scale=1 / 255)


def scrfd(width, height, points=True, batched=False):
    parts = [("score", 1, "Sigmoid"), ("bbox", 4, "Softplus"), ("kps", 10, "Identity")]
    return face_head(width, height, parts[: 3 if points else 2], 2, batched=batched)


def yolov5(width, height, form, classes=3, anchors=YOLOV5_ANCHORS):
    """The same weights in each form: decoded, landmarks, table, by anchor, or planes."""
    p, levels = features(width, height)
    values, outputs = 5 + classes, []
    for stride, x, sizes in zip(
        STRIDES, levels, np.reshape(anchors, (3, 1, 3, 1, 1, 2)), strict=True
    ):
        planes = p.conv(x, WIDTH, 3 * values, (1, 1))
        x = p("Reshape", planes, [1, 3, values, height // stride, width // stride])
        logits = p("Transpose", x, perm=[0, 1, 3, 4, 2])
        x = p("Sigmoid", logits)
        if form in ("decoded", "landmarks"):
            cells = small.cells(width, height, stride)
            centre, size, rest = p("Split", x, [2, 2, values - 4], axis=4, outputs=3)
            centre = p("Mul", p("Add", p("Mul", centre, 2.0), cells - 0.5), 1.0 * stride)
            parts = [centre, p("Mul", p("Pow", p("Mul", size, 2.0), 2.0), sizes * 1.0), rest]
            if form == "landmarks":
                points = p("Mul", p("Slice", logits, [5], [15], [4]), np.tile(sizes / 8, 5))
                points = p("Add", points, np.tile(cells * stride, 5))
                parts[2:] = [p("Slice", x, [4], [5], [4]), points, p("Slice", x, [15], [END], [4])]
            x = p("Concat", *parts, axis=4)
        outputs.append({"planes": planes, "by anchor": logits}.get(form, x))
    if form in ("planes", "by anchor"):
        return finish(p, **{f"output{index}": x for index, x in enumerate(outputs)})
    tables = [p("Reshape", x, [1, -1, values]) for x in outputs]
    return finish(p, output=p("Concat", *tables, axis=1))


def yolov8(width, height, form, points=0):
    """The same weights in each form: decoded, joined, or apart."""
    p, levels = features(width, height)
    counts = (64, 3, 3 * points) if points else (64, 3)
    grids = [[p.conv(x, WIDTH, count, (1, 1)) for count in counts] for x in levels]
    if form == "joined":
        return finish(p, **{f"grid{at}": p("Concat", *x, axis=1) for at, x in enumerate(grids)})
    if form == "apart":
        outputs = [x for sides, logits in grids for x in (sides, p("Sigmoid", logits))]
        return finish(p, **{f"output{index}": x for index, x in enumerate(outputs)})
    sides, logits, *rest = (
        p("Concat", *[p("Reshape", grid[index], [1, count, -1]) for grid in grids], axis=2)
        for index, count in enumerate(counts)
    )
    cells = np.concatenate([small.cells(width, height, s).reshape(-1, 2) for s in STRIDES]).T
    strides = np.concatenate([np.full(width * height // s**2, 1.0 * s) for s in STRIDES])
    shares = p("Softmax", p("Reshape", sides, [1, 4, 16, -1]), axis=2)
    sides = p("ReduceSum", p("Mul", shares, np.arange(16.0)[:, None]), [2], keepdims=0)
    before, after = p("Split", sides, axis=1, outputs=2)
    centre = p("Add", p("Div", p("Sub", after, before), 2.0), cells + 0.5)
    boxes = p("Mul", p("Concat", centre, p("Add", before, after), axis=1), strides)
    parts = [boxes, p("Sigmoid", logits)]
    if points:
        places, seen = p(
            "Split", p("Reshape", *rest, [1, points, 3, -1]), [2, 1], axis=2, outputs=2
        )
        places = p("Mul", p("Add", p("Mul", places, 2.0), cells), strides)
        joined = p("Concat", places, p("Sigmoid", seen), axis=2)
        parts.append(p("Reshape", joined, [1, 3 * points, -1]))
    return finish(p, output0=p("Concat", *parts, axis=1))


def yolov7_nms(p, table):
    """Each row's best class, with the classes' boxes moved apart."""
    scores = p("Mul", p("Slice", table, [5], [END], [2]), p("Slice", table, [4], [5], [2]))
    matrix = [[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]]
    boxes = p("MatMul", p("Slice", table, [0], [4], [2]), matrix)
    apart = p("Add", boxes, p("Mul", p("Cast", p("ArgMax", scores, axis=2), to=1), 640.0))
    best = p("Transpose", p("ReduceMax", scores, axes=[2]), perm=[0, 2, 1])
    kept = p("Gather", p("NonMaxSuppression", apart, best, [100]), 2, axis=1)
    return p("Gather", boxes, kept, axis=1)


def filtered_nms(p, table):
    """As Ultralytics' is: rows that score too little are left out first."""
    rows = p("Squeeze", p("Transpose", table, perm=[0, 2, 1]), [0])
    best = p("ReduceMax", p("Slice", rows, [4], [4 + small.CLASSES], [1]), axes=[1], keepdims=0)
    passing = p("Transpose", p("NonZero", p("Greater", best, 0.25)))
    rows, best = (p("GatherND", each, passing) for each in (rows, best))
    boxes = p("Unsqueeze", p("Slice", rows, [0], [4], [1]), [0])
    kept = p("NonMaxSuppression", boxes, p("Unsqueeze", best, [0, 1]), [100], center_point_box=1)
    return p("Gather", rows, p("Gather", kept, 2, axis=1))


def lists(width, height, ending):
    """Corners and scores apart, as YOLO-NAS gives them, with the weights of `small.yolov8`."""
    p = Pack(13, images=[1, 3, height, width])
    parts = small.yolov8_parts(p, width, height, corners=True)
    boxes, scores = (p("Transpose", part, perm=[0, 2, 1]) for part in parts)
    if ending == "none":
        return finish(p, scores=scores, boxes=boxes)
    if ending == "tensorrt":
        model = finish(p, count=p("EfficientNMS_TRT", boxes, scores, background_class=-1))
        model.graph.node[-2].domain = "TRT"
        return model
    _, best = p("TopK", p("ReduceMax", scores, axes=[2], keepdims=0), [50], outputs=2)
    boxes, scores = (
        p("Gather", p("Reshape", each, [-1, count]), best)
        for each, count in ((boxes, 4), (scores, small.CLASSES))
    )
    kept = p("NonMaxSuppression", boxes, p("Transpose", scores, perm=[0, 2, 1]), [100])
    return finish(p, rows=p("Gather", boxes, p("Gather", kept, 2, axis=1), axis=1))


def taking(model, kind, channels_last):
    """Declares the picture anew. The nodes that read it must already fit."""
    port = model.graph.input[0]
    batch, channels, *sides = (size.dim_value for size in port.type.tensor_type.shape.dim)
    shape = [batch, *sides, channels] if channels_last else [batch, channels, *sides]
    port.CopyFrom(onnx.helper.make_tensor_value_info(port.name, kind, shape))
    return model
