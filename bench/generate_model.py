"""Writes an ONNX file with a catalog model's layers and seeded weights.

Each layer is scaled on the first frame of a real video, so that activations have ordinary sizes and
about 20 boxes a frame pass. The boxes mean nothing; the work is that of the trained model.
"""

import argparse
from itertools import islice
from pathlib import Path

import onnx

from reference import read_frames
from seeded import detr as seeded_detr
from seeded import yolox as seeded_yolox

BUILDERS = {"yolox-s": seeded_yolox.build, "detr-r50": seeded_detr.build}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", choices=BUILDERS)
    parser.add_argument("video", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    pictures = list(islice(read_frames(arguments.video), 0, 240, 40))
    model = BUILDERS[arguments.layers](pictures, arguments.seed)
    onnx.save(model, arguments.output)
    print(f"{arguments.output}: {model.graph.doc_string}")


if __name__ == "__main__":
    main()
