"""A scene with something to blur and something to hide, and how to tell whether they show."""

import subprocess

import cv2
import numpy as np

WIDTH, HEIGHT = 320, 192
CORNER = [[0.75, 0], [1, 0], [1, 0.125], [0.75, 0.125]]  # It is white in the scene.
GATE = {"name": "gate", "from": [0.5, 0.6], "to": [0.5, 1]}


def write(path, moves=True):
    """A red rectangle with fine stripes, which crosses the gate and comes back in 1.6 s."""
    frames = np.full((40, HEIGHT, WIDTH, 3), 128, np.uint8)
    frames[:, :24, 240:] = 255
    for index, frame in enumerate(frames):
        left = 50 + 8 * min(index, 40 - index) * moves
        frame[64:160, left : left + 64] = (0, 0, 255)
        for top in range(64, 160, 8):
            frame[top : top + 4, left : left + 64] = (0, 0, 175)
    reading = f"-v error -y -f rawvideo -pix_fmt bgr24 -s {WIDTH}x{HEIGHT} -r 25 -i -"
    encoding = "-c:v libx264 -preset ultrafast -crf 8 -g 10 -pix_fmt yuv420p"
    command = ["ffmpeg", *reading.split(), *encoding.split(), path]
    subprocess.run(command, input=frames.tobytes(), check=True)
    return path


def decode(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def shown(picture):
    """Which of "stripes" and "corner" can be seen. The picture must not be black all over."""
    assert picture.shape == (HEIGHT, WIDTH, 3)
    assert abs(int(picture[185, 10, 1]) - 128) < 16
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY).astype(int)
    red = picture[..., 2].astype(int) - picture[..., 1] > 100
    steps = (grey[4:] - grey[:-4]) * (red[4:] & red[:-4])
    striped = (steps[:-12] > 10) & (steps[4:-8] < -10) & (steps[8:-4] > 10) & (steps[12:] < -10)
    assert striped.sum() == 0 or striped.sum() > 500
    seen = {"stripes": striped.any(), "corner": grey[:24, 240:].max() > 40}
    return {name for name, is_seen in seen.items() if is_seen}


def parts(reply):
    """Each JPEG of a Motion JPEG reply."""
    boundary = reply.headers.get_param("boundary").encode()
    while line := reply.readline():
        assert line == b"--" + boundary + b"\r\n"
        assert reply.readline() == b"Content-Type: image/jpeg\r\n"
        length = int(reply.readline().removeprefix(b"Content-Length:"))
        assert reply.readline() == b"\r\n"
        yield reply.read(length)
        assert reply.readline() == b"\r\n"
