"""`-o FILE.csv`, and the pandas recipe in the docs."""

import csv
import io
import json
import re
from pathlib import Path

import pytest

import records
import red_clips

DOCS = Path(__file__).resolve().parents[3] / "docs/reference/archives.md"
NAMES = ["=1+1", '@a,"b"', "-x\ny", "a;=2", " +z", "'quoted", "門 é", "NA", "007", "\uff1d3"]


@pytest.fixture(scope="module")
def archive(saccade, blob_model, tmp_path_factory):
    """A folder with detections.csv, and the frame records of the same run."""
    folder = tmp_path_factory.mktemp("csv")
    red_clips.write(folder / "clip.avi", 5)
    (folder / "labels.txt").write_text("=red\n=red too\n")
    config = {
        "model": {"path": str(blob_model), "labels": "labels.txt"},
        "source_defaults": {"tags": {"=site": "north;=1"}},
        "sources": [{"name": name, "url": "clip.avi"} for name in NAMES],
        "sinks": [{"type": "stdout"}, {"path": "detections.csv"}],
    }
    (folder / "run.yaml").write_text(json.dumps(config, ensure_ascii=False), encoding="utf-8")
    result = saccade("run", "-c", folder / "run.yaml", "--device", "cpu")
    assert result.returncode == 0, result.stderr
    return folder, records.frames(records.parse(result.stdout))


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_cell_is_a_formula_whatever_the_list_separator(archive, separator):
    text = (archive[0] / "detections.csv").read_bytes().decode()
    assert text.startswith("\ufeffsource,frame,")
    rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
    assert len(rows) == 1 + 5 * len(NAMES)
    assert not [
        cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@\uff1d"))
    ]


def test_the_recipe_in_the_docs_gives_back_every_detection(archive, monkeypatch):
    folder, frames = archive
    monkeypatch.chdir(folder)
    scope = {}
    exec(re.search(r"```python\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)[1], scope)
    columns = ["source", "frame", "pts", "label", "score", "left", "top", "right", "bottom"]
    assert scope["rows"][columns].values.tolist() == [
        [
            frame["source"],
            frame["frame"],
            frame["pts"],
            found["label"],
            found["score"],
            *found["box"],
        ]
        for frame in frames
        for found in frame["detections"]
    ]
    assert json.loads(scope["rows"]["tags"][0]) == {"=site": "north;=1"}
    assert scope["objects"].to_dict() == {(name, "=red"): 1 for name in NAMES}


def test_the_format_follows_the_path_in_any_case_unless_it_is_set(saccade, blob_model, tmp_path):
    run = ["run", red_clips.write(tmp_path / "a.avi", 2), "--model", blob_model, "--device", "cpu"]
    assert saccade(*run, "-o", tmp_path / "A.CSV").returncode == 0
    written = (tmp_path / "A.CSV").read_bytes()
    assert written.count(b"\r\n") == written.count(b"\n") == 3
    printed = saccade(*run, "--set", "sinks=[{type: stdout, format: csv}]").stdout
    assert printed.splitlines() == written.decode("utf-8-sig").splitlines()
