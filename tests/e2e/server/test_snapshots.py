"""`snapshot` and `stream`: annotated pictures for other programs."""

import itertools
import json
import shutil
import subprocess

import numpy as np
import pytest

import striped_scene
from api_helpers import SOURCES, path_of
from receivers import reserve_port
from striped_scene import GATE, decode, parts
from viewing import wait_for_no_viewers

TOKEN = "sesame-0123456789"

pytestmark = pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs ffmpeg and ffprobe")


@pytest.fixture(scope="module")
def daemon(saccade, blob_model, device, tmp_path_factory):
    folder = tmp_path_factory.mktemp("snapshots")
    scene = striped_scene.write(folder / "scene.mp4", moves=False)
    with reserve_port() as closed:
        sources = [
            {"name": "door", "url": scene, "loop": True, "fps": 12, "lines": [GATE]},
            {"name": "file", "url": scene, "max_frames": 1},
            {"name": "down", "url": f"rtsp://127.0.0.1:{closed.getsockname()[1]}/"},
        ]
        config = {"sources": sources, "http": {"token": TOKEN, "allowed_folders": [folder]}}
        running = saccade.daemon(folder, config, blob_model, device).start()
        running.wait_for_frames("door")
        yield running
        running.kill()


def assert_annotated(picture):
    """The scene is grey at the gate, and above the rectangle, where its caption is."""
    for x, y in [(160, 180), (52, 56)]:
        assert np.ptp(picture[y, x]) > 60


def test_a_snapshot_is_one_annotated_jpeg(daemon):
    reply = daemon.get("/api/v1/snapshot?source=door")
    assert (reply.status, reply.headers["Content-Type"]) == (200, "image/jpeg")
    assert_annotated(decode(reply.body))
    assert decode(daemon.get("/api/v1/snapshot?source=door&size=160").body).shape == (96, 160, 3)
    wait_for_no_viewers(daemon)


def test_a_stream_is_annotated_motion_jpeg_that_ffmpeg_opens(daemon):
    with daemon.open("/api/v1/stream?source=door") as reply:
        for jpeg in itertools.islice(parts(reply), 2):
            assert_annotated(decode(jpeg))
    command = ["ffprobe", "-v", "error", "-of", "json", "-show_streams", "-analyzeduration", "1"]
    command += ["-headers", f"Authorization: Bearer {TOKEN}\r\n"]
    url = f"{daemon.url}/api/v1/stream?source=door&size=160&fps=30"
    probed = subprocess.run([*command, url], capture_output=True, check=True, timeout=90)
    (stream,) = json.loads(probed.stdout)["streams"]
    assert (stream["codec_name"], stream["width"], stream["height"]) == ("mjpeg", 160, 96)
    wait_for_no_viewers(daemon)


def test_a_stream_ends_with_its_source(daemon):
    source = {"name": "brief", "url": daemon.folder / "scene.mp4", "loop": True, "fps": 12}
    assert daemon.request("POST", SOURCES, source).status == 201
    daemon.wait_for_frames("brief")
    with daemon.open("/api/v1/stream?source=brief") as reply:
        pictures = parts(reply)
        next(pictures)
        daemon.request("DELETE", path_of("brief"))
        list(pictures)


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("snapshot", 400, "source"),
        ("snapshot?source=door&size=1", 400, "size"),
        ("snapshot?source=none", 404, "no source"),
        ("snapshot?source=file", 404, "only a camera"),
        ("snapshot?source=down", 503, "connecting"),
        ("stream?source=door&fps=0", 400, "fps"),
        ("stream?source=file", 404, "only a camera"),
    ],
)
def test_a_request_that_can_get_no_picture_says_why(daemon, path, status, cause):
    reply = daemon.get(f"/api/v1/{path}")
    assert reply.status == status
    assert cause in reply.json()["error"]
