"""Times `saccade evaluate` against pycocotools on generated labels and records.

The tests use its sets too: they have crowds, tied scores, and shapes that leave the picture.
"""

import argparse
import contextlib
import copy
import io
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from compare import COCO_KINDS, Record, shape_of

WIDTH, HEIGHT = 640, 480
POINTS = 17


def outline(random: np.random.Generator) -> Any:
    angles = np.sort(random.uniform(0, 2 * np.pi, 12))
    radii = np.exp(random.uniform(1.5, 5)) * random.uniform(0.6, 1, (12, 1))
    middle = random.uniform(0, (WIDTH, HEIGHT))
    return (middle + radii * np.column_stack([np.cos(angles), np.sin(angles)])).round(2)


def run_lengths(polygons: list[list[float]]) -> Record:
    mask = masks.merge(masks.frPyObjects(polygons, HEIGHT, WIDTH))
    return {"size": mask["size"], "counts": mask["counts"].decode()}


def annotate(corners: Any, measure: str, random: np.random.Generator, plain: bool) -> Record:
    low, size = corners.min(0), np.ptp(corners, axis=0)
    is_crowd = not plain and random.random() < 0.1
    item = {"bbox": [*low, *size], "area": size.prod(), "iscrowd": int(is_crowd)}
    if measure == "masks":
        parts = [corners] if plain or random.random() < 0.7 else [corners, corners[::2] + 9]
        polygons = [part.ravel().tolist() for part in parts]
        mask = run_lengths(polygons)
        item |= {"segmentation": mask if is_crowd else polygons, "area": float(masks.area(mask))}
    elif measure == "keypoints":
        seen = random.integers(0, 3, POINTS) * (random.random() < 0.8)
        points = np.column_stack([np.resize(corners, (POINTS, 2)), seen])
        item |= {"keypoints": points.ravel().tolist(), "num_keypoints": int((seen > 0).sum())}
        item["area"] *= 0.53
    return item


def detect(corners: Any, measure: str, random: np.random.Generator) -> Record:
    error = random.uniform(0, 0.1)
    corners = corners + random.normal(0, error * np.ptp(corners, axis=0).max(), corners.shape)
    corners = corners.round(1)
    score = round(random.uniform(0.5, 1) - 4 * error, 2)
    item: Record = {"class": 0, "score": score, "box": [*corners.min(0), *corners.max(0)]}
    if measure == "masks":
        item["mask"] = run_lengths([corners.ravel().tolist()])
    elif measure == "keypoints":
        item["keypoints"] = [[x, y, 0.9] for x, y in np.resize(corners, (POINTS, 2))]
    return item


def generate(
    measure: str, pictures: int, classes: int, seed: int, plain: bool = False
) -> tuple[Record, list[Record]]:
    """COCO's labels, and frame records. A plain set holds only what Ultralytics' labels can."""
    random = np.random.default_rng(seed)
    categories = [{"id": 2 * number + 1, "name": f"kind {number}"} for number in range(classes)]
    truth: Record = {"info": {}, "categories": categories, "images": [], "annotations": []}
    frames = []
    for number in range(pictures):
        name, size = f"{number:06}.jpg", {"width": WIDTH, "height": HEIGHT}
        truth["images"].append({"id": number + 1, "file_name": name, **size})
        found: list[Record] = []
        for _ in range(random.integers(0, 15)):
            corners, category = outline(random), categories[random.integers(classes)]
            corners = corners.clip(0, (WIDTH, HEIGHT)) if plain else corners
            ids = {"id": len(truth["annotations"]) + 1, "image_id": number + 1}
            item = annotate(corners, measure, random, plain)
            truth["annotations"].append(item | ids | {"category_id": category["id"]})
            label = {"label": category["name"]}
            found += [detect(corners, measure, random) | label for _ in range(random.integers(4))]
        # The first has more of one class than count.
        for _ in range(random.integers(10, 60) if number else 110):
            label = {"label": categories[random.integers(classes) if number else 0]["name"]}
            found.append(detect(outline(random), measure, random) | label)
            found[-1]["score"] = round(found[-1]["score"] ** 2, 2)
        start = {"type": "frame", "source": f"images/{name}", "frame": 0, "pts": 0}
        frames.append(start | size | {"detections": found})
    return truth, frames


def write_ultralytics(folder: Path, truth: Record, measure: str) -> None:
    """The labels of a plain set. Its pictures are empty files."""
    numbers = {each["id"]: number for number, each in enumerate(truth["categories"])}
    data = {"val": "images", "names": [each["name"] for each in truth["categories"]]}
    pose = {"kpt_shape": [POINTS, 3]} if measure == "keypoints" else {}
    (folder / "data.yaml").write_text(json.dumps(data | pose))
    (folder / "images").mkdir()
    (folder / "labels").mkdir()
    for image in truth["images"]:
        (folder / "images" / image["file_name"]).touch()
    for item in truth["annotations"]:
        left, top, width, height = item["bbox"]
        shape = item.get("segmentation", [left + width / 2, top + height / 2, width, height])
        row = [*(np.reshape(shape, (-1, 2)) / (WIDTH, HEIGHT)).ravel()]
        row += [*(np.reshape(item.get("keypoints", []), (-1, 3)) / (WIDTH, HEIGHT, 1)).ravel()]
        with (folder / f"labels/{item['image_id'] - 1:06}.txt").open("a") as labels:
            print(numbers[item["category_id"]], *row, file=labels)


def prepare(truth: Record, frames: list[Record], measure: str) -> Any:
    labels = COCO()
    labels.dataset = copy.deepcopy(truth)
    labels.createIndex()
    pictures = {item["file_name"]: item["id"] for item in truth["images"]}
    categories = {item["name"]: item["id"] for item in truth["categories"]}
    results = [
        {"image_id": pictures[Path(frame["source"]).name], "score": each["score"]}
        | {"category_id": categories[each["label"]]}
        | shape_of(each, measure)
        for frame in frames
        for each in frame["detections"]
        if each["label"] in categories
    ]
    evaluation = COCOeval(labels, labels.loadRes(results), COCO_KINDS[measure])
    if measure == "keypoints":
        points = len(results[0]["keypoints"]) // 3
        if points != POINTS:
            evaluation.params.kpt_oks_sigmas = np.full(points, 1 / points)
    return evaluation


def score(truth: Record, frames: list[Record], measure: str) -> tuple[Record, Record]:
    """pycocotools' figures under Saccade's names, and each class's AP."""
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = prepare(truth, frames, measure)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    places = {"ap": 0, "ap50": 1, "ap75": 2, "ap_small": 3, "ap_medium": 4, "ap_large": 5, "ar": 8}
    if measure == "keypoints":
        places = {"ap": 0, "ap50": 1, "ap75": 2, "ap_medium": 3, "ap_large": 4, "ar": 5}
    stats = evaluation.stats
    total = {key: 100 * stats[at] if stats[at] >= 0 else None for key, at in places.items()}
    by_class = evaluation.eval["precision"][..., 0, -1].mean((0, 1))
    names = (evaluation.cocoGt.cats[each]["name"] for each in evaluation.params.catIds)
    return total, {name: 100 * ap for name, ap in zip(names, by_class, strict=True) if ap >= 0}


def race(saccade: Path, measure: str, pictures: int, folder: Path) -> Record:
    """Saccade's time is its whole command's. That of pycocotools leaves out reading the files."""
    truth, frames = generate(measure, pictures, 1 if measure == "keypoints" else 80, seed=0)
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "run.jsonl").write_text("".join(json.dumps(frame) + "\n" for frame in frames))
    command = ["evaluate", "truth.json", "--records", "run.jsonl", "--json", "report.json"]
    start = time.perf_counter()
    subprocess.run([saccade.absolute(), *command], cwd=folder, check=True, capture_output=True)
    ours = time.perf_counter() - start
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = prepare(truth, frames, measure)
        start = time.perf_counter()
        evaluation.evaluate()
        evaluation.accumulate()
        theirs = time.perf_counter() - start
        evaluation.summarize()
    return {
        "measure": measure,
        "objects": len(truth["annotations"]),
        "detections": sum(len(frame["detections"]) for frame in frames),
        "ap": json.loads((folder / "report.json").read_text())[measure]["ap"],
        "pycocotools_ap": round(100 * evaluation.stats[0], 4),
        "seconds": round(ours, 2),
        "pycocotools_seconds": round(theirs, 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--saccade", type=Path, default=Path("build/saccade"))
    parser.add_argument("--pictures", type=int, default=5000)
    arguments = parser.parse_args()
    for kind in COCO_KINDS:
        with tempfile.TemporaryDirectory() as scratch:
            figures = race(arguments.saccade, kind, arguments.pictures, Path(scratch))
        print(json.dumps(figures), flush=True)
