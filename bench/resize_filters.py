"""Measures COCO's AP with each of `model.resize`'s filters, on pictures of a video's size.

A COCO folder's pictures are enlarged to fit the frames, given a sensor's noise, and encoded as
H.264. They gain no fine detail, so a camera's own frames alias more than the clean ones do.
"""

import argparse
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from compare import Record, average_precision, frame_records, program, run_on_coco
from processes import words

GREY = 114


@dataclass(frozen=True)
class Frame:
    picture: str
    scales: tuple[float, float]
    mirrored_width: int  # 0 unless it is mirrored.

    def to_picture(self, record: Record) -> Record:
        def restore(box: list[float]) -> list[float]:
            left, top, right, bottom = np.divide(box, self.scales * 2).tolist()
            if self.mirrored_width:
                left, right = self.mirrored_width - right, self.mirrored_width - left
            return [left, top, right, bottom]

        found = [each | {"box": restore(each["box"])} for each in record["detections"]]
        return {"source": self.picture, "detections": found}


def write_video(options: argparse.Namespace, path: Path, height: int, noise: float) -> list[Frame]:
    width, mirror = height * 16 // 9, options.mirror
    command = words("ffmpeg", "-v", "error", "-y", "-f", "rawvideo", "-pix_fmt", "bgr24")
    command += words("-s", f"{width}x{height}", "-i", "-", "-pix_fmt", "yuv420p", "-c:v", "libx264")
    command += words("-preset", "superfast", "-g", 1, "-qp", 24, path)
    frames = []
    cv2.setRNGSeed(int(mirror))
    grain = np.zeros((height, width * 3), np.int16)
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin is not None
        for file in sorted((options.coco / "images").iterdir()):
            picture = np.asarray(cv2.imread(str(file)))
            rows, columns = picture.shape[:2]
            across, down = width / columns, height / rows
            if not options.stretch:
                across = down = min(across, down)
            picture = cv2.flip(picture, 1) if mirror else picture
            large = cv2.resize(picture, None, fx=across, fy=down, interpolation=cv2.INTER_CUBIC)
            canvas = np.full((height, width, 3), GREY, np.uint8)
            canvas[: large.shape[0], : large.shape[1]] = large
            if noise > 0:
                cv2.randn(grain, np.zeros(1), np.full(1, noise))
            noisy = cv2.add(canvas.reshape(grain.shape), grain, dtype=cv2.CV_8U)
            encoder.stdin.write(noisy.tobytes())
            frames.append(Frame(file.name, (across, down), columns if mirror else 0))
    if encoder.returncode != 0:
        raise RuntimeError(f"ffmpeg could not write {path}")
    return frames


def score(
    options: argparse.Namespace, model: Path, resize: str, video: Path, frames: list[Frame]
) -> float:
    def on_video(command: str, _pictures: Path, *flags: object) -> str:
        keys = ("--set", f"model.resize={resize}", "--set", "tracker.enabled=false")
        return program(options.saccade)(command, video, *flags, *keys)

    records = frame_records(run_on_coco(on_video, options.device, model, options.coco))
    restored = [frame.to_picture(record) for frame, record in zip(frames, records, strict=True)]
    return average_precision(restored, options.coco)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="holds images/ and instances.json")
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--saccade", type=Path, default=Path("build/saccade"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--heights", nargs="+", type=int, default=[720, 1080, 2160])
    parser.add_argument("--noise", nargs="+", type=float, default=[0, 12], help="in levels")
    parser.add_argument("--filters", nargs="+", default=["linear", "area"])
    parser.add_argument("--mirror", action="store_true", help="for a second sample")
    parser.add_argument("--stretch", action="store_true", help="for a model that stretches too")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        video = Path(folder, "video.mp4")
        for height in options.heights:
            for noise in options.noise:
                frames = write_video(options, video, height, noise)
                for model in options.models:
                    figures = {
                        name: round(score(options, model, name, video, frames), 1)
                        for name in options.filters
                    }
                    row = {"model": model.stem, "height": height, "noise": noise}
                    print(json.dumps(row | figures), flush=True)


if __name__ == "__main__":
    main()
