"""Times a network in PyTorch: FP16, channels last, in a CUDA graph.

The module is its makers' own where exports/ can build that, and otherwise the ONNX file's nodes.
"""

import argparse
import importlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch._inductor import config as compiler

from check_exports import ordered_error, ranked_error
from exports.case import Case, feed, open_session, stretched
from peers import torch_module
from peers.timing import frames_per_second, noise_batch
from reference import Conventions, widen

REPLAYS = 10


def makers_module(path: Path, case: Case) -> Any:
    group = case.package.split()[0]
    if group not in ("timm", "transformers"):
        return None
    build = importlib.import_module(f"exports.{group}").MODULES.get(path.stem)
    return build(path.parent) if build else None


def load(path: Path, device: str, batch: int) -> tuple[Any, Any]:
    """The module and a batch of noise for it."""
    module = None
    if path.with_suffix(".json").exists():
        case = Case.load(path)
        noise = np.random.default_rng(0).integers(0, 256, (batch, *case.size[::-1], 3), np.uint8)
        pictures = stretched(noise, case.size, case.pixels)
        module = makers_module(path, case)
    else:
        pictures = noise_batch(Conventions.of(onnx.load(path)), batch)
    inputs = torch_module.to_device(torch.from_numpy(pictures), device)
    if module is None:
        return torch_module.load(path, device, batch), inputs
    return module.to(device, inputs.dtype, memory_format=torch.channels_last), inputs


def outputs_of(module: Any, batch: Any) -> Any:
    outputs = module(batch)
    return [outputs] if torch.is_tensor(outputs) else outputs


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
    return lambda: len(outputs_of(module, batch)[0])


def error(module: Any, batch: Any, path: Path) -> float:
    """The last picture's outputs against ONNX Runtime's, to show that the peer does the work."""
    ours = [output[-1:].float().cpu().numpy() for output in outputs_of(module, batch)]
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
    compiler.freezing = True
    module, batch = load(arguments.model, arguments.device, arguments.batch)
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
