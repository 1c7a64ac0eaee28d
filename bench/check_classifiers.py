"""Holds a classifier's answers to its package's own preprocessing and model, on the same boxes.

Prints one JSON object. The package's own config goes beside the file, for Saccade to go by.
Needs torch, Pillow and the package, which ./test does not install.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from PIL import Image, ImageOps

from compare import Record, frame_records, program
from reference import Array, Network, widen

LEAST_AGREEMENT = 0.95
CONFIDENT = 0.5


@dataclass
class Reference:
    probabilities: Callable[[Array], Array]
    prepare: Callable[[Any], Array]
    save_config: Callable[[Path], object] = lambda folder: None
    keys: dict[str, Any] = field(default_factory=dict)  # For what no config says.


def from_timm(name: str) -> Reference:
    import timm

    model = timm.create_model(name, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    config = json.dumps({"pretrained_cfg": model.pretrained_cfg})
    return Reference(
        lambda tensor: model(torch.from_numpy(tensor)).softmax(-1).numpy(),
        lambda crop: transform(crop)[None].numpy(),
        lambda folder: (folder / "config.json").write_text(config),
    )


def from_transformers(name: str) -> Reference:
    import transformers

    model = transformers.AutoModelForImageClassification.from_pretrained(name).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    return Reference(
        lambda tensor: model(torch.from_numpy(tensor)).logits.softmax(-1).numpy(),
        lambda crop: processor(crop, return_tensors="pt")["pixel_values"].numpy(),
        processor.save_pretrained,
    )


def from_caffe(path: Path) -> Reference:
    """A file that takes 224x224 BGR from 0 to 255 and gives probabilities, on ONNX Runtime."""
    model = onnx.load(path)
    widen(model)
    network = Network(model)

    def prepare(crop: Any) -> Array:
        pixels = np.asarray(crop.resize((224, 224), Image.Resampling.BILINEAR))
        return np.ascontiguousarray(pixels[..., ::-1].transpose(2, 0, 1)[None], np.float32)

    keys = {"mean": 0, "deviation": 1 / 255, "channels": "bgr"}
    return Reference(lambda tensor: network(tensor)[0], prepare, keys=keys)


def our_answers(arguments: argparse.Namespace, reference: Reference) -> list[tuple[Any, Record]]:
    """Each crop as Pillow cuts it, with Saccade's answer."""
    classifier = {"name": "it", "path": arguments.classifier.name, **reference.keys}
    config = {"classifiers": [{**classifier, "max_crops": arguments.crops, "min_side": 32}]}
    with tempfile.TemporaryDirectory() as name:
        # With the files that may hold its weights.
        for path in arguments.classifier.parent.glob(f"{arguments.classifier.name}*"):
            shutil.copy(path, name)
        reference.save_config(Path(name))
        (file := Path(name) / "run.yaml").write_text(json.dumps(config))
        flags = ("-c", file, "--model", arguments.model, "--device", arguments.device)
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
    pairs = our_answers(arguments, reference)
    if not pairs:
        parser.error("nothing was classified in those pictures")
    answers = [answer for _, answer in pairs]
    figures = agreement(
        answers, [reference.probabilities(reference.prepare(crop)) for crop, _ in pairs]
    )
    print(json.dumps({"crops": len(pairs), "package": figures}))
    return 0 if figures["same_class"] >= LEAST_AGREEMENT * len(pairs) else 1


if __name__ == "__main__":
    sys.exit(main())
