"""Times Ultralytics' own `predict` on videos, with the seeded PyTorch model behind an export.

It runs in FP16 with 20 objects a frame. In its favour, its start is not timed, its masks stay at
the input's size, and its results are neither downloaded nor written.
"""

import argparse
import json
import os
from pathlib import Path

from peers.timing import frames_per_second


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path, help="from export_models.py, such as yolo11s-seg.onnx")
    parser.add_argument("videos", type=Path, help="a file or a folder")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--seconds", type=float, default=2.5)
    arguments = parser.parse_args()

    # Otherwise it sends usage reports and installs packages.
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    from exports.ultralytics import seeded

    results = seeded(arguments.export.stem, arguments.export.parent).predict(
        arguments.videos,
        stream=True,
        device=arguments.device,
        quantize=16 if arguments.device == "cuda" else None,
        conf=0.05,
        max_det=20,
        verbose=False,
    )

    def step() -> int:
        next(results)
        return 1

    step()
    print(json.dumps(frames_per_second(step, arguments.seconds)))


if __name__ == "__main__":
    main()
