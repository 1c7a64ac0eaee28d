"""A small RTSP camera of our own, for what a real server will not do on demand."""

import base64
import contextlib
import hashlib
import re
import socket
import threading
import time
import weakref

from camera.rtsp import HOST, Server
from camera.stream import Stream
from cameras import write_clip

REALM, NONCE = "camera", "0a4f113b"


def read_frames(folder, terse=True):
    """The red rectangle's 30 frames, in packets so small that a keyframe takes several."""
    clip = write_clip(folder / "small.h264")
    return Stream("ffmpeg", clip, fps=25, largest_payload=100, terse=terse)


def md5(*parts):
    return hashlib.md5(":".join(parts).encode()).hexdigest()


class SmallCamera(Server):
    """Sends each client the frames from the first on, over TCP or UDP.

    `login` is a scheme (Basic or Digest), a username and a password. After `count` frames it hangs
    up. `lose` takes a frame's number and that of one of its packets. With no `rate`, all the frames
    go at once.
    """

    def __init__(self, frames, login=None, count=None, rate=25, lose=None, media="video"):
        super().__init__(socket.create_server((HOST, 0)))
        self.frames, self.login, self.count = frames, login, count
        self.rate, self.lose, self.media = rate, lose or (lambda *_: False), media
        self.plays = 0
        self.goodbyes = 0
        self.address = f"{HOST}:{self.listener.getsockname()[1]}"
        self.url = f"rtsp://{self.address}/live"
        self.next_frames = weakref.WeakKeyDictionary()
        self.serving = True
        self.thread = threading.Thread(target=self.serve, daemon=True)
        self.thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.serving = False
        self.thread.join()
        self.close()

    def description(self, stream):
        video = self.frames.description()
        audio = video.replace("m=video", "m=audio").replace("H264/90000", "PCMU/8000")
        return video if self.media == "video" else audio

    def answer(self, client, request):
        self.goodbyes += request.method == "TEARDOWN"
        given = request.headers.get("Authorization", "")
        if not self.admits(request.method, given):
            challenge = f'WWW-Authenticate: {self.login[0]} realm="{REALM}", nonce="{NONCE}"'
            # Careless firmware repeats what it was sent.
            return f"401 Unauthorized {given}", [challenge], ""
        if request.method == "PLAY":
            self.plays += 1
            self.next_frames[client] = 0
        return super().answer(client, request)

    def admits(self, method, given):
        if self.login is None:
            return True
        scheme, username, password = self.login
        if scheme == "Basic":
            return given == "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()
        fields = dict(re.findall(r'(\w+)="([^"]*)"', given))
        expected = md5(md5(username, REALM, password), NONCE, md5(method, fields.get("uri", "")))
        return fields.get("response") == expected

    def serve(self):
        while self.serving:
            self.answer_until(time.monotonic() + 1 / (self.rate or 1000))
            for client in self.watchers.get("live", []):
                self.play(client)

    def play(self, client):
        first = self.next_frames[client]
        end = first + 1 if self.rate and first != self.count else self.count
        self.next_frames[client] = end
        packets = [
            packet
            for number in range(first, end)
            for at, packet in enumerate(self.frames.packets(number))
            if not self.lose(number, at)
        ]
        self.send_packets(client, packets)
        if first == end and not client.backlog:
            with contextlib.suppress(OSError):
                client.connection.shutdown(socket.SHUT_WR)
