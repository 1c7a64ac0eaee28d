"""Holds Saccade's answers to an independent reference. Prints one JSON object."""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from boxes import detections_of, have_partners, iou
from reference import Array, Conventions, Detector, Network, read_frames, widen

Record = dict[str, Any]
# Runs Saccade with these arguments, and returns its standard output.
Program = Callable[..., str]

CONFIDENCE = 0.25
NMS_IOU = 0.45
LABEL_FILES = {"boxes": "instances.json", "masks": "masks.json", "keypoints": "keypoints.json"}
COCO_KINDS = {"boxes": "bbox", "masks": "segm", "keypoints": "keypoints"}
STRONG_SCORE = 0.4
# The references resize bilinearly at any scale.
AS_OPENCV = ("--set", "model.resize=linear")


def program(path: Path, environment: dict[str, str] | None = None) -> Program:
    def run(*arguments: object) -> str:
        command = [str(word) for word in (path, *arguments)]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        if result.returncode != 0:
            raise RuntimeError(f"{' '.join(command)}: exit {result.returncode}\n{result.stderr}")
        return result.stdout

    return run


def frame_records(text: str) -> list[Record]:
    records = (json.loads(line) for line in text.splitlines())
    return [record for record in records if record["type"] == "frame"]


def relative_error(ours: Sequence[Array], theirs: Sequence[Array]) -> float:
    """The worst output's ||ours - theirs|| / ||theirs||, in the Euclidean norm."""
    errors = []
    for a, b in zip(ours, theirs, strict=True):
        if a.shape != b.shape:
            raise ValueError(f"an output has shape {a.shape}, not {b.shape}")
        errors.append(np.linalg.norm(a.astype(np.float64) - b) / np.linalg.norm(b))
    return float(np.max(errors))


def compare_outputs(saccade: Program, device: str, path: Path, picture: Array) -> dict[str, float]:
    """Errors against ONNX Runtime in FP32, and for an FP16 file against that file as it is too."""
    model = onnx.load(path)
    # Values that FP16 holds exactly, so that every side sees the same input.
    tensor = Conventions.of(model).prepare(picture)[0].astype(np.float16).astype(np.float32)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "input.npy", tensor)
        files = ("--input", folder / "input.npy", "--output", folder / "out")
        saccade("model", "eval", path, *files, "--device", device)
        ours = [np.load(folder / "out" / f"{n}.npy") for n in range(len(model.graph.output))]
    errors = {}
    if widen(model):
        errors["error_against_fp16"] = relative_error(ours, Network(onnx.load(path))(tensor))
    return {"error": relative_error(ours, Network(model)(tensor)), **errors}


def compare_boxes(
    saccade: Program, device: str, path: Path, sources: Sequence[Path], frames: int
) -> dict[str, float]:
    """The share of the reference's strong boxes that have a partner in Saccade's records."""
    options = ("--confidence", CONFIDENCE, "--set", f"model.iou={NMS_IOU}", "--max-frames", frames)
    detector = Detector(path)
    # Like the reference, it pads video to the model's own input.
    own = detector.conventions
    keys = (*AS_OPENCV, "--set", f"model.size=[{own.width}, {own.height}]")
    output = saccade("run", *sources, "--model", path, "--device", device, *options, *keys)
    found = {(item["source"], item["frame"]): detections_of(item) for item in frame_records(output)}
    strong = matched = 0
    for source in sources:
        for index, picture in enumerate(islice(read_frames(source), frames)):
            detections = detector(picture, CONFIDENCE, NMS_IOU)
            expected = [
                item
                for item in detections
                # A box that lies wholly in the padding is clipped to nothing.
                if item.score >= STRONG_SCORE and iou(item.box, item.box) > 0
            ]
            strong += len(expected)
            matched += sum(have_partners(expected, found[str(source), index]))
    if strong == 0:
        raise ValueError("the reference finds no box to compare")
    return {
        "agreement": matched / strong,
        "reference_boxes": strong,
        "boxes_per_frame": sum(map(len, found.values())) / len(found),
    }


def run_on_coco(saccade: Program, device: str, path: Path, coco: Path, kind: str = "boxes") -> str:
    """Records for every picture, at the thresholds that AP is reported for."""
    is_detr = kind == "boxes" and Conventions.of(onnx.load(path)).family == "detr"
    confidence = 0.0001 if is_detr else 0.01
    options = ["--model", path, "--device", device, "--confidence", confidence]
    options += [
        "--set",
        f"model.iou={0.65 if kind == 'boxes' else 0.7}",
        "--set",
        "model.max_detections=1000",
    ]
    return saccade("run", coco / "images", *options)


def shape_of(detection: Record, kind: str) -> Record:
    if kind == "keypoints":
        return {"keypoints": [value for point in detection["keypoints"] for value in point]}
    if kind == "masks":
        return {"segmentation": detection["mask"]}
    left, top, right, bottom = detection["box"]
    return {"bbox": [left, top, right - left, bottom - top]}


def average_precision(records: Sequence[Record], coco: Path, kind: str = "boxes") -> float:
    """COCO's AP, in points, over the pictures that the folder has labels of that kind for."""
    # Imported here so that a machine without it can still save records to score elsewhere.
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    with contextlib.redirect_stdout(sys.stderr):
        truth = COCO(str(coco / LABEL_FILES[kind]))
        pictures = {item["file_name"]: item["id"] for item in truth.dataset["images"]}
        categories = {item["name"]: item["id"] for item in truth.dataset["categories"]}
        results = [
            {
                "image_id": pictures[Path(record["source"]).name],
                "category_id": categories[detection["label"]],
                "score": detection["score"],
            }
            | shape_of(detection, kind)
            for record in records
            for detection in record["detections"]
            if detection["label"] in categories and Path(record["source"]).name in pictures
        ]
        evaluation = COCOeval(truth, truth.loadRes(results), COCO_KINDS[kind])
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return 100 * float(evaluation.stats[0])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--saccade", type=Path, default=Path("build/saccade"))
    parser.add_argument("--device", default="cpu")
    commands = parser.add_subparsers(dest="command", required=True)
    outputs = commands.add_parser("outputs", help="the network's outputs for a first frame")
    outputs.add_argument("model", type=Path)
    outputs.add_argument("source", type=Path)
    boxes = commands.add_parser("boxes", help="the boxes that `saccade run` finds")
    boxes.add_argument("model", type=Path)
    boxes.add_argument("sources", type=Path, nargs="+")
    boxes.add_argument("--frames", type=int, default=30, help="for each source")
    coco = commands.add_parser("coco", help="save records for a COCO folder, and score them")
    coco.add_argument("model", type=Path)
    score = commands.add_parser("score", help="score records that `coco` saved")
    for command in (coco, score):
        command.add_argument("coco", type=Path, help="holds images/ and instances.json")
        command.add_argument("records", type=Path)
        command.add_argument("--kind", choices=LABEL_FILES, default="boxes")
    return parser.parse_args()


def compare(arguments: argparse.Namespace) -> Record:
    saccade, device = program(arguments.saccade), arguments.device
    if arguments.command == "outputs":
        picture = next(read_frames(arguments.source))
        return compare_outputs(saccade, device, arguments.model, picture)
    if arguments.command == "boxes":
        return compare_boxes(saccade, device, arguments.model, arguments.sources, arguments.frames)
    if arguments.command == "coco":
        arguments.records.write_text(
            run_on_coco(saccade, device, arguments.model, arguments.coco, arguments.kind)
        )
    records = frame_records(arguments.records.read_text())
    try:
        return {"ap": average_precision(records, arguments.coco, arguments.kind)}
    except ModuleNotFoundError:
        print(f"pycocotools is missing: score {arguments.records} elsewhere", file=sys.stderr)
        return {"ap": None}


if __name__ == "__main__":
    print(json.dumps(compare(parse_arguments())))
