"""Times the Python package beside its ceilings: Ultralytics, the network alone, and the command.

Run it from bench/, as `python -m peers.python_package`. Each figure is taken in a process of its
own, one after another. Ultralytics runs in FP16, and both sides bring 20 boxes to the host.
"""

import argparse
import importlib.util
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from peers.timing import frames_per_second
from processes import peer, run, words
from reference import read_frames

CONFIDENCE, BOXES = 0.05, 20
BATCHES = (32, 256)

Figures = dict[str, float]


def rate(call: Callable[[], Any], frames: int, options: argparse.Namespace) -> float:
    def step() -> int:
        call()
        return frames

    step()
    return frames_per_second(step, options.seconds)["median"]


def keys(options: argparse.Namespace) -> dict[str, Any]:
    return {"device": options.device, "confidence": CONFIDENCE, "max_detections": BOXES}


def time_model(options: argparse.Namespace) -> Figures:
    has_tensors = options.device == "cuda" and importlib.util.find_spec("torch")
    if has_tensors:
        import torch
    import saccade

    model = saccade.Model(options.export, **keys(options))
    frame = next(read_frames(options.video))
    figures = {"one frame": rate(lambda: model(frame, bgr=True).boxes, 1, options)}

    def rate_of(batch: Any) -> float:
        return rate(lambda: [each.boxes for each in model(batch, bgr=True)], len(batch), options)

    figures["list of 96 frames"] = rate_of([frame.copy() for _ in range(96)])
    if has_tensors:
        tensor = torch.from_numpy(frame).cuda().permute(2, 0, 1).repeat(max(BATCHES), 1, 1, 1)
        figures |= {f"GPU batch of {size}": rate_of(tensor[:size]) for size in BATCHES}
        model = saccade.Model(options.export, **keys(options), size=[640, 384])
        figures |= {f"GPU batch of {size} at 640x384": rate_of(tensor[:size]) for size in BATCHES}
    return figures


def time_ultralytics(options: argparse.Namespace) -> Figures:
    # Otherwise it sends usage reports and installs packages.
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    from exports.ultralytics import seeded

    model = seeded(options.export.stem, options.export.parent)
    frame = next(read_frames(options.video))
    settings = {"device": options.device, "conf": CONFIDENCE, "max_det": BOXES, "verbose": False}
    settings["quantize"] = 16 if options.device == "cuda" else None
    return {"predict": rate(lambda: model.predict(frame, **settings)[0].boxes.cpu(), 1, options)}


def time_files(options: argparse.Namespace, folder: Path) -> Figures:
    """Whole processes, from their start to their exit."""
    script = "import saccade, sys; print(len([(len(f.boxes), len(f.tracks)) for f in saccade.run("
    script += f"sys.argv[1], sys.argv[2], **{keys(options)})]))"
    command = words(options.saccade, "run", options.video, "--model", options.export)
    command += words("--device", options.device, "--confidence", CONFIDENCE)
    command += words("--set", f"model.max_detections={BOXES}", "-o", folder / "records.jsonl")
    run([*command, "--max-frames", "1", "--overwrite"])  # It fills the plan cache.
    start = time.perf_counter()
    frames = int(run(words(sys.executable, "-c", script, options.video, options.export)))
    middle = time.perf_counter()
    run(command)
    return {"run": frames / (middle - start), "command": frames / (time.perf_counter() - middle)}


def time_network(options: argparse.Namespace, folder: Path) -> Figures:
    batch = 32 if options.device == "cuda" else 1
    command = words(options.saccade, "bench", "model", "--model", options.export, "--batch", batch)
    command += words("--device", options.device, "--seconds", options.seconds)
    run(command + words("--json", folder / "network.json"))
    figures = json.loads((folder / "network.json").read_text())["figures"]
    return {"network": figures[f"batch_{batch}_frames_per_second"]["median"]}


PARTS = {"model": time_model, "ultralytics": time_ultralytics}
RATIOS = [
    ("one frame", "predict"),
    *((f"GPU batch of {size}", "network") for size in BATCHES),
    ("run", "command"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path, help="from export_models.py, such as yolo11s.onnx")
    parser.add_argument("video", type=Path, help="1080p, and long enough to hide the start")
    parser.add_argument("--saccade", default="saccade", help="the program")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--seconds", type=float, default=0.75)
    parser.add_argument("--part", choices=PARTS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.part:
        print(json.dumps(PARTS[options.part](options)))
        return

    def apart(part: str) -> Figures:
        output = run(peer("python_package", *sys.argv[1:], "--part", part))
        return dict(json.loads(output.splitlines()[-1]))

    figures: Figures = {}
    with tempfile.TemporaryDirectory() as folder:
        # The first fills the plan cache for the others.
        steps: list[Callable[[], Figures]] = [
            lambda: apart("model"),
            lambda: time_network(options, Path(folder)),
            lambda: time_files(options, Path(folder)),
            lambda: apart("ultralytics") if importlib.util.find_spec("ultralytics") else {},
        ]
        for step in steps:
            for name, value in step().items():
                print(f"{name}: {value:,.1f} frames/s", flush=True)
                figures[name] = value
    for ours, other in RATIOS:
        if ours in figures and other in figures:
            print(f"{ours} / {other}: {figures[ours] / figures[other]:.2f}")


if __name__ == "__main__":
    main()
