"""Compares the ONNX file that Saccade makes for detr-r50 with the model in `transformers`.

Needs torch, transformers and timm, which ./test does not install.
"""

import argparse
import json
import sys
from pathlib import Path

import onnx
import torch
from transformers import DetrForObjectDetection

from compare import relative_error
from reference import Conventions, Network, read_frames

LIMIT = 1e-4


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="what `saccade model get detr-r50` prints")
    parser.add_argument("source", type=Path, help="a picture or a video")
    parser.add_argument("--pretrained", default="facebook/detr-resnet-50", help="a name or folder")
    arguments = parser.parse_args()

    model = onnx.load(arguments.model)
    onnx.checker.check_model(model, full_check=True)
    tensor, _ = Conventions.of(model).prepare(next(read_frames(arguments.source)))
    ours = Network(model)(tensor)
    with torch.no_grad():
        theirs = DetrForObjectDetection.from_pretrained(arguments.pretrained).eval()(
            pixel_values=torch.from_numpy(tensor)
        )
    errors = {
        output.name: relative_error([values], [theirs[output.name].numpy()])
        for output, values in zip(model.graph.output, ours, strict=True)
    }
    print(json.dumps(errors))
    return 0 if all(error < LIMIT for error in errors.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
