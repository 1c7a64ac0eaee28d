"""`saccade export`."""

import csv
import json
import shutil

import cv2
import numpy as np
import pytest
import yaml

import records
import walks

NAME = "=../../up"
SOURCE = {
    "name": NAME,
    "url": "walk.avi",
    "lines": [{"name": "@gate", "from": [0.5, 0], "to": [0.5, 1]}],
    "tags": {"site": "north"},
}


@pytest.fixture(scope="module")
def finished_run(saccade, blob_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    walks.write(folder / "walk.avi", [None] * 2 + walks.ACROSS[14:40])
    config = {"model": {"path": str(blob_model)}, "device": "cpu", "sources": [SOURCE]}
    (folder / "site.yaml").write_text(json.dumps(config))
    assert saccade("run", "-c", "site.yaml", "-o", "run.jsonl", cwd=folder).returncode == 0
    return folder


@pytest.fixture
def site(finished_run, tmp_path):
    shutil.copytree(finished_run, tmp_path, dirs_exist_ok=True)
    saved = tmp_path / "run.jsonl"
    saved.write_text(saved.read_text().replace(str(finished_run), str(tmp_path)))
    return tmp_path


@pytest.fixture
def export(saccade, site):
    def run_export(kind, output, *flags, status=0):
        result = saccade("export", "run.jsonl", "--format", kind, "-o", output, *flags, cwd=site)
        assert result.returncode == status, result.stderr
        return result

    return run_export


def sightings(site):
    frames = records.frames(records.read(site / "run.jsonl"))
    return [(frame["frame"], each) for frame in frames for each in frame["detections"]]


def with_size(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def test_coco_has_every_frame_and_box(export, site):
    coco = json.loads(export("coco", "-").stdout)
    assert (len(coco["images"]), coco["categories"]) == (28, [{"id": 1, "name": "blob"}])
    for item, (frame, each) in zip(coco["annotations"], sightings(site), strict=True):
        assert (item["image_id"], item["score"]) == (frame + 1, each["score"])
        assert item["bbox"] == pytest.approx(with_size(each["box"]))
        assert item.get("track_id") == each.get("track")


def test_mot_counts_frames_from_one(export, site):
    export("mot", "tracks.txt")
    rows = [[at + 1, x["track"], *with_size(x["box"])] for at, x in sightings(site) if "track" in x]
    found = np.loadtxt(site / "tracks.txt", delimiter=",")
    np.testing.assert_allclose(found[:, :6], rows, atol=0.01)
    export("mot", "folder")
    assert (site / "folder/up.txt").read_text() == (site / "tracks.txt").read_text()


def test_names_in_the_events_table_are_no_formulas(export, site):
    export("events-csv", "events.csv")
    (event,) = records.of_type(records.read(site / "run.jsonl"), "event")
    with (site / "events.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["source"], row["rule"], row["duration"]) == ("'" + NAME, "'@gate", "")
    assert (row["direction"], row["track"]) == (event["direction"], str(event["track"]))
    assert [float(row[key]) for key in ("left", "top", "right", "bottom")] == event["box"]
    assert json.loads(row["tags"]) == SOURCE["tags"]


def test_yolo_is_a_data_set_that_can_be_evaluated(saccade, export, site, blob_model):
    for name, left in (("a/same.png", 40), ("b/same.png", 200)):
        picture = np.full((walks.HEIGHT, walks.WIDTH, 3), 128, np.uint8)
        picture[48:144, left : left + 80] = (0, 0, 255)
        (site / "photos" / name).parent.mkdir(parents=True)
        cv2.imwrite(str(site / "photos" / name), picture)
    flags = ["--model", blob_model, "--device", "cpu"]
    saccade("run", "photos", *flags, "-o", "run.jsonl", cwd=site)
    export("yolo", "set")
    assert yaml.safe_load((site / "set/data.yaml").read_text())["names"] == {0: "blob"}
    row = np.loadtxt(site / "set/labels/b/same.txt")
    np.testing.assert_allclose(row, [0, 0.75, 0.5, 0.25, 0.5], atol=0.01)
    result = saccade("evaluate", "set/data.yaml", *flags, cwd=site)
    assert result.stdout.startswith("AP is 100.0 for boxes, on 2 pictures.")
    export("yolo", "set", "--overwrite")
    export("yolo", "private", "--set", "privacy.blur=[blob]")
    assert {path.name for path in (site / "private").iterdir()} == {"data.yaml", "labels"}


def crop(site):
    (path,) = (site / "crops").rglob("*.jpg")
    assert path == site / "crops/up/blob-1.jpg"
    return cv2.imread(str(path))


def test_the_crop_is_the_best_box_that_the_edge_does_not_cut(export, site):
    lines = records.read(site / "run.jsonl")
    frames = records.frames(lines)
    frames[9]["detections"][0] |= {"score": 0.99, "box": [0, 0, 50, 50]}
    left = walks.ACROSS[14 + 18] - 20
    frames[20]["detections"][0] |= {"score": 0.98, "box": [left - 10, 80, left + 20, 130]}
    (site / "run.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    export("crops", "crops")
    is_red = crop(site)[..., 2] > 190
    np.testing.assert_array_equal(is_red, np.tile(np.arange(30) >= 10, (50, 1)))


def test_videos_keep_their_paths_and_stay_inside_the_folder(saccade, export, site, blob_model):
    folders = {
        "week 2/monday.avi": "week 2/monday",
        "monday.avi": "monday",
        "caf\u00e9, v1.2.avi": "caf\u00e9, v1.2",
    }
    for name in [*folders, "...avi"]:
        (site / "videos" / name).parent.mkdir(exist_ok=True, parents=True)
        shutil.copy(site / "walk.avi", site / "videos" / name)
    words = ["videos", "videos/...avi", "--model", blob_model, "--device", "cpu", "-o", "run.jsonl"]
    assert saccade("run", *words, cwd=site).returncode == 0
    export("crops", "out/crops")
    export("mot", "out/mot")
    crops = {str(path.parent.relative_to(site / "out/crops")) for path in site.rglob("*.jpg")}
    assert len(crops) == 4
    assert crops > set(folders.values())
    assert all((site / "out/mot" / f"{name}.txt").is_file() for name in crops)


def test_a_name_with_a_dot_is_no_path(saccade, export, site):
    sources = [{"name": f"gate: no.{number}", "url": "walk.avi"} for number in (1, 2)]
    flags = ["-c", "site.yaml", "--set", f"sources={json.dumps(sources)}", "-o", "run.jsonl"]
    assert saccade("run", *flags, cwd=site).returncode == 0
    export("mot", "mot")
    assert sorted(path.name[:10] for path in (site / "mot").iterdir()) == [
        "gate_no_1_",
        "gate_no_2_",
    ]


def test_crops_keep_the_configs_privacy(export, site):
    # The source has been renamed since the run.
    hide = "sources=[{name: other, url: walk.avi, hide: [[[0, 0], [1, 0], [1, 0.5], [0, 0.5]]]}]"
    export("crops", "crops", "-c", "site.yaml", "--set", hide)
    assert crop(site)[:20].max() < 20
    assert crop(site)[-20:, 5:-5, 2].min() > 200

    # What is to be blurred need not be in the records.
    saved = site / "run.jsonl"
    lines = records.read(saved)
    for frame in records.frames(lines)[2:]:
        box = frame["detections"][0]["box"]
        frame["detections"][0] |= {"label": "other", "box": [box[0] - 3, 80, box[0] + 3, 130]}
    saved.write_text("".join(json.dumps(line) + "\n" for line in lines))
    contrasts = []
    for labels in ("[]", "[blob]"):
        export("crops", labels, "-c", "site.yaml", "--set", f"privacy.blur={labels}")
        pixels = cv2.imread(str(site / labels / "up/other-1.jpg"))
        assert pixels[..., 2].min() > 100
        contrasts.append(np.ptp(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)[25]))
    assert contrasts[0] > 35 > 10 > contrasts[1]


@pytest.mark.parametrize(
    "setting", ["privacy.blur=[blob]", "source_defaults.hide=[[[0, 0], [0.1, 0], [0, 0.1]]]"]
)
def test_a_private_run_gives_no_picture_without_its_config(saccade, export, site, setting):
    flags = ("-c", "site.yaml", "--set", setting)
    assert saccade("run", *flags, "-o", "run.jsonl", "--overwrite", cwd=site).returncode == 0
    assert "give its config with -c" in export("crops", "crops", status=2).stderr
    assert not (site / "crops").exists()
    export("crops", "crops", *flags)
    assert crop(site).size > 0

    cv2.imwrite(str(site / "photo.png"), crop(site))
    result = saccade("run", "photo.png", *flags, "-o", "run.jsonl", "--overwrite", cwd=site)
    assert result.returncode == 0
    export("yolo", "set")
    assert {path.name for path in (site / "set").iterdir()} == {"data.yaml", "labels"}


def test_no_crop_comes_of_a_file_that_has_changed(export, site):
    walks.write(site / "walk.avi", walks.ACROSS)
    assert "walk.avi has changed since the run" in export("crops", "crops", status=2).stderr
    assert not (site / "crops").exists()


@pytest.mark.parametrize(
    ("kind", "output", "taken"),
    [
        ("coco", "out.json", "out.json"),
        ("events-csv", "out.csv", "out.csv"),
        ("mot", "out", "out/up.txt"),
        ("yolo", "out", "out/labels/up_000027.txt"),
        ("crops", "out", "out/up/blob-1.jpg"),
    ],
)
def test_nothing_is_replaced_unasked(export, site, kind, output, taken):
    (site / taken).parent.mkdir(parents=True, exist_ok=True)
    (site / taken).write_bytes(b"mine")
    before = set(site.rglob("*"))
    assert "give --overwrite" in export(kind, output, status=2).stderr
    assert ((site / taken).read_bytes(), set(site.rglob("*"))) == (b"mine", before)
    export(kind, output, "--overwrite")
    assert (site / taken).read_bytes() != b"mine"


def test_an_input_is_never_replaced(export, site):
    (site / "link.json").symlink_to("run.jsonl")
    assert "the records" in export("coco", "link.json", "--overwrite", status=2).stderr
