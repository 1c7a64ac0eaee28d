"""A small RTSP camera of our own, for what a real server will not do on demand."""

import base64
import contextlib
import hashlib
import itertools
import re
import socket
import struct
import threading
import time

from cameras import H264, HOST, write_clip

REALM, NONCE = "camera", "0a4f113b"
FRAGMENT = 100


def read_frames(folder):
    """The NAL units of each of the red rectangle's 30 frames."""
    clip = write_clip(folder / "small.h264", f"{H264} -x264-params aud=1")
    frames = []
    for unit in re.split(b"\0?\0\0\1", clip.read_bytes())[1:]:
        if unit[0] & 31 == 9:
            frames.append([])
        else:
            frames[-1].append(unit)
    return frames


def payloads(unit):
    if len(unit) <= FRAGMENT:
        return [unit]
    parts = [unit[start : start + FRAGMENT] for start in range(1, len(unit), FRAGMENT)]
    flags = [0x80, *[0] * (len(parts) - 2), 0x40]
    return [
        bytes([unit[0] & 0xE0 | 28, flag | unit[0] & 31]) + part
        for flag, part in zip(flags, parts, strict=True)
    ]


def md5(*parts):
    return hashlib.md5(":".join(parts).encode()).hexdigest()


class SmallCamera(contextlib.AbstractContextManager):
    """Sends H.264 with no parameter sets in its SDP, over TCP or UDP.

    `login` is a scheme (Basic or Digest), a username and a password. After `count` frames it hangs
    up. `lose` takes a frame's number and that of one of its packets. With no `rate`, all the frames
    go at once.
    """

    def __init__(self, frames, login=None, count=None, rate=25, lose=None, media="video"):
        self.frames, self.login, self.count = frames, login, count
        self.rate, self.lose, self.media = rate, lose, media
        self.plays = 0
        self.goodbyes = 0
        self.listener = socket.create_server((HOST, 0))
        self.address = f"{HOST}:{self.listener.getsockname()[1]}"
        self.url = f"rtsp://{self.address}/live"
        threading.Thread(target=self.serve, daemon=True).start()

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self.converse, args=[client], daemon=True).start()

    def converse(self, client):
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = None
        with contextlib.suppress(OSError), client, client.makefile() as requests:
            while lines := list(itertools.takewhile(str.strip, requests)):
                method = lines[0].split()[0]
                headers = dict(line.strip().split(": ", 1) for line in lines[1:])
                self.goodbyes += method == "TEARDOWN"
                status, extra, body = self.answer(method, headers)
                head = [f"RTSP/1.0 {status}", f"CSeq: {headers['CSeq']}", "Session: 1", *extra]
                head.append(f"Content-Length: {len(body)}")
                client.sendall("\r\n".join([*head, "", body]).encode())
                if found := re.search(r"client_port=(\d+)", headers.get("Transport", "")):
                    port = int(found[1])
                if method == "PLAY" and status == "200 OK":
                    self.plays += 1
                    threading.Thread(target=self.play, args=[client, port], daemon=True).start()

    def answer(self, method, headers):
        if not self.admits(method, headers.get("Authorization", "")):
            challenge = f'WWW-Authenticate: {self.login[0]} realm="{REALM}", nonce="{NONCE}"'
            # Careless firmware repeats what it was sent.
            return f"401 Unauthorized {headers.get('Authorization', '')}", [challenge], ""
        if method == "DESCRIBE":
            codec = "H264/90000" if self.media == "video" else "PCMU/8000"
            sdp = [
                "v=0",
                f"c=IN IP4 {HOST}",
                f"m={self.media} 0 RTP/AVP 96",
                f"a=rtpmap:96 {codec}",
            ]
            return "200 OK", [], "\r\n".join([*sdp, "a=control:track", ""])
        if method == "SETUP":
            return "200 OK", [f"Transport: {headers['Transport']}"], ""
        return "200 OK", [], ""

    def admits(self, method, given):
        if self.login is None:
            return True
        scheme, username, password = self.login
        if scheme == "Basic":
            return given == "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()
        fields = dict(re.findall(r'(\w+)="([^"]*)"', given))
        expected = md5(md5(username, REALM, password), NONCE, md5(method, fields.get("uri", "")))
        return fields.get("response") == expected

    def packets(self):
        """The RTP packets of each frame."""
        sequence = itertools.count(1)
        for number in itertools.islice(itertools.count(), self.count):
            units = self.frames[number % len(self.frames)]
            whole = [
                struct.pack(">BBHII", 0x80, 96, next(sequence) % 65536, 1000 + number * 3600, 1)
                + part
                for unit in units
                for part in payloads(unit)
            ]
            yield [one for at, one in enumerate(whole) if not (self.lose and self.lose(number, at))]

    def play(self, client, port):
        bursts = self.packets() if self.rate else [[*itertools.chain(*self.packets())]]
        with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as datagrams:
            datagrams.bind((HOST, 0))
            for burst in bursts:
                client.getpeername()  # Fails once the client has gone.
                if port:
                    for packet in burst:
                        datagrams.sendto(packet, (HOST, port))
                else:
                    client.sendall(b"".join(b"$\0" + len(one).to_bytes(2) + one for one in burst))
                time.sleep(1 / self.rate if self.rate else 0)
            client.shutdown(socket.SHUT_WR)
