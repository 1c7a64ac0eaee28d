"""Track ids in the records of `saccade run`."""

import shutil

import pytest

import records
import walks


def run(saccade, model, device, *arguments):
    fixed = ["--set", "pipeline.batch=1"]
    result = saccade("run", "--model", model, "--device", device, *fixed, *arguments)
    assert result.returncode == 0, result.stderr
    return records.parse(result.stdout)


def boxes(found, source=None):
    return [frame["detections"] for frame in records.frames(found, source)]


def ids(found):
    return [box.get("track") for frame in boxes(found) for box in frame]


def without_ids(frames):
    own = ("track", "stationary")
    return [[{k: v for k, v in box.items() if k not in own} for box in frame] for frame in frames]


@pytest.mark.parametrize("rate", [25, 2])
def test_an_object_keeps_one_id_behind_a_pillar(saccade, blob_model, device, tmp_path, rate):
    path = [None if 140 < middle < 180 else middle for middle in range(30, 291, 4)]
    clip = walks.write(tmp_path / "walk.avi", path)
    found = ids(run(saccade, blob_model, device, clip, "--fps", rate))
    assert len(found) >= 2 * rate
    assert set(found) == {1}


def test_a_later_object_gets_the_next_id(saccade, blob_model, device, tmp_path):
    clip = walks.write(tmp_path / "two.avi", [60] * 5 + [None] * 10 + [60] * 5)
    found = run(saccade, blob_model, device, clip, "--set", "tracker.keep_lost=0.2")
    assert ids(found) == [1] * 5 + [2] * 5


def test_a_box_below_the_confidence_is_not_reported(saccade, blob_model, device, tmp_path):
    clip = walks.write(tmp_path / "still.avi", [60] * 5)
    assert boxes(run(saccade, blob_model, device, clip, "--confidence", 0.95)) == [[]] * 5


def check_twins_and_tracker_off(saccade, model, device, clip, twin, *arguments):
    """Returns the clip's tracked boxes."""
    shutil.copy(clip, twin)
    both = run(saccade, model, device, clip, twin, *arguments)
    plain = run(saccade, model, device, clip, "--set", "tracker.enabled=false", *arguments)
    assert boxes(both, clip) == boxes(both, twin)
    assert without_ids(boxes(both, clip)) == boxes(plain)
    return [box for frame in boxes(both, clip) for box in frame]


def test_boxes_and_ids_repeat(saccade, blob_model, device, tmp_path):
    clip = walks.write(tmp_path / "walk.avi", walks.ACROSS)
    found = check_twins_and_tracker_off(saccade, blob_model, device, clip, tmp_path / "twin.avi")
    assert [box["track"] for box in found] == [1] * len(walks.ACROSS)


@pytest.mark.parametrize("model", ["yolox_nano.onnx", "yolov5n_fp16.onnx"])
def test_boxes_and_ids_repeat_with_a_trained_model(saccade, test_data, device, tmp_path, model):
    clip = test_data / "video" / "bottle-detection.mp4"
    limits = ["--fps", 5, "--max-frames", 20]
    found = check_twins_and_tracker_off(
        saccade, test_data / "models" / model, device, clip, tmp_path / "twin.mp4", *limits
    )
    bottles = [box for box in found if box["label"] == "bottle"]
    assert len(bottles) >= 20
    assert sum("track" in box for box in bottles) >= 0.85 * len(bottles)
