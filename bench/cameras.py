"""Measures the daemon on a farm of RTSP cameras that all play one clip at 30 frames/s.

The clip is H.264 or HEVC without B-frames, as from scripts/make-bench-clip. See bench/README.md.
"""

import argparse
import json
import math
import re
import signal
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from camera.scenarios import Bench, Scenario


class Choice(NamedTuple):
    name: str
    sources: int
    length: float

    def __str__(self) -> str:
        return f"{self.name}:{self.sources}:{self.length:g}"


DEFAULTS = {
    choice.name: choice
    for choice in (
        Choice("steady", 160, 180),
        Choice("overload", 320, 30),
        Choice("stalls", 128, 20),
        Choice("reconnects", 50, 500),
        Choice("features", 200, 15),
        Choice("features-files", 28, 15),
        Choice("sleep", 1000, 180),
    )
}
# `sleep` needs a clip and a model of its own.
EVERYTHING = [choice for choice in DEFAULTS.values() if choice.name != "sleep"]
EVERYTHING += [Choice("steady", 128, 30), Choice("steady", 1, 20)]


def parse_choice(text: str) -> Choice:
    match = re.fullmatch(r"([a-z-]+)(?::([1-9]\d*)(?::([1-9]\d*))?)?", text)
    if not match or match[1] not in DEFAULTS:
        names = ", ".join(DEFAULTS)
        raise argparse.ArgumentTypeError(f"expected NAME[:SOURCES[:LENGTH]] with one of {names}")
    default = DEFAULTS[match[1]]
    choice = Choice(match[1], int(match[2] or default.sources), int(match[3] or default.length))
    if choice.name == "stalls" and choice.sources < 2:
        raise argparse.ArgumentTypeError("stalls needs two cameras or more")
    return choice


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=lambda text: Path(text).absolute())
    parser.add_argument(
        "scenarios",
        nargs="*",
        type=parse_choice,
        default=EVERYTHING,
        metavar="NAME[:SOURCES[:LENGTH]]",
        help="LENGTH is seconds, or the number of reconnects. "
        f"Default: {' '.join(map(str, EVERYTHING))}",
    )
    parser.add_argument("--saccade", default=Path(__file__).resolve().parents[1] / "build/saccade")
    parser.add_argument("--ffmpeg", default="ffmpeg")
    parser.add_argument("--model", default="yolox-s", help="a catalog model, or an ONNX file")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--json", type=Path, help="written again after each scenario")
    parser.add_argument(
        "--work", type=Path, default="build/cameras", help="for each run's config, log and metrics"
    )
    parser.add_argument(
        "--start-timeout", type=float, default=30, help="seconds to wait for all to be running"
    )
    parser.add_argument(
        "--settle",
        type=float,
        default=3,
        help="seconds before overload, features and sleep are timed",
    )
    return parser.parse_intermixed_args()


def plain(figure: Any) -> Any:
    """As JSON can hold it, and without meaningless digits."""
    if isinstance(figure, list):
        return [plain(part) for part in figure]
    if isinstance(figure, float):
        return round(float(figure), 2) if math.isfinite(figure) else None
    return figure


def print_table(title: str, figures: dict[str, Any]) -> None:
    width = max(map(len, figures))
    print(f"\n{title}")
    for label, figure in figures.items():
        shown = " ".join(map(str, figure)) if isinstance(figure, list) else figure
        print(f"  {label:<{width}}  {shown}")
    sys.stdout.flush()


def measure(bench: Bench, choice: Choice, stem: Path) -> dict[str, Any]:
    scenario = Scenario(bench, stem, choice.sources, choice.length)
    started = time.monotonic()
    try:
        getattr(scenario, choice.name.replace("-", "_"))()
    except Exception as error:  # The other scenarios are still worth their time.
        scenario.figures["failed"] = f"{type(error).__name__}: {error}"
    scenario.figures["took, s"] = time.monotonic() - started
    return {label: plain(figure) for label, figure in scenario.figures.items()}


def main() -> int:
    options = parse_options()
    options.work.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    # The thread that reads the records must not wait long for the interpreter.
    sys.setswitchinterval(0.0005)
    try:
        bench = Bench(options)
        bench.fill_plan_cache()
    except (OSError, RuntimeError) as error:
        print(f"cameras.py: {error}", file=sys.stderr)
        return 2
    results = []
    for index, choice in enumerate(options.scenarios, 1):
        figures = measure(bench, choice, options.work / f"{index}-{choice.name}-{choice.sources}")
        print_table(f"{choice} ({bench.stream.codec})", figures)
        results.append({"scenario": str(choice), "figures": figures})
        if options.json:
            report = {"command": bench.command, "video": str(options.video), "results": results}
            options.json.write_text(json.dumps(report, indent=2) + "\n")
    return int(any("failed" in result["figures"] for result in results))


if __name__ == "__main__":
    sys.exit(main())
