"""Times the usual Python loop: OpenCV decodes and resizes, and eager PyTorch takes one frame.

It ends with the raw outputs' download. Decoding boxes and writing them are left out, in its favour.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import onnx
import torch

from peers import torch_module
from peers.timing import frames_per_second
from reference import Array, Conventions, read_frames


def looping(video: Path) -> Iterator[Array]:
    while True:
        frames = read_frames(video)
        yield next(frames)
        yield from frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("video", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--seconds", type=float, default=2.5)
    arguments = parser.parse_args()

    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    module = torch_module.load(arguments.model, arguments.device)
    conventions = Conventions.of(onnx.load(arguments.model))
    frames = looping(arguments.video)

    def step() -> int:
        tensor, _ = conventions.prepare(next(frames))
        for output in module(torch_module.to_device(torch.from_numpy(tensor), arguments.device)):
            output.cpu().numpy()
        return 1

    print(json.dumps(frames_per_second(step, arguments.seconds)))


if __name__ == "__main__":
    main()
