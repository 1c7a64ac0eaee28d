"""Exports models with their makers' own packages, for check_exports.py and run_all.py."""

import argparse
import importlib
import os
import sys
import traceback
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

import cv2
import torch

from exports.case import Case, pictures_in
from reference import read_frames

# In this order, because the variants are made from the others' files.
GROUPS = ("ultralytics", "transformers", "rfdetr", "timm", "variants")


def keep_pictures(sources: list[Path], folder: Path) -> None:
    """As BMP, which every decoder reads alike, and Saccade without libvips."""
    (folder / "pictures").mkdir(parents=True, exist_ok=True)
    for source in sources:
        cv2.imwrite(str(folder / "pictures" / f"{source.stem}.bmp"), next(read_frames(source)))


def exports_of(group: str) -> dict[str, Callable[[Path], Case]]:
    """Each group is imported when its turn comes, so only its own package need be installed."""
    return dict(importlib.import_module(f"exports.{group}").EXPORTS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="files that it already has are kept")
    parser.add_argument("--pictures", type=Path, nargs="+", default=[], help="for a new folder")
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--only", nargs="+", default=["*"], help="names, which may hold a *")
    arguments = parser.parse_args()
    if bool(arguments.pictures) == bool(pictures_in(arguments.folder)):
        parser.error("give --pictures for a new folder, and only then")
    keep_pictures(arguments.pictures, arguments.folder)
    # Otherwise ultralytics sends usage reports and installs packages.
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")

    failures = []
    for group in arguments.groups:
        for name, export in exports_of(group).items():
            path = arguments.folder.resolve() / f"{name}.onnx"
            wanted = any(fnmatch(name, pattern) for pattern in arguments.only)
            if not wanted or path.with_suffix(".json").exists():
                continue
            torch.manual_seed(0)  # For the biases that a model starts with.
            try:
                case = export(path)
            except Exception:
                traceback.print_exc()
                failures.append(name)
                continue
            case.save(path)
            counts = [len(boxes) for boxes in case.boxes.values()]
            print(f"exported {name}" + (f": {counts} boxes" if counts else ""), flush=True)
    for name in failures:
        print(f"FAILED {name}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
