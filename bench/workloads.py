"""The work that files.py times, and its inputs, made from short clips by stream copy and links."""

import os
from dataclasses import dataclass
from pathlib import Path

from processes import run, words

# Of the clips that scripts/make-bench-clip writes.
FRAME_RATE = 30
GOP = 60
MINUTE = 60 * FRAME_RATE
PICTURE_SIZES = {"jpeg-1080p": "1920:1080", "jpeg-480p": "640:480"}
DISTINCT_PICTURES = 16


@dataclass(frozen=True)
class Workload:
    name: str
    kind: str  # A clip's name, or one of PICTURE_SIZES.
    files: int
    frames: int  # In each file.
    flags: tuple[str, ...] = ()
    fps: float = 0
    output: str = "records.jsonl"
    both: bool = False  # NVDEC and the spare cores decode together.
    classifies: bool = False
    on_cpu: bool = False  # With the small model, whatever the device.
    export: str = ""  # One of export_models.py's files, in place of the model.
    slots: int = 1  # How often the network runs for each frame.
    repeats: int = 1
    against: str = ""  # Another workload, whose rate this one's is divided by.

    def scaled(self, scale: float) -> tuple[int, int]:
        """Files, and frames in each. Short files get fewer, and long ones shorter."""
        if self.frames <= GOP:
            return max(round(self.files * scale), 1) if self.files > 1 else 1, self.frames
        return self.files, max(round(self.frames * scale / GOP), 1) * GOP

    def analysed_share(self) -> float:
        return self.fps / FRAME_RATE if self.fps else 1

    def decoded_share(self) -> float:
        """The least that must be decoded: each GOP up to its last frame that is analysed."""
        frames = 10 * MINUTE
        wanted = range(0, frames, round(1 / self.analysed_share()))
        return sum({frame // GOP: frame % GOP + 1 for frame in wanted}.values()) / frames


IN_ORDER = ("--set", "pipeline.max_decoders_per_file=1")
TWENTY = ("--confidence", "0.05", "--set", "model.max_detections=20")
WORKLOADS = (
    Workload("one-clip", "h264", 1, GOP, repeats=5),
    Workload("in-order", "h264", 1, MINUTE, IN_ORDER),
    Workload("long", "h264", 1, 20 * MINUTE, against="in-order"),
    Workload("fps-1", "h264", 1, 20 * MINUTE, fps=1, against="long"),
    Workload("fps-0.2", "h264", 1, 20 * MINUTE, fps=0.2, against="long"),
    Workload("b-frames", "b-frames", 1, 8 * MINUTE),
    Workload("h264", "h264", 28, 16 * GOP),
    Workload("both", "h264", 28, 24 * GOP, ("--decoder", "both"), both=True, against="h264"),
    Workload("hevc", "hevc", 28, 80 * GOP),
    Workload("4k", "4k", 14, 12 * GOP),
    Workload("360p", "360p", 28, 4 * MINUTE),
    Workload("clips", "h264", 400, GOP),
    Workload("csv", "hevc", 28, 20 * GOP, output="records.csv"),
    Workload("classifier", "hevc", 28, 10 * GOP, classifies=True),
    Workload("masks", "h264", 28, 12 * GOP, TWENTY, export="yolo11s-seg"),
    Workload("pose", "h264", 28, 12 * GOP, TWENTY, export="yolo11s-pose"),
    Workload("tiles", "h264", 28, 4 * GOP, ("--set", "source_defaults.tiles=[3,2]"), slots=7),
    Workload("tiles-4k", "4k", 14, 2 * GOP, ("--set", "source_defaults.tiles=auto"), slots=29),
    Workload("annotate", "h264", 1, 10 * GOP, ("--annotate", "annotated.mp4")),
    Workload("jpeg-1080p", "jpeg-1080p", 50_000, 1),
    Workload("jpeg-480p", "jpeg-480p", 50_000, 1),
    Workload("cpu", "h264", 1, MINUTE, on_cpu=True),
    Workload("cpu-fps-0.2", "h264", 1, 5 * MINUTE, fps=0.2, on_cpu=True, against="cpu"),
)


def loop_clip(ffmpeg: str, clip: Path, frames: int, path: Path) -> Path:
    """Writes that many frames of the clip, over and over, unless the file is there."""
    if not path.exists():
        partial = path.with_name(f"partial-{path.name}")
        loop = ("-stream_loop", -1, "-i", clip, "-frames:v", frames)
        run(words(ffmpeg, "-v", "error", "-y", *loop, "-an", "-c", "copy", partial))
        partial.rename(path)
    return path


def link_files(originals: list[Path], count: int, folder: Path) -> Path:
    """Fills a folder with that many links to the originals in turn."""
    folder.mkdir(exist_ok=True)
    for index in range(count):
        original = originals[index % len(originals)]
        if not (link := folder / f"{index:06}{original.suffix}").exists():
            os.link(original, link)
    return folder


@dataclass(frozen=True)
class Inputs:
    clips: Path
    folder: Path
    ffmpeg: str

    def clip(self, kind: str) -> Path:
        return self.clips / f"{kind}.mp4"

    def pictures(self, kind: str) -> Path:
        folder = self.folder / kind
        if len(list(folder.glob("*.jpg"))) < DISTINCT_PICTURES:
            folder.mkdir(exist_ok=True)
            source = ("-i", self.clip("h264"), "-frames:v", DISTINCT_PICTURES)
            encoding = ("-vf", f"scale={PICTURE_SIZES[kind]}", "-pix_fmt", "yuvj420p", "-q:v", 3)
            run(words(self.ffmpeg, "-v", "error", "-y", *source, *encoding, folder / "%02d.jpg"))
        return folder

    def source(self, kind: str, files: int, frames: int) -> Path:
        """A file, or a folder of them."""
        if kind in PICTURE_SIZES:
            originals = sorted(self.pictures(kind).iterdir())
        else:
            path = self.folder / f"{kind}-{frames}.mp4"
            originals = [loop_clip(self.ffmpeg, self.clip(kind), frames, path)]
        if files == 1:
            return originals[0]
        return link_files(originals, files, self.folder / f"{kind}-{files}x{frames}")
