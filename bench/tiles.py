"""Measures what tiles find, on 4K mosaics of a COCO folder's pictures.

Each picture keeps its own size and lies at a seeded place, so objects fall across the seams.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

import cv2
import numpy as np

from compare import Record, average_precision, frame_records, program, run_on_coco

WIDTH, HEIGHT = 3840, 2160
GREY = 114
MOST_GAP = 60

# For each mosaic, its pictures' names and the corners at which they lie.
Layout = dict[str, list[tuple[str, int, int]]]


def write_mosaics(coco: Path, folder: Path, seed: int) -> Layout:
    """In rows, from the left and the top."""
    dice = random.Random(seed)
    paths = sorted((coco / "images").iterdir())
    dice.shuffle(paths)
    (folder / "images").mkdir(parents=True)
    layout: Layout = {}
    mosaics = {}
    x, y, bottom = WIDTH, HEIGHT, HEIGHT
    for path in paths:
        picture = np.asarray(cv2.imread(str(path)))
        height, width = picture.shape[:2]
        if x + width > WIDTH:
            x, y = dice.randrange(MOST_GAP), bottom + dice.randrange(MOST_GAP)
        if y + height > HEIGHT:
            name = f"{len(layout)}.bmp"
            layout[name], mosaics[name] = [], np.full((HEIGHT, WIDTH, 3), GREY, np.uint8)
            x, y, bottom = dice.randrange(MOST_GAP), dice.randrange(MOST_GAP), 0
        mosaics[name][y : y + height, x : x + width] = picture
        layout[name].append((path.name, x, y))
        x, bottom = x + width + dice.randrange(MOST_GAP), max(bottom, y + height)
    for name, mosaic in mosaics.items():
        cv2.imwrite(str(folder / "images" / name), mosaic)
    return layout


def by_picture(records: list[Record], layout: Layout) -> list[Record]:
    """Gives each box to the picture whose corner is the last before its centre, uncut."""
    found: dict[str, list[Record]] = {}
    for record in records:
        places = layout[Path(record["source"]).name]
        for detection in record["detections"]:
            left, top, right, bottom = detection["box"]
            before = [p for p in places if 2 * p[1] <= left + right and 2 * p[2] <= top + bottom]
            name, x, y = (before or places[:1])[-1]
            box = [left - x, top - y, right - x, bottom - y]
            found.setdefault(name, []).append(detection | {"box": box})
    return [{"source": name, "detections": detections} for name, detections in found.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("coco", type=Path, help="holds images/ and instances.json")
    parser.add_argument("--saccade", type=Path, default=Path("build/saccade"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tiles", nargs="+", default=["[1,1]", "[3,2]", "auto"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    options = parser.parse_args()
    saccade = program(options.saccade)

    def records_of(folder: Path, tiles: str) -> list[Record]:
        def tiled(*words: object) -> str:
            return saccade(*words, "--set", f"source_defaults.tiles={tiles}")

        return frame_records(run_on_coco(tiled, options.device, options.model, folder))

    figures = {"one by one": [average_precision(records_of(options.coco, "[1,1]"), options.coco)]}
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as folder:
            layout = write_mosaics(options.coco, Path(folder), seed)
            for tiles in options.tiles:
                records = by_picture(records_of(Path(folder), tiles), layout)
                figures.setdefault(tiles, []).append(average_precision(records, options.coco))
    print(json.dumps({name: [round(ap, 1) for ap in aps] for name, aps in figures.items()}))


if __name__ == "__main__":
    main()
