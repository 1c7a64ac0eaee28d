"""Small clips of the red rectangle that the blob model finds, for the tests of `saccade run`."""

import cv2
import numpy as np


def box_at(frame):
    left = 20 + 2 * (frame % 30)
    return [left, 30, left + 60, 90]


def write(path, frames=10):
    """Motion JPEG at 25 frames/s, which needs no encoder but OpenCV's own."""
    path.parent.mkdir(parents=True, exist_ok=True)
    codec = cv2.VideoWriter_fourcc(*"MJPG")
    writer = cv2.VideoWriter(str(path), cv2.CAP_OPENCV_MJPEG, codec, 25, (160, 128))
    for frame in range(frames):
        picture = np.full((128, 160, 3), 128, np.uint8)
        left, top, right, bottom = box_at(frame)
        picture[top:bottom, left:right] = (0, 0, 255)
        writer.write(picture)
    writer.release()
    return path


def count_frames(path):
    capture = cv2.VideoCapture(str(path))
    count = 0
    while capture.grab():
        count += 1
    return count
