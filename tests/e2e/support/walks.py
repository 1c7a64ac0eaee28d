"""Clips in which the red rectangle follows a path, for the tests of tracks and rules."""

import subprocess

import cv2
import numpy as np

WIDTH, HEIGHT = 320, 192
ACROSS = list(range(30, 291, 5))


def write(path, middles, bottom=140):
    """A frame for each middle, at 25 frames/s. At None the rectangle is hidden."""
    path.parent.mkdir(parents=True, exist_ok=True)
    codec = cv2.VideoWriter_fourcc(*"MJPG")
    writer = cv2.VideoWriter(str(path), cv2.CAP_OPENCV_MJPEG, codec, 25, (WIDTH, HEIGHT))
    for middle in middles:
        picture = np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
        if middle is not None:
            picture[bottom - 70 : bottom, middle - 20 : middle + 20] = (0, 0, 255)
        writer.write(picture)
    writer.release()
    return path


def to_h264(clip, path):
    """As a camera would send it."""
    command = ["ffmpeg", "-v", "error", "-i", clip, "-c:v", "libx264", "-pix_fmt", "yuv420p", path]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)


def story(events):
    """Such as ["enter", "in", "exit"]."""
    return [event.get("direction", event["kind"]) for event in events]
