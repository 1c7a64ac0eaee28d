"""`tracker.appearance`, and the scoring of its benchmark."""

import cv2
import numpy as np
import onnx
import onnx.parser

import records
from appearance import truth

EMBEDDER = """
<ir_version: 8, opset_import: ["": 13]>
colours (float[batch, 3, 32, 16] crops) => (float[batch, 12] features) {
  pooled = AveragePool<kernel_shape = [8, 16], strides = [8, 16]>(crops)
  features = Flatten(pooled)
}
"""
COATS = [(255, 0, 0), (0, 255, 0), (255, 255, 255)]


def write_clip(path, visitors):
    """Each frame has a red rectangle at a middle, with a patch of a colour in it, or is None."""
    codec = cv2.VideoWriter_fourcc(*"MJPG")
    writer = cv2.VideoWriter(str(path), cv2.CAP_OPENCV_MJPEG, codec, 10, (320, 192))
    for visitor in visitors:
        picture = np.full((192, 320, 3), 128, np.uint8)
        if visitor:
            middle, coat = visitor
            picture[70:140, middle - 20 : middle + 20] = (0, 0, 255)
            picture[76:134, middle - 14 : middle + 14] = coat
        writer.write(picture)
    writer.release()
    return path


def test_one_who_turns_back_unseen_keeps_an_id(saccade, blob_model, device, tmp_path):
    walk = list(range(25, 101, 15))
    visitors = []
    for number in range(7):  # The tracker learns from these how alike strangers are.
        visitors += [(middle, COATS[number % 3]) for middle in walk] + [None] * 16
    last = [(middle, COATS[1]) for middle in walk]
    clip = write_clip(tmp_path / "clip.avi", visitors + last + [None] * 11 + last[::-1])
    onnx.save(onnx.parser.parse_model(EMBEDDER), tmp_path / "embedder.onnx")

    def run(*arguments):
        fixed = ["--model", blob_model, "--device", device, "--set", "tracker.keep_lost=1.5"]
        result = saccade("run", clip, *fixed, *arguments)
        assert result.returncode == 0, result.stderr
        frames = records.frames(records.parse(result.stdout))
        return [box for frame in frames for box in frame["detections"]]

    plain = run()
    helped = run("--set", f"tracker.appearance={tmp_path / 'embedder.onnx'}")
    earlier = [track for track in range(1, 9) for _ in walk]
    assert [box["track"] for box in plain] == earlier + [9] * len(walk)
    assert [box["track"] for box in helped] == earlier + [8] * len(walk)
    assert [box.keys() for box in helped] == [box.keys() for box in plain]


def test_the_benchmark_tells_swaps_from_breaks():
    left, right = (0, 0, 10, 10), (20, 0, 30, 10)
    # One flicker, then a swap for good, and then the right one gets a new id.
    ids = [(1, 2)] * 10 + [(2, 1)] + [(1, 2)] * 9 + [(2, 1)] * 10 + [(2, 3)] * 10
    visits = [truth.Visit(str(box), dict.fromkeys(range(40), box)) for box in (left, right)]
    frames = [
        {"frame": frame, "detections": [{"box": left, "track": a}, {"box": right, "track": b}]}
        for frame, (a, b) in enumerate(ids)
    ]
    score = truth.score(visits, frames)
    assert (score.swaps, score.lasting_swaps, score.breaks, score.switches) == (6, 2, 1, 7)
    assert score.idf1 == 100 * (19 + 19) / 80
