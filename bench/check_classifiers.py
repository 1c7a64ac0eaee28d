"""Holds a classifier's answers to its package's own preprocessing and model, on the same boxes.

Prints one JSON object. `package` is the package as its makers use it. `same_resize` is its model
behind the resize that Saccade does: Pillow's bilinear filter, rounded once and not after each axis.
Needs torch, Pillow and the package, which ./test does not install.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from PIL import Image, ImageOps

from compare import Record, frame_records, program
from reference import Array, Network, widen

LEAST_AGREEMENT = 0.95  # For `same_resize`.
CONFIDENT = 0.5


@dataclass
class Reference:
    keys: dict[str, Any]  # The classifier's, in Saccade's config.
    size: tuple[int, int]
    probabilities: Callable[[Array], Array]
    prepare: Callable[[Any], Array] | None = None

    def resize(self, crop: Any) -> Array:
        resize = ImageOps.fit if self.keys["fit"] == "middle" else Image.Image.resize
        planes = [
            resize(plane.convert("F"), self.size, Image.Resampling.BILINEAR)
            for plane in crop.split()
        ]
        pixels = np.floor(np.dstack(planes) + 0.5) / 255
        pixels = (pixels - self.keys["mean"]) / self.keys["deviation"]
        if self.keys.get("channels") == "bgr":
            pixels = pixels[..., ::-1]
        return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)


def from_timm(name: str) -> Reference:
    import timm

    model = timm.create_model(name, pretrained=True).eval()
    config = timm.data.resolve_model_data_config(model)
    transform = timm.data.create_transform(**config)
    return Reference(
        {"mean": config["mean"], "deviation": config["std"], "fit": "middle"},
        (config["input_size"][2], config["input_size"][1]),
        lambda tensor: model(torch.from_numpy(tensor)).softmax(-1).numpy(),
        lambda crop: transform(crop)[None].numpy(),
    )


def from_transformers(name: str) -> Reference:
    import transformers

    model = transformers.AutoModelForImageClassification.from_pretrained(name).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    return Reference(
        {"mean": processor.image_mean, "deviation": processor.image_std, "fit": "stretch"},
        (processor.size["width"], processor.size["height"]),
        lambda tensor: model(torch.from_numpy(tensor)).logits.softmax(-1).numpy(),
        lambda crop: processor(crop, return_tensors="pt")["pixel_values"].numpy(),
    )


def from_caffe(path: Path) -> Reference:
    """A file that takes 224x224 BGR from 0 to 255 and gives probabilities, on ONNX Runtime."""
    model = onnx.load(path)
    widen(model)
    network = Network(model)
    keys = {"mean": 0, "deviation": 1 / 255, "channels": "bgr", "fit": "stretch"}
    return Reference(keys, (224, 224), lambda tensor: network(tensor)[0])


def our_answers(arguments: argparse.Namespace, keys: dict[str, Any]) -> list[tuple[Any, Record]]:
    """Each crop as Pillow cuts it, with Saccade's answer."""
    classifier = {"name": "it", "path": str(arguments.classifier.absolute()), **keys}
    config = {"classifiers": [{**classifier, "max_crops": arguments.crops, "min_side": 32}]}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump(config, file)
        file.flush()
        flags = ("-c", file.name, "--model", arguments.model, "--device", arguments.device)
        frames = frame_records(program(arguments.saccade)("run", arguments.pictures, *flags))
    answers = []
    for frame in frames:
        picture = ImageOps.exif_transpose(Image.open(frame["source"])).convert("RGB")
        for found in frame["detections"]:
            # A record's box is rounded, so these edges could have been cut on either side.
            if "attributes" in found and all(edge % 1 != 0.5 for edge in found["box"]):
                answers.append((picture.crop(found["box"]), found["attributes"]["it"]))
    return answers


def agreement(answers: list[Record], rows: list[Array]) -> dict[str, float]:
    theirs = np.stack([row.ravel() for row in rows])
    classes = np.array([answer["class"] for answer in answers])
    same = classes == theirs.argmax(1)
    confident = theirs.max(1) >= CONFIDENT
    gaps = np.abs(theirs[np.arange(len(rows)), classes] - [each["score"] for each in answers])
    return {
        "same_class": int(same.sum()),
        "confident": int(confident.sum()),
        "confident_same_class": int(same[confident].sum()),
        "median_score_gap": round(float(np.median(gaps)), 4),
        "worst_score_gap": round(float(gaps.max()), 4),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("classifier", type=Path, help="its ONNX export")
    parser.add_argument("pictures", type=Path, help="a folder")
    package = parser.add_mutually_exclusive_group(required=True)
    package.add_argument("--timm", metavar="NAME")
    package.add_argument("--transformers", metavar="NAME")
    package.add_argument("--caffe", action="store_true", help=from_caffe.__doc__)
    parser.add_argument("--model", default="yolox-nano", help="the detector")
    parser.add_argument("--crops", type=int, default=16, help="at most, for each picture")
    parser.add_argument("--saccade", type=Path, default=Path("build/saccade"))
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()

    torch.set_grad_enabled(False)
    if arguments.timm:
        reference = from_timm(arguments.timm)
    elif arguments.transformers:
        reference = from_transformers(arguments.transformers)
    else:
        reference = from_caffe(arguments.classifier)
    pairs = our_answers(arguments, reference.keys)
    if not pairs:
        parser.error("nothing was classified in those pictures")
    answers = [answer for _, answer in pairs]
    figures = {
        name: agreement(answers, [reference.probabilities(prepare(crop)) for crop, _ in pairs])
        for name, prepare in (("package", reference.prepare), ("same_resize", reference.resize))
        if prepare
    }
    print(json.dumps({"crops": len(pairs), **figures}))
    return 0 if figures["same_resize"]["same_class"] >= LEAST_AGREEMENT * len(pairs) else 1


if __name__ == "__main__":
    sys.exit(main())
