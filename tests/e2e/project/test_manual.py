"""The manual's links, and the commands and configs of its walk-throughs, as the pages give them."""

import csv
import json
import os
import re
import shlex
import subprocess

import cv2
import onnx
import pytest

import blob
import records
import walks
from receivers import mosquitto, reserve_port, wait_until  # noqa: F401
from tools import ROOT

CAMERA = "url: rtsp://camera.example/stream1"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]
PAGES += [ROOT / "bench/README.md", ROOT / "models/README.md", *(ROOT / "docs").rglob("*.md")]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_resolves():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []


def test_the_index_lists_every_page():
    index = prose(ROOT / "docs/README.md")
    names = {str(page.relative_to(ROOT / "docs")) for page in (ROOT / "docs").rglob("*.md")}
    assert {name for name in names if f"]({name})" not in index} == {"README.md"}


class Reader:
    """Follows a page in a folder of its own, with stand-ins for the model and the camera."""

    def __init__(self, saccade, folder, port):
        self.saccade = saccade
        self.folder = folder
        self.variables = {"no_proxy": "127.0.0.1"}
        self.daemon = None
        self.requests = []
        self.log = ""
        self.stand_ins = {
            "name: yolox-s": "path: best.onnx",
            "--model yolox-s": "--model best.onnx",
            CAMERA: "url: clip.mp4\n    loop: true",
            "8470": str(port),
        }
        model = blob.build()
        onnx.helper.set_model_props(model, {"stride": "32", "names": "{0: 'person', 1: 'car'}"})
        onnx.save(model, folder / "best.onnx")
        walks.to_h264(walks.write(folder / "clip.avi", walks.ACROSS), folder / "clip.mp4")

    def follow(self, name, seen=None):
        """A command that runs until Ctrl-C is stopped once `seen` is true."""
        text = (ROOT / "docs/guides" / name).read_text(encoding="utf-8")
        for old, new in self.stand_ins.items():
            text = text.replace(old, new)
        for before, language, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", text, re.DOTALL):
            if language == "yaml":
                (self.folder / re.search(r"Save this as `(.*?)`", before)[1]).write_text(block)
                continue
            assert language == "sh"
            for line in block.splitlines():
                self.run(line)
        if self.daemon:
            wait_until(lambda: self.ask() and seen(), "the camera's results")
            self.daemon.terminate()
            assert self.daemon.wait(30) == 0

    def ask(self):
        """Repeats the page's requests, whose answers grow while the daemon runs."""
        assert self.daemon.poll() is None
        return all(subprocess.call(request, **self.place()) == 0 for request in self.requests)

    def place(self):
        return {"cwd": self.folder, "env": self.saccade.environment(self.variables)}

    def run(self, line):
        program, *arguments = shlex.split(line, comments=True)
        if program == "export":
            self.variables |= dict(argument.split("=", 1) for argument in arguments)
            return
        if program == "curl":
            self.requests.append([program, *arguments])
            return
        assert program == "saccade"
        if arguments[0] == "bench":
            arguments += ["--seconds", "0.02"]
        if arguments[0] in ("run", "bench", "evaluate"):
            arguments += ["--device", "cpu"]
        if line.endswith("# until Ctrl-C"):
            self.daemon = subprocess.Popen([self.saccade.path, *arguments], **self.place())
            return
        result = self.saccade(*arguments, cwd=self.folder, env=self.variables)
        assert result.returncode == 0, line + "\n" + result.stdout + result.stderr
        self.log += result.stdout + result.stderr

    def text(self, name):
        path = self.folder / name
        return path.read_text(encoding="utf-8-sig") if path.exists() else ""

    def rows(self, name):
        return list(csv.DictReader(self.text(name).splitlines()))


@pytest.fixture
def reader(saccade, tmp_path):
    with reserve_port() as holder:
        reader = Reader(saccade, tmp_path, holder.getsockname()[1])
        yield reader
    if reader.daemon:
        reader.daemon.kill()
        reader.daemon.wait()


def test_measure_transfers(reader):
    reader.follow("transfers.md")
    for page in ("transfer.html", "stages.html", "ladder.html"):
        assert "<svg" in reader.text(page)
    assert "bottleneck" in reader.log
    assert json.loads(reader.text("trace.json"))


def test_count_a_shop(reader, tmp_path):
    os.link(tmp_path / "clip.mp4", tmp_path / "door.mp4")

    def counted():
        rows = reader.rows("today.csv")
        return any(row["rule"] == "entrance" and int(row["in"]) > 0 for row in rows)

    reader.follow("shop.md", counted)
    assert "line entrance: 1 in, 0 out" in reader.log
    events = records.of_type(records.read(tmp_path / "events.jsonl"), "event")
    assert walks.story(events) == ["in", "enter", "exit"]


def test_watch_a_home(reader, mosquitto, tmp_path):  # noqa: F811
    messages = mosquitto.start().subscribe()
    reader.stand_ins |= {
        "mqtt://broker.example": mosquitto.url,
        "22:00-06:00": "00:00-24:00",
        "max_mb: 5000": "max_mb: 5000, post_roll: 1",
    }
    topics = {"saccade/event/garden", "saccade/camera/garden/lawn/occupancy"}

    def seen():
        sent = {message.topic for message in messages}
        saved = {path.suffix for path in tmp_path.glob("evidence/*/*/*")}
        return topics <= sent and {".jpg", ".mp4"} <= saved and "lawn" in reader.text("visits.json")

    reader.follow("home.md", seen)
    visit = json.loads(reader.text("visits.json"))["events"][-1]
    assert cv2.imread(str(tmp_path / "evidence" / visit["picture"])) is not None


def test_search_an_archive(reader, tmp_path):
    (tmp_path / "recordings").mkdir()
    os.link(tmp_path / "clip.mp4", tmp_path / "recordings/monday.mp4")
    reader.follow("archive.md")
    assert {(row["label"], row["track"]) for row in reader.rows("detections.csv")} == {
        ("person", "1")
    }
    assert [crop.name for crop in tmp_path.glob("crops/*/*")] == ["person-1.jpg"]
    assert [row["kind"] for row in reader.rows("gate.csv")] == ["enter", "exit"]
    assert cv2.VideoCapture(str(tmp_path / "moment.mp4")).grab()


def test_deploy_your_own_model(reader, tmp_path):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    first_frame = cv2.VideoCapture(str(tmp_path / "clip.mp4")).read()[1]
    cv2.imwrite(str(tmp_path / "images/a.jpg"), first_frame)
    box = [walks.ACROSS[0] / walks.WIDTH, 105 / walks.HEIGHT, 40 / walks.WIDTH, 70 / walks.HEIGHT]
    (tmp_path / "labels/a.txt").write_text(" ".join(map(str, [0, *box])))
    (tmp_path / "data.yaml").write_text("val: images\nnames: [person, car]\n")
    reader.follow("own-model.md", seen=lambda: '"label":"person"' in reader.text("live.jsonl"))
    assert re.search(r"unsupported +nothing", reader.log)
    assert json.loads(reader.text("accuracy.json"))["boxes"]["ap50"] == pytest.approx(100)
