"""Times torchvision's JPEG decoding alone, in batches from one thread: nvJPEG on a GPU."""

import argparse
import json
from itertools import cycle, islice
from pathlib import Path

import torch
from torchvision.io import ImageReadMode, decode_jpeg, read_file

from peers.timing import frames_per_second

BATCH = 64


def measure(folder: Path, device: str, seconds: float) -> float:
    files = [read_file(str(path)) for path in islice(cycle(sorted(folder.iterdir())), BATCH)]

    def step() -> int:
        decode_jpeg(files, ImageReadMode.RGB, device=device)
        if device != "cpu":
            torch.cuda.synchronize()
        return BATCH

    return frames_per_second(step, seconds)["median"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=1)
    options = parser.parse_args()
    rates = {path.name: measure(path, options.device, options.seconds) for path in options.folders}
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
