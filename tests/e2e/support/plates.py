"""A red car with a blue plate, and the second stages that read it."""

import cv2
import numpy as np
import onnx

from operator_cases import Pack

ALPHABET = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_"
TEXTS = ("AB1", "A81")


def save(pack, output, path, shape=None, **metadata):
    pack.case("y", output)
    model = pack.model()
    if shape:
        declared = onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, shape)
        model.graph.output[0].CopyFrom(declared)
    if any(node.op_type == "Cast" for node in model.graph.node):
        model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def write_reader(path):
    """As fast-plate-ocr's, with 4 slots. It reads TEXTS[1] on a plate with green in it."""
    p = Pack(13, x=["n", 8, 16, 3])
    pixels = p("Transpose", p("Mul", p("Cast", "x", to=1), 1 / 255), perm=[0, 3, 1, 2])
    first, second = (
        12.0 * np.eye(len(ALPHABET))[[ALPHABET.index(symbol) for symbol in f"{text}_"]].ravel()
        for text in TEXTS
    )
    weights = np.zeros((len(first), 3, 8, 16))
    weights[:, 1] = (second - first)[:, None, None] * 255 / 80 / (8 * 16)
    logits = p("Reshape", p("Conv", pixels, weights, first), [-1, 4, len(ALPHABET)])
    return save(p, p("Softmax", logits), path, ["n", 4, len(ALPHABET)])


def chain(blob_model, folder):
    """With its channels swapped, the blob model finds what is blue."""
    reader = write_reader(folder / "reader.onnx")
    return [
        {"name": "plate", "path": blob_model, "channels": "bgr"},
        {"name": "number", "path": reader, "after": "Plate", "alphabet": ALPHABET},
    ]


def plate_box(frame):
    return [36 + 8 * frame, 104, 84 + 8 * frame, 120]


def write_clip(path, readings):
    """The car drives right. Each frame's plate reads as that one of TEXTS, or is hidden at None."""
    codec = cv2.VideoWriter_fourcc(*"MJPG")
    writer = cv2.VideoWriter(str(path), cv2.CAP_OPENCV_MJPEG, codec, 25, (320, 192))
    for frame, reading in enumerate(readings):
        pixels = np.full((192, 320, 3), 128, np.uint8)
        left, top, right, bottom = plate_box(frame)
        pixels[64:136, left - 20 : right + 20] = (0, 0, 255)
        if reading is not None:
            pixels[top:bottom, left:right] = (255, 80 * reading, 0)
        writer.write(pixels)
    writer.release()
    return path
