"""Cameras for the tests: a real media server on loopback, and a proxy that misbehaves on demand.

with media_server.publish(camera_clip) as camera, Proxy(camera.port) as proxy:
    run_on(camera.url(port=proxy.port))
    proxy.stall()
"""

import base64
import contextlib
import hashlib
import itertools
import json
import os
import random
import shutil
import socket
import subprocess
import threading
import time
import urllib.parse
import urllib.request

import pytest

import red_clips
from tools import ROOT

HOST = "127.0.0.1"
USERNAME = "viewer"
PASSWORD = "p@/#?%+ x"  # MediaMTX refuses any with a colon over RTSP.
H264 = "-c:v libx264 -preset ultrafast -crf 18 -g 10 -bf 0 -pix_fmt yuv420p"
HEVC = "-c:v libx265 -preset ultrafast -crf 18 -x265-params log-level=none:keyint=10:bframes=0"
FFMPEG = ["ffmpeg", "-nostdin", "-loglevel", "error", "-y"]


def wait_for(condition, what, timeout=60):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.03)
    return value


def is_free(port, kind):
    with socket.socket(type=kind) as probe:
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def free_ports(count=1):
    """Consecutive, from an even one, and below those that the kernel and libav hand out."""
    while True:
        first = 2 * random.SystemRandom().randrange(10_000, 16_000)
        ports = range(first, first + count)
        kinds = (socket.SOCK_STREAM, socket.SOCK_DGRAM)
        if all(is_free(port, kind) for port in ports for kind in kinds):
            return list(ports)


def find_mediamtx():
    places = (os.environ.get("SACCADE_MEDIAMTX"), ROOT / "build/tools/bin/mediamtx", "mediamtx")
    return next(filter(None, (shutil.which(place) for place in places if place)), None)


def write_clip(path, encoding=H264, frames=30, audio=False):
    """The red rectangle of `red_clips`, at 160x128 and 25 frames/s."""
    original = red_clips.write(path.with_name(path.name + ".avi"), frames)
    sound = "-f lavfi -i sine=r=8000 -shortest -c:a aac" if audio else ""
    subprocess.run([*FFMPEG, "-i", original, *sound.split(), *encoding.split(), path], check=True)
    return path


def write_certificate(folder, name="localhost", issuer=None):
    """A certificate for that host name, and its key. It is self-signed, unless by such a pair."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}"]
    files = ["-out", certificate, "-keyout", key]
    files += ["-CA", issuer[0], "-CAkey", issuer[1]] if issuer else []
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    return certificate, key


def stop(process):
    process.kill()
    process.wait()


class MediaServer(contextlib.AbstractContextManager):
    """MediaMTX. Paths that start with `open` need no password; the others need USERNAME's."""

    def __init__(self, program, folder, issuer=None):
        names = ["rtp", "rtcp", "rtsp", "rtsps", "rtmp", "rtmps", "http", "srt", "api"]
        self.ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.certificate, self.key = write_certificate(folder, issuer=issuer)
        self.numbers = itertools.count()
        self.log = folder / "mediamtx.log"
        config = folder / "mediamtx.yml"
        config.write_text(json.dumps(self.settings()))
        with self.log.open("w") as log:
            self.process = subprocess.Popen([program, config], cwd=folder, stdout=log, stderr=log)
        try:
            wait_for(self.has_started, "MediaMTX")
        except BaseException:
            stop(self.process)
            raise

    def __exit__(self, *_):
        stop(self.process)

    def settings(self):
        address = {name: f"{HOST}:{port}" for name, port in self.ports.items()}
        address["hls"] = address.pop("http")
        digest = base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
        anyone = [{"action": "publish"}, {"action": "api"}, {"action": "read", "path": "~^open"}]
        return {
            **{f"{name}Address": value for name, value in address.items()},
            # Left unset, these two would listen on every interface.
            **{f"{name}Address": f"{HOST}:{port}" for name, port in self.secure_rtp().items()},
            "api": True,
            "webrtc": False,
            "readTimeout": "60s",
            "rtspTransports": ["tcp", "udp"],
            **{f"{name}Encryption": "optional" for name in ("rtsp", "rtmp")},
            **{f"{name}ServerCert": str(self.certificate) for name in ("rtsp", "rtmp")},
            **{f"{name}ServerKey": str(self.key) for name in ("rtsp", "rtmp")},
            "hlsVariant": "mpegts",
            "hlsSegmentDuration": "1s",
            "authInternalUsers": [
                {"user": "any", "permissions": anyone},
                {"user": USERNAME, "pass": f"sha256:{digest}", "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }

    @staticmethod
    def secure_rtp():
        return dict(zip(("srtp", "srtcp"), free_ports(2), strict=True))

    def has_started(self):
        text = self.log.read_text()
        assert self.process.poll() is None, text
        return "[API]" in text

    def paths(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"http://{HOST}:{self.ports['api']}/v3/paths/list?itemsPerPage=1000"
        with direct.open(url, timeout=30) as reply:
            return {item["name"]: item for item in json.load(reply)["items"]}

    def publish(self, clip, protected=False):
        """A camera that plays the clip in a loop, at a path of its own."""
        camera = Camera(self, f"{'locked' if protected else 'open'}{next(self.numbers)}")
        camera.start(clip)
        return camera


class Camera(contextlib.AbstractContextManager):
    """One path of the server, and the FFmpeg that feeds it."""

    def __init__(self, server, path):
        self.server = server
        self.path = path
        self.port = server.ports["rtsp"]
        self.process = None

    def __exit__(self, *_):
        self.stop()

    def url(self, scheme="rtsp", port=None, host=HOST, credentials=False):
        """The scheme is rtsp, rtsps, rtmp, rtmps, srt, or http for HLS."""
        user = f"{USERNAME}:{urllib.parse.quote(PASSWORD, safe='')}@" if credentials else ""
        ends = {"http": f"/{self.path}/index.m3u8", "srt": f"?streamid=read:{self.path}"}
        end = ends.get(scheme, f"/{self.path}")
        return f"{scheme}://{user}{host}:{port or self.server.ports[scheme]}{end}"

    def is_ready(self):
        return self.server.paths().get(self.path, {}).get("ready", False)

    def start(self, clip):
        reading = ["-re", "-stream_loop", "-1", "-i", clip]
        writing = ["-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp", self.url()]
        self.process = subprocess.Popen([*FFMPEG, *reading, *writing])
        try:
            wait_for(lambda: self.process.poll() is not None or self.is_ready(), self.path)
            assert self.process.poll() is None, self.server.log.read_text()
        except BaseException:
            stop(self.process)
            raise

    def stop(self):
        if self.process:
            stop(self.process)
            self.process = None
            wait_for(lambda: not self.is_ready(), f"the end of {self.path}")


class Proxy(contextlib.AbstractContextManager):
    """Forwards TCP to a port on loopback. Its faults apply to what the server sends, on present
    and later connections, until `heal`. All but `stall`, `cut` and `refuse` need RTSP over TCP."""

    def __init__(self, target_port):
        self.target = (HOST, target_port)
        self.listener = socket.create_server((HOST, 0))
        self.port = self.listener.getsockname()[1]
        self.connections = 0
        self.sockets = set()
        self.lock = threading.Lock()
        self.heal()
        threading.Thread(target=self.serve, daemon=True).start()

    def __exit__(self, *_):
        self.hang_up(self.listener)
        self.listener.close()
        self.cut()

    def heal(self):
        self.stalled = False
        self.refusing = False
        self.change = lambda channel, packet: packet

    def stall(self):
        """Connections stay open, and nothing arrives, not even an answer."""
        self.stalled = True

    def drop_media(self):
        """The camera answers every request, then sends nothing."""
        self.change = lambda channel, packet: None

    def drop_video(self):
        """RTCP and audio still arrive."""
        self.change = lambda channel, packet: None if channel == 0 else packet

    def corrupt(self, share=0.05, seed=0):
        """Loses that share of the video's RTP packets."""
        chance = random.Random(seed)
        self.change = lambda channel, packet: (
            None if channel == 0 and chance.random() < share else packet
        )

    def cut(self):
        """Closes the present connections."""
        with self.lock:
            for one in self.sockets:
                self.hang_up(one)

    def refuse(self):
        """Closes the present connections, and later ones at once."""
        self.refusing = True
        self.cut()

    @staticmethod
    def hang_up(one):
        with contextlib.suppress(OSError):
            one.shutdown(socket.SHUT_RDWR)

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                self.connections += 1
                threading.Thread(target=self.connect, args=[client], daemon=True).start()

    def connect(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(self.target) as server:
            with self.lock:
                if self.refusing:
                    return
                self.sockets |= {client, server}
            for one in (client, server):
                one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            requests = iter(lambda: client.recv(65536), b"")
            upstream = threading.Thread(target=self.pump, args=[requests, server, client])
            upstream.daemon = True
            upstream.start()
            self.pump(self.replies(server), client, server)
            upstream.join()
            with self.lock:
                self.sockets -= {client, server}

    def pump(self, pieces, to, other):
        with contextlib.suppress(OSError):
            for piece in pieces:
                to.sendall(piece)
        self.hang_up(to)
        self.hang_up(other)

    def replies(self, server):
        with server.makefile("rb") as stream:
            is_rtsp = stream.peek(4).startswith(b"RTSP")
            while piece := read_rtsp(stream) if is_rtsp else stream.read1():
                if is_rtsp and piece.startswith(b"$"):
                    packet = self.change(piece[1], piece[4:])
                    piece = packet and piece[:2] + len(packet).to_bytes(2, "big") + packet
                if piece and not self.stalled:
                    yield piece


def read_rtsp(stream):
    """One interleaved packet or one reply. Empty at the end."""
    head = stream.read(4)
    if head.startswith(b"$"):
        return head + stream.read(int.from_bytes(head[2:], "big"))
    length = 0
    while line := stream.readline():
        head += line
        if line.lower().startswith(b"content-length:"):
            length = int(line.split(b":")[1])
        if line == b"\r\n":
            break
    return head + stream.read(length)


@pytest.fixture(scope="session")
def media_server(tmp_path_factory):
    program = find_mediamtx()
    if program is None or not shutil.which("ffmpeg") or not shutil.which("openssl"):
        pytest.skip("needs mediamtx, ffmpeg and openssl")
    with MediaServer(program, tmp_path_factory.mktemp("mediamtx")) as server:
        yield server


@pytest.fixture(scope="session")
def camera_clip(tmp_path_factory):
    """30 frames of H.264 with a keyframe every 10, which loop without a jump in `box_at`."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    return write_clip(tmp_path_factory.mktemp("camera") / "camera.mp4")
