"""The examples in configs/, each with its camera and its model replaced."""

import csv
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import pytest
import yaml

import plates
import records
import walks

CONFIGS = Path(__file__).resolve().parents[3] / "configs"


@pytest.fixture
def example(saccade, blob_model, device, tmp_path):
    """Runs an example from a copy in `tmp_path`. The blob is of its first class."""

    def run(name, change=lambda config: None, arguments=()):
        config = yaml.safe_load((CONFIGS / name).read_text())
        assert config["model"].pop("name") in saccade("model", "list").stdout.split()
        (tmp_path / "labels.txt").write_text(f"{config['model'].pop('classes')[0]}\nother\n")
        config["model"] |= {"path": str(blob_model), "labels": "labels.txt"}
        change(config)
        (tmp_path / name).write_text(yaml.safe_dump(config))
        flags = ["-c", tmp_path / name, "--device", device, *arguments]
        result = saccade("run", *flags, env={"CAMERA_PASSWORD": "not-a-real-one"})
        assert result.returncode == 0, result.stderr
        return result.stderr

    return run


@pytest.fixture
def webhook():
    """Its URL, and the records that it has been sent."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}/yard", received
        server.shutdown()


def test_the_shop_counts_who_comes_in(example, tmp_path):
    walks.write(tmp_path / "visit.avi", walks.ACROSS + walks.ACROSS[::-1])
    log = example("shop.yaml", lambda config: config["sources"][0].update(url="visit.avi"))
    events = records.read(tmp_path / "shop-events.jsonl")
    assert walks.story(events) == ["in", "enter", "exit", "out"]
    assert "shop: line door: 1 in, 1 out" in log


def test_the_yard_sends_a_message_with_a_picture_and_a_clip(example, webhook, tmp_path):
    url, received = webhook
    walk = walks.write(tmp_path / "intruder.avi", walks.ACROSS)
    walks.to_h264(walk, tmp_path / "intruder.mp4")

    def change(config):
        config["sources"][0]["url"] = "intruder.mp4"
        config["sinks"][0]["url"] = url

    example("yard.yaml", change)
    assert walks.story(received) == ["enter", "exit"]
    folder = tmp_path / "yard-evidence"
    assert cv2.imread(str(folder / received[0]["picture"])).shape[:2] == (walks.HEIGHT, walks.WIDTH)
    assert cv2.VideoCapture(str(folder / received[0]["clip"])).grab()


def test_the_car_park_names_the_plate_that_crosses(example, blob_model, tmp_path):
    plates.write_clip(tmp_path / "car.avi", [1] + [0] * 25)
    plates.write_reader(tmp_path / "reader.onnx")

    def change(config):
        config["sources"][0]["url"] = "car.avi"
        config["classifiers"][0] |= {"path": str(blob_model), "channels": "bgr"}

    example("car-park.yaml", change)
    (event,) = records.read(tmp_path / "car-park-events.jsonl")
    assert (event["direction"], event["attributes"]["number"]["text"]) == ("in", plates.TEXTS[0])


def test_the_archive_makes_a_table_and_resumes(example, tmp_path):
    walks.write(tmp_path / "recordings" / "monday.avi", walks.ACROSS)
    example("archive.yaml", arguments=["--resume"])
    walks.write(tmp_path / "recordings" / "tuesday.avi", walks.ACROSS[::-1])
    example("archive.yaml", arguments=["--resume"])

    with (tmp_path / "detections.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["label"], row["track"]) for row in rows] == [("person", "1")] * 22
    events = records.of_type(records.read(tmp_path / "crossings.jsonl"), "event")
    assert walks.story(events) == ["in", "out"]
