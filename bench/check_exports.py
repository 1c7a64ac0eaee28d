"""Holds Saccade to a folder from export_models.py. Needs neither PyTorch nor the makers' packages.

Raw outputs are compared with ONNX Runtime's, and boxes with those that the makers' code found.
"""

import argparse
import dataclasses
import json
import math
import re
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import filterfalse
from pathlib import Path

import numpy as np
import onnx

from boxes import Detection, detections_of, have_partners
from compare import AS_OPENCV, NMS_IOU, Program, frame_records, program, relative_error
from exports.case import Case, bitmap_of, feed, open_session, pictures_in, stretched
from reference import Array, widen

BATCH = 2
# Rows that lie at a TopK's cut fall on either side of it.
RANKED_SHARE = 0.95
# ONNX Runtime's sigmoid has few right digits for a class that never scores.
LEAST_SCALE = 0.01
SCORE_GAP = 0.05
EDGE_GAP_PIXELS = 1
EDGE_GAP_SHARE = 0.02
MASK_GAP_SHARE = 0.05


@dataclass(frozen=True)
class Limits:
    error: float
    agreement: float


FP32 = Limits(error=1e-3, agreement=0.98)
FP16 = Limits(error=5e-2, agreement=0.9)


def ordered_error(ours: Sequence[Array], theirs: Sequence[Array]) -> float:
    """A YOLO's boxes are judged apart from its scores, whose errors they would drown."""

    def parts(outputs: Sequence[Array]) -> list[Array]:
        if len(outputs) == 1 and outputs[0].ndim == 3:
            return np.split(outputs[0], [4], axis=1 + int(np.argmin(outputs[0].shape[1:])))
        return list(outputs)

    return relative_error(parts(ours), parts(theirs))


def ranked_error(ours: Sequence[Array], theirs: Sequence[Array]) -> float:
    """The error that most rows stay within, when each is paired with the nearest of the others."""
    # Prototypes of masks have no rows.
    if len(ours) == 2 and ours[1].ndim == 4:
        return max(ranked_error(ours[:1], theirs[:1]), relative_error(ours[1:], theirs[1:]))
    if [output.shape for output in ours] != [output.shape for output in theirs]:
        raise ValueError(f"the outputs have shapes {[output.shape for output in ours]}")
    a, b = (
        np.concatenate([part.reshape(*part.shape[:2], -1) for part in side], 2, dtype=np.float64)
        for side in (ours, theirs)
    )
    scale = np.maximum(np.sqrt(np.square(b).mean((0, 1))), LEAST_SCALE)
    errors = []
    for our_rows, their_rows in zip(a / scale, b / scale, strict=True):
        gaps = np.sqrt([np.square(row - their_rows).mean(1) for row in our_rows])
        errors += [np.quantile(gaps.min(axis), RANKED_SHARE) for axis in (0, 1)]
    return float(np.max(errors))


def output_error(saccade: Program, device: str, path: Path, case: Case) -> float:
    """Against FP32, for a batch of different pictures."""
    model = onnx.load(path)
    widen(model)
    session = open_session(model.SerializeToString())
    pictures = list(pictures_in(path.parent).values())[:BATCH]
    # Values that FP16 holds exactly, so that every side sees the same input.
    batch = stretched(pictures, case.size, case.pixels).astype(np.float16).astype(np.float32)
    names = [output.name for output in model.graph.output]
    # The exporter of `transformers` keeps its inner tensors as outputs too.
    judged = ["logits", "pred_boxes"] if "pred_boxes" in names else names
    samples = [session.run(judged, feed(session, sample[None])) for sample in batch]
    theirs = [np.concatenate(outputs) for outputs in zip(*samples, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        inputs = []
        for index, values in enumerate(feed(session, batch).values()):
            inputs += ["--input", f"{folder}/input-{index}.npy"]
            np.save(inputs[-1], values)
        saccade("model", "eval", path, *inputs, "--output", f"{folder}/out", "--device", device)
        ours = [np.load(f"{folder}/out/{names.index(name)}.npy") for name in judged]
    return (ranked_error if case.ranked else ordered_error)(ours, theirs)


def _alike(a: Detection, b: Detection) -> bool:
    side = max(a.box[2] - a.box[0], a.box[3] - a.box[1])
    gap = max(abs(x - y) for x, y in zip(a.box, b.box, strict=True))
    score_gap = abs(a.score - b.score)
    for p, q in zip(a.keypoints, b.keypoints, strict=True):
        gap = max(gap, abs(p[0] - q[0]), abs(p[1] - q[1]))
        score_gap = max(score_gap, abs(p[2] - q[2]))
    if a.corners or b.corners:
        # Which corner comes first means nothing.
        gap = max(gap, *(min(math.dist(p, q) for q in b.corners) for p in a.corners))
    if a.mask or b.mask:
        ours, theirs = bitmap_of(a.mask), bitmap_of(b.mask)
        # Programs differ on whether a box's last row and column are in it.
        if (ours ^ theirs).sum() > MASK_GAP_SHARE * (ours | theirs).sum() + 2 * side:
            return False
    return gap <= EDGE_GAP_PIXELS + EDGE_GAP_SHARE * side and score_gap <= SCORE_GAP


def partnered(boxes: Sequence[Detection], others: Sequence[Detection], least: float) -> list[bool]:
    """For each box that is no borderline case, whether it has a partner of its own."""

    def is_borderline(item: Detection) -> bool:
        left, top, right, bottom = item.box
        return item.score < least + SCORE_GAP or min(right - left, bottom - top) < EDGE_GAP_PIXELS

    clear = sorted(filterfalse(is_borderline, boxes), key=lambda item: -item.score)
    return have_partners(clear, others, _alike, rank=lambda _, partner: partner.score)


def box_agreement(saccade: Program, device: str, path: Path, case: Case) -> dict[str, float]:
    """The share of the makers' boxes that Saccade finds, and of Saccade's that the makers find."""
    sources = [path.parent / "pictures" / name for name in case.boxes]
    options = ("--confidence", case.confidence, "--set", f"model.iou={NMS_IOU}")
    output = saccade("run", *sources, "--model", path, "--device", device, *options, *AS_OPENCV)
    records = {Path(record["source"]).name: record for record in frame_records(output)}
    found, confirmed = [], []
    for name, boxes in case.boxes.items():
        record = records[name]
        ours = detections_of(record)
        corner = [record["width"], record["height"]] * 2
        theirs = [
            dataclasses.replace(item, box=np.clip(item.box, 0, corner).tolist()) for item in boxes
        ]
        found += partnered(theirs, ours, case.confidence)
        confirmed += partnered(ours, theirs, case.confidence)
    if not found:
        raise ValueError("the makers' code found no box to compare")
    return {
        "boxes": len(found),
        "found": sum(found) / len(found),
        "confirmed": sum(confirmed) / max(len(confirmed), 1),
    }


def refusal(saccade: Program, device: str, path: Path, pattern: str) -> str:
    try:
        saccade("run", path.parent / "pictures", "--model", path, "--device", device)
    except RuntimeError as error:
        command, message = str(error).split("\n", 1)
        # The file's own name must not pass for the cause.
        message = message.replace(str(path), "FILE").replace(path.stem, "FILE").strip()
        if command.endswith("exit 2") and re.search(pattern, message, re.IGNORECASE):
            return message.splitlines()[-1]
        raise ValueError(f"expected exit 2 and /{pattern}/, got {error}") from error
    raise ValueError("the file was not refused")


def _is_rewritten(path: Path) -> bool:
    """Saccade does its own NMS and rounds no activation, so only such a file's boxes compare."""
    nodes = onnx.load(path, load_external_data=False).graph.node
    return any(re.search("NonMaxSuppression|Quantize", node.op_type) for node in nodes)


def check(kind: str, path: Path, options: argparse.Namespace) -> dict[str, object] | None:
    """Figures and a verdict, or nothing where this kind of check does not apply."""
    case, saccade, device = Case.load(path), program(options.saccade), options.device
    limits = FP32 if device == "cpu" else FP16
    try:
        if kind == "refusal" and case.refusal:
            return {"passed": True, "message": refusal(saccade, device, path, case.refusal)}
        if kind == "outputs" and not case.refusal and not _is_rewritten(path):
            error = output_error(saccade, device, path, case)
            return {"passed": error <= limits.error, "error": error}
        if kind == "boxes" and case.boxes:
            shares = box_agreement(saccade, device, path, case)
            return {
                "passed": min(shares["found"], shares["confirmed"]) >= limits.agreement,
                **shares,
            }
    except (RuntimeError, ValueError) as failure:
        return {"passed": False, "message": str(failure).strip()}
    return None


def main() -> int:
    kinds = ("outputs", "boxes", "refusal")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--saccade", type=Path, default=Path("build/saccade"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", nargs="+", default=["*"], help="names, which may hold a *")
    parser.add_argument("--checks", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--json", type=Path, help="rewritten after each check")
    options = parser.parse_args()

    results = []
    for name in sorted(path.stem for path in options.folder.glob("*.json")):
        path = options.folder / f"{name}.onnx"
        if not path.exists() or not any(fnmatch(name, pattern) for pattern in options.only):
            continue
        for kind in options.checks:
            if (result := check(kind, path, options)) is None:
                continue
            case = Case.load(path)
            about = {"model": name, "package": case.package, "trained": case.trained, "check": kind}
            results.append(about | result)
            verdict = "ok" if result.pop("passed") else "FAILED"
            figures = ", ".join(
                f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}"
                for key, value in result.items()
            )
            print(f"{verdict:<7}{name:<36}{kind:<9}{figures}", flush=True)
            if options.json:
                options.json.write_text(json.dumps(results, indent=1) + "\n")
    passed = sum(bool(result["passed"]) for result in results)
    print(f"{passed} of {len(results)} checks passed on {options.device}")
    return 0 if results and passed == len(results) else 1


if __name__ == "__main__":
    sys.exit(main())
