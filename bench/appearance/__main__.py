"""Counts id swaps in `saccade run`, with and without tracker.appearance.

The sequences are vtest.avi, with model-labelled identities, and clips composed of people who are
cut out of it, or out of COCO's pictures, whose truth is known.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import processes
from appearance import cast, scenes, truth


@dataclass
class Sequence:
    groups: list[str]  # The rows of the table that it counts in.
    video: Path
    visits: list[truth.Visit]


def compose_all(arguments: argparse.Namespace, folder: Path) -> list[Sequence]:
    frames = cast.read_frames(arguments.vtest)
    background = cast.background_of(frames)
    casts = {"vtest": cast.from_video(frames, background, truth.vtest_visits())}
    if arguments.coco:
        casts["coco"] = cast.from_coco(arguments.coco)
    sequences = []
    for origin, people in casts.items():
        for kind in scenes.KINDS:
            for seed in range(arguments.seeds):
                clip = folder / f"{origin}-{kind}-{seed}.avi"
                visits = scenes.compose(kind, f"{origin} {seed}", people, background, clip)
                groups = [f"composed, {kind}", f"composed, people of {origin}", "composed"]
                sequences.append(Sequence(groups, clip, visits))
    return sequences


def run(
    arguments: argparse.Namespace, sequences: list[Sequence], settings: list[str]
) -> dict[str, truth.Score]:
    command = processes.words(arguments.saccade, "run", *(one.video for one in sequences))
    command += processes.words("--model", arguments.model, "--device", arguments.device)
    for setting in ["model.classes=[person]", *arguments.set, *settings]:
        command += ["--set", setting]
    frames: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for record in map(json.loads, processes.run(command).splitlines()):
        if record["type"] == "frame":
            frames[record["source"]].append(record)
    scores: dict[str, truth.Score] = defaultdict(truth.Score)
    for sequence in sequences:
        score = truth.score(sequence.visits, frames[str(sequence.video)])
        for group in sequence.groups:
            scores[group] += score
    return scores


def print_table(without: dict[str, truth.Score], with_it: dict[str, truth.Score]) -> None:
    print("Each pair is without appearance, then with it.")
    columns = ("swaps", "lasting_swaps", "breaks", "switches", "idf1")
    print(f"{'':<28}" + "".join(f"{column:>16}" for column in columns))
    for group in sorted(without):
        pairs = (
            ", ".join(
                str(round(getattr(scores[group], column), 1)) for scores in (without, with_it)
            )
            for column in columns
        )
        print(f"{group:<28}" + "".join(f"{pair:>16}" for pair in pairs))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m appearance", description=__doc__)
    parser.add_argument("--model", required=True, help="a detector of people")
    parser.add_argument("--embedder", required=True, type=Path)
    parser.add_argument("--vtest", type=Path, default=Path("demo/vtest.avi"))
    parser.add_argument("--coco", type=Path, help="COCO's JSON with masks, beside a folder images")
    parser.add_argument("--seeds", type=int, default=5, help="clips of each kind, for each cast")
    parser.add_argument("--saccade", default="build/saccade")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    if not arguments.vtest.is_file():
        parser.error(f"{arguments.vtest} is missing; scripts/get-sample-video fetches it")
    with tempfile.TemporaryDirectory() as folder:
        sequences = [Sequence(["vtest.avi"], arguments.vtest, truth.vtest_visits())]
        sequences += compose_all(arguments, Path(folder))
        without = run(arguments, sequences, [])
        with_it = run(arguments, sequences, [f"tracker.appearance={arguments.embedder}"])
    print_table(without, with_it)


if __name__ == "__main__":
    main()
