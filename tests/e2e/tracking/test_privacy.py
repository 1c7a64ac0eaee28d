"""`hide` and `privacy.blur`, by the pixels of everything that leaves."""

# ruff: noqa: F811 - fixtures are imported by name

import json
import shutil

import cv2
import pytest

import records
import striped_scene
from api_helpers import SOURCES, path_of, reload
from receivers import mosquitto, wait_until  # noqa: F401
from striped_scene import CORNER, GATE, decode, parts, shown
from viewing import messages, query

BLUR = {"privacy": {"blur": ["Blob"]}}
EVERYTHING = {"stripes", "corner"}
CLIPS = [{**GATE, "evidence": ["clip"]}]

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return striped_scene.write(tmp_path_factory.mktemp("scene") / "scene.mp4")


@pytest.fixture
def run(saccade, blob_model, tmp_path):
    def run_config(config, *args, command="run"):
        model = {"path": blob_model, **config.get("model", {})}
        whole = {"device": "cpu", "state_folder": "state", **config, "model": model}
        (tmp_path / "config.yaml").write_text(json.dumps(whole, default=str))
        return saccade(command, "-c", tmp_path / "config.yaml", *args)

    return run_config


def frames_of(path):
    capture = cv2.VideoCapture(str(path))
    while (frame := capture.read()[1]) is not None:
        yield frame


def camera(scene, **keys):
    return {"name": "door", "url": scene, "loop": True, "fps": 12, **keys}


def first_picture(daemon, route, **parameters):
    with daemon.open(query(f"/api/v1/{route}", source="door", **parameters)) as reply:
        return decode(next(parts(reply)) if route == "stream" else next(messages(reply))[1])


def snapshot(daemon):
    return decode(daemon.get("/api/v1/snapshot?source=door").body)


@pytest.mark.parametrize(
    ("config", "keys"),
    [
        ({"model": {"max_detections": 1}}, {}),
        ({"model": {"classes": ["other"]}}, {}),
        ({"model": {"confidence": 0.95}, "tracker": {"enabled": False}}, {}),
        ({}, {"model": {"class_confidence": {"blob": 0.95}}}),
        ({}, {"ignore": [[0, 0], [1, 0], [1, 1], [0, 1]]}),
        ({}, {"skip_still": True}),
    ],
)
def test_blur_takes_boxes_that_are_not_reported_and_changes_no_result(
    run, scene, device, tmp_path, config, keys
):
    if "skip_still" in keys:
        scene = striped_scene.write(tmp_path / "still.mp4", moves=False)
    config = {**config, "device": device, "sources": [{"url": scene, "max_frames": 6, **keys}]}
    plain = run(config)
    blurred = run(config | BLUR, "--annotate", tmp_path / "out.mp4")
    assert blurred.returncode == 0, blurred.stderr
    expected, found = (
        records.of_type(records.parse(one.stdout), "frame") for one in (plain, blurred)
    )
    assert not any("private" in record for record in expected)
    assert found == [record | {"private": True} for record in expected]
    assert any(record.get("still") for record in found) == ("skip_still" in keys)
    assert [shown(frame) for frame in frames_of(tmp_path / "out.mp4")] == [{"corner"}] * 6


@pytest.mark.parametrize(
    ("config", "visible"),
    [
        ({}, EVERYTHING),
        ({"source_defaults": {"hide": CORNER}}, {"stripes"}),
        ({"source_defaults": {"hide": [CORNER]}, "evidence": {"draw": False}, **BLUR}, set()),
    ],
)
def test_annotated_video_and_evidence_show_only_what_they_may(
    run, scene, device, tmp_path, config, visible
):
    source = {"url": scene, "max_frames": 20, "lines": [{**GATE, "evidence": "picture"}]}
    result = run(
        {**config, "device": device, "sources": [source]}, "--annotate", tmp_path / "a.mp4"
    )
    assert result.returncode == 0, result.stderr
    (picture,) = tmp_path.glob("state/evidence/**/*.jpg")
    assert shown(cv2.imread(str(picture))) == visible
    assert [shown(frame) for frame in frames_of(tmp_path / "a.mp4")] == [visible] * 20


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(
    ("config", "keys", "cause"),
    [
        (BLUR, {"lines": CLIPS}, "line gate: a clip is the source's own video"),
        ({}, {"lines": CLIPS, "hide": CORNER}, "which would show what hide conceals"),
        ({"privacy": {"blur": "blbo"}}, {}, "has no class named blbo; did you mean blob?"),
    ],
)
def test_clips_and_unknown_labels_are_refused(run, scene, command, config, keys, cause):
    sound = {"name": "first", "url": scene, "lines": [] if config else CLIPS}
    result = run({**config, "sources": [sound, {"url": scene, **keys}]}, command=command)
    assert result.returncode == 2
    assert cause in result.stdout + result.stderr


def test_a_reload_covers_every_picture_and_ends_the_live_video(start_daemon, mosquitto, scene):
    heard = mosquitto.start().subscribe()
    sinks = [{"type": "stdout"}, {"type": "mqtt", "url": mosquitto.url, "home_assistant": True}]
    daemon = start_daemon({"sources": [camera(scene)], "sinks": sinks})
    daemon.wait_for_frames("door")

    def published():
        return [one.payload for one in heard if one.topic == "saccade/camera/door/picture"]

    def pictures():
        return [
            snapshot(daemon),
            first_picture(daemon, "stream"),
            first_picture(daemon, "thumbnails"),
            first_picture(daemon, "live", format="pictures"),
            decode(published()[-1]),
        ]

    def is_lit(picture):
        """Frames that were analysed before a reload come out black, under what is drawn on them."""
        return picture[185, 10, 1] > 64

    wait_until(published, "a picture for Home Assistant")
    assert [shown(picture) for picture in pictures()] == [EVERYTHING] * 5
    assert daemon.get(path_of("door")).json()["private"] is False

    with (
        daemon.open("/api/v1/live?source=door") as video,
        daemon.open("/api/v1/stream?source=door") as stream,
    ):
        reload(daemon, {"sources": [camera(scene, hide=CORNER)], "sinks": sinks, **BLUR})
        last, _ = list(messages(video))[-1]
        assert "ask for format=pictures" in last["cause"]
        assert any(not shown(picture) for picture in filter(is_lit, map(decode, parts(stream))))
    wait_until(
        lambda: any(is_lit(decode(picture)) for picture in published()[1:][-1:] if picture),
        "a new picture",
    )
    assert [shown(picture) for picture in pictures()] == [set()] * 5
    assert daemon.get(path_of("door")).json()["private"] is True
    assert daemon.get("/api/v1/live?source=door").status == 403
    assert "stopped" not in [record["state"] for record in daemon.records("source")]

    reload(daemon, {"sources": [camera(scene)], "sinks": sinks})
    daemon.wait_for_frames("door", 2)
    assert shown(snapshot(daemon)) == EVERYTHING


@pytest.mark.parametrize("change", [BLUR, {"source_defaults": {"hide": CORNER}}])
def test_clips_that_are_waiting_are_never_saved_once_privacy_applies(start_daemon, scene, change):
    config = {"evidence": {"post_roll": 120}, "http": {"allowed_folders": [scene.parent]}}
    daemon = start_daemon({**config, "sources": [camera(scene, lines=CLIPS)]})
    assert daemon.request("POST", SOURCES, camera(scene, name="added", lines=CLIPS)).status == 201
    for name in ("door", "added"):
        daemon.wait_until(lambda n=name: any("clip" in e for e in daemon.records("event", n)))

    daemon.reload({**config, **change, "sources": [camera(scene, lines=CLIPS)]})
    daemon.wait_for_log("a clip is the source's own video")
    assert daemon.get(path_of("door")).json()["private"] is False

    reload(daemon, {**config, **change, "sources": [camera(scene, lines=[GATE])]})
    assert daemon.stop() == 0, daemon.log
    assert "a clip is not saved" in daemon.log
    assert not list(daemon.state_folder.glob("evidence/**/*.mp4*"))


def test_the_api_hides_at_once_and_cannot_add_clips_to_what_is_hidden(start_daemon, scene):
    config = {"sources": [camera(scene, name="other")], "http": {"allowed_folders": [scene.parent]}}
    daemon = start_daemon(config)
    assert daemon.request("POST", SOURCES, camera(scene)).status == 201
    daemon.wait_for_frames("door")
    assert daemon.request("PATCH", path_of("door"), {"hide": [CORNER]}).status == 200
    assert shown(snapshot(daemon)) == {"stripes"}
    for method, path, body in [
        ("POST", SOURCES, camera(scene, name="new", hide=CORNER, lines=CLIPS)),
        ("PATCH", path_of("door"), {"lines": CLIPS}),
        ("PUT", path_of("door") + "/rules", {"lines": CLIPS}),
    ]:
        reply = daemon.request(method, path, body)
        assert (reply.status, "a clip is the source's own" in reply.text) == (400, True), reply.text
    assert daemon.request("PUT", path_of("door") + "/rules", {"lines": [GATE]}).status == 200
    assert shown(snapshot(daemon)) == {"stripes"}
