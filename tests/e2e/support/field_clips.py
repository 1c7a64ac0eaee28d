"""Clips of a moving red rectangle, each in a form that has broken other video pipelines.

Making them takes FFmpeg with x264, x265 and libvpx. For a machine without those, run
`python field_clips.py DIR` on another, and name that folder in SACCADE_FIELD_CLIPS.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

WIDTH, HEIGHT, FRAMES = 640, 360, 50
H264 = "-c:v libx264 -preset veryfast -crf 18 -g 25"
HEVC = "-c:v libx265 -preset ultrafast -crf 18 -x265-params log-level=none"
VP9 = "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -crf 20 -b:v 0"
FEW_FRAMES = "select='lt(n,25)+not(mod(n,5))'"

# FFmpeg's output options, for base.mp4 as the input.
RECIPES = {
    "anamorphic.mp4": f"-vf scale=320:360,setsar=2 {H264}",
    "hevc10.mp4": f"-pix_fmt yuv420p10le {HEVC}",
    "h264_422.mp4": f"-pix_fmt yuv422p {H264}",
    "full_range.mp4": f"-vf scale=out_range=pc,format=yuvj420p {H264}",
    "odd.webm": f"-vf scale=641:361,setsar=1 {VP9}",
    "rows1080.mp4": f"-vf scale=1920:1080 {H264} -preset ultrafast",
    "cropped.h264": f"-vf pad=672:384:32:24 {H264} -x264-params crop-rect=32,24,0,0",
    "vfr.mp4": f"-vf {FEW_FRAMES} -fps_mode vfr {H264}",
    "wrap.ts": "-c copy -output_ts_offset 95441.5",
    "sideways.mp4": f"-vf transpose=clock {H264}",
    "small.ts": "-c copy",
    "large.ts": f"-vf scale=1280:720 {H264} -output_ts_offset 2.08",
    "one_reference.h264": f"{H264} -refs 1 -bf 0",
    "many_references.h264": f"{H264} -refs 16",
    "refreshing.ts": f"{H264} -x264-params intra-refresh=1:keyint=10:bframes=0",
    "index_first.mp4": "-c copy -movflags +faststart",
    "cover.jpg": "-frames:v 1",
}


def box_at(frame):
    left = 40 + 6 * frame
    return [left, 60, left + 160, 220]


def picture_at(frame):
    """In OpenCV's channel order."""
    picture = np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
    left, top, right, bottom = box_at(frame)
    picture[top:bottom, left:right] = (0, 0, 255)
    return picture


def missing_tool():
    if shutil.which("ffmpeg") is None:
        return "ffmpeg"
    listing = subprocess.run(["ffmpeg", "-encoders"], capture_output=True, text=True, check=True)
    wanted = ("libx264", "libx265", "libvpx-vp9")
    return next((name for name in wanted if name not in listing.stdout), None)


def make(folder):
    def ffmpeg(arguments, pixels=b"", check=True):
        command = ["ffmpeg", "-v", "error", "-y", *arguments.split()]
        errors = None if check else subprocess.DEVNULL
        process = subprocess.run(command, cwd=folder, input=pixels, stderr=errors, check=check)
        return process.returncode == 0

    def read(name):
        return (folder / name).read_bytes()

    folder.mkdir(parents=True, exist_ok=True)
    pixels = b"".join(picture_at(frame).tobytes() for frame in range(FRAMES))
    raw = f"-f rawvideo -pix_fmt bgr24 -s {WIDTH}x{HEIGHT} -r 25 -i -"
    ffmpeg(f"{raw} -pix_fmt yuv420p {H264} -bf 3 base.mp4", pixels)
    ffmpeg("-i base.mp4 " + " ".join(f"{options} {name}" for name, options in RECIPES.items()))
    # FFmpeg 6 replaced the second way with the first.
    if not ffmpeg("-display_rotation 90 -i sideways.mp4 -c copy rotated.mp4", check=False):
        ffmpeg("-i sideways.mp4 -c copy -metadata:s:v rotate=90 rotated.mp4")
    ffmpeg("-ss 0.6 -i base.mp4 -c copy editlist.mp4")
    tone = "-f lavfi -i sine=d=2"
    ffmpeg(f"{tone} -i base.mp4 -map 0:a -map 1:v -c:v copy audio_first.mp4")
    ffmpeg(
        f"{tone} -i cover.jpg -map 0 -map 1 -c:v copy -disposition:v attached_pic cover_only.mp4"
    )

    refreshing, base, indexed = read("refreshing.ts"), read("base.mp4"), read("index_first.mp4")
    spliced = {
        "size_change.ts": read("small.ts") + read("large.ts"),
        "time_jumps_back.ts": read("small.ts") * 2,
        "more_references.h264": read("one_reference.h264") + read("many_references.h264"),
        "no_keyframe.ts": refreshing[len(refreshing) // 188 // 3 * 188 :],
        "no_index.mp4": base[: len(base) // 2],
        "cut.mp4": indexed[: len(indexed) * 3 // 4],
        "empty.mp4": b"",
        "notes.txt": b"These are words, not pictures.\n" * 200,
    }
    for name, contents in spliced.items():
        (folder / name).write_bytes(contents)


def find_or_make(tmp_path_factory):
    """The folder of clips, made once for a run of the tests."""
    if ready := os.environ.get("SACCADE_FIELD_CLIPS"):
        return Path(ready).absolute()
    folder = tmp_path_factory.getbasetemp() / "field_clips"
    if not folder.exists():
        if tool := missing_tool():
            pytest.skip(f"{tool} is missing, and SACCADE_FIELD_CLIPS is not set")
        make(folder)
    return folder


if __name__ == "__main__":
    make(Path(sys.argv[1]))
