"""Cameras for the web page's tests, and a client for its streams."""

import json
import struct
import subprocess
import urllib.parse

import numpy as np

H264 = "-c:v libx264 -preset veryfast -crf 16 -g 20 -bf 2 -pix_fmt yuv420p"
MJPEG = "-c:v mjpeg -q:v 3 -pix_fmt yuvj420p"
STEP = 4  # Pixels that the rectangle moves in a frame.


def write_clip(path, encoding=H264, size=(320, 180)):
    """A red rectangle that goes right and comes back in 3.2 s. Its bottom edge is at 2/3."""
    width, height = size
    frames = np.full((80, height, width, 3), 128, np.uint8)
    for index, frame in enumerate(frames):
        left = 20 + STEP * min(index, 80 - index)
        frame[height // 3 : 2 * height // 3, left : left + 100] = (255, 0, 0)
    reading = f"-v error -y -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r 25 -i -"
    command = ["ffmpeg", *reading.split(), *encoding.split(), path]
    subprocess.run(command, input=frames.tobytes(), check=True)
    return path


def query(path, /, **parameters):
    text = urllib.parse.urlencode(parameters, doseq=True, quote_via=urllib.parse.quote)
    return f"{path}?{text}"


def messages(reply):
    """Each message of a stream, as its header and its body."""
    while lengths := reply.read(8):
        header, body = (reply.read(length) for length in struct.unpack(">II", lengths))
        if header:
            yield json.loads(header), body


def viewers(daemon):
    return daemon.get("/api/v1/viewers").json()


def wait_for_no_viewers(daemon):
    def is_unwatched():
        counts = viewers(daemon)
        return counts["video"] + counts["pictures"] == 0

    daemon.wait_until(is_unwatched, "the viewers to go")
