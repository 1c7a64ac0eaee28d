"""What the web page asks of the daemon, without a browser."""

import itertools

import cv2
import numpy as np
import pytest

import viewing
from viewing import messages, query, viewers, wait_for_no_viewers


@pytest.fixture(scope="module")
def daemon(saccade, blob_model, device, tmp_path_factory):
    folder = tmp_path_factory.mktemp("routes")
    clip = viewing.write_clip(folder / "door.mp4")
    gate = {"name": "gate", "from": [0.45, 0], "to": [0.45, 1], "evidence": ["picture"]}
    sources = [
        {"name": "door", "url": clip, "loop": True, "fps": 10, "lines": [gate]},
        {"name": "file", "url": clip, "max_frames": 1},
    ]
    config = {"sources": sources, "http": {"token": "sesame-0123456789"}}
    running = saccade.daemon(folder, config, blob_model, device).start()
    running.wait_for_frames("door")
    yield running
    running.kill()


def red_span(picture):
    row = picture[len(picture) // 2].astype(int)
    columns = np.flatnonzero(row[:, 2] - row[:, 1] > 100)
    return [columns[0], columns[-1] + 1]


def fetched_bytes(daemon):
    stages = daemon.get("/api/v1/status").json()["stages"]
    return sum(stage["bytes"] for stage in stages if stage["name"] == "fetch")


def test_results_have_the_times_of_their_frames_and_no_picture_is_made(daemon, tmp_path):
    wait_for_no_viewers(daemon)
    before = viewers(daemon)["pictures_made"], fetched_bytes(daemon)
    video, times, results = b"", [], []
    with daemon.open(query("/api/v1/live", source="door")) as reply:
        for header, body in messages(reply):
            video += body
            times += [header["time"]] if header["type"] == "fragment" else []
            results += [header] if header["type"] == "result" else []
            if len(results) >= 10 and header.get("key"):
                break
    (tmp_path / "live.mp4").write_bytes(video)
    capture = cv2.VideoCapture(str(tmp_path / "live.mp4"))
    spans = {time: red_span(capture.read()[1]) for time in sorted(times)}
    for result in results:
        (detection,) = result["record"]["detections"]
        assert detection["box"][::2] == pytest.approx(spans[result["time"]], abs=2)
    wait_for_no_viewers(daemon)
    daemon.wait_for_frames("door", 3)
    assert (viewers(daemon)["pictures_made"], fetched_bytes(daemon)) == before


@pytest.mark.parametrize(
    "path",
    [
        query("/api/v1/thumbnails", source=["door", "file", "none"], size=160),
        query("/api/v1/live", source="door", format="pictures", size=160),
    ],
)
def test_pictures_are_scaled_and_stop_with_their_viewer(daemon, path):
    with daemon.open(path) as reply:
        ((header, jpeg),) = itertools.islice(messages(reply), 1)
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    assert picture.shape == (90, 160, 3)
    (detection,) = header["record"]["detections"]
    assert detection["box"][::2] == pytest.approx(2 * np.array(red_span(picture)), abs=4)
    wait_for_no_viewers(daemon)
    made = viewers(daemon)["pictures_made"]
    daemon.wait_for_frames("door", 4)
    assert viewers(daemon)["pictures_made"] == made > 0


def test_evidence_is_served_whole_and_in_part(daemon):
    event = daemon.wait_until(lambda: daemon.records("event"), "an event")[0]
    listing = query("/api/v1/evidence/saved", path=[event["picture"], "other.jpg"])
    assert daemon.wait_until(lambda: daemon.get(listing).json()["saved"]) == [event["picture"]]
    path = query("/api/v1/evidence", path=event["picture"])
    whole = daemon.get(path)
    assert whole.headers["Content-Type"] == "image/jpeg"
    assert whole.body == (daemon.state_folder / "evidence" / event["picture"]).read_bytes()
    part = daemon.get(path, {"Range": "bytes=10-19"})
    assert (part.status, part.body) == (206, whole.body[10:20])


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("live", 400, "source: expected"),
        ("live?source=none", 404, "no source of that name"),
        ("live?source=file", 404, "only a camera"),
        ("live?source=door&format=gif", 400, "video or pictures"),
        ("live?source=door&size=99999999999", 400, "from 64 to 1920"),
        ("thumbnails?source=door&size=100px", 400, "from 64 to 640"),
        pytest.param(query("thumbnails", source=range(65)), 400, "1 to 64 names", id="65 names"),
        ("evidence", 400, "path: expected"),
        ("evidence?path=../../saccade.yaml", 404, "no such picture or clip"),
    ],
)
def test_a_bad_request_is_told_why(daemon, path, status, cause):
    reply = daemon.get(f"/api/v1/{path}")
    assert reply.status == status
    assert cause in reply.json()["error"]


def test_only_the_page_itself_needs_no_token(daemon):
    stranger = {"Authorization": None}
    assert daemon.get("/", stranger).status == 200
    for route in ("live", "thumbnails", "viewers", "evidence", "evidence/saved"):
        assert daemon.get(f"/api/v1/{route}?source=door", stranger).status == 401
        assert daemon.request("DELETE", f"/api/v1/{route}").status == 405
