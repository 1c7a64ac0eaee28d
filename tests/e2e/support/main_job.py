"""The job that every way of installing must run: H.264 in; boxes, a track and a crossing out.

main_job.py make FOLDER; saccade run -c FOLDER/job.yaml | main_job.py verify
"""

import sys
from pathlib import Path

import onnx
import yaml

import blob
import cameras
import records
import red_clips

FRAMES = 30


def make(folder):
    """Writes the job's files, and gives its config's path."""
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(blob.build(), folder / "blob.onnx")
    cameras.write_clip(folder / "clip.mp4", frames=FRAMES)
    source = {
        "name": "clip",
        "url": "clip.mp4",
        "timezone": "Europe/Berlin",  # This needs tzdata.
        "lines": [{"name": "middle", "from": [0.5, 0], "to": [0.5, 1]}],
    }
    config = folder / "job.yaml"
    config.write_text(yaml.safe_dump({"model": {"path": "blob.onnx"}, "sources": [source]}))
    return config


def verify(output):
    found = records.parse(output)
    frames = records.of_type(found, "frame")
    assert [frame["frame"] for frame in frames] == list(range(FRAMES))
    for frame in frames:
        [detection] = frame["detections"]
        pairs = zip(detection["box"], red_clips.box_at(frame["frame"]), strict=True)
        assert all(abs(got - wanted) < 3 for got, wanted in pairs), frame
    [event] = records.of_type(found, "event")
    assert (event["kind"], event["direction"]) == ("cross", "in")
    assert event["track"] == frames[-1]["detections"][0]["track"]
    assert records.of_type(found, "source")[-1]["state"] == "done"


if __name__ == "__main__":
    if sys.argv[1] == "make":
        make(Path(sys.argv[2]))
    else:
        verify(sys.stdin.read())
        print(f"The job gave {FRAMES} right boxes and its crossing.")
