"""The RTSP client: other makers' servers, every payload and login, and cameras' quirks."""

import contextlib
import hashlib
import json
import re
import subprocess

import pytest

import cameras
import red_clips
from cameras import HOST
from small_camera import SmallCamera, read_frames
from tools import ROOT
from watching import assert_whole, finish, states, wait_for_cause, wait_for_frames

LONG_PASSWORD = "#ü" * 100
HASHES = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}


def assert_plays(daemon, names, count=12):
    wait_for_frames(daemon, names, count)
    last = finish(daemon)
    for name in names:
        assert states(daemon, name) == ["connecting", "running", "stopped"], name
        assert all(len(record["detections"]) == 1 for record in daemon.records("frame", name))
    assert "lost or damaged" not in daemon.log
    return last


def test_reads_each_payload_from_mediamtx(watch, media_server, tmp_path):
    encodings = {
        "slices.mp4": f"{cameras.H264} -slices 4",
        "b_frames.mp4": "-c:v libx264 -crf 18 -g 10 -bf 2 -pix_fmt yuv420p",
        "hevc.mp4": cameras.HEVC,
        "mpeg4.mp4": "-c:v mpeg4 -q:v 2 -g 10",
        "mpeg2.mp4": "-c:v mpeg2video -q:v 2 -g 10",
        "jpeg.avi": "-c:v mjpeg -q:v 2 -huffman default -pix_fmt yuvj420p",
        "vp8.webm": "-c:v libvpx -deadline realtime -b:v 1M -g 10",
    }
    with contextlib.ExitStack() as stack:
        sources = {}
        for name, encoding in encodings.items():
            clip = cameras.write_clip(tmp_path / name, encoding)
            url = stack.enter_context(media_server.publish(clip)).url()
            sources |= {
                f"{clip.stem}_{way}": {"url": url, "transport": way} for way in ("tcp", "udp")
            }
        assert_plays(watch(sources), sources)


@contextlib.contextmanager
def gstreamer(paths):
    command = [
        "/usr/bin/python3",
        ROOT / "tests/e2e/support/gstreamer_server.py",
        json.dumps(paths),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (port := server.stdout.readline().strip()):
                pytest.skip("needs GStreamer's RTSP server, and its bindings for Python")
            yield f"rtsp://{HOST}:{port}"
        finally:
            server.kill()


def test_plays_gstreamers_recordings_whole_and_once(watch, camera_clip, tmp_path):
    hevc = cameras.write_clip(tmp_path / "hevc.mp4", f"{cameras.HEVC} -tag:v hvc1")
    vp9 = cameras.write_clip(tmp_path / "vp9.mp4", "-c:v libvpx-vp9 -deadline realtime -g 10")
    h264 = f"filesrc location={camera_clip} ! qtdemux ! rtph264pay mtu=200"
    paths = {
        "/sets_in_sdp": h264,
        "/aggregated": f"{h264} config-interval=-1 aggregate-mode=max-stap",
        "/locked": h264,
        "/hevc": f"filesrc location={hevc} ! qtdemux ! rtph265pay mtu=200",
        "/vp9": f"filesrc location={vp9} ! qtdemux ! rtpvp9pay",
    }
    with gstreamer(paths) as server:
        sources = {path[1:]: {"url": server + path} for path in paths}
        sources["locked"] |= {"username": "viewer", "password": "secret"}
        sources["udp"] = {"url": f"{server}/hevc", "transport": "udp"}
        daemon = watch({**sources, "looped": {"url": f"{server}/hevc", "loop": True}})
        daemon.wait_until(
            lambda: all("done" in states(daemon, name) for name in sources), "the ends"
        )
        daemon.wait_until(lambda: len(daemon.records("frame", "looped")) > 35, "a second pass")
        last = finish(daemon)
    for name in sources:
        assert states(daemon, name) == ["connecting", "running", "done"], name
        assert last[name]["analysed"] == 30, name
        assert_whole(daemon.records("frame", name))


class DigestCamera(SmallCamera):
    """Makes several offers, and takes one algorithm. Each nonce is good for two requests."""

    def __init__(self, frames, algorithm, protection):
        self.algorithm, self.protection, self.requests = algorithm, protection, 0
        super().__init__(frames)

    def answer(self, client, request):
        nonce = f"nonce{self.requests // 2}"
        given = request.headers.get("Authorization", "")
        fields = {key: a or b for key, a, b in re.findall(r'(\w+)=(?:"([^"]*)"|([^, ]+))', given)}
        if fields.get("opaque") == "x" and fields["response"] == self.expected(
            request, nonce, fields
        ):
            self.requests += 1
            return super().answer(client, request)
        extra = f', qop="{self.protection}"' if self.protection else ""
        offer = (
            f'Digest realm="a,b", nonce="{nonce}", opaque="x", algorithm={self.algorithm}{extra}'
        )
        offers = ['Basic realm="a"', offer, 'Digest realm="a", nonce="n", algorithm=SHA-3']
        return "401 Unauthorized", [f"WWW-Authenticate: {one}" for one in offers], ""

    def expected(self, request, nonce, fields):
        def mix(*parts):
            name = HASHES[self.algorithm.removesuffix("-sess")]
            return hashlib.new(name, ":".join(parts).encode()).hexdigest()

        secret, asked = mix("viewer", "a,b", LONG_PASSWORD), [request.method, request.url]
        if self.algorithm.endswith("-sess"):
            secret = mix(secret, nonce, fields["cnonce"])
        if not self.protection:
            return mix(secret, nonce, mix(*asked))
        asked += [mix()] if fields["qop"] == "auth-int" else []
        return mix(secret, nonce, fields["nc"], fields["cnonce"], fields["qop"], mix(*asked))


def test_answers_every_digest_with_a_long_password(watch, frames):
    with contextlib.ExitStack() as stack:
        sources = {}
        for algorithm in HASHES:
            for suffix, protection in [("", ""), ("-sess", "auth-int,auth"), ("", "auth-int")]:
                camera = stack.enter_context(DigestCamera(frames, algorithm + suffix, protection))
                login = {"username": "viewer", "password": LONG_PASSWORD}
                sources[f"camera{len(sources)}"] = {"url": camera.url, **login}
        assert_plays(watch(sources), sources, 3)


class Redirecting(SmallCamera):
    def __init__(self, frames, location=None):
        self.location = location
        super().__init__(frames)

    def answer(self, client, request):
        return "302 Moved", [f"Location: {self.location or self.url}"], ""


def test_follows_a_redirect_but_only_to_rtsp(watch, frames):
    with (
        SmallCamera(frames, login=("Digest", "viewer", "secret")) as camera,
        Redirecting(frames, camera.url) as moved,
        Redirecting(frames) as circle,
        Redirecting(frames, f"http://{camera.address}/live") as away,
    ):
        login = {"username": "viewer", "password": "secret"}
        daemon = watch(
            {"moved": {"url": moved.url, **login}, "circle": circle.url, "away": away.url}
        )
        wait_for_cause(daemon, "circle", "redirects without end")
        wait_for_cause(daemon, "away", "not RTSP")
        assert_plays(daemon, ["moved"])


class Recorder(SmallCamera):
    """States a length, sends its frames at once, and hangs up with no goodbye after each count."""

    def __init__(self, frames, seconds, counts):
        self.seconds, self.counts = seconds, list(counts)
        super().__init__(frames, rate=None)

    def description(self, stream):
        return f"a=range:npt=0-{self.seconds}\r\n{super().description(stream)}"

    def answer(self, client, request):
        if request.method == "PLAY":
            self.count = self.counts.pop(0)
        return super().answer(client, request)


def test_a_playback_loses_and_repeats_nothing(watch, tmp_path):
    marked = read_frames(tmp_path, terse=False)
    with (
        Recorder(marked, 60, [1500]) as fast,
        Recorder(marked, 4, [45, 100]) as broken,
        Recorder(marked, 60, [40, 40]) as short,
    ):
        expected = {"fast": 1500, "broken": 100, "short": 40}
        daemon = watch({"fast": fast.url, "broken": broken.url, "short": short.url})
        daemon.wait_until(
            lambda: all("done" in states(daemon, name) for name in expected), "the ends"
        )
        last = finish(daemon)
    for name, count in expected.items():
        assert last[name]["analysed"] == last[name]["received"] == count
        found = [record["detections"][0]["box"] for record in daemon.records("frame", name)]
        assert found == [pytest.approx(red_clips.box_at(at % 30), abs=1.5) for at in range(count)]


def test_many_cameras_share_the_threads_that_receive(watch, frames):
    with SmallCamera(frames, rate=5) as camera:
        counts = {}
        for count in (1, 21):
            names = [f"camera{at}" for at in range(count)]
            daemon = watch(dict.fromkeys(names, camera.url))
            wait_for_frames(daemon, names, 1)
            counts[count] = daemon.usage()["threads"]
            finish(daemon)
    assert counts[21] - counts[1] < 30  # One each, to decode.


class Tunnel(cameras.Proxy):
    """An HTTP proxy that leads only to its target."""

    def connect(self, client):
        with client.makefile("rb", buffering=0) as lines:
            self.asked = lines.readline().decode()
            while lines.readline().strip():
                pass
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        super().connect(client)


def test_reaches_rtsps_through_a_proxy(start_daemon, media_server, camera_clip):
    with media_server.publish(camera_clip) as camera, Tunnel(media_server.ports["rtsps"]) as tunnel:
        secure = camera.url("rtsps", host="localhost")
        sources = [
            {"name": "secure", "url": secure, "ca_file": media_server.certificate},
            {"name": "plain", "url": camera.url()},
        ]
        proxy = {"http_proxy": f"http://{HOST}:{tunnel.port}", "no_proxy": None, "NO_PROXY": None}
        assert_plays(start_daemon({"sources": sources}, env=proxy), ["secure", "plain"], 3)
    assert tunnel.connections == 1
    assert tunnel.asked.startswith(f"CONNECT localhost:{media_server.ports['rtsps']} ")
