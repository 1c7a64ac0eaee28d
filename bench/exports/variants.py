"""Files as other tools leave them, made from the makers' exports in the same folder."""

import random
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import onnx
from onnx import numpy_helper, version_converter
from onnxruntime import quantization

from exports.case import Case, feed, open_session, pictures_in, stretched
from exports.ultralytics import describe

# Reads the first file, and writes the second.
Change = Callable[[Path, Path], None]


def _external(source: Path, path: Path) -> None:
    weights = path.with_suffix(".weights")
    weights.unlink(missing_ok=True)  # ONNX would append to it.
    onnx.save(onnx.load(source), path, save_as_external_data=True, location=weights.name)


def _shuffled(source: Path, path: Path) -> None:
    model = onnx.load(source)
    nodes = random.Random(0).sample(list(model.graph.node), len(model.graph.node))
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    onnx.save(model, path)


def _without_metadata(source: Path, path: Path) -> None:
    model = onnx.load(source)
    del model.metadata_props[:]
    onnx.save(model, path)


def _newest_opset(source: Path, path: Path) -> None:
    """The newest that the installed ONNX Runtime takes."""
    for opset in range(onnx.defs.onnx_opset_version(), 20, -1):
        onnx.save(version_converter.convert_version(onnx.load(source), opset), path)
        try:
            open_session(path)
        except Exception:
            continue
        return
    raise ValueError(f"ONNX Runtime takes {source.name} in no opset after 20")


def _quantised_statically(source: Path, path: Path) -> None:
    case, session = Case.load(source), open_session(source)
    pictures = pictures_in(source.parent).values()
    feeds = (feed(session, stretched([picture], case.size, case.pixels)) for picture in pictures)
    quantization.quantize_static(source, path, SimpleNamespace(get_next=lambda: next(feeds, None)))


def variant(original: str, change: Change) -> Callable[[Path], Case]:
    def export(path: Path) -> Case:
        source = path.with_stem(original)
        change(source, path)
        return Case.load(source)

    return export


def quantised(original: str, quantise: Change) -> Callable[[Path], Case]:
    """Its boxes are those of the FP32 file with weights that 8 bits hold exactly."""

    def export(path: Path) -> Case:
        model = onnx.load(path.with_stem(original))
        for tensor in model.graph.initializer:
            weights = numpy_helper.to_array(tensor)
            if weights.ndim == 4 and "dfl" not in tensor.name:
                step = abs(weights).max() / 127
                tensor.CopyFrom(
                    numpy_helper.from_array((weights / step).round() * step, tensor.name)
                )
        rounded = path.with_stem(f"{original}-rounded")
        onnx.save(model, rounded)
        case = describe(rounded)
        case.save(rounded)
        quantise(rounded, path)
        return case

    return export


EXPORTS = {
    "yolo11n-external": variant("yolo11n", _external),
    "yolo11n-shuffled": variant("yolo11n", _shuffled),
    "yolo11n-no-metadata": variant("yolo11n", _without_metadata),
    "yolo11n-newest-opset": variant("yolo11n", _newest_opset),
    "yolo26n-end2end-no-metadata": variant("yolo26n-end2end", _without_metadata),
    "yolo26n-end2end-newest-opset": variant("yolo26n-end2end", _newest_opset),
    "dfine-n-transformers-newest-opset": variant("dfine-n-transformers", _newest_opset),
    "yolov8n-int8-static": quantised("yolov8n", _quantised_statically),
    "yolov8n-int8-dynamic": quantised("yolov8n", quantization.quantize_dynamic),
}
