"""Cameras through `saccade run`: each protocol, and the faults that are met in the field."""

import base64
import contextlib
import itertools
import json
import socket
import subprocess
import time
import urllib.parse

import pytest

import cameras
import red_clips
from cameras import HOST, Proxy
from small_camera import SmallCamera
from watching import assert_whole, finish, states, wait_for_cause, wait_for_frames

AWKWARD = "p@:/#?%+ x"


def test_reads_each_protocol_from_a_real_server(watch, media_server, camera_clip):
    with media_server.publish(camera_clip) as camera:
        trusted = {"ca_file": media_server.certificate}
        sources = {
            "tcp": camera.url(),
            "udp": {"url": camera.url(), "transport": "udp"},
            "rtsps": {"url": camera.url("rtsps", host="localhost"), **trusted},
            "rtmp": camera.url("rtmp"),
            "rtmps": {"url": camera.url("rtmps", host="localhost"), **trusted},
            "srt": camera.url("srt"),
            "hls": camera.url("http"),
            "keyframes": {"url": camera.url(), "keyframes_only": True},
            "limited": {"url": camera.url(), "fps": 5},
        }
        daemon = watch(sources)
        wait_for_frames(daemon, sources)
        last = finish(daemon)
    for name in sources:
        assert states(daemon, name)[0] == "connecting"
        assert all(len(record["detections"]) == 1 for record in daemon.records("frame", name))
    for name, interval in {"keyframes": 0.4, "limited": 0.2}.items():
        times = [record["pts"] for record in daemon.records("frame", name)]
        assert times[-1] / (len(times) - 1) > interval * 0.9
        assert last[name]["skipped"] >= 3 * len(times)


@pytest.mark.parametrize("output", ["-c copy -f mpegts", "-c copy -f flv", "-q:v 2 -f mpjpeg"])
def test_reads_a_stream_over_http(watch, camera_clip, output):
    url = f"http://{HOST}:{cameras.free_ports()[0]}/live"
    reading = ["-re", "-stream_loop", "-1", "-i", camera_clip]
    server = subprocess.Popen([*cameras.FFMPEG, *reading, *output.split(), "-listen", "1", url])
    try:
        daemon = watch({"door": url})
        daemon.wait_for_frames("door", 10)
        finish(daemon)
    finally:
        cameras.stop(server)
    assert states(daemon, "door").count("running") == 1
    assert all(len(record["detections"]) == 1 for record in daemon.records("frame"))


def test_verifies_certificates_unless_told_not_to(watch, media_server, camera_clip, tmp_path):
    other, _ = cameras.write_certificate(tmp_path)
    (folder := tmp_path / "issued").mkdir()
    authority, key = cameras.write_certificate(folder, "authority")
    with (
        media_server.publish(camera_clip) as camera,
        cameras.MediaServer(cameras.find_mediamtx(), folder, (authority, key)) as second,
        second.publish(camera_clip) as issued,
    ):
        url = camera.url("rtsps", host="localhost")
        refused = {
            "unknown": url,
            "other_authority": {"url": url, "ca_file": other},
            "other_own": {"url": camera.url("rtsps"), "ca_file": other},
            "other_name": {"url": issued.url("rtsps"), "ca_file": authority},
            "rtmps": camera.url("rtmps", host="localhost"),
            "https": f"https://localhost:{media_server.ports['rtsps']}/live",
        }
        trusted = {
            "unchecked": {"url": url, "tls_verify": False},
            "own": {"url": camera.url("rtsps"), "ca_file": media_server.certificate},
            "issued": {"url": issued.url("rtsps", host="localhost"), "ca_file": authority},
        }
        daemon = watch(refused | trusted)
        for name in refused:
            wait_for_cause(daemon, name, "set tls_verify: false")
        wait_for_frames(daemon, trusted, 1)
        last = finish(daemon)
    assert [last[name]["received"] for name in refused] == [0] * len(refused)


def test_tells_the_faults_apart_and_says_each_once(watch, media_server, camera_clip, frames):
    with (
        media_server.publish(camera_clip, protected=True) as camera,
        SmallCamera(frames, media="audio") as radio,
        socket.socket() as closed,
    ):
        closed.bind((HOST, 0))
        faults = {
            "wrong": ({"url": camera.url(), "username": "viewer", "password": 1234}, "refused the"),
            "anonymous": (camera.url(), "set username and password"),
            "absent": (camera.url().replace("locked", "open_none"), "no stream at this path"),
            "down": (f"rtsp://{HOST}:{closed.getsockname()[1]}/a", "Connection refused"),
            "radio": (radio.url, "has no video"),
        }
        daemon = watch(
            {name: keys for name, (keys, _) in faults.items()}
            | {"good": camera.url(credentials=True)}
        )
        for name, (_, words) in faults.items():
            wait_for_cause(daemon, name, words)
        daemon.wait_for_frames("good", 20)
        assert daemon.get("/api/v1/sources/down").json()["reconnects"] >= 2
        finish(daemon)
    for name in faults:
        assert states(daemon, name) == ["connecting", "reconnecting", "stopped"]
        assert daemon.log.count(f"{name}: reconnecting") == 1


@pytest.mark.parametrize("scheme", ["Basic", "Digest"])
def test_takes_an_awkward_password_and_shows_it_nowhere(watch, frames, scheme):
    encoded = urllib.parse.quote(AWKWARD, safe="")
    with SmallCamera(frames, login=(scheme, "viewer", AWKWARD)) as camera:
        daemon = watch(
            {
                "keys": {"url": camera.url, "username": "viewer", "password": AWKWARD},
                "url": f"rtsp://viewer:{encoded}@{camera.address}/live",
                "wrong": f"rtsp://viewer:tiger-lily@{camera.address}/live?pwd=marigold7",
            },
            log={"level": "debug"},
        )
        wait_for_frames(daemon, ["keys", "url"])
        wait_for_cause(daemon, "wrong", "refused the username or password")
        shown = daemon.get("/metrics").text + daemon.get("/api/v1/sources").text
        finish(daemon)
        cameras.wait_for(lambda: camera.goodbyes >= 2, "TEARDOWN")
    assert "debug" in daemon.log
    shown += daemon.log + json.dumps(daemon.records())
    for secret in (AWKWARD, encoded[:12], "tiger-lily", "marigold7"):
        assert secret not in shown
        assert base64.b64encode(f"viewer:{secret}".encode()).decode()[:-4] not in shown


def test_notices_stalls_while_the_other_cameras_carry_on(watch, media_server, tmp_path):
    clip = cameras.write_clip(tmp_path / "sound.mp4", audio=True)
    with media_server.publish(clip) as camera, contextlib.ExitStack() as stack:
        faults = ["stall", "drop_media", "drop_video", "refuse"]
        proxies = {fault: stack.enter_context(Proxy(camera.port)) for fault in faults}
        impatient = {"stall_timeout": 1, "open_timeout": 1}
        sources = {
            name: {"url": camera.url(port=one.port), **impatient} for name, one in proxies.items()
        }
        daemon = watch({**sources, "steady": camera.url()})
        wait_for_frames(daemon, [*faults, "steady"])
        for fault, proxy in proxies.items():
            getattr(proxy, fault)()
        for fault in faults[:3]:
            wait_for_cause(daemon, fault, "stall_timeout")
        wait_for_cause(daemon, "stall", "open_timeout")
        for proxy in proxies.values():
            proxy.heal()
        wait_for_frames(daemon, faults)
        finish(daemon)
    assert states(daemon, "steady") == ["connecting", "running", "stopped"]
    for fault in faults:
        times = [record["pts"] for record in daemon.records("frame", fault)]
        assert max(after - before for before, after in itertools.pairwise(times)) > 0.9
        assert states(daemon, fault).count("running") >= 2


def test_stops_at_once_while_cameras_hang(watch, frames):
    patient = {"open_timeout": 3600, "stall_timeout": 3600, "reconnect_min": 3600}
    with (
        SmallCamera(frames, lose=lambda *_: True) as silent,
        SmallCamera(frames, count=0) as gone,
        socket.create_server((HOST, 0)) as deaf,
    ):
        urls = [silent.url, gone.url, f"rtsp://{HOST}:{deaf.getsockname()[1]}/a"]
        daemon = watch({f"camera{at}": {"url": url, **patient} for at, url in enumerate(urls)})
        daemon.wait_until(lambda: silent.plays and "reconnecting" in states(daemon, "camera1"))
        start = time.monotonic()
        assert [end["state"] for end in finish(daemon).values()] == ["stopped"] * 3
        assert time.monotonic() - start < 20


def test_gives_no_picture_that_lost_packets(watch, frames, device):
    def lose(frame, packet):
        return (frame % 30, packet) in {(4, 0), (20, 3)}

    with SmallCamera(frames, lose=lose) as camera:
        transports = ["tcp", "udp"]
        sources = {name: {"url": camera.url, "transport": name} for name in transports}
        daemon = watch(sources, device=device)
        wait_for_frames(daemon, transports, 20)
        last = finish(daemon)
    for name in transports:
        found = daemon.records("frame", name)
        assert_whole(found)
        assert last[name]["undecoded"] >= 14
        assert {round(record["pts"] * 25) % 30 for record in found} <= {*range(4), *range(10, 20)}
        assert daemon.log.count(f"{name}: packets were lost") == 1


def test_connects_again_when_no_keyframe_comes(watch, frames):
    def spoil_keyframes(first):
        return lambda frame, packet: frame >= first and frame % 10 == 0 and packet == 3

    with (
        SmallCamera(frames, lose=spoil_keyframes(0)) as never,
        SmallCamera(frames, lose=spoil_keyframes(10)) as once,
    ):
        urls = {"never": never.url, "once": once.url}
        daemon = watch({name: {"url": url, "probe_timeout": 0.1} for name, url in urls.items()})
        wait_for_cause(daemon, "never", "raise probe_timeout")
        wait_for_cause(daemon, "once", "no whole keyframe has arrived")
        daemon.wait_for_frames("once")
        assert finish(daemon)["never"]["analysed"] == 0


def test_carries_on_with_another_size_and_codec(watch, media_server, camera_clip, tmp_path, device):
    larger = cameras.write_clip(tmp_path / "larger.mp4", f"-vf scale=320:256 {cameras.HEVC}")
    with media_server.publish(camera_clip) as camera:
        daemon = watch({"door": camera.url()}, device=device)
        daemon.wait_for_frames("door")
        camera.stop()
        camera.start(larger)
        daemon.wait_until(lambda: daemon.records("frame")[-1]["width"] == 320, "the new size")
        assert daemon.get("/api/v1/sources/door").json()["codec"] == "hevc"
        finish(daemon)
    assert all(len(record["detections"]) == 1 for record in daemon.records("frame"))


def usage_between_connections(daemon, camera):
    """A connection holds three descriptors: its socket, and the pair by which libcurl is woken."""
    samples, last = [], camera.plays + 50
    while camera.plays < last or len(samples) < 200:
        assert daemon.process.poll() is None
        samples.append(daemon.usage())
        time.sleep(0.001)
    return min(samples, key=lambda usage: usage["descriptors"])


def test_stays_flat_over_500_reconnects(saccade, watch, frames, device):
    with SmallCamera(frames, count=3, rate=1000) as camera:
        eager = {"url": camera.url, "reconnect_min": 0.001, "reconnect_max": 0.001}
        daemon = watch({"door": eager}, device=device)
        daemon.wait_until(lambda: camera.plays >= 100, "100 connections", timeout=300)
        before = usage_between_connections(daemon, camera)
        daemon.wait_until(lambda: camera.plays >= 600, "600 connections", timeout=600)
        after = usage_between_connections(daemon, camera)
        assert finish(daemon)["door"]["received"] >= 1000
    assert after["threads"] == before["threads"]
    assert after["descriptors"] == before["descriptors"]
    if b"__asan_init" not in saccade.path.read_bytes():  # It keeps freed memory for a while.
        assert after["memory"] < before["memory"] + (8 << 20)


def test_counts_what_it_drops_when_frames_come_too_fast(watch, frames):
    with SmallCamera(frames, rate=None, count=3000) as camera:
        daemon = watch({"door": {"url": camera.url, "reconnect_min": 3600}})
        daemon.wait_until(lambda: "reconnecting" in states(daemon, "door"), "the end")
        end = finish(daemon)["door"]
    assert end["received"] == 2999  # Nothing shows that the last frame is whole.
    assert end["dropped"] + end["undecoded"] > 0
    # The first seconds pass for a backlog. After those, `pts` keeps to the clock of their arrival.
    found = daemon.records("frame")
    assert_whole(found[:1] + [record for record in found if record["pts"] < 8])
    places = [pytest.approx(red_clips.box_at(step), abs=1.5) for step in range(30)]
    assert all(record["detections"][0]["box"] in places for record in found)
