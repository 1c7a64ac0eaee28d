"""Times an ONNX file as a PyTorch module: FP16, channels last, in a CUDA graph."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch

from check_exports import ordered_error, ranked_error
from exports.case import feed, open_session
from peers import torch_module
from peers.timing import frames_per_second, noise_batch
from reference import Conventions, widen

REPLAYS = 10


def captured(module: Any, batch: Any) -> Callable[[], int]:
    """A step that replays the module as a CUDA graph."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            module(batch)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        module(batch)

    def step() -> int:
        for _ in range(REPLAYS):
            graph.replay()
        torch.cuda.synchronize()
        return REPLAYS * len(batch)

    return step


def direct(module: Any, batch: Any) -> Callable[[], int]:
    return lambda: len(module(batch)[0])


def error(module: Any, batch: Any, path: Path) -> float:
    """The last picture's outputs against ONNX Runtime's, to show that the peer does the work."""
    ours = [output[-1:].float().cpu().numpy() for output in module(batch)]
    model = onnx.load(path)
    widen(model)
    session = open_session(model.SerializeToString())
    theirs = session.run(None, feed(session, batch[-1:].float().contiguous().cpu().numpy()))
    ranked = any(node.op_type == "TopK" for node in model.graph.node)
    return (ranked_error if ranked else ordered_error)(ours, theirs)


def pause(state: str) -> None:
    print(state, flush=True)
    sys.stdin.readline()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--modes", nargs="+", choices=["eager", "compile"])
    parser.add_argument("--seconds", type=float, default=1.5)
    parser.add_argument(
        "--in-turns",
        action="store_true",
        help="wait for a line before each stage that needs the card to itself, and after the first",
    )
    arguments = parser.parse_args()
    wait = pause if arguments.in_turns else lambda _: None

    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    module = torch_module.load(arguments.model, arguments.device, arguments.batch)
    pictures = noise_batch(Conventions.of(onnx.load(arguments.model)), arguments.batch)
    batch = torch_module.to_device(torch.from_numpy(pictures), arguments.device)
    make_step = captured if arguments.device == "cuda" else direct
    wait("loaded")
    # This first run is where PyTorch times cuDNN's kernels.
    results = {"version": torch.__version__, "error": error(module, batch, arguments.model)}
    wait("tuned")
    for mode in arguments.modes or ["eager", "compile"]:
        runner = torch.compile(module, dynamic=False) if mode == "compile" else module
        step = make_step(runner, batch)
        wait("compiled")
        results[mode] = frames_per_second(step, arguments.seconds)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
